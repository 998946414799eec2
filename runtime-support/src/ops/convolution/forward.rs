//! Conv, and what the passes make of it.

use crate::ops::prelude::*;

pub fn conv(Conv { x, layer }: Conv<Value>, run: &Run) -> Result<Value> {
    let ConvLayer { weight, bias, window, groups, mut epilogue } = layer;
    if x.is_narrow_float() {
        return in_f32((x, weight, bias), epilogue, run, |x, weight, bias, epilogue| {
            conv(Conv { x, layer: ConvLayer { weight, bias, window, groups, epilogue } }, run)
        });
    }
    expect_same_floats(&x, &weight)?;
    let geometry = conv_geometry(x.shape(), &weight, bias.as_ref(), &window, groups)?;
    if let Some(y) = offer!(fused::conv(&x, &weight, bias.as_ref(), &geometry, &mut epilogue), run)
    {
        return finish(epilogue, y, run);
    }
    let y = x.convolve(weight, bias, &geometry, groups, &mut epilogue, run)?;
    finish(epilogue, y, run)
}

/// One layer after the other. A kernel need never hold the whole of the large image between them.
pub fn conv_pair(ConvPair { x, first, mut second }: ConvPair<Value>, run: &Run) -> Result<Value> {
    let geometry = |x: &[usize], ConvLayer { weight, bias, window, groups, .. }: &_| {
        conv_geometry(x, weight, Option::as_ref(bias), window, *groups)
    };
    if let Ok(between) = geometry(x.shape(), &first)
        && let Ok(last) = geometry(&between.shape, &second)
        && let Some(y) = offer!(fused::conv_pair(&x, &first, &mut second, [&between, &last]), run)
    {
        return finish(second.epilogue, y, run);
    }
    conv(Conv { x: conv(Conv { x, layer: first }, run)?, layer: second }, run)
}

/// A vector with a number for each of the weight's filters, from an operand that has as many or
/// just one.
pub fn per_filter(PerFilter { operand, weight }: PerFilter<Value>, run: &Run) -> Result<Value> {
    operand.along(0, 1, run)?.expand(&weight.shape()[..weight.rank().min(1)], run)
}

/// Multiplies each filter by its factor.
pub fn scale_filters(
    ScaleFilters { weight, factors }: ScaleFilters<Value>,
    run: &Run,
) -> Result<Value> {
    let factors = factors.along(0, weight.rank(), run)?;
    weight.deferred(weight.element(), weight.shape(), run, move |weight, run| {
        weight.mul(&factors, run)
    })
}
