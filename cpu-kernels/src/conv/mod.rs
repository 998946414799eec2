//! Convolution of channels-last images, and the choice of a method for each layer.

mod bands;
mod depthwise;
mod direct;
mod winograd;

use alloc::sync::Arc;
use alloc::vec::Vec;

use bands::Bands;
pub use bands::ConvInput;

use crate::memory::Buffer;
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

    /// How many taps are neighbours in memory and make one run, which matters when there are few
    /// channels.
    pub(crate) fn joined_taps(&self) -> usize {
        if self.groups == 1 && self.window.dilation[1] == 1 { self.window.kernel[1] } else { 1 }
    }
}

/// A way to convolve, for which the weights are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvMethod(pub(crate) Method);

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

impl ConvMethod {
    /// One product with each window. Its packing only rearranges the weights.
    pub const DIRECT: Self = Self(Method::Direct);

    /// The one that should be fastest for outputs of this height and width. Any method serves any
    /// size, but each rounds in its own way.
    pub fn fastest(geometry: &ConvGeometry, output_size: [usize; 2]) -> Self {
        if geometry.is_depthwise() {
            return Self(Method::Depthwise);
        }
        winograd::choose(geometry, output_size).map_or(Self::DIRECT, Self)
    }
}

/// A convolution's weights, rearranged once for this CPU.
pub struct PackedConv {
    level: Level,
    geometry: ConvGeometry,
    method: Method,
    weights: Buffer,
    /// The magnitude of input from which on the method might overflow where the direct one does
    /// not.
    input_limit: f32,
}

impl PackedConv {
    /// Packs contiguous OIHW weights, given as little-endian floats at any alignment, for
    /// [`ConvMethod::DIRECT`] or a method that was chosen for this geometry.
    pub fn new(bytes: &[u8], geometry: ConvGeometry, ConvMethod(method): ConvMethod) -> Self {
        geometry.assert_valid();
        let length = volume(&[
            geometry.out_channels,
            geometry.group_inputs(),
            geometry.window.taps(),
            size_of::<f32>(),
        ]);
        assert_eq!(bytes.len(), length, "the weights have the wrong length");
        assert!(method.takes(&geometry), "{method:?} does not take {geometry:?}");
        let level = Level::current();
        let (weights, input_limit) = match method {
            Method::Direct => (direct::pack(level, bytes, &geometry), f32::INFINITY),
            Method::Depthwise => (depthwise::pack(bytes, &geometry), f32::INFINITY),
            Method::Winograd2 => winograd::squares::pack::<4>(level, bytes, &geometry),
            Method::Winograd4 => winograd::squares::pack::<6>(level, bytes, &geometry),
            Method::WinogradRows => winograd::rows::pack(level, bytes, &geometry),
        };
        Self { level, geometry, method, weights, input_limit }
    }

    /// The geometry that the weights were packed with.
    pub fn geometry(&self) -> &ConvGeometry {
        &self.geometry
    }

    /// Writes one filter as it was given. The weights must be packed for [`ConvMethod::DIRECT`].
    pub fn unpack_filter(&self, filter: usize, out: &mut [f32]) {
        assert_eq!(self.method, Method::Direct, "only the direct method's packing can be undone");
        direct::unpack_filter(self.level, &self.weights, &self.geometry, filter, out);
    }

    fn job<'a>(
        &'a self,
        input: Image<'a>,
        pads: [usize; 2],
        out_size: [usize; 2],
        epilogue: Epilogue<'a>,
    ) -> Job<'a> {
        let Self { level, geometry, method, ref weights, input_limit } = *self;
        Job {
            level,
            geometry,
            method,
            weights,
            input_limit,
            input,
            pads,
            out_size,
            epilogue,
            is_band: false,
        }
    }
}

impl Method {
    fn takes(self, geometry: &ConvGeometry) -> bool {
        let is_dense = geometry.groups == 1 && geometry.in_channels > 0;
        match self {
            Self::Direct => true,
            Self::Depthwise => geometry.is_depthwise(),
            Self::Winograd2 | Self::Winograd4 => {
                is_dense && geometry.window == winograd::squares::WINDOW
            }
            Self::WinogradRows => is_dense && geometry.window.stride[1] == 1,
        }
    }

