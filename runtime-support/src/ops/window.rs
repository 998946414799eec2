//! The geometry that convolutions and pools share.

use crate::axes::checked_count;
use crate::prelude::*;
use crate::value::Stride;

/// A window that slides over the spatial axes. An empty list means the default on every axis.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub kernel: &'a [usize],
    pub strides: &'a [usize],
    pub dilations: &'a [usize],
    /// All beginnings, then all ends.
    pub pads: &'a [usize],
    pub auto_pad: AutoPad,
    pub ceil_mode: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AutoPad {
    Notset,
    SameUpper,
    SameLower,
    Valid,
}

/// How a window slides along one axis of a given tensor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slide {
    pub input: usize,
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub pad_begin: usize,
    /// With `ceil_mode`, the last window may reach beyond it.
    pub pad_end: usize,
}

impl Slide {
    /// The distance from a window's first element to just after its last.
    pub fn reach(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// The indices in the padded input that one tap of the window meets as it slides.
    pub(crate) fn tap(&self, tap: usize) -> Stride {
        Stride { start: tap * self.dilation, len: self.output, step: self.stride as isize }
    }

    /// The indices in the input that the window at `position` covers, padding left out.
    pub fn covered(self, position: usize) -> impl Iterator<Item = usize> {
        let padded = (0..self.kernel).map(move |tap| position * self.stride + tap * self.dilation);
        padded
            .filter_map(move |index| index.checked_sub(self.pad_begin))
            .filter(move |&index| index < self.input)
    }
}

impl Window<'_> {
    /// Checks the lists against the number of spatial axes, and gives each axis's window before it
    /// meets a size.
    pub(crate) fn per_axis(&self, axes: usize) -> Result<Vec<Slide>> {
        ensure!(
            axes > 0 && self.kernel.len() == axes,
            "a kernel of shape {:?} does not fit {axes} spatial axes",
            self.kernel
        );
        ensure!(!self.kernel.contains(&0), "the kernel is empty");
        for (name, list, len) in [
            ("strides", self.strides, axes),
            ("dilations", self.dilations, axes),
            ("pads", self.pads, 2 * axes),
        ] {
            ensure!(list.is_empty() || list.len() == len, "expected {len} {name}, found {list:?}");
        }
        let all = [self.kernel, self.strides, self.dilations, self.pads].concat();
        ensure!(all.iter().all(|&size| size <= i32::MAX as usize), "the window is too large");
        let pad = |index: usize| {
            self.pads.get(index).copied().filter(|_| self.auto_pad == AutoPad::Notset).unwrap_or(0)
        };
        let slide = |axis: usize| Slide {
            input: 0,
            output: 0,
            kernel: self.kernel[axis],
            stride: self.strides.get(axis).copied().unwrap_or(1),
            dilation: self.dilations.get(axis).copied().unwrap_or(1),
            pad_begin: pad(axis),
            pad_end: pad(axes + axis),
        };
        Ok((0..axes).map(slide).collect())
    }

    /// The slides over a tensor of the shape `[batch, channels, spatial…]`.
    pub(crate) fn over(&self, shape: &[usize]) -> Result<Vec<Slide>> {
        let spatial = shape.get(2..).unwrap_or_default();
        self.per_axis(spatial.len())?
            .into_iter()
            .zip(spatial)
            .map(|(slide, &input)| self.fit(slide, input))
            .collect()
    }

