//! Convolution of channels-last images, and the choice of a method for each layer.

mod depthwise;
mod direct;
mod small;
mod transforms;
mod winograd;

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
    /// Direct, for filters that are short or few.
    Small,
    Depthwise,
    /// With output tiles of 2×2 pixels.
    Winograd2,
    /// With output tiles of 4×4 pixels.
    Winograd4,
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
        let is_small = || geometry.groups > 0 && small::suits(&geometry, typical_output);
        let method = method.unwrap_or_else(|| if is_small() { Method::Small } else { Method::Direct });
        Self::with_method(bytes, geometry, method)
    }

    pub(crate) fn with_method(bytes: &[u8], geometry: ConvGeometry, method: Method) -> Self {
        geometry.assert_valid();
        let length =
            volume(&[geometry.out_channels, geometry.group_inputs(), geometry.window.taps(), size_of::<f32>()]);
        assert_eq!(bytes.len(), length, "the weights have the wrong length");
        let level = Level::current();
        let weights = match method {
            Method::Direct => direct::pack(level, bytes, &geometry),
            Method::Small => small::pack(level, bytes, &geometry),
            Method::Depthwise => depthwise::pack(bytes, &geometry),
            Method::Winograd2 => winograd::pack::<2, 4>(level, bytes, &geometry),
            Method::Winograd4 => winograd::pack::<4, 6>(level, bytes, &geometry),
        };
        Self { level, geometry, method, weights }
    }

    /// The geometry that the weights were packed with.
    pub fn geometry(&self) -> &ConvGeometry {
        &self.geometry
    }
}

/// One call of [`conv`] whose sizes have been checked and whose output is not empty.
struct Job<'a> {
    level: Level,
    geometry: ConvGeometry,
    weights: &'a [f32],
    input: Image<'a>,
    /// The padding at the top and left. That at the other ends follows from `out_size`.
    pads: [usize; 2],
    out_size: [usize; 2],
    epilogue: Epilogue<'a>,
}

/// Writes `epilogue(input ∗ weights)` to `out`, channels last, in the size that [`Window::output_size`] gives.
///
/// Where Winograd's method is used, a NaN or an infinity in the input can spoil its whole 4×4 tile of the output.
pub fn conv(input: Image, weights: &PackedConv, pads: Pads, epilogue: &Epilogue, out: &mut [f32]) {
    let PackedConv { level, geometry, method, ref weights } = *weights;
    input.assert_valid();
    assert_eq!(input.channels, geometry.in_channels, "the input has the wrong number of channels");
    let out_size = geometry.window.output_size([input.height, input.width], pads);
    let length = volume(&[input.batch, out_size[0], out_size[1], geometry.out_channels]);
    assert_eq!(out.len(), length, "the output has the wrong length");
    epilogue.assert_fits(geometry.out_channels, length);
    if length == 0 {
        return;
    }
    let job = Job { level, geometry, weights, input, pads: pads.begin, out_size, epilogue: *epilogue };
    match method {
        Method::Direct => direct::run(&job, out),
        Method::Small => small::run(&job, out),
        Method::Depthwise => depthwise::run(&job, out),
        Method::Winograd2 => winograd::run::<2, 4>(&job, out),
        Method::Winograd4 => winograd::run::<4, 6>(&job, out),
    }
}
