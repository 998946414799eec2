//! Pooling the bins of a region of an image.

use alloc::vec::Vec;

use crate::shape::volume;
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};

/// A row or a column of pixels and its weight, or nothing for a sample that counts as zero.
pub type BinTap = Option<(usize, f64)>;

/// Writes the sum or the maximum of each bin's weighted pixels, on this thread. The image and the
/// result have their channels last. A bin has a list of taps along each axis.
pub fn pool_bins(
    image: &[f32],
    shape @ [height, width, channels]: [usize; 3],
    [down, across]: [&[Vec<BinTap>]; 2],
    takes_max: bool,
    out: &mut [f32],
) {
    assert_eq!(image.len(), volume(&shape), "the image has the wrong length");
    assert_eq!(
        out.len(),
        volume(&[down.len(), across.len(), channels]),
        "the output has the wrong length"
    );
    let (down, across) =
        (Taps::of(down, height, width * channels), Taps::of(across, width, channels));
    let bins = down.iter().flat_map(|rows| across.iter().map(move |columns| [rows, columns]));
    let level = Level::current();
    vectorized!(level, |S| for (taps, out) in bins.zip(out.chunks_mut(channels.max(1))) {
        for_vectors!(S, channels, |lanes| {
            let (pixels, count) = (image.as_ptr().wrapping_add(lanes.start), lanes.len());
            // SAFETY: the taps have been checked, and the lanes lie within a pixel.
            let pooled = unsafe {
                if takes_max {
                    greatest::<S>(pixels, count, taps)
                } else {
                    sum(pixels, count, taps)
                }
            };
            pooled.write(&mut out[lanes]);
        });
    });
}

/// Those of a bin along one axis.
struct Taps {
    /// Offsets and weights.
    inside: Vec<(usize, f32)>,
    has_outside: bool,
}

impl Taps {
    fn of(bins: &[Vec<BinTap>], size: usize, stride: usize) -> Vec<Self> {
        let place = |&(index, weight): &(usize, f64)| {
            assert!(index < size, "a tap is out of range");
            (index * stride, weight as f32)
        };
        let taps = |bin: &Vec<BinTap>| Self {
            inside: bin.iter().flatten().map(place).collect(),
            has_outside: bin.contains(&None),
        };
        bins.iter().map(taps).collect()
    }
}

/// # Safety
/// `pixels` is readable for `count` floats at each sum of two taps' offsets.
#[inline(always)]
unsafe fn sum<S: Isa>(pixels: *const f32, count: usize, [rows, columns]: [&Taps; 2]) -> Vector<S> {
    let mut total = Vector::<S>::splat(0.0);
    for &(row, share) in &rows.inside {
        let mut line = Vector::<S>::splat(0.0);
        for &(column, weight) in &columns.inside {
            // SAFETY: the caller vouches for the floats.
            line = unsafe { Vector::load_up_to(pixels.add(row + column), count) }
                .mul_add(weight, line);
        }
        total = line.mul_add(share, total);
    }
    total
}

/// # Safety
/// As for [`sum`].
#[inline(always)]
unsafe fn greatest<S: Isa>(
    pixels: *const f32,
    count: usize,
    [rows, columns]: [&Taps; 2],
) -> Vector<S> {
    let has_zero = rows.has_outside || columns.has_outside;
    let mut most = Vector::<S>::splat(if has_zero { 0.0 } else { f32::NEG_INFINITY });
    for &(row, share) in &rows.inside {
        let mut line = Vector::<S>::splat(f32::NEG_INFINITY);
        for &(column, weight) in &columns.inside {
            // SAFETY: the caller vouches for the floats.
            let pixel = unsafe { Vector::<S>::load_up_to(pixels.add(row + column), count) };
            line = line.max(pixel * (share * weight));
        }
        most = most.max(line);
    }
    most
}
