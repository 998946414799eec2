//! Outputs that come back as inputs at the next step, such as a language model's cache.

use alloc::collections::BTreeSet;
use alloc::sync::{Arc, Weak};
use core::fmt;

use super::batch_layout::BatchLayout;
use super::forward::{Finish, Outputs};
use super::port::admit;
use super::{Extent, Port, Weights};
use crate::error::{Error, Place};
use crate::prelude::*;
use crate::run::{ModelMemory, Run};
use crate::storage::Value;

/// The positions of an input, and of the output that feeds it. A model lists them in the order of
/// its inputs.
pub struct Feedback {
    pub input: usize,
    /// `None` for a flag, which is true once a step has been taken.
    pub output: Option<usize>,
}

/// The tensors that a model with the option `state` carries from step to step, under the names of
/// their inputs.
///
/// Cloning is cheap, and the clones go their own ways.
#[derive(Clone)]
pub struct State {
    tensors: Vec<Carried>,
    layout: BatchLayout,
    memory: Weak<ModelMemory>,
}

#[derive(Clone)]
struct Carried {
    port: Port,
    tensor: Value,
    /// A flag holds for all rows of the batch.
    is_flag: bool,
    /// The row that each row was copied from, if no step has changed the tensor since.
    origins: Option<Vec<usize>>,
}

/// The input by which Optimum's merged decoders choose between their first step and the later ones.
const BRANCH_FLAG: &str = "use_cache_branch";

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
        let Some(old) = self.tensors.iter_mut().find(|it| it.port.name() == name) else {
            bail!("the state has no tensor {name:?}; it is {self:?}");
        };
        let admitted = |run: &Run| {
            admit(&old.port, tensor.into(), old.tensor.device(), run).map(|it| it.compacted(run))
        };
        *old = old.replaced_by(Run::standalone(admitted)?);
        Ok(())
    }

    /// Makes the batch of the rows at `indices`, in their order. They may repeat, as in beam
    /// search, and leave rows out, such as those of finished sequences.
    ///
    /// A tensor's batch is its axis with `batch` in its name. Failing that, it is the one that is
    /// declared as the first axis of the other inputs is, or as their second where the first is time.
    ///
    /// # Errors
    ///
    /// If an index is out of range, or a tensor has no such axis. The state then stays as it was.
    pub fn select(&mut self, indices: impl AsRef<[usize]>) -> core::result::Result<(), Error> {
        self.tensors = Run::beside(self.memory.upgrade().as_deref(), |run| {
            let select = |it: &Carried| {
                it.select(indices.as_ref(), &self.layout, run)
                    .map_err(|error| error.at(Place::Input(it.port.name())))
            };
            self.tensors.iter().map(select).collect::<Result<_>>()
        })?;
        Ok(())
    }

    /// The names and the tensors, in the order of the model's inputs.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.tensors.iter().map(|it| (it.port.name(), &it.tensor))
    }
}

impl Carried {
    fn replaced_by(&self, tensor: Value) -> Self {
        Self { tensor, origins: None, ..*self }
    }