    fn is_winograd(self) -> bool {
        !matches!(self, Self::Direct | Self::Depthwise)
    }
}

/// A convolution whose sizes have been checked and whose output is not empty.
struct Job<'a> {
    level: Level,
    geometry: ConvGeometry,
    method: Method,
    weights: &'a [f32],
    input_limit: f32,
    input: Image<'a>,
    /// The padding at the top and left. That at the other ends follows from `out_size`.
    pads: [usize; 2],
    out_size: [usize; 2],
    epilogue: Epilogue<'a>,
    /// Whether it is a part of one thread's task already.
    is_band: bool,
}

impl Job<'_> {
    /// Gives the pixels of the output that are still to be computed directly, which only Winograd's
    /// method leaves.
    fn run(&self, out: &mut [f32]) -> Vec<usize> {
        match self.method {
            Method::Direct => direct::run(self, out),
            Method::Depthwise => depthwise::run(self, out),
            Method::Winograd2 => return winograd::squares::run::<2, 4>(self, out),
            Method::Winograd4 => return winograd::squares::run::<4, 6>(self, out),
            Method::WinogradRows => return winograd::rows::run(self, out),
        }
        Vec::new()
    }

    /// How much of `work` to offer to other threads.
    fn shareable(&self, work: usize) -> usize {
        if self.is_band { 0 } else { work }
    }
}

/// A batch of more floats than this is padded in parts.
const MAX_COPIED: usize = 1 << 21;

/// Writes `epilogue(input ∗ weights)` to `out`, channels last, in the size that
/// [`Window::output_size`] gives.
///
/// An output's error is bounded by the inputs in its own window. Where Winograd's method cannot
/// promise that, it calls `direct` for the same weights packed for [`ConvMethod::DIRECT`].
/// Winograd's reads only a [`ConvInput::Image`].
pub fn conv(
    input: ConvInput,
    weights: &PackedConv,
    direct: &dyn Fn() -> Arc<PackedConv>,
    pads: Pads,
    epilogue: &Epilogue,
    out: &mut [f32],
) {
    let (shape @ [batch, height, width, channels], geometry) =
        (input.checked_shape(), weights.geometry);
    assert_eq!(channels, geometry.in_channels, "the input has the wrong number of channels");
    let out_size = geometry.window.output_size([height, width], pads);
    let length = volume(&[batch, out_size[0], out_size[1], geometry.out_channels]);
    assert_eq!(out.len(), length, "the output has the wrong length");
    epilogue.assert_fits(geometry.out_channels, length);
    if length == 0 {
        return;
    }
    let copies_input = weights.method == Method::Direct && pads != Pads::default();
    let gains_from_bands =
        copies_input && weights.suits_bands() && ConvInput::is_large([height, width, channels]);
    let job = match input {
        ConvInput::Image(image) if copies_input && batch > 1 && image.data.len() > MAX_COPIED => {
            let (first, second) = image.data.split_at(image.data.len() / batch * (batch / 2));
            let middle = length / batch * (batch / 2);
            for (data, batch, range) in
                [(first, batch / 2, 0..middle), (second, batch.div_ceil(2), middle..length)]
            {
                let epilogue = Epilogue {
                    residual: epilogue.residual.map(|all| &all[range.clone()]),
                    ..*epilogue
                };
                conv(
                    ConvInput::Image(Image { data, batch, ..image }),
                    weights,
                    direct,
                    pads,
                    &epilogue,
                    &mut out[range],
                );
            }
            return;
        }
        ConvInput::Image(image) if !gains_from_bands => {
            weights.job(image, pads.begin, out_size, *epilogue)
        }
        _ => {
            return Bands {
                input,
                shape,
                weights,
                pads: pads.begin,
                out_size,
                epilogue: *epilogue,
            }
            .run(out);
        }
    };
    let exposed = job.run(out);
    if !exposed.is_empty() {
        let direct = direct();
        let packed_for = (direct.level, direct.geometry, direct.method);
        assert_eq!(
            packed_for,
            (job.level, geometry, Method::Direct),
            "these are not the direct method's weights"
        );
        winograd::guard::compute_directly(&job, &direct.weights, &exposed, out);
    }
}
