//! Chooses the tokens to compute. The result is absent if those are all.

use core::ops::Range;

use super::masks::Mask;
use super::selection::{Kept, Selection};
use crate::ops::prelude::*;

/// Attention for each sequence by itself costs more than skipping fewer than one token in so many saves.
const LEAST_SHARE: usize = 16;

pub(super) fn positions_in(TokenRange { start, end }: TokenRange, length: usize) -> Range<usize> {
    clamped(start, length)..clamped(end, length).max(clamped(start, length))
}

pub fn tokens_in_range(call: TokensInRange<Value>, run: &Run) -> Result<Value> {
    let TokensInRange { like, held, axis, range } = call;
    let [batch, length] = match Selection::of(held.as_ref(), run)? {
        Some(held) => [held.batch, held.length],
        None => [like.shape()[0], like.shape()[axis]],
    };
    let positions = positions_in(range, length);
    if !run.may_skip_tokens() || batch == 0 || positions.is_empty() || positions.len() == length {
        return Ok(Value::absent(like.device()));
    }
    Selection { batch, length, kept: Kept::Range(positions) }.into_value(&like, run)
}

/// Those that the masks show as keys, and those that are `read`.
pub fn unmasked_tokens(call: UnmaskedTokens<Value>, run: &Run) -> Result<Value> {
    let UnmaskedTokens { like, axis, masks, roles, read } = call;
    let all = Value::absent(like.device());
    let sizes @ [batch, length] = [like.shape()[0], like.shape()[axis]];
    if !run.may_skip_tokens() || like.count() == 0 || !like.runs_sequences_cheaply() {
        return Ok(all);
    }
    let mut is_kept = vec![true; batch * length];
    for (mask, &role) in masks.into_iter().zip(roles.iter()) {
        // Such a mask is about other tokens, or attention will report it.
        let Ok(shown) =
            Mask::new(mask, role, sizes, run).and_then(|mask| mask.shown_keys(sizes, run))
        else {
            return Ok(all);
        };
        is_kept.iter_mut().zip(shown).for_each(|(is_kept, is_shown)| *is_kept &= is_shown);
    }
    for sequence in is_kept.chunks_mut(length) {
        // A query that sees no key attends to all of them.
        if !read.is_empty() && !sequence.contains(&true) {
            sequence.fill(true);
        }
        read.iter().for_each(|&range| sequence[positions_in(range, length)].fill(true));
    }
    let kept = Vec::from_iter((0..is_kept.len()).filter(|&token| is_kept[token]));
    if kept.is_empty() || (is_kept.len() - kept.len()) * LEAST_SHARE < is_kept.len() {
        return Ok(all);
    }
    Selection { batch, length, kept: Kept::Listed(kept) }.into_value(&like, run)
}