    /// The slides that a transposed operator undoes: `shape` is their output, and its result is
    /// their input. That may have elements at the end which no window covers.
    pub(crate) fn under(
        &self,
        shape: &[usize],
        output_padding: &[usize],
        stated: &[usize],
    ) -> Result<Vec<Slide>> {
        let spatial = shape.get(2..).unwrap_or_default();
        let axes = spatial.len();
        // ONNX Runtime also takes a shape with the batch and the channels.
        let stated =
            if stated.len() == shape.len() { &stated[shape.len() - axes..] } else { stated };
        for (name, list) in [("output_padding", output_padding), ("output_shape", stated)] {
            ensure!(
                list.is_empty() || list.len() == axes,
                "expected {axes} numbers in {name}, found {list:?}"
            );
        }
        let is_same = matches!(self.auto_pad, AutoPad::SameUpper | AutoPad::SameLower);
        let unfit = |(axis, slide): (usize, Slide)| {
            let (output, extra) = (spatial[axis], output_padding.get(axis).copied().unwrap_or(0));
            let strided = checked_count(&[output, slide.stride])?;
            let padded =
                (strided + slide.reach()).saturating_add(extra).saturating_sub(slide.stride);
            let Some(input) = stated.get(axis).copied().or(is_same.then_some(strided)) else {
                let input = padded.checked_sub(slide.pad_begin + slide.pad_end);
                let input = input.ok_or_else(|| {
                    error!("the pads {:?} exceed an axis of size {padded}", self.pads)
                })?;
                return Ok(Slide { input, output, ..slide });
            };
            Ok(self.share_padding(padded.saturating_sub(input), Slide { input, output, ..slide }))
        };
        self.per_axis(axes)?.into_iter().enumerate().map(unfit).collect()
    }

    fn share_padding(&self, total: usize, slide: Slide) -> Slide {
        let pad_begin =
            if self.auto_pad == AutoPad::SameUpper { total / 2 } else { total.div_ceil(2) };
        Slide { pad_begin, pad_end: total - pad_begin, ..slide }
    }

    fn fit(&self, slide: Slide, input: usize) -> Result<Slide> {
        let (stride, reach) = (slide.stride, slide.reach());
        if let AutoPad::SameUpper | AutoPad::SameLower = self.auto_pad {
            let output = input.div_ceil(stride);
            let total = (output * stride + reach).saturating_sub(input + stride);
            return Ok(self.share_padding(total, Slide { input, output, ..slide }));
        }
        let padded = input + slide.pad_begin + slide.pad_end;
        let overhang =
            if self.ceil_mode && self.auto_pad == AutoPad::Notset { stride - 1 } else { 0 };
        // The spec's formula gives no window at all where the first one misses by up to a stride.
        ensure!(
            padded + overhang + stride >= reach,
            "a window of size {reach} does not fit into a padded axis of size {padded}"
        );
        let mut output = (padded + overhang + stride - reach) / stride;
        // Rounding up adds no window that starts after the input.
        if self.ceil_mode && output * stride >= input + slide.pad_begin + stride {
            output -= 1;
        }
        Ok(Slide { input, output, ..slide })
    }
}

/// The shape of a result with these slides.
pub(crate) fn slid_shape(batch: usize, channels: usize, slides: &[Slide]) -> Result<Vec<usize>> {
    image_shape(batch, channels, slides.iter().map(|slide| slide.output))
}

/// `[batch, channels, spatial…]`, if it is not too large.
pub(crate) fn image_shape(
    batch: usize,
    channels: usize,
    spatial: impl Iterator<Item = usize>,
) -> Result<Vec<usize>> {
    let shape: Vec<_> = [batch, channels].into_iter().chain(spatial).collect();
    checked_count(&shape)?;
    Ok(shape)
}

/// Moves axis 1 to the end, in memory too, so that picking pixels copies whole rows. After a tuned
/// convolution that costs nothing.
pub(crate) fn channels_to_back(x: Value) -> Result<Value> {
    let moved = with_channels_last(x)?;
    let (shape, count) = (moved.shape().to_vec(), moved.count());
    moved.reshape(&[count])?.reshape(&shape)
}

/// From `[batch, channels, spatial…]` to `[batch, spatial…, channels]`.
pub fn with_channels_last(x: Value) -> Result<Value> {
    let order = Vec::from_iter([0].into_iter().chain(2..x.rank()).chain([x.axis(1)?]));
    x.permute(&order)
}

/// From `[batch, spatial…, channels]` to `[batch, channels, spatial…]`.
pub fn with_channels_second(x: Value) -> Result<Value> {
    let order = Vec::from_iter([0, x.axis(-1)?].into_iter().chain(1..x.rank() - 1));
    x.permute(&order)
}
