//! One run of a model: inputs in, the graph, outputs out.

use core::cell::Cell;

use burn::tensor::kind::Basic;
use burn::tensor::{Device, Tensor, bf16, f16};

use super::port::admit;
use super::{Port, Weights, profile};
use crate::prelude::*;
use crate::primitives::{begin_run, faults};
use crate::run::Run;
use crate::storage::{Host, Storage, Value};
use crate::{Error, ErrorKind};

/// A type that `forward` takes.
pub trait Input {
    fn into_value(self, device: &Device) -> Value;
}

impl Input for Value {
    fn into_value(self, _: &Device) -> Value {
        self
    }
}

impl<const D: usize, K: Basic> Input for Tensor<D, K> {
    fn into_value(self, _: &Device) -> Value {
        self.into()
    }
}

macro_rules! scalar_inputs {
    ($variant:ident($widen:expr): $($type:ty => $element:ident),*) => {$(
        impl Input for $type {
            fn into_value(self, device: &Device) -> Value {
                let storage = Storage::Host(Host::$variant(vec![$widen(self)]));
                Value::new(Element::$element, &[], device, storage)
            }
        }
    )*};
}

scalar_inputs!(Floats(f64::from): f64 => F64, f32 => F32, f16 => F16, bf16 => Bf16);
scalar_inputs!(Ints(i64::from): i64 => I64, i32 => I32, i16 => I16, i8 => I8);
scalar_inputs!(Ints(i64::from): u32 => U32, u16 => U16, u8 => U8, bool => Bool);
scalar_inputs!(Ints(u64::cast_signed): u64 => U64);

/// A type that `forward` returns.
pub trait Output: Sized {
    fn from_value(value: Value, run: &Run) -> Result<Self>;
}

impl Output for Value {
    fn from_value(value: Value, run: &Run) -> Result<Self> {
        // It may come back as an input, and must then be what a tensor would be.
        value.rounded(run)
    }
}

impl<const D: usize, K: Basic> Output for Tensor<D, K> {
    fn from_value(value: Value, run: &Run) -> Result<Self> {
        match *value.shape() {
            // CatBoost declares a vector, and returns a column.
            [rows, 1] if D == 1 => value.reshape(&[rows], run)?.into_typed(run),
            _ => value.into_typed(run),
        }
    }
}

/// The results of a run, to be taken in order while it lasts.
pub struct Outputs<'a> {
    ports: core::slice::Iter<'a, Port>,
    values: alloc::vec::IntoIter<Value>,
    run: &'a Run<'a>,
}

impl<'a> Outputs<'a> {
    pub(super) fn new(ports: &'a [Port], values: Vec<Value>, run: &'a Run<'a>) -> Self {
        Self { ports: ports.iter(), values: values.into_iter(), run }
    }

    pub fn take<T: Output>(&mut self) -> Result<T> {
        let next = self.ports.next().zip(self.values.next());
        let (port, value) = next.ok_or_else(|| error!("the graph has too few outputs"))?;
        let misfit = |error: Error| {
            error.blame(ErrorKind::Node, None).within(format_args!("output {:?}", port.name()))
        };
        T::from_value(value, self.run).map_err(misfit)
    }
}

/// Turns the outputs into what the caller gets.
pub(super) type Finish<T> = fn(Outputs) -> Result<T>;

pub(super) fn named(Outputs { ports, values, run }: Outputs) -> Result<Vec<(&'static str, Value)>> {
    let named = |(port, value): (&Port, _)| Ok((port.name(), Value::from_value(value, run)?));
    ports.zip(values).map(named).collect()
}

impl Weights {
    pub fn input(&self, input: impl Input) -> Value {
        input.into_value(&self.device)
    }

    pub fn forward<T>(&self, inputs: Vec<Value>, finish: Finish<T>) -> Result<T> {
        self.in_run(|run| {
            finish(Outputs::new(&self.plan.outputs, self.run_graph(inputs, run)?, run))
        })
    }

    /// Calls `work` as one run of this model.
    pub(super) fn in_run<T>(&self, work: impl FnOnce(&Run) -> Result<T>) -> Result<T> {
        let mut work = Some(work);
        let mut result = None;
        self.in_run_erased(&mut |run| result = work.take().map(|work| work(run)))?;
        result.expect("a run that succeeds has done its work")
    }

    /// Not generic, so that the user's crate compiles none of it.
    fn in_run_erased(&self, work: &mut dyn FnMut(&Run)) -> Result<()> {
        Run::of_model(&self.memory, &self.cache.state, self.plan.rounding, |run| {
            run.expect_not_cancelled()?;
            begin_run(&self.device, run);
            work(run);
            // A kernel may have stopped halfway through the copy of an output.
            run.expect_not_cancelled()
        })
    }

    /// A run that skips tokens rests on guesses. If it fails, the run on all tokens has the true result or error.
    pub(super) fn run_graph(&self, inputs: Vec<Value>, run: &Run) -> Result<Vec<Value>> {
        if self.plan.skips_tokens {
            let has_skipped = Cell::new(false);
            let outputs = self.run_once(inputs.clone(), &run.skipping_tokens(&has_skipped));
            if outputs.is_ok() || !has_skipped.get() {
                return outputs;
            }
        }
        self.run_once(inputs, run)
    }

    fn run_once(&self, inputs: Vec<Value>, run: &Run) -> Result<Vec<Value>> {
        let outputs = faults::watched(run, |run| {
            let mut ports = self.plan.inputs.iter();
            let admit_next = |value| Some(admit(ports.next()?, value, &self.device, run));
            let inputs = inputs.into_iter().map_while(admit_next).collect::<Result<_>>()?;
            profile::profiled(run, |run| (self.graph)(self, inputs, run))
        });
        let outputs = outputs.map_err(|error| error.blame(ErrorKind::Node, None))?;
        Ok(outputs.into_iter().map(|output| output.compacted(run)).collect())
    }

    pub fn run(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, Value)>,
    ) -> Result<Vec<(&'static str, Value)>> {
        self.run_named(owned(inputs))
    }

    fn run_named(&self, inputs: Vec<(String, Value)>) -> Result<Vec<(&'static str, Value)>> {
        self.forward(in_order(&self.plan.inputs, inputs)?, named)
    }
}

pub(super) fn owned(
    inputs: impl IntoIterator<Item = (impl AsRef<str>, Value)>,
) -> Vec<(String, Value)> {
    inputs.into_iter().map(|(name, value)| (name.as_ref().to_owned(), value)).collect()
}

/// A value for each of the ports.
pub(super) fn in_order(ports: &[Port], inputs: Vec<(String, Value)>) -> Result<Vec<Value>> {
    let (mut ordered, names) = (vec![None; ports.len()], ports.iter().map(Port::name));
    let about = |name: &str, error: Error| error.blame(ErrorKind::Input, Some(name));
    for (name, value) in inputs {
        let Some(position) = names.clone().position(|own| own == name) else {
            let names = Vec::from_iter(names);
            return Err(about(
                &name,
                error!("the model has no input {name:?}; it takes {names:?}"),
            ));
        };
        if ordered[position].replace(value).is_some() {
            return Err(about(&name, error!("input {name:?} is given twice")));
        }
    }
    let given = |(value, name): (Option<_>, _)| {
        value.ok_or_else(|| about(name, error!("input {name:?} is missing")))
    };
    ordered.into_iter().zip(names).map(given).collect()
}
