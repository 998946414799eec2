//! What a convolution is asked to do.

use alloc::boxed::Box;

use crate::gemm::{Finiteness, RoundedMatrix};
use crate::rounded::LeftKind;
use crate::simd::Level;
use crate::{ConvGeometry, Epilogue, Image};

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

impl Method {
    /// How many matrices the packed weights are, the shape of each, and what they multiply.
    pub(super) fn matrices(self, geometry: &ConvGeometry) -> Option<(usize, [usize; 2], LeftKind)> {
        /// So few channels are those of a photo or a recording.
        const RAW_CHANNELS: usize = 4;
        let inputs = geometry.group_inputs();
        let outputs = geometry.group_outputs();
        let windows = if geometry.in_channels <= RAW_CHANNELS {
            LeftKind::Sensitive
        } else {
            LeftKind::Windows
        };
        match self {
            Self::Direct => {
                Some((geometry.groups, [geometry.window.taps() * inputs, outputs], windows))
            }
            Self::Depthwise => None,
            Self::Winograd2 => Some((16, [inputs, outputs], LeftKind::Sensitive)),
            Self::Winograd4 => Some((36, [inputs, outputs], LeftKind::Sensitive)),
            Self::WinogradRows => {
                let [down, across] = geometry.window.kernel;
                Some((6, [down * across.div_ceil(3) * inputs, outputs], LeftKind::Sensitive))
            }
        }
    }
}

/// A convolution whose sizes have been checked and whose output is not empty.
pub(super) struct Job<'a> {
    pub(super) level: Level,
    pub(super) geometry: ConvGeometry,
    pub(super) method: Method,
    pub(super) weights: &'a [f32],
    pub(super) finiteness: &'a Finiteness,
    /// In the place of `weights`: a matrix for each group, or for each point of Winograd's method.
    pub(super) rounded: &'a [Box<dyn RoundedMatrix>],
    pub(super) input_limit: f32,
    pub(super) input: Image<'a>,
    /// The padding at the top and left. That at the other ends follows from `out_size`.
    pub(super) pads: [usize; 2],
    pub(super) out_size: [usize; 2],
    pub(super) epilogue: Epilogue<'a>,
    /// Whether it is a part of one thread's task already.
    pub(super) is_band: bool,
}

impl Job<'_> {
    /// How much of `work` to offer to other threads.
    pub(super) fn shareable(&self, work: usize) -> usize {
        if self.is_band { 0 } else { work }
    }
}
