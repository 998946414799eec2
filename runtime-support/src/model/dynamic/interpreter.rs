//! Runs a program. Its `match` is the one place that names every operator.

use alloc::sync::Arc;

use onnx_model_ops::{Bind, Call, with_calls};
use smallvec::smallvec;

use super::operators;
use super::program::{NodeInfo, Program, Source, Subprogram};
use crate::error::Place;
use crate::model::node::Results;
use crate::model::{At, Weights};
use crate::ops::Body;
use crate::prelude::*;
use crate::run::{Attempt, Run, Trace};
use crate::storage::Value;

/// Sees the kernels that each node has tried, and its results, which it may replace.
pub type Observer = dyn Fn(&NodeInfo, &[Attempt], &mut [Value]) + Send + Sync;

#[derive(Clone, Copy)]
pub struct Interpreter<'a> {
    pub weights: &'a Weights,
    pub observer: Option<&'a Observer>,
}

pub struct Frame<'a> {
    interpreter: Interpreter<'a>,
    slots: Vec<Option<Value>>,
}

impl Interpreter<'_> {
    pub fn program(self, program: &Program, inputs: Vec<Value>, run: &Run) -> Result<Vec<Value>> {
        let trace = Trace::default();
        let run = &self.observer.map_or(*run, |_| run.with_trace(&trace));
        let mut frame = Frame { interpreter: self, slots: vec![None; program.slots] };
        frame.store(&program.inputs, inputs.into())?;
        for step in &program.steps {
            let mut results = call(&step.call, &mut frame, run).at(&step.node.label, run)?;
            if let Some(observer) = self.observer {
                observer(&step.node, &trace.take(), &mut results);
            }
            frame
                .store(&step.outputs, results)
                .map_err(|error| error.at(Place::Node(&step.node.label)))?;
        }
        Ok(program.outputs.bind(&mut frame))
    }
}

impl Frame<'_> {
    fn store(&mut self, slots: &[Option<usize>], values: Results) -> Result<()> {
        let (expected, found) = (slots.len(), values.len());
        ensure!(found >= expected, "expected {expected} values, found {found}");
        for (slot, value) in slots.iter().zip(values) {
            if let Some(slot) = *slot {
                self.slots[slot] = Some(value);
            }
        }
        Ok(())
    }
}

impl Bind<Frame<'_>> for Source {
    type Bound = Value;

    fn bind(&self, frame: &mut Frame) -> Value {
        let value = match *self {
            Self::Constant(position) => return frame.interpreter.weights.get(position),
            Self::Shared(slot) => frame.slots[slot].clone(),
            Self::Moved(slot) => frame.slots[slot].take(),
        };
        value.expect("the import has ordered the nodes")
    }
}

impl<'a> Bind<Frame<'a>> for Subprogram {
    type Bound = Body<'a>;

    fn bind(&self, frame: &mut Frame<'a>) -> Body<'a> {
        let interpreter = frame.interpreter;
        let program = Arc::clone(&self.program);
        Body::owning(
            Box::new(move |inputs, run| interpreter.program(&program, inputs, run)),
            self.captures.bind(frame),
        )
    }
}

/// A function of its own, since in a debug build the steps of all arms would share one huge stack
/// frame, and subgraphs nest.
fn apply<'a, T: Bind<Frame<'a>>>(
    description: &T,
    frame: &mut Frame<'a>,
    run: &Run,
    function: impl FnOnce(T::Bound, &Weights, &Run) -> Result<Results>,
) -> Result<Results> {
    function(description.bind(frame), frame.interpreter.weights, run)
}

/// An operator's function in the one form that `apply` takes, by the flags of its signature.
macro_rules! adapted {
    ($function:ident returns_list takes_context $($other:ident)?) => {
        |argument, weights, run| operators::$function(argument, weights, run).map(Results::from_vec)
    };
    ($function:ident returns_list $($other:ident)?) => {
        |argument, _, run| operators::$function(argument, run).map(Results::from_vec)
    };
    ($function:ident takes_context $($other:ident)?) => {
        |argument, weights, run| Ok(smallvec![operators::$function(argument, weights, run)?])
    };
    ($function:ident $($other:ident)?) => {
        |argument, _, run| Ok(smallvec![operators::$function(argument, run)?])
    };
}

macro_rules! dispatch {
    ($($function:ident $variant:ident $($flag:ident)*;)*) => {
        fn call(call: &Call<Source, Subprogram>, frame: &mut Frame, run: &Run) -> Result<Results> {
            match call {
                $(Call::$variant(it) => apply(it, frame, run, adapted!($function $($flag)*)),)*
            }
        }
    };
}

with_calls!(dispatch);