    fn select(&self, indices: &[usize], layout: &BatchLayout, run: &Run) -> Result<Self> {
        if self.is_flag {
            return Ok(self.clone());
        }
        let Some(axis) = layout.batch_axis(&self.port) else {
            bail!("no axis is declared as an open batch; pick its rows with `get` and `set`")
        };
        let rows = self.tensor.shape().get(axis).copied().unwrap_or(0);
        if let Some(index) = indices.iter().find(|&&index| index >= rows) {
            bail!("index {index} is out of range for a batch of {rows}");
        }
        // Beams share what the encoder gave, which is most of the state, so reordering them need
        // not copy that.
        let before = self.origins.clone().unwrap_or_else(|| (0..rows).collect());
        let after = Vec::from_iter(indices.iter().map(|&index| before[index]));
        let tensor = self.tensor.clone();
        let tensor =
            if after == before { tensor } else { tensor.take(axis, indices, run)?.compacted(run) };
        Ok(Self { tensor, origins: Some(after), ..*self })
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
        let zeros = |port: &Port, run: &Run| {
            let shape = axes(port)
                .map(|(axis, extent)| size(port, axis, extent, sizes))
                .collect::<Result<Vec<_>>>()?;
            let element = port.element().unwrap_or(Element::F32);
            let zero = Value::from_host(element, &[], &self.device, vec![0], run)?;
            zero.expand(&shape, run)
                .map_err(|error| error.within(format_args!("state {:?}", port.name())))
        };
        let others = (0..inputs.len())
            .filter(|&at| feedback.binary_search_by_key(&at, |it| it.input).is_err());
        let mut layout = BatchLayout::new(others.map(|at| &inputs[at]));
        let carried = |pair: &Feedback| {
            let port = inputs[pair.input];
            Ok(Carried {
                port,
                tensor: Run::standalone(|run| zeros(&port, run))?,
                is_flag: pair.output.is_none(),
                origins: None,
            })
        };
        let tensors = feedback.iter().map(carried).collect::<Result<Vec<_>>>()?;
        tensors.iter().for_each(|it| layout.note_empty_axes(&it.port, it.tensor.shape()));
        Ok(State { tensors, layout, memory: Arc::downgrade(&self.memory) })
    }

    /// Runs the model on the state and the other `inputs`, and gives the other outputs to `finish`.
    /// The state moves on only if all of that succeeds.
    pub fn step<T>(
        &self,
        feedback: &[Feedback],
        state: &mut State,
        inputs: Vec<Value>,
        finish: Finish<T>,
    ) -> Result<T> {
        let (next, result) = self.in_run(|run| {
            let (next, ports, values) = self.advance(feedback, state, inputs, run)?;
            Ok((next, finish(Outputs::new(&ports, values, run))?))
        })?;
        *state = next;
        Ok(result)
    }

    /// The next state, and the other outputs.
    fn advance(
        &self,
        feedback: &[Feedback],
        state: &State,
        mut inputs: Vec<Value>,
        run: &Run,
    ) -> Result<(State, Vec<Port>, Vec<Value>)> {
        let ports = feedback.iter().map(|pair| &self.plan.inputs[pair.input]);
        let fits = ports.map(Port::name).eq(state.iter().map(|(name, _)| name));
        ensure!(fits, "the state {state:?} is another model's");
        let first_sizes =
            Vec::from_iter(inputs.iter().filter_map(|it| it.shape().first().copied()));
        for (pair, (_, tensor)) in feedback.iter().zip(state.iter()) {
            inputs.insert(pair.input, tensor.clone());
        }
        let addresses = Vec::from_iter(state.iter().map(|(_, tensor)| tensor.address()));
        let outputs = self.run_graph(inputs, &run.carrying(&addresses))?;
        let is_merged_decoder = self.plan.inputs.iter().any(|port| port.name() == BRANCH_FLAG);
        let next = |(old, pair): (&Carried, &Feedback)| match pair.output.map(|at| &outputs[at]) {
            // Its later steps give an empty dummy for each cache that they only read. The first
            // leaves that transposed, and each later one would copy it.
            Some(new) if is_merged_decoder && new.count() == 0 => {
                Ok(Carried { tensor: old.tensor.clone().untransposed(run), ..old.clone() })
            }
            Some(new) => Ok(old.replaced_by(new.clone())),
            None => Ok(old.replaced_by(old.tensor.full(old.tensor.shape(), 1.0, run)?)),
        };
        let next = state.tensors.iter().zip(feedback).map(next).collect::<Result<Vec<_>>>()?;
        let mut layout = state.layout.clone();
        for (old, new) in state.tensors.iter().zip(&next) {
            layout.note_growth(&old.port, [old.tensor.shape(), new.tensor.shape()], &first_sizes);
        }
        let is_returned =
            |&(position, _): &(usize, _)| feedback.iter().all(|pair| pair.output != Some(position));
        let returned = outputs.into_iter().enumerate().filter(is_returned);
        let (ports, values) = returned.map(|(at, value)| (self.plan.outputs[at], value)).unzip();
        Ok((State { tensors: next, layout, memory: Arc::downgrade(&self.memory) }, ports, values))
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
