//! Convolutions.

mod col2im;
mod deformable;
mod pair;
mod taps;
mod transposed;

use burn::tensor::ops::ConvOptions;
pub use col2im::*;
pub use deformable::*;
pub use pair::*;
pub use transposed::*;

use super::{Epilogue, Slide, Window, pad_axis_with, slid_shape};
use crate::prelude::*;
use crate::value::backend::*;

pub fn conv(
    x: Value,
    weight: Value,
    bias: Option<Value>,
    window: Window,
    groups: usize,
    #[allow(unused_mut, reason = "only a kernel works in place")] mut epilogue: Epilogue,
) -> Result<Value> {
    if x.is_narrow_float() {
        return epilogue.in_f32(x, weight, bias, |x, weight, bias, epilogue| {
            conv(x, weight, bias, window, groups, epilogue)
        });
    }
    expect_same_floats(&x, &weight)?;
    let (slides, shape) = conv_geometry(&x, &weight, bias.as_ref(), window, groups)?;
    try_tuned!(conv_over_residual(&x, &weight, bias.as_ref(), &slides, &shape, &mut epilogue));
    try_tuned!(conv(&x, &weight, bias.as_ref(), &slides, &shape, &epilogue));
    let epilogue = epilogue.after(bias.map(|bias| bias.along(1, shape.len())).transpose()?);
    epilogue.apply(plain_conv(x, weight, &slides, groups, &shape)?)
}

/// A convolution alone, of operands that [`conv_geometry`] has checked.
pub(crate) fn plain_conv(
    x: Value,
    weight: Value,
    slides: &[Slide],
    groups: usize,
    shape: &[usize],
) -> Result<Value> {
    match slides.len() {
        _ if x.count() == 0 || shape.contains(&0) => x.full(shape, 0.0),
        ..=3 if x.is_on_plain_flex() && weight.is_on_plain_flex() || x.is_too_wide() => {
            let element = x.element();
            taps::conv_by_taps(x.widened()?, weight.widened()?, slides, groups, Epilogue::NONE)?
                .cast(element)
        }
        1 => convolve(Dispatch::conv1d, x, weight, slides, groups, shape),
        2 => convolve(Dispatch::conv2d, x, weight, slides, groups, shape),
        3 => convolve(Dispatch::conv3d, x, weight, slides, groups, shape),
        axes => bail!("convolutions have at most 3 spatial axes, not {axes}"),
    }
}

/// Checks a convolution's operands, and gives its slides and the shape of its result.
pub(crate) fn conv_geometry(
    x: &Value,
    weight: &Value,
    bias: Option<&Value>,
    window: Window,
    groups: usize,
) -> Result<(Vec<Slide>, Vec<usize>)> {
    let slides = with_kernel(window, x, weight)?.over(x.shape())?;
    let (channels, filters, per_group) = (x.shape()[1], weight.shape()[0], weight.shape()[1]);
    let fits = groups > 0
        && per_group.checked_mul(groups) == Some(channels)
        && filters.is_multiple_of(groups);
    ensure!(
        fits,
        "weights of shape {:?} in {groups} groups do not fit an input of shape {:?}",
        weight.shape(),
        x.shape()
    );
    let is_too_small = slides.iter().any(|slide| slide.output == 0 && slide.input > 0);
    ensure!(
        !is_too_small,
        "weights of shape {:?} are too large for an input of shape {:?}",
        weight.shape(),
        x.shape()
    );
    expect_bias(bias, filters)?;
    let shape = slid_shape(x.shape()[0], filters, &slides)?;
    Ok((slides, shape))
}

/// A vector with a number for each of the weight's filters, from an operand that has as many or
/// just one.
pub fn per_filter(operand: Value, weight: Value) -> Result<Value> {
    operand.along(0, 1)?.expand(&weight.shape()[..weight.rank().min(1)])
}

/// Multiplies each filter by its factor.
pub fn scale_filters(weight: Value, factors: Value) -> Result<Value> {
    let factors = factors.along(0, weight.rank())?;
    weight.deferred(weight.element(), weight.shape(), move |weight| weight.mul(&factors))
}

/// The window with the kernel that the weights have.
fn with_kernel<'a>(window: Window<'a>, x: &Value, weight: &'a Value) -> Result<Window<'a>> {
    let ([_, _, _, ..], [_, _, kernel @ ..]) = (x.shape(), weight.shape()) else {
        bail!(
            "expected at least three axes, found the shapes {:?} and {:?}",
            x.shape(),
            weight.shape()
        );
    };
    ensure!(
        window.kernel.is_empty() || window.kernel == kernel,
        "kernel_shape is {:?}, but the weights have {kernel:?}",
        window.kernel
    );
    Ok(Window { kernel, ..window })
}

pub(crate) fn expect_bias(bias: Option<&Value>, filters: usize) -> Result<()> {
    if let Some(bias) = bias {
        ensure!(
            bias.shape() == [filters],
            "expected a bias of shape [{filters}], found {:?}",
            bias.shape()
        );
    }
    Ok(())
}

/// Adds a bias to a result in widened form.
fn with_bias(y: Value, bias: Option<Value>) -> Result<Value> {
    let Some(bias) = bias else { return Ok(y) };
    let bias = bias.widened()?.along(1, y.rank())?;
    y.add(bias)
}

type Convolution<const N: usize> =
    fn(DispatchTensor, DispatchTensor, Option<DispatchTensor>, ConvOptions<N>) -> DispatchTensor;

fn convolve<const N: usize>(
    run: Convolution<N>,
    x: Value,
    weight: Value,
    slides: &[Slide],
    groups: usize,
    shape: &[usize],
) -> Result<Value> {
    let (element, zero) = (x.element(), x.scalar(0.0)?.widened()?);
    let (mut x, mut padding) = (x.widened()?, [0; N]);
    for (axis, slide) in slides.iter().enumerate() {
        // Not every backend pads the two ends differently.
        padding[axis] = slide.pad_begin.min(slide.pad_end);
        x = pad_axis_with(
            x,
            axis + 2,
            slide.pad_begin - padding[axis],
            slide.pad_end - padding[axis],
            &zero,
        )?;
    }
    let each = |field: fn(&Slide) -> usize| core::array::from_fn(|axis| field(&slides[axis]));
    let options =
        ConvOptions::new(each(|slide| slide.stride), padding, each(|slide| slide.dilation), groups);
    let weight = weight.widened()?.into_tensor()?;
    x.apply(shape, |x| run(x, weight, None, options))?.cast(element)
}

fn expect_same_floats(x: &Value, weight: &Value) -> Result<()> {
    x.expect_float()?;
    weight.expect_element(x.element())
}
