//! Operators that read or write the elements at given indices.

use super::prelude::*;
use super::slicing::resized;

pub const RULES: &[Rule] = &[
    rule(Onnx::Compress, 9, compress),
    rule(Onnx::GatherElements, 11, gather_elements),
    rule(Onnx::GatherND, 11, gather_nd),
    rule(Onnx::OneHot, 9, one_hot),
    rule(Onnx::Scatter, 9, |node| scatter_elements(node, ScatterReduction::None)),
    rule(Onnx::ScatterElements, 11, |node| {
        reduction(node).and_then(|reduction| scatter_elements(node, reduction))
    })
    .limits("Without a reduction, the last of repeated indices wins."),
    rule(Onnx::ScatterND, 11, scatter_nd)
        .limits("Without a reduction, the last of repeated indices wins."),
    rule(Onnx::TensorScatter, 24, tensor_scatter),
];

fn compress(node: &mut Reader) -> Result<Lowered> {
    let ([x, condition], axis) = (node.inputs()?, node.get::<i64>("axis")?);
    let output = match axis {
        Some(axis) => resized(&node.fact(x), axis, Dim::UNKNOWN),
        None => node.fact(x).with_shape(vec![Dim::UNKNOWN]),
    };
    Compress { x, condition, axis }.returns(output)
}

fn gather_elements(node: &mut Reader) -> Result<Lowered> {
    let ([x, indices], axis) = (node.inputs()?, node.int("axis", 0)?);
    GatherElements { x, indices, axis }.returns(node.fact(x).with_shape(node.fact(indices).shape))
}

pub fn gather_nd(node: &mut Reader) -> Result<Lowered> {
    let [x, indices] = node.inputs()?;
    let batch_dims: usize = if node.opset < 12 { 0 } else { node.get_or("batch_dims", 0)? };
    let shape = || {
        let (shape, mut tuples) = (node.fact(x).shape?, node.fact(indices).shape?);
        let depth = usize::try_from(tuples.pop()?.known()?).ok()?;
        Some([&tuples, shape.get(batch_dims..)?.get(depth..)?].concat())
    };
    GatherNd { x, indices, batch_dims }.returns(node.fact(x).with_shape(shape()))
}

fn one_hot(node: &mut Reader) -> Result<Lowered> {
    let ([indices, depth, values], axis) = (node.inputs()?, node.int("axis", -1)?);
    let classes = super::shape::sizes(&node.fact(depth)).and_then(|sizes| sizes.first().copied());
    let shape = node.fact(indices).shape.and_then(|mut shape| {
        shape.insert(axis_index(axis, shape.len() + 1)?, classes.unwrap_or(Dim::UNKNOWN));
        Some(shape)
    });
    OneHot { indices, depth, values, axis, wraps: node.opset >= 11 }
        .returns(node.fact(values).with_shape(shape))
}

fn reduction(node: &mut Reader) -> Result<ScatterReduction> {
    use ScatterReduction::*;
    match node.opset {
        ..16 => Ok(None),
        16..18 => node.choice("reduction", &[None, Add, Mul]),
        18..29 => node.choice("reduction", &[None, Add, Mul, Max, Min]),
        29.. => node.variant("reduction"),
    }
}

fn scatter_elements(node: &mut Reader, reduction: ScatterReduction) -> Result<Lowered> {
    let ([x, indices, updates], axis) = (node.inputs()?, node.int("axis", 0)?);
    ScatterElements { x, indices, updates, axis, reduction }.returns(node.fact(x).like())
}

fn scatter_nd(node: &mut Reader) -> Result<Lowered> {
    let [x, indices, updates] = node.inputs()?;
    ScatterNd { x, indices, updates, reduction: reduction(node)? }.returns(node.fact(x).like())
}

fn tensor_scatter(node: &mut Reader) -> Result<Lowered> {
    let ([cache, update], starts) = (node.inputs()?, node.optional_input(2));
    let (axis, is_circular) =
        (node.int("axis", -2)?, node.choice("mode", &["linear", "circular"])? == "circular");
    TensorScatter { cache, update, starts, axis, is_circular }.returns(node.fact(cache).like())
}
