//! One run of a model: inputs in, the graph, outputs out.

use burn::tensor::kind::Basic;
use burn::tensor::{Device, Tensor, bf16, f16};

use super::{Port, Weights, profile};
use crate::prelude::*;
use crate::primitives::faults;
use crate::storage::{Host, Storage, Value};
use crate::{Error, ErrorKind, cancel, memory};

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
    fn from_value(value: Value) -> Result<Self>;
}

impl Output for Value {
    fn from_value(value: Value) -> Result<Self> {
        // It may come back as an input, and must then be what a tensor would be.
        value.rounded()
    }
}

impl<const D: usize, K: Basic> Output for Tensor<D, K> {
    fn from_value(value: Value) -> Result<Self> {
        match *value.shape() {
            // CatBoost declares a vector, and returns a column.
            [rows, 1] if D == 1 => value.reshape(&[rows])?.try_into(),
            _ => value.try_into(),
        }
    }
}

/// The results of a run, to be taken in order.
pub struct Outputs(alloc::vec::IntoIter<(&'static str, Value)>);

impl Outputs {
    pub(super) fn new(named: Vec<(&'static str, Value)>) -> Self {
        Self(named.into_iter())
    }

    pub fn take<T: Output>(&mut self) -> Result<T> {
        let (name, value) = self.0.next().ok_or_else(|| error!("the graph has too few outputs"))?;
        let misfit = |error: Error| {
            error.blame(ErrorKind::Node, None).within(format_args!("output {name:?}"))
        };
        T::from_value(value).map_err(misfit)
    }

    pub(super) fn into_named(self) -> Result<Vec<(&'static str, Value)>> {
        self.0.map(|(name, value)| Ok((name, Value::from_value(value)?))).collect()
    }
}

impl Weights {
    pub fn input(&self, input: impl Input) -> Value {
        input.into_value(&self.device)
    }

    pub fn forward(&self, inputs: Vec<Value>) -> Result<Outputs> {
        self.run_graph(inputs).map(Outputs::new)
    }

    pub(super) fn run_graph(&self, inputs: Vec<Value>) -> Result<Vec<(&'static str, Value)>> {
        let _memory = memory::Run::start();
        let _series = memory::Series::start();
        let _cancellable = cancel::Run::start();
        let run = || {
            cancel::check()?;
            let admit = |(port, value): (&Port, _)| port.admit(value, &self.device);
            let inputs: Vec<_> =
                self.plan.inputs.iter().zip(inputs).map(admit).collect::<Result<_>>()?;
            let _profile = profile::start_run();
            (self.graph)(self, inputs)
        };
        let outputs = self.cache.uploads.serve(|| faults::watched(run));
        let outputs = outputs.map_err(|error| error.blame(ErrorKind::Node, None))?;
        let names = self.plan.outputs.iter().map(Port::name);
        Ok(names.zip(outputs.into_iter().map(Value::compacted)).collect())
    }

    pub fn run(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, Value)>,
    ) -> Result<Vec<(&'static str, Value)>> {
        self.run_named(owned(inputs))
    }

    fn run_named(&self, inputs: Vec<(String, Value)>) -> Result<Vec<(&'static str, Value)>> {
        self.forward(in_order(&self.plan.inputs, inputs)?)?.into_named()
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
