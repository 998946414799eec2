//! Which axis of each operand an axis of a call's results follows.
//!
//! A call follows an axis if each position along it, and along the batch, reads only that position of its
//! operands. The batch is always the first axis. An axis of zero stands for the batch and the tokens, merged.

use onnx_model_ops::*;

use super::sources::Sources;
use crate::fact::{Dim, Fact, axis_index, count};
use crate::{Call, Node, ValueId, Values};

/// An operand that differs from token to token, or may.
#[derive(Clone, Copy)]
pub struct Followed {
    pub id: ValueId,
    pub axis: usize,
    /// The rank of the result, if the operand is broadcast to that.
    pub broadcast_rank: Option<usize>,
}

/// Whether a call is a product with weights, which is the work that is worth skipping.
pub fn is_product(call: &Call) -> bool {
    matches!(call, Call::MatMul(_) | Call::Gemm(_) | Call::MatMulNBits(_))
}

/// `None` if positions along `axis` affect each other, or may.
pub fn followed(
    node: &Node,
    axis: usize,
    values: &Values,
    sources: &Sources,
) -> Option<Vec<Followed>> {
    let fact = |id: &ValueId| &values[*id].fact;
    let result = fact(&node.writes().next()?);
    let rank = result.rank().filter(|&rank| axis < rank)?;
    let whole = |id: &ValueId, axis: usize| Followed { id: *id, axis, broadcast_rank: None };
    let broadcast = |id: &ValueId| Followed { id: *id, axis, broadcast_rank: Some(rank) };
    let index = |other: i64, of: &ValueId| axis_index(other, fact(of).rank()?);
    let indices = |list: &ValueId, rank: usize| -> Option<Vec<usize>> {
        fact(list).ints()?.into_iter().map(|other| axis_index(other, rank)).collect()
    };
    let is_apart = |other: usize| other != 0 && other != axis;
    let is_weight = |id: &ValueId| sources.is_fixed(*id, values) && fact(id).rank() == Some(2);
    // Each position along `axis` has its own rows, and these other operands are broadcast to the result.
    let by_rows = |x: &ValueId, first_of_row: usize, others: Vec<&ValueId>| {
        let all = [whole(x, axis)].into_iter().chain(others.into_iter().map(broadcast));
        (axis < first_of_row && fact(x).rank() == Some(rank)).then(|| Vec::from_iter(all))
    };
    let last = rank - 1;
    let mut operands = match &node.call {
        call if is_elementwise(call) => node.reads().iter().map(broadcast).collect(),
        Call::MatMul(MatMul { a, b, epilogue }) if is_weight(b) => {
            by_rows(a, last, epilogue.addends.iter().collect())?
        }
        Call::Gemm(Gemm { a, b, c, trans_a: false, epilogue, alpha: _, beta: _, trans_b: _ })
            if is_weight(b) =>
        {
            by_rows(a, last, c.iter().chain(&epilogue.addends).collect())?
        }
        Call::MatMulNBits(MatMulNBits { a, epilogue, weights: _, bias: _, options: _ }) => {
            by_rows(a, last, epilogue.addends.iter().collect())?
        }
        Call::LayerNorm(LayerNorm { x, scale, bias, axis, epsilon: _ }) => {
            by_rows(x, index(*axis, x)?, bias.iter().chain([scale]).collect())?
        }
        Call::RmsNorm(RmsNorm { x, scale, axis, epsilon: _ }) => {
            by_rows(x, index(*axis, x)?, vec![scale])?
        }
        Call::SkipLayerNorm(SkipLayerNorm {
            sum,
            scale,
            bias,
            has_statistics: false,
            epsilon: _,
            centred: _,
        }) => by_rows(sum, last, bias.iter().chain([scale]).collect())?,
        Call::Softmax(AlongAxis { x, axis, joins_later_axes: _ })
        | Call::LogSoftmax(AlongAxis { x, axis, joins_later_axes: _ })
        | Call::LpNormalization(LpNormalization { x, axis, is_euclidean: _ }) => {
            by_rows(x, index(*axis, x)?, vec![])?
        }
        Call::RotateHalves(RotateHalves { x, cos, sin }) => by_rows(x, last, vec![cos, sin])?,
        Call::SplitGelu(x) => by_rows(x, last, vec![])?,
        Call::Reduce(Reduce {
            x,
            axes: Some(axes),
            reduction: _,
            keep_dims: _,
            none_means_none: _,
        }) => (indices(axes, fact(x).rank()?)?.into_iter().min()? > axis)
            .then(|| vec![whole(x, axis)])?,

        Call::Transpose(Transpose { x, order: Some(order) }) => {
            (index(*order.first()?, x)? == 0)
                .then_some(vec![whole(x, index(*order.get(axis)?, x)?)])?
        }
        Call::Reshape(Reshape { x, target: _, allow_zero: _ }) => {
            vec![whole(x, reshaped_axis(fact(x), result, axis)?)]
        }
        Call::Flatten(Flatten { x, axis: 2 }) if axis == 0 && fact(x).rank()? > 2 => {
            vec![whole(x, 1)]
        }
        Call::Expand(Expand { x, shape: _ }) => {
            let keeps = |axis: usize| {
                fact(x).dim(axis as i64).known() != Some(1)
                    || result.dim(axis as i64).known() == Some(1)
            };
            (fact(x).rank()? == rank && keeps(0) && keeps(axis)).then(|| vec![whole(x, axis)])?
        }
        Call::Unsqueeze(Unsqueeze { x, axes }) => {
            let added = indices(axes, rank)?;
            let before = added.iter().filter(|&&other| other < axis).count();
            added.into_iter().all(is_apart).then(|| vec![whole(x, axis - before)])?
        }
        Call::Squeeze(Squeeze { x, axes: Some(axes) }) => {
            let removed = indices(axes, fact(x).rank()?)?;
            let own = (0..fact(x).rank()?).filter(|other| !removed.contains(other)).nth(axis)?;
            (!removed.is_empty() && !removed.contains(&0)).then(|| vec![whole(x, own)])?
        }
        Call::Split(Split { x, axis: other, lengths: _, count: _ }) => {
            is_apart(index(*other, x)?).then(|| vec![whole(x, axis)])?
        }
        Call::Slice(Slice { x, axes: Some(axes), starts: _, ends: _, steps: _ }) => {
            indices(axes, rank)?.into_iter().all(is_apart).then(|| vec![whole(x, axis)])?
        }
        Call::Gather(Gather { x, axis: other, indices: _ }) => {
            (index(*other, x)? > axis).then(|| vec![whole(x, axis)])?
        }
        Call::Concat(Concat { inputs, axis: other }) if is_apart(axis_index(*other, rank)?) => {
            inputs.iter().map(|id| whole(id, axis)).collect()
        }
        _ => return None,
    };
    // An operand with two roles could not be packed for one of them alone.
    let reads = node.reads();
    let has_one_role = |it: &Followed| {
        let alike =
            |other: &&Followed| (other.id, other.broadcast_rank) == (it.id, it.broadcast_rank);
        operands.iter().filter(alike).count() == reads.iter().filter(|&&id| id == it.id).count()
    };
    let fits = |it: &Followed| {
        fact(&it.id)
            .rank()
            .is_some_and(|own| it.broadcast_rank.map_or(it.axis < own, |rank| own <= rank))
    };
    // Work on integers can fail, and would have to for the tokens that are skipped too.
    let cannot_fail = result.holds_floats() || result.element == Some(Element::Bool);
    (cannot_fail && operands.iter().all(|it| has_one_role(it) && fits(it))).then_some(())?;
    operands.retain(|it| {
        it.broadcast_rank.is_none()
            || [0, axis].iter().any(|&axis| varies(fact(&it.id), axis, rank))
    });
    Some(operands)
}

