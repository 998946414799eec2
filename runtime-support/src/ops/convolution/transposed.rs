//! Operators that spread each element over a window.

use burn::tensor::IndexingUpdateOp;

use super::{conv, expect_bias, expect_same_floats, with_bias, with_kernel};
use crate::axes::{checked_count, offsets, strides_of};
use crate::ops::{
    AutoPad, Epilogue, ScatterReduction, Slide, Window, channels_to_back, image_shape, pad_axis_with, scatter_nd,
    with_channels_second,
};
use crate::prelude::*;
use crate::value::Stride;
use crate::value::backend::*;

/// Along an axis, every `stride`th result meets the same taps of the kernel. Each such phase is an ordinary
/// convolution, so one [`conv`] computes them all as channels, and no product is spent on the gaps between inputs.
pub fn conv_transpose(
    x: Value,
    weight: Value,
    bias: Option<Value>,
    window: Window,
    groups: usize,
    output_padding: &[usize],
    output_shape: &[usize],
) -> Result<Value> {
    expect_same_floats(&x, &weight)?;
    let slides = with_kernel(window, &x, &weight)?.under(x.shape(), output_padding, output_shape)?;
    let (element, channels) = (x.element(), x.shape()[1]);
    ensure!(
        groups > 0 && weight.shape()[0] == channels && channels.is_multiple_of(groups),
        "weights of shape {:?} in {groups} groups do not fit an input of shape {:?}",
        weight.shape(),
        x.shape()
    );
    let filters = checked_count(&[groups, weight.shape()[1]])?;
    expect_bias(bias.as_ref(), filters)?;
    let shape = image_shape(x.shape()[0], filters, slides.iter().map(|slide| slide.input))?;
    if x.count() == 0 || shape.contains(&0) {
        return with_bias(x.widened()?.full(&shape, 0.0)?, bias)?.cast(element);
    }

    let phases: Vec<_> = slides.iter().map(Phases::of).collect();
    let weight = weight.kept((groups, phases.clone()), || split_into_phases(weight.clone(), groups, &phases))?;
    let dilations: Vec<_> = phases.iter().map(|phases| phases.dilation).collect();
    let spans: Vec<_> = phases.iter().zip(&slides).map(|(phases, slide)| phases.span(slide)).collect();
    let pads = [0, 1].map(|end| Vec::from_iter(spans.iter().map(|span| span.pads[end]))).concat();
    let window = Window { strides: &[], dilations: &dilations, pads: &pads, auto_pad: AutoPad::Notset, ..window };
    let per_phase = [groups, weight.shape()[0] / filters, filters / groups];
    let repeated = |bias: Value| {
        bias.widened()?.reshape(&[groups, 1, filters / groups])?.expand(&per_phase)?.reshape(&weight.shape()[..1])
    };
    let bias = bias.map(repeated).transpose()?;
    let y = conv(x.widened()?, weight, bias, Window { kernel: &[], ..window }, groups, Epilogue::NONE)?;
    let wanted = spans.iter().zip(&slides).map(|(span, slide)| Stride::run(span.skipped, slide.input));
    let wanted = Vec::from_iter(shape[..2].iter().map(|&size| Stride::run(0, size)).chain(wanted));
    interleave_phases(y, groups, &phases)?.slice(&wanted)?.cast(element)
}

/// How the ordinary convolution covers the wanted results along one axis.
struct Span {
    pads: [usize; 2],
    /// The results ahead of the first wanted one, once the phases are interleaved.
    skipped: usize,
}

/// How one axis of a kernel splits into the kernels of ordinary convolutions.
#[derive(Clone, Copy, PartialEq)]
struct Phases {
    count: usize,
    taps: usize,
    dilation: usize,
    /// What the convolution cannot do of the dilation is done by zeros between the taps.
    spacing: usize,
}

impl Phases {
    fn of(slide: &Slide) -> Self {
        match slide.stride {
            1 => Self { count: 1, taps: slide.kernel, dilation: slide.dilation, spacing: 1 },
            count => Self { count, taps: slide.reach().div_ceil(count), dilation: 1, spacing: slide.dilation },
        }
    }

    fn span(&self, slide: &Slide) -> Span {
        let overhang = (self.taps - 1) * self.dilation;
        let first = (slide.pad_begin / self.count).min(overhang);
        let end = (slide.pad_begin + slide.input).div_ceil(self.count);
        Span {
            pads: [overhang - first, end.saturating_sub(slide.output)],
            skipped: slide.pad_begin - first * self.count,
        }
    }

    /// The index in a kernel of `size` that a phase's tap stands for.
    fn source(&self, phase: usize, tap: usize, size: usize) -> Option<usize> {
        let distance = (self.taps - 1 - tap) * self.count + phase;
        Some(distance / self.spacing).filter(|&index| distance.is_multiple_of(self.spacing) && index < size)
    }
}

