//! Rotary embeddings in one launch.

use super::prelude::*;

/// Rotates `pairs` pairs of each row of `x`. The angles broadcast against its rows, and there is
/// one for each pair or for each column of the pairs.
pub fn rotate(
    x: &Value,
    cos: &Value,
    sin: &Value,
    pairs: usize,
    interleaved: bool,
) -> Option<Value> {
    let (shape @ [batch, heads, rows, size], &angles) = (x.dims().ok()?, cos.shape().last()?);
    let fits = |table: &Value| {
        table.element() == cos.element()
            && table.shape().last() == Some(&angles)
            && broadcasts_to(table.shape(), &[batch, heads, rows, angles])
    };
    let has_angles = 2 * pairs <= size && (angles == pairs || angles == 2 * pairs);
    (are_floats([x, cos, sin]) && has_angles && fits(cos) && fits(sin)).then_some(())?;
    let count = x.count();
    queued("rotate", [x, cos, sin], (x.element(), &shape), move |operands, dtype| {
        let out = blank(&operands[0], &shape, dtype);
        let types = [type_of(&out), type_of(&operands[1])];
        let [x, cos, sin] = operands.map(|it| with_four_axes(it).into_tensor_arg());
        rotate_pairs::launch(
            &out.client,
            cubes_for(count),
            cube_dim(),
            x,
            cos,
            sin,
            out.clone().into_tensor_arg(),
            count,
            pairs,
            angles - pairs,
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
    out: &mut Tensor<F>,
    count: usize,
    pairs: usize,
    second: usize,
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
        let turned = at(x, item, head, row, other) * at(sin, item, head, row, angle);
        y = y * at(cos, item, head, row, angle) + select(half == 0, -turned, turned);
    }
    out[ABSOLUTE_POS] = F::cast_from(y);
}
