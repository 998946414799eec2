//! Maximum and average pooling of channels-last images.

use alloc::vec::Vec;

use crate::context::Context;
use crate::shape::volume;
use crate::simd::{Isa, Level, Vector, vectorized};
use crate::{ByteImage, Image, Pads, Window};

/// Where the windows of a pooling lie. They may reach past the padding, as they do when sizes are
/// rounded up.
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
pub fn max_pool(input: Image, pooling: &Pooling, out: &mut [f32], context: &Context) {
    pooling.run::<true>(input, false, out, context);
}

/// Writes the mean of each window. The padding counts as zeros if `count_pads` is set, and
/// otherwise not at all.
pub fn average_pool(
    input: Image,
    pooling: &Pooling,
    count_pads: bool,
    out: &mut [f32],
    context: &Context,
) {
    pooling.run::<false>(input, count_pads, out, context);
}

/// Writes the greatest byte of each window, and the lowest of its type if the window holds only
/// padding.
pub fn max_pool_bytes(input: ByteImage, pooling: &Pooling, out: &mut [u8], context: &Context) {
    let (level, channels, flip) =
        (Level::current(), input.shape[3], input.byte_type.to_unsigned(0));
    pooling.for_rows(
        input.data,
        input.shape,
        false,
        out,
        &|image, down, across, out| {
            vectorized!(level, |S| {
                for (across, out) in across.iter().zip(out.chunks_exact_mut(channels)) {
                    let (whole, rest) = out.as_chunks_mut::<BYTE_LANES>();
                    for (index, out) in whole.iter_mut().enumerate() {
                        *out = greatest_bytes(image, index * BYTE_LANES, [down, across], flip);
                    }
                    for (channel, out) in (channels - rest.len()..).zip(rest) {
                        [*out] = greatest_bytes(image, channel, [down, across], flip);
                    }
                }
            });
        },
        context,
    );
}

const BYTE_LANES: usize = 16;

/// Of the `N` channels from `first` on. An exclusive or with `flip` makes a byte unsigned.
#[inline(always)]
fn greatest_bytes<const N: usize>(
    image: &[u8],
    first: usize,
    [down, across]: [&Span; 2],
    flip: u8,
) -> [u8; N] {
    let mut greatest = [0; N];
    for y in 0..down.taps {
        for x in 0..across.taps {
            let bytes =
                &image[first + down.start + y * down.step + across.start + x * across.step..][..N];
            greatest = core::array::from_fn(|lane| greatest[lane].max(bytes[lane] ^ flip));
        }
    }
    greatest.map(|byte| byte ^ flip)
}

/// Is given an image, the spans of one row of windows, and that row of the output.
type RowTask<'a, T> = dyn Fn(&[T], &Span, &[Span], &mut [T]) + Sync + 'a;

/// The taps of one window along one axis.
struct Span {
    /// The offset of the first tap on the image, the number of such taps, and the distance between
    /// them.
    start: usize,
    taps: usize,
    step: usize,
    /// The taps that an average divides by.
    counted: usize,
}

impl Pooling {
    fn run<const MAX: bool>(
        &self,
        input: Image,
        count_pads: bool,
        out: &mut [f32],
        context: &Context,
    ) {
        let (level, Image { data, batch, height, width, channels }) = (Level::current(), input);
        self.for_rows(
            data,
            [batch, height, width, channels],
            count_pads,
            out,
            &|image, down, across, out| {
                vectorized!(level, |S| {
                    for (across, out) in across.iter().zip(out.chunks_exact_mut(channels)) {
                        // SAFETY: spans hold only taps on the image.
                        unsafe { pool_pixel::<S, MAX>(image.as_ptr(), [down, across], out) }
                    }
                });
            },
            context,
        );
    }

    fn for_rows<T: Send + Sync>(
        &self,
        input: &[T],
        shape: [usize; 4],
        count_pads: bool,
        out: &mut [T],
        task: &RowTask<T>,
        context: &Context,
    ) {
        let ([batch, .., channels], [height, width]) = (shape, self.output_size);
        self.window.assert_valid();
        assert_eq!(input.len(), volume(&shape), "the image has the wrong length");
        assert_eq!(
            out.len(),
            volume(&[batch, height, width, channels]),
            "the output has the wrong length"
        );
        if out.is_empty() {
            return;
        }
        let [down, across] = [0, 1].map(|axis| self.spans(shape, axis, count_pads));
        let (work, image_length) =
            (self.window.taps().saturating_mul(size_of::<T>()), input.len() / batch);
        context.for_rows(out, width * channels, out.len().saturating_mul(work), &|rows, out, _| {
            for (row, out) in rows.zip(out.chunks_exact_mut(width * channels)) {
                task(
                    &input[row / height * image_length..][..image_length],
                    &down[row % height],
                    &across,
                    out,
                );
            }
        });
    }

    fn spans(
        &self,
        [_, height, width, channels]: [usize; 4],
        axis: usize,
        count_pads: bool,
    ) -> Vec<Span> {
        let (Self { window, pads, output_size }, size) = (self, [height, width]);
        let (padded, pixel) = (pads.around(size, axis), [width * channels, channels][axis]);
        // This panics if a position below could overflow.
        window.reach(axis, output_size[axis]);
        let span = |index: usize| {
            let inside =
                window.taps_on(axis, index, pads.begin[axis]..pads.begin[axis] + size[axis]);
            let first = || {
                index * window.stride[axis] + inside.start * window.dilation[axis]
                    - pads.begin[axis]
            };
            Span {
                start: if inside.is_empty() { 0 } else { first() * pixel },
                taps: inside.len(),
                step: window.dilation[axis].saturating_mul(pixel),
                counted: if count_pads {
                    window.taps_on(axis, index, 0..padded).len()
                } else {
                    inside.len()
                },
            }
        };
        (0..output_size[axis]).map(span).collect()
    }
}

/// # Safety
/// As many channels as `out` has are readable at each tap of the window.
#[inline(always)]
unsafe fn pool_pixel<S: Isa, const MAX: bool>(
    image: *const f32,
    window: [&Span; 2],
    out: &mut [f32],
) {
    let mut channel = 0;
    // SAFETY: the contract is the same.
    unsafe {
        while out.len() - channel >= 4 * S::LANES {
            pool_vectors::<S, MAX, 4>(
                image.wrapping_add(channel),
                window,
                &mut out[channel..][..4 * S::LANES],
            );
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
                    Vector::<S>::load_up_to(
                        image.add(tap + vector * S::LANES),
                        out.len() - vector * S::LANES,
                    )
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
