//! A whole model: its ports and its state around the steps of its graph.

use std::cell::RefCell;
use std::collections::BTreeSet;

use onnx_model_ir::{Extent, Feedback, Model, Port, Type, state_positions};
use onnx_model_ops::Element;

use crate::builder::Builder;
use crate::evaluate::Evaluator;
use crate::formula::{BufferId, Scalar, is_supported};
use crate::step::{Buffer, Place, Step, Store};
use crate::tensor::Tensor;
use crate::{Result, lower, memory, schedule};

/// An argument of `forward`: a tensor in row-major order.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Array {
    pub port: Port,
    pub element: Element,
    pub shape: Vec<usize>,
}

/// All that `forward` does.
#[derive(Debug)]
pub struct Plan {
    /// Those that are no part of the state.
    pub inputs: Vec<Array>,
    /// Those that feed no state.
    pub outputs: Vec<Array>,
    /// Some of them no step uses.
    pub buffers: Vec<Buffer>,
    /// In their order.
    pub steps: Vec<Step>,
    /// What the values between the steps take.
    pub scratch_bytes: usize,
    /// What the state takes. It starts as zeros.
    pub state_bytes: usize,
}

impl Plan {
    /// For a model that was imported with `has_fixed_sizes`.
    pub fn new(model: &Model) -> Result<Self> {
        let [fed, feeding] = state_positions(&model.state);
        let mut builder = Builder::default();
        let mut inputs = Vec::new();
        let mut tensors = Vec::new();
        let mut state_bytes = 0;
        for (position, port) in model.inputs.iter().enumerate() {
            let array = declared(port)?;
            tensors.push(builder.buffer(
                array.element,
                &array.shape,
                Place::Argument(inputs.len()),
            )?);
            if fed.contains(&position) {
                let buffer = &mut builder.buffers[position];
                let offset = memory::aligned(state_bytes, buffer);
                buffer.place = Place::State(offset);
                state_bytes = offset + buffer.bytes();
            } else {
                inputs.push(array);
            }
        }
        let mut results = lower::main_graph(model, &mut builder, tensors.clone())?;

        // The old state is read until the last output is written, so the new one waits in the scratch space.
        builder.label = "the state".to_owned();
        for &position in &feeding {
            results[position] = builder.stored(&results[position])?;
        }
        let mut outputs = Vec::new();
        for (position, port) in
            model.outputs.iter().enumerate().filter(|(at, _)| !feeding.contains(at))
        {
            let array = given(port, &results[position])?;
            builder.label = format!("the output {:?}", port.name);
            let room = builder.buffer(
                array.element,
                &array.shape,
                Place::Argument(inputs.len() + outputs.len()),
            )?;
            builder.write(&room, &results[position]);
            outputs.push(array);
        }
        builder.label = "the state".to_owned();
        for &Feedback { input, output } in &model.state {
            let old = &tensors[input];
            let new = output.map_or_else(
                || Tensor::filled(Element::Bool, &old.shape(), 1.0),
                |at| Ok(results[at].clone()),
            )?;
            ensure!(
                (new.element(), new.shape()) == (old.element(), old.shape()),
                "the state {:?} goes from {}{:?} to {}{:?}, and must stay as it is",
                model.inputs[input].name,
                old.element(),
                old.shape(),
                new.element(),
                new.shape()
            );
            builder.write(old, &new);
        }

        let Builder { mut buffers, mut steps, .. } = builder;
        memory::remove_unread(&mut steps, &buffers);
        let mut steps = schedule::schedule(steps, &mut buffers);
        memory::overwrite_operands(&mut steps, &buffers);
        let scratch_bytes = memory::place(&steps, &mut buffers);
        Ok(Self { inputs, outputs, buffers, steps, scratch_bytes, state_bytes })
    }

    /// The constants that the steps read.
    pub fn constants(&self) -> impl Iterator<Item = (BufferId, &[u8])> {
        let used =
            BTreeSet::from_iter(self.steps.iter().flat_map(Step::stores).flat_map(Store::buffers));
        used.into_iter().filter_map(|id| Some((id, &**self.buffers[id.0].constant()?)))
    }

    /// What the constants take.
    pub fn weight_bytes(&self) -> usize {
        self.constants().map(|(_, bytes)| bytes.len()).sum()
    }

    /// Does what the generated `forward` does, slowly and with the same bits. The `arguments` are its inputs and then
    /// its outputs, as little-endian bytes.
    pub fn interpret(&self, arguments: &mut [Vec<u8>], state: &mut [u8]) {
        // No step may rely on what the scratch space holds beforehand.
        let memory = RefCell::new((arguments, state, vec![0xff; self.scratch_bytes]));
        let access = |id: BufferId, position: usize, new: Option<Scalar>| {
            let buffer = &self.buffers[id.0];
            let (arguments, state, scratch) = &mut *memory.borrow_mut();
            let bytes = match &buffer.place {
                Place::Constant(bytes) => return Scalar::read(buffer.element, bytes, position),
                Place::Argument(number) => &mut arguments[*number][..],
                Place::State(offset) => &mut state[*offset..][..buffer.bytes()],
                Place::Scratch(offset) => &mut scratch[*offset..][..buffer.bytes()],
            };
            new.inspect(|new| new.write(buffer.element, bytes, position));
            Scalar::read(buffer.element, bytes, position)
        };
        let load = |id, position| access(id, position, None);
        for step in &self.steps {
            let turns = if let Step::Repeat(axis, _) = step { &[*axis][..] } else { &[] };
            Evaluator::new(&load).for_each(turns, &mut |evaluator| {
                for store in step.stores() {
                    evaluator.store(store, &mut |position, number| {
                        _ = access(store.buffer, position, Some(number))
                    });
                }
            });
        }
    }
}

fn declared(port: &Port) -> Result<Array> {
    let Port { name, kind } = port;
    let &Type::Tensor(element, Some(extents)) = kind else {
        bail!("the input {name:?} is {kind}, and must be a tensor with a rank");
    };
    ensure!(is_supported(element), "the input {name:?} has the type {element}");
    let size = |(axis, extent): (usize, &Extent)| match *extent {
        Extent::Fixed(size) => Ok(size),
        Extent::Symbolic(symbol) => {
            let dim = if symbol.is_empty() { format!("{name}:{axis}") } else { symbol.to_owned() };
            bail!(
                "the input {name:?} is {kind}; give each open axis a size, as in `dims({dim:?} = 1)`"
            )
        }
    };
    Ok(Array {
        port: *port,
        element,
        shape: extents.iter().enumerate().map(size).collect::<Result<_>>()?,
    })
}

fn given(port: &Port, result: &Tensor) -> Result<Array> {
    let element = result.element();
    let stated = port.element().unwrap_or(element);
    // A classifier's strings give way to the numbers of their classes.
    ensure!(
        stated == element || stated == Element::String,
        "the output {:?} is declared as {stated}, and is {element}",
        port.name
    );
    Ok(Array { port: *port, element, shape: result.shape().to_vec() })
}
