//! The ways into and out of tensors that hold only some tokens.

use super::choice::positions_in;
use super::selection::{Selection, expect, has_sizes, with_sizes, wrong_guess};
use crate::ops::prelude::*;

pub fn pack_tokens(call: PackTokens<Value>, run: &Run) -> Result<Value> {
    let PackTokens { x, from, to, axis, broadcast_rank } = call;
    match (Selection::of(from.as_ref(), run)?, Selection::of(&to, run)?) {
        (None, None) => Ok(x),
        (Some(from), to) => from.repack(x, axis, &to.ok_or_else(wrong_guess)?, run),
        (None, Some(to)) => {
            expect(broadcast_rank.is_some() || has_sizes(x.shape(), axis, [to.batch, to.length]))?;
            to.pack(x.with_rank(broadcast_rank.unwrap_or(0), run)?, axis, run)
        }
    }
}

/// Skipped tokens are zeros if their `weights` are. Otherwise they are NaN, which shows whether they are read.
pub fn unpack_tokens(call: UnpackTokens<Value>, run: &Run) -> Result<Value> {
    let UnpackTokens { of: Packed { x, tokens, axis }, weights, is_product } = call;
    let Some(tokens) = Selection::of(&tokens, run)? else { return Ok(x) };
    tokens.padded_shape(&x, axis)?;
    let Some(weights) = weights else { return tokens.unpack(x, axis, f64::NAN, run) };
    expect(weights.rank() <= x.rank())?;
    let weights = weights.with_rank(x.rank(), run)?;
    let weights = if is_product { weights.swap_axes(-1, -2, run)? } else { weights };
    let skipped = abs(tokens.complement()?.pack(weights, axis, run)?, run)?;
    expect(total(skipped, run)? == 0.0)?;
    tokens.unpack(x, axis, 0.0, run)
}

/// Takes what a node has picked from [unpacked](unpack_tokens) tokens.
pub fn expect_no_skipped_token(call: ExpectNoSkippedToken<Value>, run: &Run) -> Result<Value> {
    let ExpectNoSkippedToken { x, tokens } = call;
    expect(tokens.is_absent() || !total(abs(x.clone(), run)?, run)?.is_nan())?;
    Ok(x)
}

fn total(x: Value, run: &Run) -> Result<f64> {
    let axes = all_axes(x.rank());
    x.widened(run)?.fold(Fold::Sum, &axes, run)?.float(run)
}

/// A Slice or a Gather, whose `range` the tokens are.
pub fn read_tokens(call: ReadTokens<Value>, run: &Run) -> Result<Value> {
    let ReadTokens { of: Packed { mut x, tokens, axis }, range, is_index } = call;
    if let Some(tokens) = Selection::of(&tokens, run)? {
        tokens.padded_shape(&x, axis)?;
    } else {
        let length = x.shape()[axis];
        if is_index {
            index_of(range.start, length)?;
        }
        x = x.part(axis, positions_in(range, length), run)?;
    }
    if is_index { without_axes(x, &[axis], run) } else { Ok(x) }
}

/// The Shape of a tensor as if it held all tokens.
pub fn padded_shape(call: PaddedShape<Value>, run: &Run) -> Result<Value> {
    let PaddedShape { of: Packed { x, tokens, axis }, start, end } = call;
    let sizes = shape(Shape { x: x.clone(), start, end }, run)?;
    let Some(tokens) = Selection::of(&tokens, run)? else { return Ok(sizes) };
    let padded = tokens.padded_shape(&x, axis)?;
    x.vector(padded.into_iter().skip(clamped(start, x.rank())).take(sizes.count()), run)
}

/// Turns a target for all tokens into one for any number of them, if it moves no number to another token.
pub fn packed_target(call: PackedTarget<Value>, run: &Run) -> Result<Value> {
    let PackedTarget { of: Packed { x, tokens, axis }, target, how, to_axis } = call;
    let Some(tokens) = Selection::of(&tokens, run)? else { return Ok(target) };
    let from = tokens.padded_shape(&x, axis)?;
    let to = match how {
        Reshaping::Reshape { allow_zero } => {
            apply_target(&from, &target.borrowed_ints(run)?, allow_zero)?
        }
        Reshaping::Expand => broadcast(&from, &target.sizes(run)?)?,
    };
    expect(has_sizes(&to, to_axis, [tokens.batch, tokens.length]) && !to.contains(&0))?;
    let packed = with_sizes(&to, to_axis, tokens.packed_sizes());
    let mut sizes = Vec::from_iter(packed.into_iter().map(|size| size as i64));
    if how == Reshaping::Expand {
        expect(to.len() == from.len())?;
    } else {
        let after = |shape: &[usize], axis: usize| shape[axis + 1..].iter().product::<usize>();
        expect(after(&from, axis) == after(&to, to_axis))?;
        sizes[to_axis] = -1;
    }
    x.new_tensor(Element::I64, &[sizes.len()], sizes, run)
}

/// For the option `padding`. A mask that also covers a cache ends with the tokens of `x`.
pub fn zero_padding(ZeroPadding { x, mask }: ZeroPadding<Value>, run: &Run) -> Result<Value> {
    let [batch, masked] = mask.dims()?;
    let length = match *x.shape() {
        [items, length] if [items, length] == [batch, masked] => length,
        [items, length, _, ..] if items == batch && length <= masked => length,
        _ => return Ok(x),
    };
    let shape = joined(&[&[batch, length], &ones(x.rank() - 2)]);
    let is_real = mask.part(1, masked - length..masked, run)?.cast(Element::Bool, run)?;
    is_real.reshape(&shape, run)?.not(run)?.choose(0.0, x, run)
}
