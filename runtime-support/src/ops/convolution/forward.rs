//! Conv, and what the passes make of it.

use crate::ops::prelude::*;

pub fn conv(Conv { x, layer }: Conv<Value>) -> Result<Value> {
    let ConvLayer { weight, mut bias, window, groups, mut epilogue } = layer;
    if x.is_narrow_float() {
        return in_f32((x, weight, bias), epilogue, |x, weight, bias, epilogue| {
            conv(Conv { x, layer: ConvLayer { weight, bias, window, groups, epilogue } })
        });
    }
    expect_same_floats(&x, &weight)?;
    let geometry = conv_geometry(x.shape(), &weight, bias.as_ref(), &window, groups)?;
    if let Some(y) = fused::conv(&x, &weight, bias.as_ref(), &geometry, &mut epilogue) {
        return finish(epilogue, y);
    }
    if fused::bias_joins_epilogue(&weight, &epilogue) {
        epilogue = epilogue.after(bias.take().map(|bias| bias.along(1, x.rank())).transpose()?);
    }
    finish(epilogue, x.convolve(weight, bias, &geometry, groups)?)
}

/// One layer after the other. A kernel need never hold the whole of the large image between them.
pub fn conv_pair(ConvPair { x, first, mut second }: ConvPair<Value>) -> Result<Value> {
    let geometry = |x: &[usize], ConvLayer { weight, bias, window, groups, .. }: &_| {
        conv_geometry(x, weight, Option::as_ref(bias), window, *groups)
    };
    if let Ok(between) = geometry(x.shape(), &first)
        && let Ok(last) = geometry(&between.shape, &second)
        && let Some(y) = fused::conv_pair(&x, &first, &mut second, [&between, &last])
    {
        return finish(second.epilogue, y);
    }
    conv(Conv { x: conv(Conv { x, layer: first })?, layer: second })
}

/// A vector with a number for each of the weight's filters, from an operand that has as many or
/// just one.
pub fn per_filter(PerFilter { operand, weight }: PerFilter<Value>) -> Result<Value> {
    operand.along(0, 1)?.expand(&weight.shape()[..weight.rank().min(1)])
}

/// Multiplies each filter by its factor.
pub fn scale_filters(ScaleFilters { weight, factors }: ScaleFilters<Value>) -> Result<Value> {
    let factors = factors.along(0, weight.rank())?;
    weight.deferred(weight.element(), weight.shape(), move |weight| weight.mul(&factors))
}
