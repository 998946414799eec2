//! Attention, in tiles.

use onnx_model_kernels::{self as kernels, Attention, Strided};

use super::buffer::Buffer;
use super::view::{View, strides_in_order};
use crate::axes::stretches_to;
use crate::prelude::*;

/// The operands have the axes `[batch, heads, rows, columns]`, or lack the first.
pub fn attention(
    q: &Value,
    kt: &Value,
    v: &Value,
    mask: Option<&Value>,
    scale: f64,
    zeroes_nan: bool,
) -> Option<Value> {
    grouped_attention([q, kt, v], four(q)?[1], mask, scale, zeroes_nan)
}

/// The same where each of the `key_heads` of the key and the value serves a group of neighbouring query heads.
pub fn grouped_attention(
    [q, kt, v]: [&Value; 3],
    key_heads: usize,
    mask: Option<&Value>,
    scale: f64,
    zeroes_nan: bool,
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
        mask: mask.as_ref().zip(mask_strides.as_ref()).map(|(mask, strides)| Strided { data: mask.data(), strides }),
        scale: scale as f32,
        nan_rows_to_zero: zeroes_nan,
    };
    // Models go on to join the heads of each row, which this layout makes a view.
    let shape = [batch, heads, queries, value_size];
    let (mut out, strides) = (Buffer::for_floats(&shape), strides_in_order(&shape, &[0, 2, 1, 3]));
    kernels::attention(&operands, out.as_mut(), &strides);
    out.into_value(q, Element::F32, &shape[4 - q.rank()..], &strides[4 - q.rank()..])
}

fn four(operand: &Value) -> Option<[usize; 4]> {
    match *operand.shape() {
        [heads, rows, columns] => Some([1, heads, rows, columns]),
        _ => operand.dims().ok(),
    }
}
