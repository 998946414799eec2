//! Operators that cut tensors up and put them together.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::Concat, 1, concat),
    rule(Onnx::Gather, 1, gather),
    rule(Onnx::Pad, 1, pad),
    rule(Onnx::Slice, 1, slice),
    rule(Onnx::Split, 1, split),
];

/// `x` with another size along one axis.
pub fn resized(x: &Fact, axis: i64, size: Dim) -> Fact {
    x.with_shape(x.shape.clone().and_then(|mut shape| {
        let axis = axis_index(axis, shape.len())?;
        shape[axis] = size;
        Some(shape)
    }))
}

/// `x` with only its rank known.
pub fn any_sizes(x: &Fact) -> Fact {
    x.with_shape(x.rank().map(|rank| vec![Dim::UNKNOWN; rank]))
}

fn concat(node: &mut Reader) -> Result<Lowered> {
    let inputs = node.variadic()?;
    let axis = if node.opset < 4 { node.int("axis", 1)? } else { node.required("axis")? };
    let parts: Vec<_> = inputs.iter().map(|&id| node.fact(id)).collect();
    let size = parts.iter().map(|part| part.dim(axis)).reduce(|a, b| a + b);
    let values = parts
        .iter()
        .map(|part| part.values().filter(|_| part.rank() == Some(1)))
        .collect::<Option<Vec<_>>>();
    let output = resized(&leader(&parts, axis), axis, size.unwrap_or(Dim::UNKNOWN))
        .with_values(values.map(|parts| parts.concat()));
    Concat { inputs, axis }.returns(output)
}

/// What holds of the first of the parts that add something along the axis, which gives their
/// concatenation its other sizes.
fn leader(parts: &[Fact], axis: i64) -> Fact {
    let size = |part: &Fact| part.dim(axis).known();
    let shape = match parts.iter().find(|part| size(part).is_some_and(|size| size > 0)) {
        Some(part) => part.shape.clone(),
        None => {
            let mut others = parts[1..].iter().filter(|part| size(part) != Some(0));
            let either = others.try_fold(parts[0].like(), |so_far, part| {
                Some(so_far.either(part)).filter(|either| either.shape.is_some())
            });
            either.unwrap_or_else(|| any_sizes(&parts[0])).shape
        }
    };
    parts[0].with_shape(shape)
}

fn split(node: &mut Reader) -> Result<Lowered> {
    let (x, axis, count) = (node.input(0)?, node.int("axis", 0)?, node.output_count());
    let mut lengths = node.moved_input("split", 13, 1)?;
    if node.opset == 1 {
        lengths = lengths.or(node.optional_input(1));
    }
    if let Some(stated) = node.get::<usize>("num_outputs")? {
        ensure!(stated == count, "num_outputs is {stated}, but it has {count} outputs");
        ensure!(lengths.is_none(), "it has both num_outputs and split");
    }
    let sizes = match lengths {
        Some(lengths) => super::shape::sizes(&node.fact(lengths)).unwrap_or_default(),
        None => vec![node.fact(x).dim(axis).exact_div(count.into()); count],
    };
    let part = |index: usize| {
        resized(&node.fact(x), axis, sizes.get(index).copied().unwrap_or(Dim::UNKNOWN))
    };
    Split { x, lengths, axis, count }.returns_all((0..count).map(part).collect::<Vec<_>>())
}

fn gather(node: &mut Reader) -> Result<Lowered> {
    let ([x, indices], axis) = (node.inputs()?, node.int("axis", 0)?);
    let (data, picks) = (node.fact(x), node.fact(indices));
    let shape = data.shape.as_ref().zip(picks.shape.as_ref()).and_then(|(shape, picked)| {
        let axis = axis_index(axis, shape.len())?;
        Some([&shape[..axis], picked, &shape[axis + 1..]].concat())
    });
    let values = || {
        let all = data.values().filter(|_| data.rank() == Some(1))?;
        picks
            .ints()?
            .into_iter()
            .map(|index| Some(all[axis_index(index, all.len())?]))
            .collect::<Option<Vec<_>>>()
    };
    Gather { x, indices, axis }.returns(data.with_shape(shape).with_values(values()))
}

fn slice(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    let (starts, ends) =
        (node.required_moved_input("starts", 10, 1)?, node.required_moved_input("ends", 10, 2)?);
    let (axes, steps) = (node.moved_input("axes", 10, 3)?, node.optional_input(4));
    let sliced = || {
        let (starts, ends) = (node.fact(starts).values()?, node.fact(ends).values()?);
        let axes =
            axes.map_or(Some((0..starts.len() as i64).collect()), |axes| node.fact(axes).ints())?;
        let steps = steps.map_or(Some(vec![1; starts.len()]), |steps| node.fact(steps).ints())?;
        let mut output = node.fact(x);
        for (index, &axis) in axes.iter().enumerate() {
            let range = unit_range(*starts.get(index)?, *ends.get(index)?, output.dim(axis));
            let range = range.filter(|_| steps.get(index) == Some(&1));
            let values = output.values().filter(|_| output.rank() == Some(1)).zip(range.clone());
            output = resized(&output, axis, range.map_or(Dim::UNKNOWN, |range| range.len().into()))
                .with_values(values.map(|(values, range)| values[range].to_vec()));
        }
        Some(output)
    };
    Slice { x, starts, ends, axes, steps }
        .returns(sliced().unwrap_or_else(|| any_sizes(&node.fact(x))))
}

/// The indices that a slice with a step of one takes.
fn unit_range(start: Dim, end: Dim, size: Dim) -> Option<std::ops::Range<usize>> {
    let size = size.known()?;
    let clamped = |bound: Dim| {
        bound.known().map(|at| (if at < 0 { at + size } else { at }).clamp(0, size) as usize)
    };
    let start = clamped(start)?;
    Some(start..clamped(end)?.max(start))
}

fn pad(node: &mut Reader) -> Result<Lowered> {
    let (x, name) = (node.input(0)?, if node.opset < 2 { "paddings" } else { "pads" });
    let (pads, value) =
        (node.required_moved_input(name, 11, 1)?, node.moved_input("value", 11, 2)?);
    let mode = node.variant("mode")?;
    Pad { x, pads, value, axes: node.optional_input(3), mode }.returns(any_sizes(&node.fact(x)))
}
