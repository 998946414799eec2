//! When attention multiplies in 16-bit integers.
//!
//! The values of many keys share a step. A key that a query does not see would then still move its result,
//! as a later token would that of an earlier one. So rounding is for queries that all see the same keys.

use super::Attention;
use super::group::{Group, HIDDEN};
use crate::Rounding;

/// Rounding and scaling a score takes what the integers save in a head of this size.
const EVEN_HEAD_SIZE: usize = 24;
/// Keys and values are rounded in each run. The rows times the rest of a head's size have to repay that.
const LEAST_SAVING: usize = 6000;
const LEAST_KEYS: usize = 96;
/// A mask above this shifts a key's score. One that is lower may be meant to hide the key.
const LEAST_BIAS: f32 = -64.0;

impl Group<'_> {
    /// The rounding to use, and how many keys the queries see.
    pub(super) fn rounding(&self) -> Option<(Rounding, usize)> {
        let Attention {
            heads,
            key_heads,
            queries,
            keys,
            key_size,
            value_size,
            visible,
            rounding,
            ..
        } = *self.operands;
        let saving = key_size
            .min(value_size)
            .saturating_sub(EVEN_HEAD_SIZE)
            .saturating_mul(heads / key_heads * queries);
        let rounding = rounding.filter(|_| saving >= LEAST_SAVING)?;
        let mut seen = keys;
        if let Some(visible) = visible {
            let ranges = &visible[self.item * queries..][..queries];
            seen = ranges[0].end;
            ranges.iter().all(|range| *range == (0..seen)).then_some(())?;
        }
        let shown = self.shown_by_mask(seen)?;
        (shown >= LEAST_KEYS).then_some((rounding, shown))
    }

    /// How many of the first `keys` the mask shows to every query, if it hides the rest from all.
    fn shown_by_mask(&self, keys: usize) -> Option<usize> {
        let Attention { heads, key_heads, queries, mask, .. } = *self.operands;
        let Some(mask) = mask else { return Some(keys) };
        let &[item_stride, head_stride, query_stride, 1] = mask.strides else { return None };
        let members = heads / key_heads;
        let first = self.item * item_stride + self.key_head * members * head_stride;
        let shown = mask.data[first..][..keys].iter().rposition(|&bias| bias > HIDDEN)? + 1;
        for member in 0..if head_stride == 0 { 1 } else { members } {
            for query in 0..if query_stride == 0 { 1 } else { queries } {
                let row = &mask.data[first + member * head_stride + query * query_stride..][..keys];
                // Folds, unlike searches, are vectorised.
                let shows = row[..shown].iter().fold(true, |all, &bias| all & (bias > LEAST_BIAS));
                let hides = row[shown..].iter().fold(true, |all, &bias| all & (bias <= HIDDEN));
                (shows && hides).then_some(())?;
            }
        }
        Some(shown)
    }
}
