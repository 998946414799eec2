//! Operators that read or write the elements at given indices.

use super::prelude::*;
use super::slicing::resized;

pub const RULES: &[Rule] = &[
    rule(Compress, 9, compress),
    rule(GatherElements, 11, gather_elements),
    rule(GatherND, 11, gather_nd),
    rule(OneHot, 9, one_hot),
    rule(Scatter, 9, |node| scatter_elements(node, record!(ScatterReduction::None))),
    rule(ScatterElements, 11, |node| {
        reduction(node).and_then(|reduction| scatter_elements(node, reduction))
    })
    .limits("Without a reduction, the last of repeated indices wins."),
    rule(ScatterND, 11, scatter_nd)
        .limits("Without a reduction, the last of repeated indices wins."),
    rule(TensorScatter, 24, tensor_scatter),
];

fn compress(node: &mut Reader) -> Result<Lowered> {
    let ([x, condition], axis) = (node.inputs()?, node.get::<i64>("axis")?);
    let output = match axis {
        Some(axis) => resized(&node.fact(x), axis, Dim::UNKNOWN),
        None => node.fact(x).with_shape(vec![Dim::UNKNOWN]),
    };
    call!(compress(x, condition, axis)).returns(output)
}

fn gather_elements(node: &mut Reader) -> Result<Lowered> {
    let ([x, indices], axis) = (node.inputs()?, node.int("axis", 0)?);
    call!(gather_elements(x, indices, axis))
        .returns(node.fact(x).with_shape(node.fact(indices).shape))
}

fn gather_nd(node: &mut Reader) -> Result<Lowered> {
    let [x, indices] = node.inputs()?;
    let batch_dims: usize = if node.opset < 12 { 0 } else { node.get_or("batch_dims", 0)? };
    let shape = || {
        let (shape, mut tuples) = (node.fact(x).shape?, node.fact(indices).shape?);
        let depth = usize::try_from(tuples.pop()?.known()?).ok()?;
        Some([&tuples, shape.get(batch_dims..)?.get(depth..)?].concat())
    };
    call!(gather_nd(x, indices, batch_dims)).returns(node.fact(x).with_shape(shape()))
}

fn one_hot(node: &mut Reader) -> Result<Lowered> {
    let ([indices, depth, values], axis) = (node.inputs()?, node.int("axis", -1)?);
    let classes = super::shape::sizes(&node.fact(depth)).and_then(|sizes| sizes.first().copied());
    let shape = node.fact(indices).shape.and_then(|mut shape| {
        shape.insert(axis_index(axis, shape.len() + 1)?, classes.unwrap_or(Dim::UNKNOWN));
        Some(shape)
    });
    call!(one_hot(indices, depth, values, axis, node.opset >= 11))
        .returns(node.fact(values).with_shape(shape))
}

fn reduction(node: &mut Reader) -> Result<Arg> {
    let choices: &[_] = match node.opset {
        ..16 => return Ok(record!(ScatterReduction::None)),
        16..18 => &["none", "add", "mul"],
        18.. => &["none", "add", "mul", "max", "min"],
    };
    node.variant("reduction", "ScatterReduction", choices)
}

fn scatter_elements(node: &mut Reader, reduction: Arg) -> Result<Lowered> {
    let ([x, indices, updates], axis) = (node.inputs()?, node.int("axis", 0)?);
    call!(scatter_elements(x, indices, updates, axis, reduction)).returns(node.fact(x).like())
}

fn scatter_nd(node: &mut Reader) -> Result<Lowered> {
    let [x, indices, updates] = node.inputs()?;
    call!(scatter_nd(x, indices, updates, reduction(node)?)).returns(node.fact(x).like())
}

fn tensor_scatter(node: &mut Reader) -> Result<Lowered> {
    let ([cache, update], starts) = (node.inputs()?, node.optional_input(2));
    let (axis, is_circular) =
        (node.int("axis", -2)?, node.choice("mode", &["linear", "circular"])? == "circular");
    call!(tensor_scatter(cache, update, starts, axis, is_circular)).returns(node.fact(cache).like())
}
