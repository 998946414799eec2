//! The Fourier transform in `f64`, by Stockham's method, which needs no reordering. Each lane of a
//! vector holds one signal, so every radix takes the same loop.

use alloc::vec::Vec;
use core::f64::consts::TAU;

use pulp::bytemuck::cast_slice_mut;

use crate::context::Context;
use crate::shape::volume;
use crate::simd::{Isa, Level, vectorized};

/// The signals that are transformed together.
const LANES: usize = 4;
/// The real and the imaginary part of one sample of each.
type Samples = [[f64; LANES]; 2];

/// The factors of `length`, with twos in pairs.
fn radices(mut length: usize) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let radix = [4].into_iter().chain(2..=length).find(|&it| length.is_multiple_of(it))?;
        length /= radix;
        Some(radix)
    })
}

/// The complex multiplications that [`fourier`] spends on each sample, for a length of at least one.
pub fn fourier_cost(length: usize) -> usize {
    radices(length).sum()
}

/// For signals `[rows, length, parts]` that are real or complex, writes the first `bins` of each
/// spectrum as `[rows, bins, 2]`.
pub fn fourier(
    signals: &[f64],
    shape @ [rows, length, parts]: [usize; 3],
    bins: usize,
    out: &mut [f64],
    context: &Context,
) {
    assert!(matches!(parts, 1 | 2) && bins <= length, "there are no such parts or bins");
    assert_eq!(signals.len(), volume(&shape), "the input has the wrong length");
    assert_eq!(out.len(), volume(&[rows, bins, 2]), "the output has the wrong length");
    if out.is_empty() {
        return;
    }
    let root = |steps: usize| libm::sincos(TAU * steps as f64 / length as f64);
    let roots = Vec::from_iter((0..length).map(root).map(|(sin, cos)| [cos, -sin]));
    let (level, radices) = (Level::current(), Vec::from_iter(radices(length)));
    let work = volume(&[rows, length]).saturating_mul(16 * fourier_cost(length));
    context.for_rows(out, LANES * bins * 2, work, &|groups, out, context| {
        let mut scratch = context.scratch(2 * length * size_of::<Samples>() / size_of::<f32>());
        let signals =
            signals[groups.start * LANES * length * parts..].chunks(LANES * length * parts);
        for (signals, out) in signals.zip(out.chunks_mut(LANES * bins * 2)) {
            let (mut from, mut to) =
                cast_slice_mut::<_, Samples>(&mut scratch).split_at_mut(length);
            from.fill(Samples::default());
            for (lane, signal) in signals.chunks_exact(length * parts).enumerate() {
                for (samples, sample) in from.iter_mut().zip(signal.chunks_exact(parts)) {
                    samples.iter_mut().zip(sample).for_each(|(lanes, &part)| lanes[lane] = part);
                }
            }
            let mut stride = 1;
            for &radix in &radices {
                vectorized!(level, |S| match radix {
                    4 => split::<S>(from, [4, stride], &roots, to),
                    _ => split::<S>(from, [radix, stride], &roots, to),
                });
                (from, to, stride) = (to, from, stride * radix);
            }
            for (lane, spectrum) in out.chunks_exact_mut(bins * 2).enumerate() {
                for (bin, [real, imaginary]) in spectrum.as_chunks_mut().0.iter_mut().zip(&*from) {
                    *bin = [real[lane], imaginary[lane]];
                }
            }
        }
    });
}

/// Turns each of `stride` interleaved transforms into `radix` shorter ones.
#[inline(always)]
fn split<S: Isa>(
    from: &[Samples],
    [radix, stride]: [usize; 2],
    roots: &[[f64; 2]],
    to: &mut [Samples],
) {
    let (length, distance) = (roots.len(), roots.len() / radix);
    for (first, to) in (0..distance).step_by(stride).zip(to.chunks_exact_mut(radix * stride)) {
        for (branch, to) in to.chunks_exact_mut(stride).enumerate() {
            for (start, to) in (first..).zip(to) {
                let ([mut real, mut imaginary], mut turn) = (Samples::default(), branch * first);
                for term in 0..radix {
                    let ([x, y], [cos, sin]) = (&from[start + term * distance], roots[turn]);
                    for lane in 0..LANES {
                        real[lane] = S::mul_add_f64(x[lane], cos, real[lane]);
                        real[lane] = S::mul_add_f64(y[lane], -sin, real[lane]);
                        imaginary[lane] = S::mul_add_f64(x[lane], sin, imaginary[lane]);
                        imaginary[lane] = S::mul_add_f64(y[lane], cos, imaginary[lane]);
                    }
                    turn += branch * distance;
                    turn -= if turn < length { 0 } else { length };
                }
                *to = [real, imaginary];
            }
        }
    }
}
