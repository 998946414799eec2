//! Operators that read or change a tensor's shape, and keep its elements.

use super::prelude::*;
use crate::fact::count;

pub const RULES: &[Rule] = &[
    rule(Onnx::Expand, 8, expand),
    rule(Onnx::Flatten, 1, flatten),
    rule(Onnx::Identity, 1, identity),
    rule(Onnx::Reshape, 1, reshape),
    rule(Onnx::Shape, 1, shape),
    rule(Onnx::Size, 1, size),
    rule(Onnx::Squeeze, 1, squeeze),
    rule(Onnx::Transpose, 1, transpose),
    rule(Onnx::Unsqueeze, 1, unsqueeze),
];

/// A tensor of sizes, as a shape.
pub fn sizes(tensor: &Fact) -> Option<Vec<Dim>> {
    Some(
        tensor
            .values()?
            .into_iter()
            .map(|dim| if dim.is_size() { dim } else { Dim::UNKNOWN })
            .collect(),
    )
}

fn identity(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    Call::Identity(x).returns(node.fact(x))
}

fn shape(node: &mut Reader) -> Result<Lowered> {
    let (x, start, end) = (node.input(0)?, node.int("start", 0)?, node.get::<i64>("end")?);
    let dims = node.fact(x).shape.map(|shape| {
        let rank = shape.len() as i64;
        let clamped =
            |axis: i64| (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize;
        shape.get(clamped(start)..clamped(end.unwrap_or(rank))).unwrap_or_default().to_vec()
    });
    let len = dims.as_ref().map_or(Dim::UNKNOWN, |dims| dims.len().into());
    Shape { x, start, end }.returns(Fact::new(Element::I64, vec![len]).with_values(dims))
}

fn size(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    let size = node.fact(x).shape.map(|shape| vec![count(&shape)]);
    Call::Size(x).returns(Fact::new(Element::I64, vec![]).with_values(size))
}

fn reshape(node: &mut Reader) -> Result<Lowered> {
    let (x, target) = (node.input(0)?, node.required_moved_input("shape", 5, 1)?);
    let (allow_zero, fact) = (node.flag("allowzero", false)?, node.fact(x));
    let shape = node.fact(target).values().map(|target| reshaped(&fact, &target, allow_zero));
    Reshape { x, target, allow_zero }.returns(fact.reshaped(shape))
}

fn reshaped(x: &Fact, target: &[Dim], allow_zero: bool) -> Vec<Dim> {
    let dim = |(axis, &dim): (usize, &Dim)| match dim.known() {
        Some(0) if !allow_zero => x.dim(axis as i64),
        // A symbol that turns out to be zero copies the input's size, so it holds only if that is
        // the same.
        None if !allow_zero && !dim.same(x.dim(axis as i64)) => Dim::UNKNOWN,
        _ if dim.is_size() => dim,
        _ => Dim::UNKNOWN,
    };
    let mut shape: Vec<_> = target.iter().enumerate().map(dim).collect();
    if let (Some(open), Some(old)) =
        (target.iter().position(|dim| dim.known() == Some(-1)), &x.shape)
    {
        shape[open] = 1i64.into();
        shape[open] = count(old).exact_div(count(&shape));
    }
    shape
}

fn flatten(node: &mut Reader) -> Result<Lowered> {
    let (x, axis) = (node.input(0)?, node.int("axis", 1)?);
    let halves = node.fact(x).shape.and_then(|shape| {
        let at = if axis < 0 { axis_index(axis, shape.len())? } else { axis as usize };
        shape.split_at_checked(at).map(|(outer, inner)| vec![count(outer), count(inner)])
    });
    Flatten { x, axis }.returns(node.fact(x).reshaped(halves.unwrap_or(vec![Dim::UNKNOWN; 2])))
}

fn squeeze(node: &mut Reader) -> Result<Lowered> {
    let (x, axes) = (node.input(0)?, node.moved_input("axes", 13, 1)?);
    let shape = || {
        let shape = node.fact(x).shape?;
        let listed = axes.map_or(Some(vec![]), |axes| node.fact(axes).ints())?;
        let listed =
            listed.iter().map(|&axis| axis_index(axis, shape.len())).collect::<Option<Vec<_>>>()?;
        let mut squeezed = Vec::new();
        for (axis, dim) in shape.into_iter().enumerate() {
            let goes = if listed.is_empty() { dim.known()? == 1 } else { listed.contains(&axis) };
            squeezed.extend((!goes).then_some(dim));
        }
        Some(squeezed)
    };
    Squeeze { x, axes }.returns(node.fact(x).reshaped(shape()))
}

fn unsqueeze(node: &mut Reader) -> Result<Lowered> {
    let (x, axes) = (node.input(0)?, node.required_moved_input("axes", 13, 1)?);
    let shape = || {
        let (old, listed) = (node.fact(x).shape?, node.fact(axes).ints()?);
        let rank = old.len() + listed.len();
        let listed =
            listed.iter().map(|&axis| axis_index(axis, rank)).collect::<Option<Vec<_>>>()?;
        let mut old = old.into_iter();
        (0..rank)
            .map(|axis| if listed.contains(&axis) { Some(1i64.into()) } else { old.next() })
            .collect::<Option<Vec<_>>>()
    };
    Unsqueeze { x, axes }.returns(node.fact(x).reshaped(shape()))
}

fn transpose(node: &mut Reader) -> Result<Lowered> {
    let (x, order) = (node.input(0)?, node.get::<List<i64>>("perm")?);
    let fact = node.fact(x);
    let shape = match &order {
        Some(order) => Some(order.iter().map(|&axis| fact.dim(axis)).collect()),
        None => fact.shape.as_ref().map(|shape| shape.iter().rev().copied().collect()),
    };
    Transpose { x, order }.returns(fact.with_shape(shape))
}

fn expand(node: &mut Reader) -> Result<Lowered> {
    let [x, shape] = node.inputs()?;
    Expand { x, shape }.returns(node.fact(x).broadcast(&Fact::new(None, sizes(&node.fact(shape)))))
}
