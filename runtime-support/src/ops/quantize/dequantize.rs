//! DequantizeLinear. A weight stays in its codes until it is packed, or for good if it is only
//! gathered from.

use crate::ops::prelude::*;
use crate::storage::{Identity, Recipe};

/// All that makes a weight of codes, beside the codes.
#[derive(Clone, PartialEq)]
struct Dequantization {
    scale: Identity,
    zero_point: Option<Identity>,
    granularity: Granularity,
    to: Element,
}

pub fn dequantize_linear(call: DequantizeLinear<Value>, run: &Run) -> Result<Value> {
    let (Quantized { codes, scale, zero_point }, granularity) = (&call.x, call.granularity);
    if !codes.can_stay_in_codes() {
        return compute(call, run);
    }
    for parameter in zero_point.iter().chain([scale]) {
        varying_axis(granularity, parameter, codes)?;
    }
    let to = call.to.unwrap_or(scale.element());
    let weight = || {
        let zero_point = zero_point.as_ref().map(Value::uncached_handle);
        let x = Quantized {
            codes: codes.uncached_handle(),
            scale: scale.uncached_handle(),
            zero_point,
        };
        codes.by_recipe(to, codes.shape(), DequantizeLinear { x, ..call })
    };
    // The branches of an If then share one packed form. Only the first use is kept, since a scale
    // may be an input.
    let (scale, zero_point) = (scale.identity(), zero_point.as_ref().map(Value::identity));
    let this_use = Dequantization { scale, zero_point, granularity, to };
    let (first_use, first) = codes.prepared(run, |_| Ok((this_use.clone(), weight())))?;
    Ok(if *first_use == this_use { first.clone() } else { weight() })
}

/// As `f32`.
pub(crate) fn dequantized(
    x: Quantized<Value>,
    granularity: Granularity,
    run: &Run,
) -> Result<Value> {
    dequantize_linear(DequantizeLinear { x, granularity, to: Some(Element::F32) }, run)
}

fn compute(
    DequantizeLinear { x, granularity, to }: DequantizeLinear<Value>,
    run: &Run,
) -> Result<Value> {
    let to = to.unwrap_or(x.scale.element());
    if to == Element::F32
        && let Some(y) = offer!(fused::dequantize(&x, granularity), run)
    {
        return Ok(y);
    }
    let spread =
        |parameter: Value| spread(granularity, parameter.cast(Element::F32, run)?, &x.codes, run);
    let y = x.codes.clone().cast(Element::F32, run)?;
    let y =
        x.zero_point.into_iter().try_fold(y, |y, zero_point| y.sub(spread(zero_point)?, run))?;
    y.mul(spread(x.scale)?, run)?.cast(to, run)
}

/// The call that gives only some slices of the result.
fn of_slices(
    call: &DequantizeLinear<Value>,
    axis: usize,
    indices: &[usize],
    run: &Run,
) -> Result<DequantizeLinear<Value>> {
    let (Quantized { codes, scale, zero_point }, mut granularity) = (&call.x, call.granularity);
    let block_size = granularity.block_size;
    let cuts_blocks = block_size > 0 && codes.axis(granularity.axis) == Ok(axis);
    let blocks = || Vec::from_iter(indices.iter().map(|index| index / block_size));
    let taken = |parameter: &Value| match varying_axis(call.granularity, parameter, codes)? {
        Some(_) if cuts_blocks => parameter.clone().take(axis, &blocks(), run),
        Some(_) if block_size > 0 => parameter.clone().take(axis, indices, run),
        Some(own_axis) if own_axis == axis => parameter.clone().take(0, indices, run),
        _ => Ok(parameter.clone()),
    };
    // Each slice that is taken from the blocks has a scale to itself.
    granularity.block_size = if cuts_blocks { 1 } else { block_size };
    let (scale, zero_point) = (taken(scale)?, zero_point.as_ref().map(taken).transpose()?);
    let x = Quantized { codes: codes.clone().take(axis, indices, run)?, scale, zero_point };
    Ok(DequantizeLinear { x, granularity, to: call.to })
}

/// A weight counts as rounded already.
impl Recipe for DequantizeLinear<Value> {
    fn whole(&self, run: &Run) -> Result<Value> {
        let x = Quantized { codes: self.x.codes.loaded(run)?, ..self.x.clone() };
        compute(Self { x, ..*self }, run)?.rounded(run)
    }

    fn slices(&self, axis: usize, indices: &[usize], run: &Run) -> Option<Result<Value>> {
        Some(
            of_slices(self, axis, indices, run)
                .and_then(|slices| compute(slices, run)?.rounded(run)),
        )
    }
}
