//! Attention in tiles, and rotary embeddings.

use onnx_model_kernels::{self as kernels, Attention, Rotation, Strided, ZeroedRows};

use super::buffer::Buffer;
use super::view::{Dense, View, strides_in_order};
use crate::axes::stretches_to;
use crate::ops::{DotProduct, Scoring};
use crate::prelude::*;

/// The operands have the axes `[batch, heads, rows, columns]`, or lack the first.
pub fn attention(operands: [&Value; 3], options: &DotProduct) -> Option<Value> {
    let key_heads = four(operands[1])?[1].max(four(operands[2])?[1]);
    // Heads broadcast, which one head of keys for all does too.
    let fits = key_heads == 1 || key_heads == four(operands[0])?[1];
    fits.then(|| dot_product(operands, key_heads, options))?
}

/// The keys and values come with a shape to give them. It takes views that repeat each head, and
/// reads each head once.
pub fn repeated_attention(
    q: &Value,
    keys_and_values: [(&Value, &[usize]); 2],
    options: &DotProduct,
) -> Option<Value> {
    let [_, heads, _, _] = q.dims().ok()?;
    let [k, v] = keys_and_values.map(|(x, shape)| {
        let [batch, key_heads, repeats, rows, columns] = x.dims().ok()?;
        let fits = View::floats(x)?.strides[2] == 0
            && key_heads * repeats == heads
            && shape == [batch, heads, rows, columns];
        fits.then(|| x.clone().narrow(2, 0, 1)?.reshape(&[batch, key_heads, rows, columns]))?.ok()
    });
    let (kt, v) = (k?.swap_axes(2, 3).ok()?, v?);
    let key_heads = Some(v.shape()[1]).filter(|&heads| heads == kt.shape()[1])?;
    dot_product([q, &kt, &v], key_heads, options)
}

fn dot_product(operands: [&Value; 3], key_heads: usize, options: &DotProduct) -> Option<Value> {
    let mask = View::floats(operands[0]).and_then(|_| options.mask.numbers().ok())?;
    let zeroed = if options.zeroes_nan { ZeroedRows::All } else { ZeroedRows::None };
    let masking = Masking { mask: mask.as_ref(), replaces: options.mask.replaces(), zeroed };
    grouped_attention(operands, key_heads, options.scale, masking, &Scoring::default())
}

/// Attention by `scoring`, whose masks add up to `mask`.
pub(crate) fn scored_attention(
    operands: [&Value; 3],
    mask: Option<&Value>,
    scale: f64,
    scoring: &Scoring,
) -> Option<Value> {
    let key_heads = four(operands[1]).filter(|_| scoring.shown.is_none())?[1];
    let zeroed = if scoring.zeroes_masked_rows { ZeroedRows::Masked } else { ZeroedRows::None };
    grouped_attention(
        operands,
        key_heads,
        scale,
        Masking { mask, replaces: false, zeroed },
        scoring,
    )
}

struct Masking<'a> {
    mask: Option<&'a Value>,
    replaces: bool,
    zeroed: ZeroedRows,
}

/// Each of the `key_heads` of the key and the value serves a group of neighbouring query heads.
fn grouped_attention(
    [q, kt, v]: [&Value; 3],
    key_heads: usize,
    scale: f64,
    Masking { mask, replaces, zeroed }: Masking,
    scoring: &Scoring,
) -> Option<Value> {
    let (query, key, value) = (View::floats(q)?, View::floats(kt)?, View::floats(v)?);
    let mask = mask.map_or(Some(None), |mask| View::floats(mask).map(Some))?;
    let ([batch, heads, queries, key_size], [.., key_rows, keys], [.., value_rows, value_size]) =
        (four(q)?, four(kt)?, four(v)?);
    let fits = |view: &View, heads, rows, columns| {
        view.shape.len() <= q.rank() && stretches_to(view.shape, &[batch, heads, rows, columns])
    };
    let all_fit = heads.is_multiple_of(key_heads)
        && fits(&key, key_heads, key_size, keys)
        && fits(&value, key_heads, keys, value_size)
        && mask.iter().all(|mask| fits(mask, heads, queries, keys));
    if !all_fit || key_rows != key_size || value_rows != keys {
        return None;
    }

    let sinks = scoring
        .sinks
        .clone()
        .map(|sinks| sinks.widened()?.along(0, 1)?.expand(&[heads]))
        .transpose()
        .ok()?;
    let sinks =
        sinks.as_ref().map_or(Some(None), |sinks| Some(Some(View::floats(sinks)?.row_major())))?;

    let mut key_strides = key.stretched(4);
    key_strides.swap(2, 3);
    let mask_strides = mask.as_ref().map(|mask| mask.stretched(4));
    let operands = Attention {
        batch,
        heads,
        key_heads,
        queries,
        keys,
        key_size,
        value_size,
        query: Strided { data: query.data(), strides: &query.stretched(4) },
        key: Strided { data: key.data(), strides: &key_strides },
        value: Strided { data: value.data(), strides: &value.stretched(4) },
        mask: mask
            .as_ref()
            .zip(mask_strides.as_ref())
            .map(|(mask, strides)| Strided { data: mask.data(), strides }),
        mask_replaces: replaces,
        visible: scoring.visible.as_ref().map(|visible| &visible.ranges[..]),
        scale: scale as f32,
        softcap: (scoring.softcap > 0.0).then_some(scoring.softcap as f32),
        sinks: sinks.as_ref().map(Dense::data),
        zeroed,
    };
    // Models go on to join the heads of each row, which this layout makes a view.
    let shape = [batch, heads, queries, value_size];
    let (mut out, strides) = (Buffer::for_floats(&shape), strides_in_order(&shape, &[0, 2, 1, 3]));
    kernels::attention(&operands, out.as_mut(), &strides);
    out.into_value(q, Element::F32, &shape[4 - q.rank()..], &strides[4 - q.rank()..])
}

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
        table.shape().last() == Some(&angles)
            && stretches_to(table.shape(), &[batch, heads, rows, angles])
    };
    if 2 * pairs > size || angles != pairs && angles != 2 * pairs || !fits(cos) || !fits(sin) {
        return None;
    }
    let views = [View::floats(x)?, View::floats(cos)?, View::floats(sin)?];
    let strides = views.each_ref().map(|view| view.stretched(4));
    let [input, cos, sin] =
        [0, 1, 2].map(|at| Strided { data: views[at].data(), strides: &strides[at] });
    if strides.iter().any(|strides| strides[3] != 1) {
        return None;
    }
    let mut out = Buffer::for_floats(&shape);
    kernels::rotate(
        &Rotation { shape, input, pairs, interleaved, cos, sin, second: angles - pairs },
        out.as_mut(),
    );
    out.into_dense(x, Element::F32, &shape)
}

fn four(operand: &Value) -> Option<[usize; 4]> {
    match *operand.shape() {
        [heads, rows, columns] => Some([1, heads, rows, columns]),
        _ => operand.dims().ok(),
    }
}
