//! Attention as exporters spell it out, once the passes have found it.

use crate::ops::prelude::*;

/// The addend, or the filler with zeros where the scores stay, in the type to compute in.
fn mask_numbers(mask: &ScoreMask<Value>) -> Result<Option<Value>> {
    match mask {
        ScoreMask::None => Ok(None),
        ScoreMask::Add { addend } => addend.clone().widened().map(Some),
        ScoreMask::Fill { condition, when, filler } => {
            let filler = filler.clone().widened()?;
            let zero = filler.scalar(0.0)?;
            let (yes, no) = if *when { (filler, zero) } else { (zero, filler) };
            condition.clone().choose(yes, no).map(Some)
        }
    }
}

fn attending<'a>(options: &DotProduct<Value>, mask: Option<&'a Value>) -> Attending<'a> {
    let &DotProduct { scale, zeroes_nan, .. } = options;
    let mask_replaces = matches!(options.mask, ScoreMask::Fill { .. });
    Attending { scale, mask, mask_replaces, zeroes_nan, ..Attending::default() }
}

/// `softmax(mask(q · kt * scale)) · v`
pub fn scaled_dot_product(call: ScaledDotProduct<Value>) -> Result<Value> {
    let (element, ScaledDotProduct { q, kt, v, options }) = (call.q.element(), call);
    let mask = mask_numbers(&options.mask)?;
    let how = attending(&options, mask.as_ref());
    if let Some(y) = fused::attention([&q, &kt, &v], &how) {
        return Ok(y);
    }
    if q.is_narrow_float() {
        let (q, kt, v) = (q.widened()?, kt.widened()?, v.widened()?);
        return scaled_dot_product(ScaledDotProduct { q, kt, v, options })?.cast(element);
    }
    let q = q.mul(options.scale)?;
    let scores = match (how.mask_replaces, mask) {
        (true, Some(mask)) => mask.clone().equal(0.0)?.choose(product(q, kt)?, mask)?,
        (_, mask) => mat_mul(MatMul { a: q, b: kt, epilogue: Epilogue::NONE.after(mask) })?,
    };
    let mut weights = softmax_of_rows(scores)?;
    if options.zeroes_nan {
        weights = weights.is_nan()?.choose(0.0, weights)?;
    }
    product(weights, v)
}

/// [`scaled_dot_product`] over keys that are still to be reshaped and transposed, and values still
/// to be reshaped. In most models that joins their heads with an axis that repeats them.
pub fn repeated_scaled_dot_product(call: RepeatedScaledDotProduct<Value>) -> Result<Value> {
    let RepeatedScaledDotProduct { q, k, v, options } = call;
    let (k_shape, v_shape) = (reshaped(&k)?, reshaped(&v)?);
    if let Some((k, v)) = unrepeated(&k.x, &k_shape, &q).zip(unrepeated(&v.x, &v_shape, &q))
        && k.shape()[1] == v.shape()[1]
    {
        let mask = mask_numbers(&options.mask)?;
        let how = Attending { groups_heads: true, ..attending(&options, mask.as_ref()) };
        if let Some(y) = fused::attention([&q, &k.swap_axes(2, 3)?, &v], &how) {
            return Ok(y);
        }
    }
    let kt = k.x.reshape(&k_shape)?.permute(&[0, 1, 3, 2])?;
    scaled_dot_product(ScaledDotProduct { q, kt, v: v.x.reshape(&v_shape)?, options })
}

/// Each head of `x` once, if it is a view that repeats them to give `shape`, with the heads of `q`.
fn unrepeated(x: &Value, shape: &[usize], q: &Value) -> Option<Value> {
    let (&[batch, key_heads, repeats, rows, columns], &[_, heads, _, _]) = (x.shape(), q.shape())
    else {
        return None;
    };
    let fits = key_heads * repeats == heads
        && shape == [batch, heads, rows, columns]
        && fused::repeats_along(x, 2);
    fits.then(|| x.clone().narrow(2, 0, 1)?.reshape(&[batch, key_heads, rows, columns]))?.ok()
}
