//! Work in pieces, for operators whose steps take many times the memory of their operands.

use core::ops::Range;

use super::prelude::*;

/// The elements that the steps of one piece should hold. On the CPU they then stay near the cache.
const CPU_PIECE: usize = 1 << 18;
/// Elsewhere each step is a launch.
const DEVICE_PIECE: usize = 1 << 24;

impl Value {
    /// Cuts `0..len` into at least one range, if the steps hold `cost` elements for each index.
    pub(crate) fn pieces(
        &self,
        len: usize,
        cost: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let budget = if is_flex(self.device()) { CPU_PIECE } else { DEVICE_PIECE };
        let step = budget.checked_div(cost).unwrap_or(len).max(1);
        (0..len.max(1)).step_by(step).map(move |start| start..len.min(start.saturating_add(step)))
    }

    /// Joins along `axis` what `compute` gives for each of the [`pieces`](Self::pieces).
    pub(crate) fn in_pieces(
        &self,
        axis: usize,
        [len, cost]: [usize; 2],
        run: &Run,
        compute: &dyn Fn(Range<usize>) -> Result<Value>,
    ) -> Result<Value> {
        let parts = self.pieces(len, cost).map(|range| {
            run.expect_not_cancelled()?;
            Ok(compute(range)?.compacted(run))
        });
        Self::concat(parts.collect::<Result<_>>()?, axis, run)
    }

    /// What `compute` gives for this value, if it keeps the rank and works on each lane along
    /// `axes` by itself.
    pub(crate) fn by_lanes(
        &self,
        axes: &[usize],
        run: &Run,
        compute: &dyn Fn(Value) -> Result<Value>,
    ) -> Result<Value> {
        let others = (0..self.rank()).filter(|axis| !axes.contains(axis));
        let Some(axis) = others.max_by_key(|&axis| self.shape()[axis]) else {
            return compute(self.clone());
        };
        let size = self.shape()[axis];
        self.in_pieces(axis, [size, self.count() / size.max(1)], run, &|range| {
            compute(self.part(axis, range, run)?)
        })
    }

    /// Where the elements that are not zero lie, in row-major order.
    pub(crate) fn nonzero_offsets(&self, run: &Run) -> Result<Vec<usize>> {
        let (flat, mut found) = (self.clone().reshape(&[self.count()], run)?, Vec::new());
        for range in self.pieces(self.count(), 1) {
            let flags = flat.part(0, range.clone(), run)?.cast(Element::Bool, run)?.ints(run)?;
            // Without a branch, which half of all flags might mislead.
            let mut len = found.len();
            found.resize(len + flags.iter().sum::<i64>() as usize + 1, 0);
            for (offset, flag) in range.zip(flags) {
                found[len] = offset;
                len += flag as usize;
            }
            found.truncate(len);
        }
        Ok(found)
    }

    /// The indices in `range` along an axis.
    pub(crate) fn part(&self, axis: usize, range: Range<usize>, run: &Run) -> Result<Value> {
        self.clone().narrow(axis, range.start, range.len(), run)
    }
}
