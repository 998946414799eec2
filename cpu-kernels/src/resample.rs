//! Picking and mixing slices along the middle axis of an `[outer, axis, inner]` array.

use core::iter::Sum;
use core::ops::Mul;

use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::shape::volume;
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};

/// Copies the slices at `indices` from a contiguous array of bytes, which need no alignment.
pub fn take(
    input: &[u8],
    shape @ [outer, axis, inner]: [usize; 3],
    indices: &[usize],
    out: &mut [u8],
    context: &Context,
) {
    assert_eq!(input.len(), volume(&shape), "the input has the wrong length");
    take_from(|slab| &input[slab * axis * inner..], [outer, axis, inner], indices, out, context);
}

/// The same along both middle axes of an `[outer, height, width, inner]` array, in one pass.
pub fn take_grid(
    input: &[u8],
    shape @ [outer, height, width, inner]: [usize; 4],
    [rows, columns]: [&[usize]; 2],
    out: &mut [u8],
    context: &Context,
) {
    assert_eq!(input.len(), volume(&shape), "the input has the wrong length");
    assert!(rows.iter().all(|&row| row < height), "a row is out of range");
    let row =
        |at: usize| &input[(at / rows.len() * height + rows[at % rows.len()]) * width * inner..];
    take_from(row, [volume(&[outer, rows.len()]), width, inner], columns, out, context);
}

/// `slab` gives the input from each index of the outer axis on.
fn take_from<'a>(
    slab: impl Fn(usize) -> &'a [u8] + Sync,
    [outer, axis, inner]: [usize; 3],
    indices: &[usize],
    out: &mut [u8],
    context: &Context,
) {
    assert_eq!(
        out.len(),
        volume(&[outer, indices.len(), inner]),
        "the output has the wrong length"
    );
    assert!(indices.iter().all(|&index| index < axis), "an index is out of range");
    let work = out.len().saturating_mul(MEMORY_COST) / inner.clamp(1, size_of::<f32>());
    // A constant size spares a call for each short slice.
    match inner {
        1 => take_elements::<1>(slab, indices, work, out, context),
        2 => take_elements::<2>(slab, indices, work, out, context),
        4 => take_elements::<4>(slab, indices, work, out, context),
        8 => take_elements::<8>(slab, indices, work, out, context),
        _ => for_slabs(
            out,
            indices.len(),
            inner,
            work,
            &|number, first, out| {
                let input = slab(number);
                for (out, index) in out.chunks_exact_mut(inner).zip(&indices[first..]) {
                    out.copy_from_slice(&input[index * inner..][..inner]);
                }
            },
            context,
        ),
    }
}

/// For checked operands.
fn take_elements<'a, const SIZE: usize>(
    slab: impl Fn(usize) -> &'a [u8] + Sync,
    indices: &[usize],
    work: usize,
    out: &mut [u8],
    context: &Context,
) {
    // As in upsampling.
    let repeats = indices.iter().enumerate().all(|(at, &index)| index == indices[0] + at / 2);
    for_slabs(
        out.as_chunks_mut::<SIZE>().0,
        indices.len(),
        1,
        work,
        &|number, first, out| {
            let (input, indices) = (slab(number).as_chunks().0, &indices[first..]);
            if repeats
                && first.is_multiple_of(2)
                && let (pairs, []) = out.as_chunks_mut::<2>()
            {
                pairs.iter_mut().zip(&input[indices[0]..]).for_each(|(pair, &it)| *pair = [it; 2]);
            } else {
                out.iter_mut().zip(indices).for_each(|(out, &index)| *out = input[index]);
            }
        },
        context,
    );
}

/// For each slice of a result, the slices of an input that it is a weighted sum of.
#[derive(Clone, Copy, Debug)]
pub struct Blend<'a, T> {
    /// The terms of each sum, at least one.
    pub taps: usize,
    /// The index of each term's slice, sum after sum.
    pub indices: &'a [usize],
    /// The weight of each term.
    pub weights: &'a [T],
}

/// Writes the weighted sums of the slices of a contiguous array.
pub fn blend(
    input: &[f32],
    shape: [usize; 3],
    sums: Blend<f32>,
    out: &mut [f32],
    context: &Context,
) {
    let (level, inner) = (Level::current(), shape[2]);
    sums.share_out(
        input,
        shape,
        out,
        &|sums, input, out| {
            // SAFETY: the indices have been checked. Linear interpolation gets a loop of its own.
            unsafe {
                vectorized!(level, |S| match sums.taps {
                    2 => Blend { taps: 2, ..sums }.write::<S>(input, inner, out),
                    _ => sums.write::<S>(input, inner, out),
                })
            }
        },
        context,
    );
}

