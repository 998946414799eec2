//! Outputs that come back as inputs at the next step, such as a language model's cache.

use alloc::collections::BTreeSet;
use core::fmt;
use core::sync::atomic::Ordering;

use super::forward::Outputs;
use super::{Extent, Port, Weights};
use crate::Error;
use crate::prelude::*;
use crate::storage::Value;

/// The positions of an input, and of the output that feeds it. A model lists them in the order of
/// its inputs.
pub struct Feedback {
    pub input: usize,
    pub output: usize,
}

/// The tensors that a model with the option `state` carries from step to step, under the names of
/// their inputs.
///
/// Cloning is cheap, and the clones go their own ways.
#[derive(Clone)]
pub struct State {
    tensors: Vec<(Port, Value)>,
}

impl State {
    /// The tensor for the input `name`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find_map(|(own, tensor)| (own == name).then_some(tensor))
    }

    /// Replaces the tensor for the input `name`.
    ///
    /// # Errors
    ///
    /// If the state has no such tensor, or the new one does not fit the input's declaration.
    pub fn set(&mut self, name: &str, tensor: impl Into<Value>) -> core::result::Result<(), Error> {
        let Some((port, old)) = self.tensors.iter_mut().find(|(port, _)| port.name() == name)
        else {
            bail!("the state has no tensor {name:?}; it is {self:?}");
        };
        *old = port.admit(tensor.into(), old.device())?.compacted();
        Ok(())
    }

    /// The names and the tensors, in the order of the model's inputs.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.tensors.iter().map(|(port, tensor)| (port.name(), tensor))
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

fn symbols(ports: &[Port]) -> Vec<&'static str> {
    let symbol =
        |extent: &Extent| if let Extent::Symbolic(name) = *extent { Some(name) } else { None };
    let names = ports
        .iter()
        .filter_map(Port::shape)
        .flatten()
        .filter_map(symbol)
        .filter(|name| !name.is_empty());
    BTreeSet::from_iter(names).into_iter().collect()
}

impl Weights {
    pub fn state(&self, feedback: &[Feedback], sizes: &[(&str, usize)]) -> Result<State> {
        let inputs = &*self.plan.inputs;
        for (name, _) in sizes {
            let is_known =
                inputs.iter().any(|port| axes(port).any(|(axis, _)| is_called(port, axis, name)));
            ensure!(
                is_known,
                "no input has a dimension {name:?}; those with names are {:?}, and any can be \
                 given as \"input:axis\"",
                symbols(inputs)
            );
        }
        let zeros = |port: &Port| {
            let shape = axes(port)
                .map(|(axis, extent)| size(port, axis, extent, sizes))
                .collect::<Result<Vec<_>>>()?;
            let element = port.element().unwrap_or(Element::F32);
            let zero = Value::from_host(element, &[], &self.device, vec![0])?;
            zero.expand(&shape)
                .map_err(|error| error.within(format_args!("state {:?}", port.name())))
        };
        let tensors =
            feedback.iter().map(|pair| &inputs[pair.input]).map(|port| Ok((*port, zeros(port)?)));
        Ok(State { tensors: tensors.collect::<Result<_>>()? })
    }

    /// Runs the model on the state and the other `inputs`, and gives the other outputs to `finish`.
    /// The state moves on only if all of that succeeds.
    pub fn step<T>(
        &self,
        feedback: &[Feedback],
        state: &mut State,
        inputs: Vec<Value>,
        finish: fn(Outputs) -> Result<T>,
    ) -> Result<T> {
        let (next, outputs) = self.advance(feedback, state, inputs)?;
        let result = finish(outputs)?;
        *state = next;
        Ok(result)
    }

    fn advance(
        &self,
        feedback: &[Feedback],
        state: &State,
        mut inputs: Vec<Value>,
    ) -> Result<(State, Outputs)> {
        let ports = feedback.iter().map(|pair| &self.plan.inputs[pair.input]);
        let fits = ports.clone().map(Port::name).eq(state.iter().map(|(name, _)| name));
        ensure!(fits, "the state {state:?} is another model's");
        for (pair, (_, tensor)) in feedback.iter().zip(state.iter()) {
            tensor.derived().may_grow.store(true, Ordering::Relaxed);
            inputs.insert(pair.input, tensor.clone());
        }
        let outputs = self.run_graph(inputs)?;
        let next = ports
            .zip(feedback)
            .map(|(port, pair)| (*port, outputs[pair.output].1.clone()))
            .collect();
        let is_returned =
            |&(position, _): &(usize, _)| feedback.iter().all(|pair| pair.output != position);
        let returned =
            outputs.into_iter().enumerate().filter(is_returned).map(|(_, output)| output);
        Ok((State { tensors: next }, Outputs::new(returned.collect())))
    }
}

fn axes(port: &Port) -> impl Iterator<Item = (usize, Extent)> {
    port.shape().unwrap_or_default().iter().copied().enumerate()
}

/// Whether `name` is an axis's symbolic name, or `input:axis`.
fn is_called(port: &Port, axis: usize, name: &str) -> bool {
    let extent = axes(port).nth(axis).map(|(_, extent)| extent);
    let is_symbol = matches!(extent, Some(Extent::Symbolic(own)) if own == name && !own.is_empty());
    is_symbol || name == format!("{}:{axis}", port.name())
}

fn size(port: &Port, axis: usize, extent: Extent, sizes: &[(&str, usize)]) -> Result<usize> {
    let given = sizes.iter().filter(|(name, _)| is_called(port, axis, name)).map(|&(_, size)| size);
    let mut all =
        (if let Extent::Fixed(size) = extent { Some(size) } else { None }).into_iter().chain(given);
    let (name, first) = (port.name(), all.next());
    if let Some((first, other)) = first.zip(all.find(|&other| Some(other) != first)) {
        bail!("axis {axis} of {name:?} cannot have both the sizes {first} and {other}");
    }
    first.ok_or_else(|| match extent {
        Extent::Symbolic(symbol) if !symbol.is_empty() => {
            error!("{name:?} needs a size for {symbol:?}")
        }
        _ => error!("{name:?} needs a size for \"{name}:{axis}\""),
    })
}
