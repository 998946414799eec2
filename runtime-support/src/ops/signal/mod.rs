//! Spectra, and the windows and filters that go with them.

mod fourier;

use core::f64::consts::{PI, TAU};

use num_traits::Float;

use self::fourier::{fitted, precise};
use crate::ops::prelude::*;

/// The last axis holds a real number, or the two parts of a complex one.
pub fn dft(Dft { x, length, axis, inverse, onesided }: Dft<Value>, run: &Run) -> Result<Value> {
    let (element, parts) = (x.element(), parts_of(&x)?);
    let axis = x.axis(axis.map_or(Ok(-2), |axis| axis.int(run))?)?;
    ensure!(axis < x.rank() - 1, "the last axis holds the parts of a number, and is no signal");
    let makes_reals = inverse && onesided;
    ensure!(
        !onesided || (parts == 2) == inverse,
        "a one-sided transform takes real signals and complex spectra"
    );
    let size = x.shape()[axis] as i64;
    let length = positive(
        "dft_length",
        length.map_or(Ok(if makes_reals { 2 * (size - 1) } else { size }), |n| n.int(run))?,
    )?;

    let x = x.swap_axes(axis as i64, -2, run)?;
    let (last, half) = (x.rank() - 2, length / 2 + 1);
    let transform = |x: Value| {
        let mut x = x.widened(run)?;
        if makes_reals {
            // A bin also stands for its mirror image, which adds the same real part.
            let mirrored =
                (0..half).map(|bin| if bin == 0 || 2 * bin == length { 1.0 } else { 2.0 });
            x = fitted(x, 1, half, run)?;
            let factors = x.new_tensor(x.element(), &[half, 1], Vec::from_iter(mirrored), run)?;
            x = x.mul(factors, run)?;
        }
        let x = fitted(x, 1, length, run)?;
        let y = if inverse { fourier::inverse(x, run)? } else { spectra(x, onesided, run)? };
        y.narrow(2, 0, if makes_reals { 1 } else { 2 }, run)?.cast(element, run)
    };
    let (stack, signal) = x.shape().split_at(last);
    let rows = stack.iter().product();
    checked_host_count(&[rows, length, 2])?;
    let signals = x.clone().reshape(&[&[rows], signal].concat(), run)?;
    let y = x.in_pieces(0, [rows, length.max(signal[0])], run, &|rows| {
        transform(signals.part(0, rows, run)?)
    })?;
    let shape = [stack, &y.shape()[1..]].concat();
    y.reshape(&shape, run)?.swap_axes(axis as i64, -2, run)
}

pub fn stft(Stft { x, step, window, length, onesided }: Stft<Value>, run: &Run) -> Result<Value> {
    // PyTorch leaves out the last axis of a real signal, and ONNX Runtime lets it.
    let x = if let &[batch, size] = x.shape() { x.reshape(&[batch, size, 1], run)? } else { x };
    let (element, [batch, size, _], parts) = (x.element(), x.dims()?, parts_of(&x)?);
    ensure!(!onesided || parts == 1, "a complex signal has no one-sided transform");
    let default = window.as_ref().map_or(size, Value::count) as i64;
    let length = positive("frame_length", length.map_or(Ok(default), |length| length.int(run))?)?;
    let step = positive("frame_step", step.int(run)?)?;
    ensure!(
        length <= size,
        "a frame of length {length} does not fit into a signal of length {size}"
    );
    if let Some(window) = &window {
        ensure!(
            window.shape() == [length],
            "expected a window of shape [{length}], found {:?}",
            window.shape()
        );
    }

    let (count, window) = (
        (size - length) / step + 1,
        window.map(|window| precise(window, run)?.along(0, 2, run)).transpose()?,
    );
    checked_host_count(&[batch, count, length, parts])?;
    x.in_pieces(1, [count, batch * length], run, &|frames| {
        let signal =
            x.clone().narrow(1, frames.start * step, (frames.len() - 1) * step + length, run)?;
        let samples =
            signal.take(1, &offsets(0, [(frames.len(), step as isize), (length, 1)]), run)?;
        let frames = precise(samples, run)?.reshape(&[batch, frames.len(), length, parts], run)?;
        spectra(window.iter().try_fold(frames, |a, b| a.mul(b, run))?, onesided, run)?
            .cast(element, run)
    })
}

/// The transform of signals `[…, length, 1 or 2]`.
fn spectra(x: Value, onesided: bool, run: &Run) -> Result<Value> {
    let (length, is_real) = (x.shape()[x.rank() - 2], x.shape()[x.rank() - 1] == 1);
    let bins = if onesided { length / 2 + 1 } else { length };
    let y = fourier::forward(x, bins, run)?;
    if !is_real {
        return Ok(y);
    }
    // The bins at zero and at half the rate are real. Rounding would leave their phase to chance.
    let is_zero = y.in_pieces(0, [bins, 2], run, &|bins| {
        let flags = bins.clone().flat_map(|bin| [0, i64::from(bin == 0 || 2 * bin == length)]);
        y.new_tensor(Element::Bool, &[bins.len(), 2], Vec::from_iter(flags), run)
    })?;
    is_zero.choose(0.0, y, run)
}

