//! The calls that read only some tokens of an operand.

use onnx_model_ops::*;

use super::sources::Sources;
use crate::fact::axis_index;
use crate::{Call, Node, ValueId, Values};

pub struct Reader {
    pub x: ValueId,
    pub axis: usize,
    pub reading: Reading,
}

#[derive(Clone, Copy)]
pub enum Reading {
    /// The same positions of each sequence, or the one of an index.
    Range { range: TokenRange, is_index: bool },
    /// It copies the tokens that a mask or indices pick, which are unlikely to be padding.
    Picked,
    /// It multiplies each token by a weight, which is likely to be zero for padding.
    Weighted { weights: ValueId, is_product: bool },
}

impl Reader {
    pub fn of(node: &Node, values: &Values, sources: &Sources) -> Option<Self> {
        Self::of_range(&node.call, values)
            .or_else(|| Self::of_unmasked(&node.call, values, sources))
    }

    fn of_range(call: &Call, values: &Values) -> Option<Self> {
        let int = |id: ValueId| match values[id].fact.ints()?[..] {
            [int] => Some(int),
            _ => None,
        };
        let (x, axis, range, is_index) = match *call {
            Call::Gather(Gather { x, indices, axis }) if values[indices].fact.rank() == Some(0) => {
                let start = int(indices)?;
                let end = if start == -1 { i64::MAX } else { start.checked_add(1)? };
                (x, axis, TokenRange { start, end }, true)
            }
            Call::Slice(Slice { x, starts, ends, axes: Some(axes), steps })
                if steps.is_none_or(|id| int(id) == Some(1)) =>
            {
                (x, int(axes)?, TokenRange { start: int(starts)?, end: int(ends)? }, false)
            }
            _ => return None,
        };
        let rank = values[x].fact.rank()?;
        let axis = axis_index(axis, rank).filter(|axis| (1..rank - 1).contains(axis))?;
        Some(Self { x, axis, reading: Reading::Range { range, is_index } })
    }

    fn of_unmasked(call: &Call, values: &Values, sources: &Sources) -> Option<Self> {
        let rank = |id: ValueId| values[id].fact.rank();
        let weighted = |weights, is_product| Reading::Weighted { weights, is_product };
        let (x, axis, by, reading) = match *call {
            Call::ZeroPadding(ZeroPadding { x, mask }) => (x, 1, mask, Reading::Picked),
            Call::Where(Where { condition, x, y })
                if sources.is_attended(x) != sources.is_attended(y) =>
            {
                (if sources.is_attended(x) { x } else { y }, 1, condition, Reading::Picked)
            }
            Call::Gather(Gather { x, indices, axis: 0 }) if rank(x) == Some(2) => {
                (x, 0, indices, Reading::Picked)
            }
            Call::Gather(Gather { x, indices, axis: 1 })
            | Call::GatherElements(GatherElements { x, indices, axis: 1 })
            | Call::GatherNd(GatherNd { x, indices, batch_dims: _ })
                if rank(x) == Some(3) =>
            {
                (x, 1, indices, Reading::Picked)
            }
            Call::Mul(Pair { a, b }) if sources.is_attended(a) => (a, 1, b, weighted(b, false)),
            Call::Mul(Pair { a, b }) => (b, 1, a, weighted(a, false)),
            Call::MatMul(MatMul { a, b, epilogue: _ })
                if rank(a) == Some(3) && rank(b) == Some(3) =>
            {
                (b, 1, a, weighted(a, true))
            }
            _ => return None,
        };
        // Indices may follow from other inputs, as the positions of masked words do.
        let is_index =
            matches!(call, Call::Gather(_) | Call::GatherElements(_) | Call::GatherNd(_));
        let is_likely = if is_index {
            !sources.is_attended(by) && !sources.is_fixed(by, values)
        } else {
            sources.follows_masks(by)
        };
        let holds_tokens =
            sources.is_attended(x) && values[x].fact.holds_floats() && rank(x)? > axis;
        (is_likely && holds_tokens).then_some(Self { x, axis, reading })
    }
}
