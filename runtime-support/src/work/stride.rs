//! Evenly spaced indices.

use onnx_model_ops::Slide;
use smallvec::SmallVec;

/// The indices `start`, `start + step`, … along an axis. All `len` of them must be in range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stride {
    pub start: usize,
    pub len: usize,
    pub step: isize,
}

impl Stride {
    pub fn run(start: usize, len: usize) -> Self {
        Self { start, len, step: 1 }
    }

    /// Every index of each axis.
    pub fn all_of(shape: &[usize]) -> SmallVec<[Self; 6]> {
        shape.iter().map(|&size| Self::run(0, size)).collect()
    }

    /// The indices in the padded input that one tap of a window meets as it slides.
    pub fn of_tap(slide: &Slide, tap: usize) -> Self {
        Self { start: tap * slide.dilation, len: slide.output, step: slide.stride as isize }
    }
}