/// From `[groups × channels, filters, kernel…]` to `[groups × phases… × filters, channels, taps…]`.
fn split_into_phases(weight: Value, groups: usize, phases: &[Phases]) -> Result<Value> {
    let (channels, filters, kernel) = (weight.shape()[0] / groups, weight.shape()[1], &weight.shape()[2..]);
    let (counts, taps): (Vec<_>, Vec<_>) = phases.iter().map(|phases| (phases.count, phases.taps)).unzip();
    let [size, phase_count, tap_count] = [checked_count(kernel)?, checked_count(&counts)?, checked_count(&taps)?];
    checked_count(&[groups, channels, filters, phase_count, tap_count])?;
    let (phase_steps, tap_steps) = (strides_of(&counts), strides_of(&taps));
    let source = |at: usize| {
        phases.iter().enumerate().try_fold(0, |outer, (axis, phases)| {
            let phase = at / tap_count / phase_steps[axis] % phases.count;
            Some(outer * kernel[axis] + phases.source(phase, at / tap_steps[axis] % phases.taps, kernel[axis])?)
        })
    };
    let sources: Vec<_> = (0..phase_count * tap_count).map(|at| source(at).unwrap_or(size)).collect();
    let flat = weight.clone().widened()?.reshape(&[groups * channels * filters, size])?;
    let zero = flat.scalar(0.0)?;
    pad_axis_with(flat, 1, 0, 1, &zero)?
        .take(1, &sources)?
        .reshape(&[groups, channels, filters, phase_count, tap_count])?
        .permute(&[0, 3, 2, 1, 4])?
        .reshape(&[&[groups * phase_count * filters, channels], &taps[..]].concat())
}

/// Moves the phases from the channels into the spatial axes. With channels last, the last axis needs no copy.
fn interleave_phases(y: Value, groups: usize, phases: &[Phases]) -> Result<Value> {
    let mut y = channels_to_back(y)?;
    let (mut shape, last) = (y.shape().to_vec(), y.rank() - 1);
    for (axis, phases) in (1..).zip(phases) {
        let (outer, inner) = (shape[..=axis].iter().product(), shape[axis + 1..last].iter().product::<usize>());
        shape[axis] *= phases.count;
        shape[last] /= phases.count;
        y = y.reshape(&[outer, inner * groups, phases.count, shape[last] / groups])?.swap_axes(1, 2)?;
    }
    with_channels_second(y.reshape(&shape)?)
}

/// Cuts the slides' input out of what their windows cover. Zeros fill it up.
fn without_pads(mut y: Value, slides: &[Slide]) -> Result<Value> {
    let zero = y.scalar(0.0)?;
    for (axis, slide) in (2..).zip(slides) {
        let missing = (slide.pad_begin + slide.input).saturating_sub(y.shape()[axis]);
        y = pad_axis_with(y, axis, 0, missing, &zero)?.narrow(axis, slide.pad_begin, slide.input)?;
    }
    Ok(y)
}

/// Sums the blocks in `x`, of shape `[batch, channels × block…, positions…]`, into an image.
pub fn col2im(x: Value, image: Value, block: Value, window: Window) -> Result<Value> {
    let ([batch, rows, columns], image, block) = (x.dims()?, image.sizes()?, block.sizes()?);
    let block_size = checked_count(&block)?;
    let shape = image_shape(batch, rows / block_size.max(1), image.iter().copied())?;
    let slides = Window { kernel: &block, ..window }.over(&shape)?;
    let positions = checked_count(&Vec::from_iter(slides.iter().map(|slide| slide.output)))?;
    ensure!(
        rows.is_multiple_of(block_size) && columns == positions,
        "expected {positions} blocks of a multiple of {block_size} elements, found the shape {:?}",
        x.shape()
    );
    if x.count() == 0 {
        return x.empty(&shape);
    }
    let padded = slides.iter().map(|slide| slide.pad_begin + slide.input + slide.pad_end);
    let padded = image_shape(batch, shape[1], padded)?;
    let (steps, planes) = (strides_of(&padded), batch * shape[1]);
    let axes = || slides.iter().zip(&steps[2..]);
    let taps = axes().map(|(slide, step)| (slide.kernel, slide.dilation.wrapping_mul(*step) as isize));
    let starts = axes().map(|(slide, step)| (slide.output, slide.stride.wrapping_mul(*step) as isize));
    let (element, places) = (x.element(), offsets(0, taps.chain(starts)));
    let blocks = x.widened()?.reshape(&[planes, places.len()])?;
    without_pads(sum_into_columns(blocks, &places, steps[1])?.reshape(&padded)?, &slides)?.cast(element)
}

/// A matrix of `width` columns, each the sum of the columns of `x` whose place it is.
fn sum_into_columns(x: Value, places: &[usize], width: usize) -> Result<Value> {
    let (element, shape) = (x.element(), [x.shape()[0], width]);
    let add = if element.is_float() { Dispatch::float_select_assign } else { Dispatch::int_select_assign };
    let x = if element.is_float() { x } else { x.cast(Element::I64)? };
    let (zeros, places) = (x.full(&shape, 0.0)?, x.vector(places.iter().copied())?);
    if x.is_on_plain_flex() || x.is_too_wide() || x.overflow_panics() {
        let (zeros, rows) = (zeros.swap_axes(0, 1)?, x.swap_axes(0, 1)?);
        return scatter_nd(zeros, places.along(0, 2)?, rows, ScatterReduction::Add)?.swap_axes(0, 1);
    }
    let (zeros, places) = (zeros.into_tensor()?, places.into_tensor()?);
    x.apply(&shape, |x| add(zeros, 1, places, x, IndexingUpdateOp::Add))
}