/// The same in `f64`.
pub fn blend_doubles(
    input: &[f64],
    shape: [usize; 3],
    sums: Blend<f64>,
    out: &mut [f64],
    context: &Context,
) {
    sums.share_out(
        input,
        shape,
        out,
        &|sums, input, out| match (sums.taps, shape[2]) {
            (2, 1) => Blend { taps: 2, ..sums }.write_numbers(input, out),
            (_, 1) => sums.write_numbers(input, out),
            (2, 3) => Blend { taps: 2, ..sums }.write_pixels::<3>(input, out),
            (_, 3) => sums.write_pixels::<3>(input, out),
            (_, 4) => sums.write_pixels::<4>(input, out),
            (_, inner) => {
                for (out, (indices, weights)) in out.chunks_exact_mut(inner).zip(sums.each()) {
                    out.fill(0.0);
                    for (index, weight) in indices.iter().zip(weights) {
                        out.iter_mut()
                            .zip(&input[index * inner..])
                            .for_each(|(sum, x)| *sum += x * weight);
                    }
                }
            }
        },
        context,
    );
}

/// Gets the sums for a part of the output, the slab that they read, and that part.
type Part<'a, T> = dyn Fn(Blend<T>, &[T], &mut [T]) + Sync + 'a;

impl<'a, T: Copy + Send + Sync + Mul<Output = T> + Sum> Blend<'a, T> {
    fn share_out(
        self,
        input: &[T],
        shape @ [outer, axis, inner]: [usize; 3],
        out: &mut [T],
        task: &Part<T>,
        context: &Context,
    ) {
        let Self { taps, indices, weights } = self;
        assert!(taps > 0 && indices.len().is_multiple_of(taps), "the terms are not whole sums");
        assert_eq!(indices.len(), weights.len(), "each term needs a weight");
        assert_eq!(input.len(), volume(&shape), "the input has the wrong length");
        assert_eq!(
            out.len(),
            volume(&[outer, indices.len() / taps, inner]),
            "the output has the wrong length"
        );
        assert!(indices.iter().all(|&index| index < axis), "an index is out of range");
        let work = out.len().saturating_mul(MEMORY_COST + 2 * taps);
        for_slabs(
            out,
            indices.len() / taps,
            inner,
            work,
            &|slab, first, out| {
                let (indices, weights) = (&indices[first * taps..], &weights[first * taps..]);
                task(
                    Blend { taps, indices, weights },
                    &input[slab * axis * inner..][..axis * inner],
                    out,
                );
            },
            context,
        );
    }

    #[inline(always)]
    fn each(self) -> impl Iterator<Item = (&'a [usize], &'a [T])> {
        self.indices.chunks_exact(self.taps).zip(self.weights.chunks_exact(self.taps))
    }

    /// For slices of one number.
    #[inline(always)]
    fn write_numbers(self, input: &[T], out: &mut [T]) {
        for (out, (indices, weights)) in out.iter_mut().zip(self.each()) {
            *out = indices.iter().zip(weights).map(|(&index, &weight)| input[index] * weight).sum();
        }
    }
}

impl Blend<'_, f64> {
    /// For slices as short as a pixel, whose loops then have a known length.
    #[inline(always)]
    fn write_pixels<const CHANNELS: usize>(self, input: &[f64], out: &mut [f64]) {
        let (pixels, _) = input.as_chunks::<CHANNELS>();
        for (out, (indices, weights)) in out.as_chunks_mut().0.iter_mut().zip(self.each()) {
            *out = indices.iter().zip(weights).fold([0.0; CHANNELS], |sums, (&index, weight)| {
                core::array::from_fn(|channel| sums[channel] + pixels[index][channel] * weight)
            });
        }
    }
}

impl Blend<'_, f32> {
    /// # Safety
    /// `input` has a slice of `inner` floats at each index.
    #[inline(always)]
    unsafe fn write<S: Isa>(self, input: &[f32], inner: usize, out: &mut [f32]) {
        if inner == 1 {
            return self.write_numbers(input, out);
        }
        for (out, (indices, weights)) in out.chunks_exact_mut(inner).zip(self.each()) {
            for_vectors!(S, inner, |lanes| {
                let mut sum = Vector::<S>::splat(0.0);
                for (&index, &weight) in indices.iter().zip(weights) {
                    let at = index * inner + lanes.start;
                    // SAFETY: the lanes lie in a slice that the caller vouches for.
                    sum = unsafe { Vector::<S>::load_up_to(input.as_ptr().add(at), lanes.len()) }
                        .mul_add(weight, sum);
                }
                sum.write(&mut out[lanes]);
            });
        }
    }
}

/// Shares out an `[outer, axis, inner]` array in parts that each lie within one index of the outer
/// axis. `task` gets that index, the position of its first slice, and the slices from there on.
fn for_slabs<T: Send>(
    out: &mut [T],
    axis: usize,
    inner: usize,
    work: usize,
    task: &(impl Fn(usize, usize, &mut [T]) + Sync),
    context: &Context,
) {
    context.for_rows(out, inner, work, &|slices, mut rest, _| {
        let (mut slab, mut first) = (slices.start / axis, slices.start % axis);
        while !rest.is_empty() {
            let (part, others) = rest.split_at_mut(rest.len().min((axis - first) * inner));
            task(slab, first, part);
            (slab, first, rest) = (slab + 1, 0, others);
        }
    });
}
