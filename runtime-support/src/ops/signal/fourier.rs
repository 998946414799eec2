//! The Fourier transform of any length, as matrix products. Signals have the shape
//! `[…, length, 1 or 2]`.

use core::f64::consts::TAU;

use crate::ops::prelude::*;

/// Up to the first length a transform is one product. Up to the second it is if there are enough
/// signals to pay for the matrix.
const DIRECT_LENGTHS: [usize; 2] = [64, 1024];

/// A shorter transform is faster as a product, and a longer one would leave the cache.
const KERNEL_LENGTHS: core::ops::RangeInclusive<usize> = 65..=4096;

/// The first `bins` of each spectrum, in the type of `x`.
pub fn forward(x: Value, bins: usize, run: &Run) -> Result<Value> {
    let (stack, axis) = (&x.shape()[..x.rank() - 2], x.rank() - 2);
    let (rows, length, parts) =
        (stack.iter().product::<usize>(), x.shape()[axis], x.shape()[axis + 1]);
    let (element, shape) = (x.element(), [stack, &[bins, 2]].concat());
    if rows == 0 {
        return x.empty(&shape, run);
    }
    if KERNEL_LENGTHS.contains(&length)
        && let Some(y) =
            offer!(fused::fourier(&x.clone().reshape(&[rows, length, parts], run)?, bins), run)
    {
        return y.cast(element, run)?.reshape(&shape, run);
    }
    if length <= rows.clamp(DIRECT_LENGTHS[0], DIRECT_LENGTHS[1]) {
        let signals = precise(x.reshape(&[rows, length * parts], run)?, run)?;
        let matrix = matrix(&signals, length, parts, bins, run)?;
        return product(signals, matrix, run)?.cast(element, run)?.reshape(&shape, run);
    }
    let x = x.reshape(&[rows, length, parts], run)?;
    let spectra = match (2..=length.isqrt()).rev().find(|&factor| length.is_multiple_of(factor)) {
        Some(factor) => by_factors(x, factor, length / factor, run)?,
        None => by_convolution(precise(x, run)?, run)?.cast(element, run)?,
    };
    spectra.narrow(1, 0, bins, run)?.reshape(&shape, run)
}

/// The forward transform, read backwards.
pub fn inverse(x: Value, run: &Run) -> Result<Value> {
    let axis = x.rank() - 2;
    let length = x.shape()[axis];
    let backwards: Vec<_> = (0..length).map(|bin| (length - bin) % length).collect();
    forward(x, length, run)?.take(axis, &backwards, run)?.div(length as f64, run)
}

/// `exp(-2πi × steps / turn)`
fn root(steps: u128, turn: usize) -> [f64; 2] {
    let (sin, cos) = libm::sincos(TAU * (steps % turn as u128) as f64 / turn as f64);
    [cos, -sin]
}

/// Has a row for each part of each sample, and a column for each part of each bin.
fn matrix(like: &Value, length: usize, parts: usize, bins: usize, run: &Run) -> Result<Value> {
    let roots: Vec<_> = (0..length).map(|steps| root(steps as u128, length)).collect();
    let entry = |row: usize, bin: usize| {
        let [real, imaginary] = roots[row / parts * bin % length];
        if row.is_multiple_of(parts) { [real, imaginary] } else { [-imaginary, real] }
    };
    let entries =
        (0..length * parts).flat_map(|row| (0..bins).flat_map(move |bin| entry(row, bin)));
    like.new_tensor(like.element(), &[length * parts, 2 * bins], Vec::from_iter(entries), run)
}

/// Cooley and Tukey's method: with the signal as a table, transforms the columns and then the rows.
fn by_factors(x: Value, height: usize, width: usize, run: &Run) -> Result<Value> {
    let ([rows, length, parts], element) = (x.dims()?, x.element());
    let table = x.reshape(&[rows, height, width, parts], run)?;
    let turned = table.in_pieces(1, [width, rows * height], run, &|columns| {
        let spectra = forward(
            precise(table.part(2, columns.clone(), run)?, run)?.swap_axes(1, 2, run)?,
            height,
            run,
        )?;
        let twiddles = columns.flat_map(|column| {
            (0..height).flat_map(move |bin| root((column * bin) as u128, length))
        });
        let twiddles = spectra.new_tensor(
            spectra.element(),
            &spectra.shape()[1..],
            Vec::from_iter(twiddles),
            run,
        )?;
        times(spectra, twiddles, run)
    })?;
    let spectra = turned.in_pieces(2, [height, rows * width], run, &|bins| {
        forward(turned.part(2, bins, run)?.swap_axes(1, 2, run)?, width, run)?
            .cast(element, run)?
            .swap_axes(1, 2, run)
    })?;
    drop(turned);
    spectra.reshape(&[rows, length, 2], run)
}

/// Bluestein's method for a prime length: a convolution with a chirp, through transforms of a power
/// of two.
fn by_convolution(x: Value, run: &Run) -> Result<Value> {
    let length = x.shape()[1];
    let padded = (2 * length - 1).next_power_of_two();
    checked_count(&resized(x.shape(), 1, padded))?;
    let chirp_at = |at: usize| root(at as u128 * at as u128, 2 * length);
    let chirp = x.new_tensor(
        x.element(),
        &[length, 2],
        Vec::from_iter((0..length).flat_map(chirp_at)),
        run,
    )?;
    let filter = (0..padded)
        .map(|at| chirp_at(at.min(padded - at)))
        .flat_map(|[real, imaginary]| [real, -imaginary]);
    let filter = forward(
        x.new_tensor(x.element(), &[padded, 2], Vec::from_iter(filter), run)?,
        padded,
        run,
    )?;
    let spectra = forward(
        fitted(times(fitted(x, 2, 2, run)?, chirp.clone(), run)?, 1, padded, run)?,
        padded,
        run,
    )?;
    times(inverse(times(spectra, filter, run)?, run)?.narrow(1, 0, length, run)?, chirp, run)
}

/// The product of complex numbers, where `b` broadcasts to `a`.
fn times(a: Value, b: Value, run: &Run) -> Result<Value> {
    let part = |z: &Value, part: usize| z.clone().narrow(z.rank() - 1, part, 1, run);
    let real =
        part(&a, 0)?.mul(part(&b, 0)?, run)?.sub(part(&a, 1)?.mul(part(&b, 1)?, run)?, run)?;
    let imaginary =
        part(&a, 0)?.mul(part(&b, 1)?, run)?.add(part(&a, 1)?.mul(part(&b, 0)?, run)?, run)?;
    Value::concat(vec![real, imaginary], a.rank() - 1, run)
}

/// In `f64` where the device has it, because the rounding errors of loud bins would drown the quiet
/// ones.
pub fn precise(x: Value, run: &Run) -> Result<Value> {
    let widest = x.widest_float();
    x.cast(widest, run)
}

/// Cut off or filled up with zeros.
pub fn fitted(x: Value, axis: usize, length: usize, run: &Run) -> Result<Value> {
    checked_host_count(&resized(x.shape(), axis, length))?;
    let (used, zero) = (x.shape()[axis].min(length), x.scalar(0.0, run)?);
    x.narrow(axis, 0, used, run)?.pad_axis(axis, 0, length - used, &zero, run)
}
