//! The geometry that convolutions and pools share.

use smallvec::SmallVec;

use crate::{List, Misfit};

structs! {
    /// A window that slides over the spatial axes. An empty list means the default on every axis.
    struct Window {
        kernel: List<usize>,
        strides: List<usize>,
        dilations: List<usize>,
        /// All beginnings, then all ends.
        pads: List<usize>,
        auto_pad: AutoPad,
        rounding: WindowRounding,
    }
}

modes! {
    enum AutoPad in "SCREAMING_SNAKE_CASE" { Notset, SameUpper, SameLower, Valid }
}

enums! {
    /// How the number of strides that fit into an axis becomes a whole number.
    #[derive(Copy)]
    enum WindowRounding {
        Down,
        /// As ONNX Runtime's pools do: a window that overhangs its axis by less than a stride still
        /// gives one result.
        TowardsZero,
        /// A pool's `ceil_mode`.
        Up,
    }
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
    /// A pool's last window may reach beyond it.
    pub pad_end: usize,
}

/// One for each spatial axis.
pub type Slides = SmallVec<[Slide; 2]>;

impl Slide {
    /// The distance from a window's first element to just after its last.
    pub fn reach(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// With as much padding at the end as the last window covers.
    pub fn with_overhang_as_padding(self) -> Self {
        let end = self.output.saturating_sub(1) * self.stride + self.reach();
        Self { pad_end: self.pad_end.max(end.saturating_sub(self.pad_begin + self.input)), ..self }
    }

    /// The indices in the input that the window at `position` covers, padding left out.
    pub fn covered(self, position: usize) -> impl Iterator<Item = usize> {
        let padded = (0..self.kernel).map(move |tap| position * self.stride + tap * self.dilation);
        padded
            .filter_map(move |index| index.checked_sub(self.pad_begin))
            .take_while(move |&index| index < self.input)
    }
}

impl Window {
    /// The defaults: a step of one without padding, and the kernel that the weights have.
    pub const DEFAULT: Self = Self {
        kernel: List::Borrowed(&[]),
        strides: List::Borrowed(&[]),
        dilations: List::Borrowed(&[]),
        pads: List::Borrowed(&[]),
        auto_pad: AutoPad::Notset,
        rounding: WindowRounding::Down,
    };

    /// The slides over a tensor of the shape `[batch, channels, spatial…]`.
    pub fn over(&self, shape: &[usize]) -> Result<Slides, Misfit> {
        self.with_kernel_over(&self.kernel, shape)
    }

    /// The same for a kernel that an operand gives.
    pub fn with_kernel_over(&self, kernel: &[usize], shape: &[usize]) -> Result<Slides, Misfit> {
        let spatial = shape.get(2..).unwrap_or_default();
        let slides = self.per_axis(kernel, spatial.len())?.into_iter().zip(spatial);
        slides.map(|(slide, &input)| self.fit(slide, input)).collect()
    }

    /// Checks the lists against the number of spatial axes, and gives each axis's window before it
    /// meets a size.
    pub fn per_axis(&self, kernel: &[usize], axes: usize) -> Result<Slides, Misfit> {
        let fits = axes > 0 && kernel.len() == axes;
        ensure!(fits, "a kernel of shape {kernel:?} does not fit {axes} spatial axes");
        ensure!(!kernel.contains(&0), "the kernel is empty");
        let Self { strides, dilations, pads, .. } = self;
        for (name, list, len) in
            [("strides", strides, axes), ("dilations", dilations, axes), ("pads", pads, 2 * axes)]
        {
            ensure!(list.is_empty() || list.len() == len, "expected {len} {name}, found {list:?}");
        }
        let mut sizes = [kernel, strides, dilations, pads].into_iter().flatten();
        ensure!(sizes.all(|&size| size <= i32::MAX as usize), "the window is too large");
        let pads = if self.auto_pad == AutoPad::Notset { &pads[..] } else { &[] };
        let slide = |axis: usize| Slide {
            input: 0,
            output: 0,
            kernel: kernel[axis],
            stride: strides.get(axis).copied().unwrap_or(1),
            dilation: dilations.get(axis).copied().unwrap_or(1),
            pad_begin: pads.get(axis).copied().unwrap_or(0),
            pad_end: pads.get(axes + axis).copied().unwrap_or(0),
        };
        Ok((0..axes).map(slide).collect())
    }

    /// Spreads `total` over the two ends, as `auto_pad` says.
    pub fn share_padding(&self, total: usize, slide: Slide) -> Slide {
        let pad_begin =
            if self.auto_pad == AutoPad::SameUpper { total / 2 } else { total.div_ceil(2) };
        Slide { pad_begin, pad_end: total - pad_begin, ..slide }
    }

    /// One of [`per_axis`](Self::per_axis), over an axis of the size `input`.
    pub fn fit(&self, slide: Slide, input: usize) -> Result<Slide, Misfit> {
        let (stride, reach) = (slide.stride, slide.reach());
        if let AutoPad::SameUpper | AutoPad::SameLower = self.auto_pad {
            let output = input.div_ceil(stride);
            let total = (output * stride + reach).saturating_sub(input + stride);
            return Ok(self.share_padding(total, Slide { input, output, ..slide }));
        }
        let padded = input + slide.pad_begin + slide.pad_end;
        let overhang = match self.rounding {
            WindowRounding::Up => stride - 1,
            WindowRounding::TowardsZero if input > 0 && padded < reach => stride - 1,
            _ => 0,
        };
        // A first window that misses by up to one more stride leaves the result empty.
        ensure!(
            padded + overhang + stride >= reach,
            "a window of size {reach} does not fit into a padded axis of size {padded}"
        );
        let mut output = (padded + overhang + stride - reach) / stride;
        // Rounding up adds no window that starts after the input.
        if self.rounding == WindowRounding::Up
            && output * stride >= input + slide.pad_begin + stride
        {
            output -= 1;
        }
        Ok(Slide { input, output, ..slide })
    }
}
