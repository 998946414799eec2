//! Rotary position embeddings.

use crate::ops::prelude::*;

/// Without `positions`, the tables have a row for each token already. A `width` of zero stands for
/// whole heads.
pub fn rotary_embedding(call: RotaryEmbedding<Value>, run: &Run) -> Result<Value> {
    let RotaryEmbedding { x, tables, heads, width } = call;
    let has_joined_heads = x.rank() == 3;
    let x = split_heads(x, heads.filter(|_| has_joined_heads), run)?;
    let angles = Angles::new(tables, run)?;
    let (width, found) = (if width == 0 { x.shape()[3] } else { width }, angles.cos.shape()[3]);
    ensure!(
        2 * found == width,
        "expected an angle for each pair of {width} columns, found {found}"
    );
    let y = angles.rotate(x, run)?;
    if has_joined_heads { join_heads(y, run) } else { Ok(y) }
}

/// `x * cos + concat(-back, front) * sin`, where `front` and `back` are
/// the halves of the last of four axes.
pub fn rotate_halves(
    RotateHalves { x, cos, sin }: RotateHalves<Value>,
    run: &Run,
) -> Result<Value> {
    let [.., width] = x.dims::<4>()?;
    if cos.shape().last() == Some(&width)
        && let Some(y) = offer!(fused::rotate(&x, &cos, &sin, width / 2, false), run)
    {
        return Ok(y);
    }
    let (front, back) =
        (x.clone().narrow(3, 0, width / 2, run)?, x.clone().narrow(3, width / 2, width / 2, run)?);
    x.mul(cos, run)?.add(Value::concat(vec![neg(back, run)?, front], 3, run)?.mul(sin, run)?, run)
}

/// Cosines and sines of the shape `[batch, 1, rows, pairs]`.
pub(crate) struct Angles {
    cos: Value,
    sin: Value,
    /// Whether a pair is two neighbours, rather than a column of each half.
    interleaved: bool,
}

impl Angles {
    pub fn new(
        RotaryTables { cos, sin, positions, interleaved }: RotaryTables<Value>,
        run: &Run,
    ) -> Result<Self> {
        ensure!(
            cos.shape() == sin.shape(),
            "the cosines have shape {:?}, the sines {:?}",
            cos.shape(),
            sin.shape()
        );
        let rows = |table: Value| {
            let table = positions
                .iter()
                .try_fold(table, |table, at| {
                    gather(Gather { x: table, indices: at.clone(), axis: 0 }, run)
                })?
                .widened(run)?;
            let [items, tokens, pairs] = table.dims()?;
            table.reshape(&[items, 1, tokens, pairs], run)
        };
        let (cos, sin) = (rows(cos)?, rows(sin)?);
        Ok(Self { cos, sin, interleaved })
    }

    /// Rotates the first columns of `x`, which has the axes `[batch, heads, rows, columns]`.
    pub fn rotate(&self, x: Value, run: &Run) -> Result<Value> {
        let element = x.element();
        if x.is_narrow_float() {
            let pairs = self.cos.shape()[3];
            if x.product_element() == element
                && let Some(y) =
                    offer!(fused::rotate(&x, &self.cos, &self.sin, pairs, self.interleaved), run)
            {
                return Ok(y);
            }
            return self.rotate(x.widened(run)?, run)?.cast(element, run);
        }
        let ([batch, heads, rows, size], [items, _, tokens, pairs]) = (x.dims()?, self.cos.dims()?);
        self.cos.expect_broadcasts_to(&[batch, 1, rows, pairs])?;
        if let Some(y) =
            offer!(fused::rotate(&x, &self.cos, &self.sin, pairs, self.interleaved), run)
        {
            return Ok(y);
        }
        let (axis, paired, single) = if self.interleaved {
            (4, [pairs, 2], [pairs, 1])
        } else {
            (3, [2, pairs], [1, pairs])
        };
        let [cos, sin] = [&self.cos, &self.sin]
            .map(|angle| angle.clone().reshape(&[items, 1, tokens, single[0], single[1]], run));
        let (cos, sin) = (cos?, sin?);

        let front = x
            .clone()
            .narrow(3, 0, 2 * pairs, run)?
            .reshape(&[batch, heads, rows, paired[0], paired[1]], run)?;
        let (a, b) = (front.clone().narrow(axis, 0, 1, run)?, front.narrow(axis, 1, 1, run)?);
        let real = a.clone().mul(&cos, run)?.sub(b.clone().mul(&sin, run)?, run)?;
        let imaginary = a.mul(sin, run)?.add(b.mul(cos, run)?, run)?;
        let front = Value::concat(vec![real, imaginary], axis, run)?;
        let front = front.reshape(&[batch, heads, rows, 2 * pairs], run)?;
        Value::concat(vec![front, x.narrow(3, 2 * pairs, size - 2 * pairs, run)?], 3, run)
    }
}
