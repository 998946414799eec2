//! Attention in tiles, and rotary embeddings.

use onnx_model_kernels::{Attention, Rotation, Strided, ZeroedRows};

use super::prelude::*;

pub fn attention([q, kt, v]: [&Value; 3], how: &Attending, run: &Run) -> Offer<Value> {
    let query = View::floats(q, run)?;
    let key = View::floats(kt, run)?;
    let value = View::floats(v, run)?;
    let mask = how.mask.map(|mask| View::floats(mask, run)).transpose()?;
    let [batch, heads, queries, key_size] = four_axes(q)?;
    let [_, key_heads, key_rows, keys] = four_axes(kt)?;
    let [_, value_heads, value_rows, value_size] = four_axes(v)?;
    let key_heads = key_heads.max(value_heads);
    let fits = |view: &View, heads, rows, columns| {
        view.shape.len() <= q.rank() && broadcasts_to(view.shape, &[batch, heads, rows, columns])
    };
    let all_fit = heads.is_multiple_of(key_heads)
        && (how.groups_heads || key_heads == 1 || key_heads == heads)
        && fits(&key, key_heads, key_size, keys)
        && fits(&value, key_heads, keys, value_size)
        && mask.iter().all(|mask| fits(mask, heads, queries, keys));
    require(all_fit && key_rows == key_size && value_rows == keys, MISFIT)?;

    let sinks = optional_floats(how.sinks, run)?;
    let mut key_strides = key.broadcast_strides(4);
    key_strides.swap(2, 3);
    let mask_strides = mask.as_ref().map(|mask| mask.broadcast_strides(4));
    let operands = Attention {
        batch,
        heads,
        key_heads,
        queries,
        keys,
        key_size,
        value_size,
        query: Strided { data: query.data(), strides: &query.broadcast_strides(4) },
        key: Strided { data: key.data(), strides: &key_strides },
        value: Strided { data: value.data(), strides: &value.broadcast_strides(4) },
        mask: mask
            .as_ref()
            .zip(mask_strides.as_ref())
            .map(|(mask, strides)| Strided { data: mask.data(), strides }),
        mask_replaces: how.mask_replaces,
        visible: how.visible,
        scale: how.scale as f32,
        softcap: (how.softcap > 0.0).then_some(how.softcap as f32),
        sinks: sinks.as_ref().map(Dense::data),
        zeroed: match (how.zeroes_nan, how.zeroes_masked_rows) {
            (true, _) => ZeroedRows::All,
            (_, true) => ZeroedRows::Masked,
            _ => ZeroedRows::None,
        },
        rounding: run.rounding(),
    };
    if key_heads < heads {
        run.note("grouped_attention", None);
    }
    // Models go on to join the heads of each row, which this layout makes a view.
    let shape = [batch, heads, queries, value_size];
    let strides = strides_in_order(&shape, &[0, 2, 1, 3]);
    let mut out = Buffer::for_floats(&shape, run)?;
    kernels::attention(&operands, out.as_mut(), &strides, run.kernels());
    let first = 4 - q.rank();
    Ok(out.into_strided(q, Element::F32, &shape[first..], strides[first..].into()))
}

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
    let shape @ [batch, heads, rows, size] = x.dims()?;
    let &angles = cos.shape().last().or_decline(MISFIT)?;
    let fits = |table: &Value| {
        table.shape().last() == Some(&angles)
            && broadcasts_to(table.shape(), &[batch, heads, rows, angles])
    };
    require(
        2 * pairs <= size && [pairs, 2 * pairs].contains(&angles) && fits(cos) && fits(sin),
        MISFIT,
    )?;
    let views = [View::floats(x, run)?, View::floats(cos, run)?, View::floats(sin, run)?];
    let strides = views.each_ref().map(|view| view.broadcast_strides(4));
    require(strides.iter().all(|strides| strides[3] == 1), "the rows are not contiguous")?;
    let [input, cos, sin] =
        [0, 1, 2].map(|at| Strided { data: views[at].data(), strides: &strides[at] });
    let rotation = Rotation { shape, input, pairs, interleaved, cos, sin, second: angles - pairs };
    let mut out = Buffer::for_floats(&shape, run)?;
    kernels::rotate(&rotation, out.as_mut(), run.kernels());
    Ok(out.into_dense(x, Element::F32, &shape))
}

fn four_axes(operand: &Value) -> Offer<[usize; 4]> {
    match *operand.shape() {
        [heads, rows, columns] => Ok([1, heads, rows, columns]),
        [batch, heads, rows, columns] => Ok([batch, heads, rows, columns]),
        _ => Err(Declined("an operand has neither three axes nor four")),
    }
}
