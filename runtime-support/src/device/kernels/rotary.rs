//! Rotary embeddings in one launch.

use super::lengths::latest_span;
use super::prelude::*;
use crate::work::Lengths;

/// Rotates `pairs` pairs of each row of `x`. The angles broadcast against its rows, and there is
/// one for each pair or for each column of the pairs.
pub fn rotate(
    x: &Value,
    cos: &Value,
    sin: &Value,
    pairs: usize,
    interleaved: bool,
    run: &Run,
) -> Offer<Value> {
    let ([batch, heads, rows, _], &angles) = (x.dims()?, cos.shape().last().or_decline(MISFIT)?);
    let fits = |table: &Value| {
        table.shape().last() == Some(&angles)
            && broadcasts_to(table.shape(), &[batch, heads, rows, angles])
    };
    require((angles == pairs || angles == 2 * pairs) && fits(cos) && fits(sin), MISFIT)?;
    rotated([x, cos, sin], pairs, interleaved, None, run)
}

/// The same for the latest tokens of sequences, by tables with a row for each position.
pub fn rotate_latest(
    x: &Value,
    cos: &Value,
    sin: &Value,
    interleaved: bool,
    lengths: &Lengths,
    run: &Run,
) -> Offer<Value> {
    let [positions, pairs] = cos.dims()?;
    require(sin.shape() == cos.shape() && lengths.total <= positions, MISFIT)?;
    rotated([x, cos, sin], pairs, interleaved, Some(lengths), run)
}

fn rotated(
    [x, cos, sin]: [&Value; 3],
    pairs: usize,
    interleaved: bool,
    lengths: Option<&Lengths>,
    run: &Run,
) -> Offer<Value> {
    let (shape @ [.., size], &angles) = (x.dims::<4>()?, cos.shape().last().or_decline(MISFIT)?);
    let fits = are_floats([x, cos, sin]) && sin.element() == cos.element() && 2 * pairs <= size;
    require(fits, MISFIT)?;
    let (count, total) = (x.count(), lengths.map(|it| it.total));
    let operands = [x, cos, sin, lengths.map_or(x, |it| &it.last_positions)];
    queued("rotate", operands, (x.element(), &shape), run, move |operands, dtype| {
        let out = blank(&operands[0], &shape, dtype);
        let types = [type_of(&out), type_of(&operands[1])];
        let [x, cos, sin, last] = operands.map(|it| with_four_axes(it).into_tensor_arg());
        rotate_pairs::launch(
            &out.client,
            cubes_for(count),
            cube_dim(),
            x,
            cos,
            sin,
            total.map(|_| last).into(),
            out.clone().into_tensor_arg(),
            count,
            pairs,
            angles - pairs,
            total.unwrap_or(0),
            interleaved,
            types,
        );
        out
    })
}

/// The angle of a pair's second column lies `second` after that of its first.
#[cube(launch)]
fn rotate_pairs<F: Float, A: Float>(
    x: &Tensor<F>,
    cos: &Tensor<A>,
    sin: &Tensor<A>,
    last_positions: ComptimeOption<&Tensor<i32>>,
    out: &mut Tensor<F>,
    count: usize,
    pairs: usize,
    second: usize,
    total: usize,
    #[comptime] interleaved: bool,
    #[define(F, A)] _types: [ElemType; 2],
) {
    if ABSOLUTE_POS >= count {
        terminate!();
    }
    let item = ABSOLUTE_POS / out.stride(0);
    let head = ABSOLUTE_POS / out.stride(1) % out.shape(1);
    let row = ABSOLUTE_POS / out.stride(2) % out.shape(2);
    let column = ABSOLUTE_POS % out.shape(3);
    let mut y = at(x, item, head, row, column);
    if column < 2 * pairs {
        let half = if interleaved { column % 2 } else { column / pairs };
        let pair = if interleaved { column / 2 } else { column % pairs };
        let other = if interleaved { 2 * pair + 1 - half } else { pair + (1 - half) * pairs };
        let angle = pair + half * second;
        let mut position = row;
        #[comptime]
        if let ComptimeOption::Some(last_positions) = last_positions {
            let (start, _) = latest_span(last_positions, item, out.shape(2), total);
            position += start;
        }
        let turned = at(x, item, head, row, other) * at(sin, item, head, position, angle);
        y = y * at(cos, item, head, position, angle) + select(half == 0, -turned, turned);
    }
    out[ABSOLUTE_POS] = F::cast_from(y);
}