/// The angle of a complex number, above -π and up to π. Zeros have no sign here, and the angle of
/// zero is zero.
pub fn phase(Phase { real, imaginary }: Phase<Value>, run: &Run) -> Result<Value> {
    let (element, real, imaginary) =
        (real.element(), real.widened(run)?.add(0.0, run)?, imaginary.widened(run)?);
    let is_zero = real.clone().equal(0.0, run)?.binary(
        Binary::And,
        imaginary.clone().equal(0.0, run)?,
        run,
    )?;
    let angle = atan(imaginary.clone().div(is_zero.choose(1.0, real.clone(), run)?, run)?, run)?;
    let half_turn = imaginary.less(0.0, run)?.choose(-PI, real.scalar(PI, run)?, run)?;
    real.less(0.0, run)?.choose(angle.clone().add(half_turn, run)?, angle, run)?.cast(element, run)
}

fn parts_of(x: &Value) -> Result<usize> {
    x.expect_float()?;
    let [_, .., parts @ (1 | 2)] = *x.shape() else {
        bail!("expected a signal with a last axis of size 1 or 2, found the shape {:?}", x.shape());
    };
    Ok(parts)
}

fn positive(name: &str, int: i64) -> Result<usize> {
    let size = usize::try_from(int).ok().filter(|&size| size > 0);
    checked_host_count(&[size.ok_or_else(|| error!("expected a positive {name}, found {int}"))?])
}

/// The sum of `terms[k] × cos(k × angle)` over one turn.
pub fn cosine_window(call: CosineWindow<Value>, run: &Run) -> Result<Value> {
    let CosineWindow { size, terms, periodic, element } = call;
    size.expect_one_element()?;
    let count = checked_host_count(&size.sizes(run)?)?;
    let step = TAU / (count as f64 - if periodic { 0.0 } else { 1.0 });
    let cosine = |turns: usize| {
        if turns == 0 && step.is_finite() { 1.0 } else { Float::cos(turns as f64 * step) }
    };
    let at =
        |index: usize| terms.iter().enumerate().map(|(k, term)| term * cosine(k * index)).sum();
    let mut window = Vec::<f64>::with_capacity(count);
    for index in 0..count {
        let mirror = count - usize::from(!periodic) - index;
        window.push(window.get(mirror).copied().unwrap_or_else(|| at(index)));
    }
    size.new_tensor(element, &[count], window, run)
}

/// Triangular filters whose corners lie on whole bins.
pub fn mel_weight_matrix(call: MelWeightMatrix<Value>, run: &Run) -> Result<Value> {
    let MelWeightMatrix { filters, dft_length, sample_rate, lower_hertz, upper_hertz, element } =
        call;
    let (length, rate) = (
        positive("dft_length", dft_length.int(run)?)?,
        positive("sample_rate", sample_rate.int(run)?)?,
    );
    filters.expect_one_element()?;
    let shape @ [bins, count] = [length / 2 + 1, filters.sizes(run)?[0]];
    let bin_of = |hertz: f64| libm::floor((length + 1) as f64 * hertz / rate as f64);
    let edges = [lower_hertz.float(run)?, upper_hertz.float(run)?];
    let fits = edges.iter().all(|&hertz| (0.0..=bins as f64).contains(&bin_of(hertz)));
    ensure!(fits, "the edges {edges:?} are beyond the spectrum at a sample rate of {rate}");
    checked_host_count(&shape)?;

    // The mel scale's factor cancels out.
    let [low, high] = edges.map(|hertz| libm::log1p(hertz / 700.0));
    let corner = |index: usize| {
        bin_of(700.0 * libm::expm1(low + (high - low) * index as f64 / (count + 2) as f64))
    };
    let corners: Vec<_> = (0..count + 2).map(corner).collect();
    let weight = |bin: f64, corners: &[f64]| match (corners[0], corners[1], corners[2]) {
        (_, peak, _) if bin == peak => 1.0,
        (start, peak, _) if start < bin && bin < peak => (bin - start) / (peak - start),
        (_, peak, end) if peak < bin && bin < end => (end - bin) / (end - peak),
        _ => 0.0,
    };
    let (mut places, mut weights) = (Vec::new(), Vec::new());
    for (filter, corners) in corners.windows(3).enumerate() {
        // The edges may come in either order.
        let (first, last) = (corners[0].min(corners[2]), corners[0].max(corners[2]));
        for bin in first as usize..bins.min(last as usize + 1) {
            places.push(bin * count + filter);
            weights.push(weight(bin as f64, corners));
        }
    }
    among_zeros(filters.new_tensor(element, &[places.len()], weights, run)?, &places, &shape, run)
}
