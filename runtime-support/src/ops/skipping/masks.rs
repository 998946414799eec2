//! What the masks of attention say about tokens.

use super::selection::{expect, wrong_guess};
use crate::ops::prelude::*;

/// What a flag that hides a key is taken to add. The import has seen to it that the model adds no more.
const HIDDEN: f64 = -HIDING_GAP - 1.0;

/// A mask with the axes `[batch, heads, queries, keys]`, each of which it may be broadcast along.
pub(super) struct Mask {
    pub value: Value,
    pub role: AttentionRole,
}

impl Mask {
    pub fn new(
        mask: Value,
        role: AttentionRole,
        [batch, keys]: [usize; 2],
        run: &Run,
    ) -> Result<Self> {
        let value = match (role, mask.shape()) {
            (AttentionRole::KeyPadding, &[items]) if items == batch => {
                let positions = mask.vector(0..keys, run)?.cast(mask.element(), run)?;
                positions.less(mask.along(0, 4, run)?, run)?.cast(Element::I32, run)?
            }
            (AttentionRole::KeyPadding, &[items, length]) => {
                mask.reshape(&[items, 1, 1, length], run)?
            }
            (AttentionRole::KeyPadding, _) => return Err(wrong_guess()),
            _ => mask.with_rank(4, run)?,
        };
        let [items, _, _, length] = value.dims()?;
        expect([1, batch].contains(&items) && [1, keys].contains(&length))?;
        Ok(Self { value, role })
    }

    /// The part at these positions of an axis, which are in ascending order.
    pub fn at(&self, axis: usize, positions: &[usize], run: &Run) -> Result<Self> {
        let value = match *positions {
            _ if self.value.shape()[axis] == 1 => self.value.clone(),
            [first, .., last] if last - first >= positions.len() => {
                self.value.clone().take(axis, positions, run)?
            }
            [first, ..] => self.value.part(axis, first..first + positions.len(), run)?,
            [] => return Err(wrong_guess()),
        };
        Ok(Self { value, role: self.role })
    }

    /// As attention takes it.
    pub fn into_operand(self, run: &Run) -> Result<Value> {
        let [batch, _, _, keys] = self.value.dims()?;
        match self.role {
            AttentionRole::KeyPadding => self.value.reshape(&[batch, keys], run),
            _ => Ok(self.value),
        }
    }

    /// What it adds to the scores, or as good as adds.
    fn addend(&self, run: &Run) -> Result<Value> {
        let value = self.value.clone();
        let (flags, shows) = match self.role {
            AttentionRole::Mask { shows } if value.element() == Element::Bool => (value, shows),
            AttentionRole::KeyPadding => (value.greater(0.0, run)?, true),
            _ => return value.widened(run),
        };
        let [if_true, if_false] = if shows { [0.0, HIDDEN] } else { [HIDDEN, 0.0] };
        let if_false = flags.new_tensor(Element::F32, &[], vec![if_false], run)?;
        flags.choose(if_true, if_false, run)
    }

    /// For each key of each sequence, whether any query may see it.
    pub fn shown_keys(&self, [batch, keys]: [usize; 2], run: &Run) -> Result<Vec<bool>> {
        let greatest =
            self.addend(run)?.fold(Fold::Max, &[1, 2], run)?.expand(&[batch, 1, 1, keys], run)?;
        Ok(greatest
            .floats(run)?
            .into_iter()
            .map(|addend| addend.is_nan() || addend > -HIDING_GAP)
            .collect())
    }
}

/// Checks that beside the `kept` keys, the `skipped` ones have no weight for any query of these masks.
pub(super) fn expect_hidden(
    masks: &[Mask],
    kept: &[usize],
    skipped: &[usize],
    run: &Run,
) -> Result<()> {
    let greatest = |keys| {
        let mut addends = masks.iter().map(|mask| mask.at(3, keys, run)?.addend(run));
        let first = addends.next().ok_or_else(wrong_guess)??;
        let sum = addends.try_fold(first, |sum, addend| sum.add(addend?, run))?;
        sum.fold(Fold::Max, &[3], run)?.floats(run)
    };
    expect(
        greatest(skipped)?
            .into_iter()
            .zip(greatest(kept)?)
            .all(|(skipped, kept)| skipped < kept - HIDING_GAP),
    )
}