/// Whether an operand may differ along an axis of the result that it is broadcast to.
pub fn varies(operand: &Fact, axis: usize, rank: usize) -> bool {
    let from_back = axis as i64 - rank as i64;
    operand.rank().is_some_and(|own| rank - axis <= own)
        && operand.dim(from_back).known() != Some(1)
}

fn is_elementwise(call: &Call) -> bool {
    use onnx_model_ops::Call::*;
    matches!(
        call,
        Activate(_)
            | Prelu(_)
            | Abs(_)
            | Ceil(_)
            | Cos(_)
            | Erf(_)
            | Exp(_)
            | Floor(_)
            | IsNan(_)
            | Log(_)
            | Neg(_)
            | Not(_)
            | Reciprocal(_)
            | Round(_)
            | Sign(_)
            | Sin(_)
            | Sqrt(_)
            | Add(_)
            | Sub(_)
            | Mul(_)
            | Div(_)
            | Pow(_)
            | Equal(_)
            | Less(_)
            | LessOrEqual(_)
            | Greater(_)
            | GreaterOrEqual(_)
            | Max(_)
            | Min(_)
            | Cast(_)
            | Clip(_)
            | IsInf(_)
            | Where(_)
            | Identity(_)
            | ExpectRank(_)
    )
}

/// Exporters take sizes from any tensor that has them, so inference often knows them under different symbols.
/// This is the likely axis, unless what is known speaks against it.
fn reshaped_axis(from: &Fact, to: &Fact, axis: usize) -> Option<usize> {
    let from = from.shape.as_deref()?;
    let to = to.shape.as_deref()?;
    let leading =
        |shape: &[Dim], axis: usize| if axis == 0 { shape[0] } else { shape[0] * shape[axis] };
    let is_likely = |own: usize| {
        let between = |shape: &[Dim], axis: usize| count(shape.get(1..axis).unwrap_or_default());
        let has_tokens = match own == 0 || axis == 0 {
            true => leading(from, own).may_equal(leading(to, axis)),
            false => from[0].may_equal(to[0]) && from[own].may_equal(to[axis]),
        };
        let differ = |a: Dim, b: Dim| a.known().zip(b.known()).is_some_and(|(a, b)| a != b);
        has_tokens
            && (own == 0) <= (from.len() == 2)
            && (own <= 1 && axis <= 1 || own > 1 && axis > 1)
            && !differ(between(from, own), between(to, axis))
            && !differ(count(&from[own + 1..]), count(&to[axis + 1..]))
    };
    let from_back = (from.len() + axis).checked_sub(to.len());
    let candidates = match (from.len(), axis) {
        (2, 0) => [Some(0), None],
        (2, _) => [Some(1), Some(0)],
        (_, 0 | 1) => [Some(1), None],
        _ => [from_back, Some(axis)],
    };
    candidates.into_iter().flatten().find(|&own| own < from.len() && is_likely(own))
}
