//! The geometry that convolutions and pools share.

use crate::prelude::*;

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

    /// The indices in the input that the window at `position` covers, padding left out.
    pub fn covered(self, position: usize) -> impl Iterator<Item = usize> {
        let padded = (0..self.kernel).map(move |tap| position * self.stride + tap * self.dilation);
        padded.filter_map(move |index| index.checked_sub(self.pad_begin)).filter(move |&index| index < self.input)
    }
}

impl Window<'_> {
    /// Checks the lists against the number of spatial axes, and gives each axis's window before it meets a size.
    pub(crate) fn per_axis(&self, axes: usize) -> Result<Vec<Slide>> {
        ensure!(
            axes > 0 && self.kernel.len() == axes,
            "a kernel of shape {:?} does not fit {axes} spatial axes",
            self.kernel
        );
        ensure!(!self.kernel.contains(&0), "the kernel is empty");
        for (name, list, len) in
            [("strides", self.strides, axes), ("dilations", self.dilations, axes), ("pads", self.pads, 2 * axes)]
        {
            ensure!(list.is_empty() || list.len() == len, "expected {len} {name}, found {list:?}");
        }
        let all = [self.kernel, self.strides, self.dilations, self.pads].concat();
        ensure!(all.iter().all(|&size| size <= i32::MAX as usize), "the window is too large");
        let pad =
            |index: usize| self.pads.get(index).copied().filter(|_| self.auto_pad == AutoPad::Notset).unwrap_or(0);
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
        self.per_axis(spatial.len())?.into_iter().zip(spatial).map(|(slide, &input)| self.fit(slide, input)).collect()
    }

    fn fit(&self, slide: Slide, input: usize) -> Result<Slide> {
        let (stride, reach) = (slide.stride, slide.reach());
        if let AutoPad::SameUpper | AutoPad::SameLower = self.auto_pad {
            let output = input.div_ceil(stride);
            let total = (output * stride + reach).saturating_sub(input + stride);
            let pad_begin = if self.auto_pad == AutoPad::SameUpper { total / 2 } else { total.div_ceil(2) };
            return Ok(Slide { input, output, pad_begin, pad_end: total - pad_begin, ..slide });
        }
        let padded = input + slide.pad_begin + slide.pad_end;
        let overhang = if self.ceil_mode && self.auto_pad == AutoPad::Notset { stride - 1 } else { 0 };
        ensure!(
            padded + overhang >= reach,
            "a window of size {reach} does not fit into a padded axis of size {padded}"
        );
        let mut output = (padded + overhang - reach) / stride + 1;
        // Rounding up adds no window that starts after the input.
        if self.ceil_mode && (output - 1) * stride >= input + slide.pad_begin {
            output -= 1;
        }
        Ok(Slide { input, output, ..slide })
    }
}

/// The shape of a result with these slides.
pub(crate) fn slid_shape(batch: usize, channels: usize, slides: &[Slide]) -> Result<Vec<usize>> {
    let shape: Vec<_> = [batch, channels].into_iter().chain(slides.iter().map(|slide| slide.output)).collect();
    crate::axes::checked_count(&shape)?;
    Ok(shape)
}
