//! Convolution of channels-last images, and the choice of a method for each layer.

mod bands;
mod depthwise;
mod direct;
mod winograd;

use bands::Bands;
pub use bands::ConvInput;

use crate::buffer::Buffer;
use crate::shape::volume;
use crate::simd::Level;
use crate::{Epilogue, Image, Pads, Window};

/// The shape of a convolution's weights and how they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvGeometry {
    /// The input's channels, over all groups.
    pub in_channels: usize,
    /// The output's channels, over all groups.
    pub out_channels: usize,
    /// The number of independent groups, which divides both numbers of channels.
    pub groups: usize,
    /// The kernel, stride and dilation.
    pub window: Window,
}

impl ConvGeometry {
    #[track_caller]
    pub(crate) fn assert_valid(&self) {
        let Self { in_channels, out_channels, groups, window } = *self;
        window.assert_valid();
        assert!(
            groups > 0 && in_channels.is_multiple_of(groups) && out_channels.is_multiple_of(groups),
            "the groups must divide the channels in {self:?}"
        );
    }

    pub(crate) fn group_inputs(&self) -> usize {
        self.in_channels / self.groups
    }

    pub(crate) fn group_outputs(&self) -> usize {
        self.out_channels / self.groups
    }

    pub(crate) fn is_depthwise(&self) -> bool {
        self.groups > 1 && [self.in_channels, self.out_channels] == [self.groups; 2]
    }

    /// How many taps are neighbours in memory and make one run, which matters when there are few channels.
    pub(crate) fn joined_taps(&self) -> usize {
        if self.groups == 1 && self.window.dilation[1] == 1 { self.window.kernel[1] } else { 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Direct,
    Depthwise,
    /// With output tiles of 2×2 pixels.
    Winograd2,
    /// With output tiles of 4×4 pixels.
    Winograd4,
    /// With output tiles of four pixels in a row.
    WinogradRows,
}

/// A convolution's weights, rearranged once for this CPU.
pub struct PackedConv {
    level: Level,
    geometry: ConvGeometry,
    method: Method,
    weights: Buffer,
}

impl PackedConv {
    /// Packs contiguous OIHW weights, given as little-endian floats at any alignment.
    ///
    /// `typical_output` is the height and width of the outputs to expect. It only guides the choice of a method;
    /// the result serves any size.
    pub fn new(bytes: &[u8], geometry: ConvGeometry, typical_output: [usize; 2]) -> Self {
        let method =
            if geometry.is_depthwise() { Some(Method::Depthwise) } else { winograd::choose(&geometry, typical_output) };
        Self::with_method(bytes, geometry, method.unwrap_or(Method::Direct))
    }

    pub(crate) fn with_method(bytes: &[u8], geometry: ConvGeometry, method: Method) -> Self {
        geometry.assert_valid();
        let length =
            volume(&[geometry.out_channels, geometry.group_inputs(), geometry.window.taps(), size_of::<f32>()]);
        assert_eq!(bytes.len(), length, "the weights have the wrong length");
        let level = Level::current();
        let weights = match method {
            Method::Direct => direct::pack(level, bytes, &geometry),
            Method::Depthwise => depthwise::pack(bytes, &geometry),
            Method::Winograd2 => winograd::squares::pack::<4>(level, bytes, &geometry),
            Method::Winograd4 => winograd::squares::pack::<6>(level, bytes, &geometry),
            Method::WinogradRows => winograd::rows::pack(level, bytes, &geometry),
        };
        Self { level, geometry, method, weights }
    }

    /// The geometry that the weights were packed with.
    pub fn geometry(&self) -> &ConvGeometry {
        &self.geometry
    }

    fn job<'a>(&'a self, input: Image<'a>, pads: [usize; 2], out_size: [usize; 2], epilogue: Epilogue<'a>) -> Job<'a> {
        let Self { level, geometry, method, ref weights } = *self;
        Job { level, geometry, method, weights, input, pads, out_size, epilogue, is_band: false }
    }
}

/// A convolution whose sizes have been checked and whose output is not empty.
struct Job<'a> {
    level: Level,
    geometry: ConvGeometry,
    method: Method,
    weights: &'a [f32],
    input: Image<'a>,
    /// The padding at the top and left. That at the other ends follows from `out_size`.
    pads: [usize; 2],
    out_size: [usize; 2],
    epilogue: Epilogue<'a>,
    /// Whether it is a part of one thread's task already.
    is_band: bool,
}

impl Job<'_> {
    fn run(&self, out: &mut [f32]) {
        match self.method {
            Method::Direct => direct::run(self, out),
            Method::Depthwise => depthwise::run(self, out),
            Method::Winograd2 => winograd::squares::run::<2, 4>(self, out),
            Method::Winograd4 => winograd::squares::run::<4, 6>(self, out),
            Method::WinogradRows => winograd::rows::run(self, out),
        }
    }

    /// How much of `work` to offer to other threads.
    fn shareable(&self, work: usize) -> usize {
        if self.is_band { 0 } else { work }
    }
}

/// Writes `epilogue(input ∗ weights)` to `out`, channels last, in the size that [`Window::output_size`] gives.
///
/// Where Winograd's method is used, a NaN or an infinity in the input can spoil every tile of the output that reads it.
pub fn conv(input: ConvInput, weights: &PackedConv, pads: Pads, epilogue: &Epilogue, out: &mut [f32]) {
    let (shape @ [batch, height, width, channels], geometry) = (input.checked_shape(), weights.geometry);
    assert_eq!(channels, geometry.in_channels, "the input has the wrong number of channels");
    let out_size = geometry.window.output_size([height, width], pads);
    let length = volume(&[batch, out_size[0], out_size[1], geometry.out_channels]);
    assert_eq!(out.len(), length, "the output has the wrong length");
    epilogue.assert_fits(geometry.out_channels, length);
    if length == 0 {
        return;
    }
    let copies_input = weights.method == Method::Direct && pads != Pads::default();
    let gains_from_bands = copies_input && weights.suits_bands() && ConvInput::is_large([height, width, channels]);
    match input {
        ConvInput::Image(image) if !gains_from_bands => weights.job(image, pads.begin, out_size, *epilogue).run(out),
        _ => Bands { input, shape, weights, pads: pads.begin, out_size, epilogue: *epilogue }.run(out),
    }
}
