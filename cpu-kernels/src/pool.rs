//! Maximum and average pooling of channels-last images.

use alloc::vec::Vec;

use crate::parallel::{self, MEMORY_COST};
use crate::shape::volume;
use crate::simd::{Isa, Level, Vector, vectorized};
use crate::{Image, Pads, Window};

/// Where the windows of a pooling lie. They may reach past the padding, as they do when sizes are rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pooling {
    /// The kernel, stride and dilation.
    pub window: Window,
    /// The padding. Its end matters only to an average that counts it.
    pub pads: Pads,
    /// The height and width of the output.
    pub output_size: [usize; 2],
}

/// Writes the greatest value of each window: NaN if it holds one, and -∞ if it holds only padding.
pub fn max_pool(input: Image, pooling: &Pooling, out: &mut [f32]) {
    pooling.run::<true>(input, false, out);
}

/// Writes the mean of each window. The padding counts as zeros if `count_pads` is set, and otherwise not at all.
pub fn average_pool(input: Image, pooling: &Pooling, count_pads: bool, out: &mut [f32]) {
    pooling.run::<false>(input, count_pads, out);
}

/// The taps of one window along one axis.
struct Span {
    /// The offset of the first tap on the image, the number of such taps, and the distance between them.
    start: usize,
    taps: usize,
    step: usize,
    /// The taps that an average divides by.
    counted: usize,
}

impl Pooling {
    fn run<const MAX: bool>(&self, input: Image, count_pads: bool, out: &mut [f32]) {
        let (level, channels, [height, width]) = (Level::current(), input.channels, self.output_size);
        input.assert_valid();
        self.window.assert_valid();
        assert_eq!(out.len(), volume(&[input.batch, height, width, channels]), "the output has the wrong length");
        if out.is_empty() {
            return;
        }
        let [down, across] = [0, 1].map(|axis| self.spans(input, axis, count_pads));
        let (work, image_length) = (self.window.taps().saturating_mul(MEMORY_COST / 2), input.data.len() / input.batch);
        parallel::for_rows(out, width * channels, out.len().saturating_mul(work), &|rows, out| {
            for (row, out) in rows.zip(out.chunks_exact_mut(width * channels)) {
                let (image, down) = (&input.data[row / height * image_length..][..image_length], &down[row % height]);
                vectorized!(level, |S| {
                    for (across, out) in across.iter().zip(out.chunks_exact_mut(channels)) {
                        // SAFETY: spans hold only taps on the image.
                        unsafe { pool_pixel::<S, MAX>(image.as_ptr(), [down, across], out) }
                    }
                });
            }
        });
    }

    fn spans(&self, input: Image, axis: usize, count_pads: bool) -> Vec<Span> {
        let (Self { window, pads, output_size }, size) = (self, [input.height, input.width]);
        let (padded, pixel) = (pads.around(size, axis), [input.width * input.channels, input.channels][axis]);
        // This panics if a position below could overflow.
        window.reach(axis, output_size[axis]);
        let span = |index: usize| {
            let inside = window.taps_on(axis, index, pads.begin[axis]..pads.begin[axis] + size[axis]);
            let first = || index * window.stride[axis] + inside.start * window.dilation[axis] - pads.begin[axis];
            Span {
                start: if inside.is_empty() { 0 } else { first() * pixel },
                taps: inside.len(),
                step: window.dilation[axis].saturating_mul(pixel),
                counted: if count_pads { window.taps_on(axis, index, 0..padded).len() } else { inside.len() },
            }
        };
        (0..output_size[axis]).map(span).collect()
    }
}

/// # Safety
/// As many channels as `out` has are readable at each tap of the window.
#[inline(always)]
unsafe fn pool_pixel<S: Isa, const MAX: bool>(image: *const f32, window: [&Span; 2], out: &mut [f32]) {
    let mut channel = 0;
    // SAFETY: the contract is the same.
    unsafe {
        while out.len() - channel >= 4 * S::LANES {
            pool_vectors::<S, MAX, 4>(image.wrapping_add(channel), window, &mut out[channel..][..4 * S::LANES]);
            channel += 4 * S::LANES;
        }
        for channel in (channel..out.len()).step_by(S::LANES) {
            pool_vectors::<S, MAX, 1>(image.wrapping_add(channel), window, &mut out[channel..]);
        }
    }
}

#[inline(always)]
unsafe fn pool_vectors<S: Isa, const MAX: bool, const VECTORS: usize>(
    image: *const f32,
    [down, across]: [&Span; 2],
    out: &mut [f32],
) {
    let mut results = [Vector::<S>::splat(if MAX { f32::NEG_INFINITY } else { 0.0 }); VECTORS];
    for y in 0..down.taps {
        for x in 0..across.taps {
            let tap = down.start + y * down.step + across.start + x * across.step;
            for (vector, result) in results.iter_mut().enumerate() {
                // SAFETY: the caller vouches for as many channels as `out` has.
                let value = unsafe {
                    Vector::<S>::load_up_to(image.add(tap + vector * S::LANES), out.len() - vector * S::LANES)
                };
                *result = if MAX { result.max(value) } else { *result + value };
            }
        }
    }
    for (vector, &result) in results.iter().enumerate() {
        let result = if MAX { result } else { result / (down.counted * across.counted) as f32 };
        result.write(&mut out[vector * S::LANES..]);
    }
}
