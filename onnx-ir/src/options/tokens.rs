//! `last(…)` and `padding(…)`: nodes at the outputs that leave tokens unread, which a pass then skips.

use onnx_model_ops::{Gather, Reshape, Slice, Squeeze, ZeroPadding};

use super::{Name, Options};
use crate::error::some_of;
use crate::fact::{Dim, Fact};
use crate::{Call, Element, Extent, Model, Node, Port, Result, Tensor, Type, interned};

pub fn apply(model: &mut Model, options: &Options) -> Result<()> {
    for name in &options.last {
        keep_last(model, name).map_err(|error| name.blame(error))?;
    }
    let Some(name) = &options.padding else { return Ok(()) };
    zero_padding(model, name, &options.last).map_err(|error| name.blame(error))
}

fn position_of(name: &Name, ports: &[Port], kind: &str) -> Result<usize> {
    ports.iter().position(|port| port.name == name.text).ok_or_else(|| {
        error!(
            "the model has no {kind} {name}; its {kind}s are {}",
            some_of(ports.iter().map(Port::name))
        )
    })
}

fn is_state(model: &Model, position: usize) -> bool {
    model.state.iter().any(|pair| pair.output == Some(position))
}

fn keep_last(model: &mut Model, name: &Name) -> Result<()> {
    let position = position_of(name, &model.outputs, "output")?;
    ensure!(!is_state(model, position), "{name} is part of the state, which needs all of it");
    let x = model.graph.outputs[position];
    let fact = model.values[x].fact.like();
    let port = &mut model.outputs[position];
    let is_tensor = matches!(port.kind, Type::Tensor(..) | Type::Undeclared);
    let rank = port.shape().map(<[Extent]>::len).or(fact.rank());
    ensure!(
        is_tensor && rank.is_none_or(|rank| rank >= 2),
        "{name} has no second axis, whose last position could be kept"
    );
    if let Type::Tensor(_, Some(declared)) = &mut port.kind {
        let mut shape = declared.to_vec();
        shape[1] = Extent::Fixed(1);
        *declared = interned::shape(shape)?;
    }
    let shortened =
        |shape: &Vec<Dim>| {
            let sizes = shape.iter().enumerate();
            Vec::from_iter(sizes.map(|(axis, &dim)| {
                if axis == 1 { dim.map(|size| Some(size.min(1))) } else { dim }
            }))
        };
    let fact = fact.with_shape(fact.shape.as_ref().map(shortened));
    let [starts, ends, axes] =
        [-1, i64::MAX, 1].map(|int| model.values.add_constant(Tensor::ints(vec![int])));
    let call = Slice { x, starts, ends, axes: Some(axes), steps: None };
    append(model, position, "the last position", call.into(), fact);
    Ok(())
}

fn zero_padding(model: &mut Model, name: &Name, last: &[Name]) -> Result<()> {
    let input = position_of(name, &model.inputs, "input")?;
    let Port { kind, .. } = model.inputs[input];
    let length = match kind {
        Type::Tensor(element, Some(&[_, length])) if element != Element::String => length,
        _ => bail!("{name} is {kind}, but a mask has the axes [batch, tokens]"),
    };
    let mask = model.graph.inputs[input];
    for position in 0..model.outputs.len() {
        let is_cut = last.iter().any(|name| name.text == model.outputs[position].name);
        if !is_cut && !is_state(model, position) && has_tokens(model, position, length) {
            let x = model.graph.outputs[position];
            let fact = model.values[x].fact.like();
            append(model, position, "zeros for padding", ZeroPadding { x, mask }.into(), fact);
        }
    }
    Ok(())
}

/// Whether an output's second axis may be that of the mask's tokens. Each run compares the real sizes.
fn has_tokens(model: &Model, position: usize, length: Extent) -> bool {
    let id = model.graph.outputs[position];
    let port = model.outputs[position];
    let fact = &model.values[id].fact;
    let declared = port.shape().and_then(|shape| match shape.get(1)? {
        Extent::Fixed(size) => Some(*size as i64),
        Extent::Symbolic(_) => None,
    });
    // A vector of features may happen to be as long as the tokens. One number for each token comes from a column.
    let comes_from_tokens = || {
        let producer = model.graph.nodes.iter().find(|node| node.writes().any(|own| own == id));
        match producer.map(|node| &node.call) {
            Some(
                Call::Squeeze(Squeeze { x, .. })
                | Call::Reshape(Reshape { x, .. })
                | Call::Gather(Gather { x, axis: -1 | 2, .. }),
            ) => model.values[*x].fact.dim(1) == fact.dim(1),
            _ => false,
        }
    };
    let fits = match (fact.dim(1).known().or(declared), length) {
        (Some(size), Extent::Fixed(length)) => {
            size == length as i64 && (fact.rank() != Some(2) || comes_from_tokens())
        }
        (Some(_), Extent::Symbolic(_)) => false,
        (None, _) => true,
    };
    fits && port.element().or(fact.element).is_some_and(|element| element != Element::String)
}

fn append(model: &mut Model, position: usize, operator: &str, call: Call, fact: Fact) {
    let id = model.values.add("");
    model.values.set_fact(id, fact);
    model.graph.outputs[position] = id;
    let name = model.outputs[position].name.to_owned();
    model.graph.nodes.push(Node {
        name,
        operator: operator.to_owned(),
        call,
        outputs: vec![Some(id)],
    });
}
