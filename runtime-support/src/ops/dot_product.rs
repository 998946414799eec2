//! Attention as exporters spell it out, once the passes have found it.

use crate::ops::prelude::*;

/// The addend, or the filler with zeros where the scores stay, in the type to compute in.
fn mask_numbers(mask: &ScoreMask<Value>, run: &Run) -> Result<Option<Value>> {
    match mask {
        ScoreMask::None => Ok(None),
        ScoreMask::Add { addend } => addend.clone().widened(run).map(Some),
        ScoreMask::AddBoth { first, second } => {
            first.clone().widened(run)?.add(second.clone().widened(run)?, run).map(Some)
        }
        ScoreMask::Fill { condition, when, filler } => {
            let filler = filler.clone().widened(run)?;
            let zero = filler.scalar(0.0, run)?;
            let (yes, no) = if *when { (filler, zero) } else { (zero, filler) };
            condition.clone().choose(yes, no, run).map(Some)
        }
    }
}

fn attending<'a>(options: &DotProduct<Value>, mask: Option<&'a Value>) -> Attending<'a> {
    let &DotProduct { scale, zeroes_nan, .. } = options;
    let mask_replaces = matches!(options.mask, ScoreMask::Fill { .. });
    Attending { scale, mask, mask_replaces, zeroes_nan, ..Attending::default() }
}

/// `softmax(mask(q · kt * scale)) · v`
pub fn scaled_dot_product(call: ScaledDotProduct<Value>, run: &Run) -> Result<Value> {
    let (element, ScaledDotProduct { q, kt, v, options }) = (call.q.element(), call);
    let mask = mask_numbers(&options.mask, run)?;
    let how = attending(&options, mask.as_ref());
    if let Some(y) = offer!(fused::attention([&q, &kt, &v], &how), run) {
        return Ok(y);
    }
    if q.is_narrow_float() {
        let (q, kt, v) = (q.widened(run)?, kt.widened(run)?, v.widened(run)?);
        return scaled_dot_product(ScaledDotProduct { q, kt, v, options }, run)?.cast(element, run);
    }
    let q = q.mul(options.scale, run)?;
    let scores = match (how.mask_replaces, mask) {
        (true, Some(mask)) => {
            mask.clone().equal(0.0, run)?.choose(product(q, kt, run)?, mask, run)?
        }
        (_, mask) => mat_mul(MatMul { a: q, b: kt, epilogue: Epilogue::NONE.after(mask) }, run)?,
    };
    let mut weights = softmax_of_rows(scores, run)?;
    if options.zeroes_nan {
        weights = weights.is_nan(run)?.choose(0.0, weights, run)?;
    }
    product(weights, v, run)
}

/// [`scaled_dot_product`] over keys that are still to be reshaped and transposed, and values still
/// to be reshaped. In most models that joins their heads with an axis that repeats them.
pub fn repeated_scaled_dot_product(
    call: RepeatedScaledDotProduct<Value>,
    run: &Run,
) -> Result<Value> {
    let RepeatedScaledDotProduct { q, k, v, options } = call;
    let (k_shape, v_shape) = (reshaped(&k, run)?, reshaped(&v, run)?);
    if let Some((k, v)) =
        unrepeated(&k.x, &k_shape, &q, run).zip(unrepeated(&v.x, &v_shape, &q, run))
        && k.shape()[1] == v.shape()[1]
    {
        let mask = mask_numbers(&options.mask, run)?;
        let how = Attending { groups_heads: true, ..attending(&options, mask.as_ref()) };
        if let Some(y) = offer!(fused::attention([&q, &k.swap_axes(2, 3, run)?, &v], &how), run) {
            return Ok(y);
        }
    }
    let kt = k.x.reshape(&k_shape, run)?.permute(&[0, 1, 3, 2], run)?;
    scaled_dot_product(ScaledDotProduct { q, kt, v: v.x.reshape(&v_shape, run)?, options }, run)
}

/// Each head of `x` once, if it is a view that repeats them to give `shape`, with the heads of `q`.
fn unrepeated(x: &Value, shape: &[usize], q: &Value, run: &Run) -> Option<Value> {
    let (&[batch, key_heads, repeats, rows, columns], &[_, heads, _, _]) = (x.shape(), q.shape())
    else {
        return None;
    };
    let fits = key_heads * repeats == heads
        && shape == [batch, heads, rows, columns]
        && fused::repeats_along(x, 2, run);
    fits.then(|| x.clone().narrow(2, 0, 1, run)?.reshape(&[batch, key_heads, rows, columns], run))?
        .ok()
}
