//! The choice of a method for each layer, and the weights as that method reads them.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::job::{Job, Method};
use super::{depthwise, direct, winograd};
use crate::ConvGeometry;
use crate::context::Context;
use crate::gemm::{Finiteness, RoundedMatrix, with_packed_columns};
use crate::memory::Buffer;
use crate::rounded::Rounding;
use crate::shape::volume;
use crate::simd::Level;
use crate::{Epilogue, Image};

/// A way to convolve, for which the weights are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvMethod(pub(crate) Method);

impl ConvMethod {
    /// One product with each window. Its packing only rearranges the weights.
    pub const DIRECT: Self = Self(Method::Direct);

    /// The one that should be fastest for outputs of this height and width. Any method serves any
    /// size, but each rounds in its own way.
    pub fn fastest(
        geometry: &ConvGeometry,
        output_size: [usize; 2],
        rounding: Option<Rounding>,
    ) -> Self {
        if geometry.is_depthwise() {
            return Self(Method::Depthwise);
        }
        winograd::choose(geometry, output_size, rounding).map_or(Self::DIRECT, Self)
    }
}

/// A convolution's weights, rearranged once for this CPU.
pub struct PackedConv {
    pub(super) level: Level,
    pub(super) geometry: ConvGeometry,
    pub(super) method: Method,
    pub(super) weights: Buffer,
    finiteness: Finiteness,
    /// In the place of `weights`: a matrix for each group, or for each point of Winograd's method.
    rounded: Vec<Box<dyn RoundedMatrix>>,
    /// The magnitude of input from which on the method might overflow where the direct one does
    /// not.
    pub(super) input_limit: f32,
}

impl PackedConv {
    /// Packs contiguous OIHW weights, given as little-endian floats at any alignment, for
    /// [`ConvMethod::DIRECT`] or a method that was chosen for this geometry. Where Winograd's method would
    /// spoil a result that is exact, the direct one takes its place.
    pub fn new(
        bytes: &[u8],
        geometry: ConvGeometry,
        ConvMethod(method): ConvMethod,
        context: &Context,
    ) -> Self {
        geometry.assert_valid();
        let length = volume(&[
            geometry.out_channels,
            geometry.group_inputs(),
            geometry.window.taps(),
            size_of::<f32>(),
        ]);
        assert_eq!(bytes.len(), length, "the weights have the wrong length");
        assert!(method.takes(&geometry), "{method:?} does not take {geometry:?}");
        let must_be_exact = method.is_winograd() && winograd::spoils_exact_sums(bytes, &geometry);
        let method = if must_be_exact { Method::Direct } else { method };
        let level = Level::current();
        let (weights, input_limit) = match method {
            Method::Direct => (direct::pack(level, bytes, &geometry, context), f32::INFINITY),
            Method::Depthwise => (depthwise::pack(bytes, &geometry, context), f32::INFINITY),
            Method::Winograd2 => winograd::squares::pack::<4>(level, bytes, &geometry, context),
            Method::Winograd4 => winograd::squares::pack::<6>(level, bytes, &geometry, context),
            Method::WinogradRows => winograd::rows::pack(level, bytes, &geometry, context),
        };
        Self {
            level,
            geometry,
            method,
            weights,
            finiteness: Finiteness::default(),
            rounded: Vec::new(),
            input_limit,
        }
    }

    /// The same with weights that are rounded, where that gains and all are finite.
    pub fn rounded(
        bytes: &[u8],
        geometry: ConvGeometry,
        method: ConvMethod,
        rounding: Rounding,
        context: &Context,
    ) -> Self {
        let exact = Self::new(bytes, geometry, method, context);
        let Some((count, shape, left)) = exact.method.matrices(&geometry) else { return exact };
        if exact.weights.is_empty() {
            return exact;
        }
        let round = |panels| {
            with_packed_columns(exact.level, panels, shape, |columns| {
                rounding.pack(exact.level, columns, left, context)
            })
        };
        match exact.weights.chunks_exact(exact.weights.len() / count).map(round).collect() {
            Some(rounded) => Self { weights: Buffer::default(), rounded, ..exact },
            None => exact,
        }
    }

    /// Whether the weights have been rounded.
    pub fn is_rounded(&self) -> bool {
        !self.rounded.is_empty()
    }

    /// The geometry that the weights were packed with.
    pub fn geometry(&self) -> &ConvGeometry {
        &self.geometry
    }

    /// Writes one filter as it was given. The weights must be packed for [`ConvMethod::DIRECT`].
    pub fn unpack_filter(&self, filter: usize, out: &mut [f32]) {
        assert_eq!(self.method, Method::Direct, "only the direct method's packing can be undone");
        assert!(!self.is_rounded(), "rounding cannot be undone");
        direct::unpack_filter(self.level, &self.weights, &self.geometry, filter, out);
    }

    pub(super) fn job<'a>(
        &'a self,
        input: Image<'a>,
        pads: [usize; 2],
        out_size: [usize; 2],
        epilogue: Epilogue<'a>,
    ) -> Job<'a> {
        let Self { level, geometry, method, ref weights, ref finiteness, ref rounded, input_limit } =
            *self;
        Job {
            level,
            geometry,
            method,
            weights,
            finiteness,
            rounded,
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

    pub(super) fn is_winograd(self) -> bool {
        !matches!(self, Self::Direct | Self::Depthwise)
    }
}

impl Job<'_> {
    /// Gives the pixels of the output that are still to be computed directly, which only Winograd's
    /// method leaves.
    pub(super) fn run(&self, out: &mut [f32], context: &Context) -> Vec<usize> {
        match self.method {
            Method::Direct => direct::run(self, out, context),
            Method::Depthwise => depthwise::run(self, out, context),
            Method::Winograd2 => return winograd::squares::run::<2, 4>(self, out, context),
            Method::Winograd4 => return winograd::squares::run::<4, 6>(self, out, context),
            Method::WinogradRows => return winograd::rows::run(self, out, context),
        }
        Vec::new()
    }
}
