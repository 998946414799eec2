//! Work along one axis or on whole matrices, shared among the threads.

use core::sync::atomic::{AtomicBool, Ordering};

use super::prelude::*;
use super::transfer::read;
use crate::storage::Host;

/// The indices of the best `k` along the last axis.
pub fn top_k(x: &Value, k: usize, largest: bool, run: &Run) -> Offer<Value> {
    require_off_host(x)?;
    let lanes = Dense::floats(x, run)?;
    let &length = x.shape().last().or_decline(MISFIT)?;
    require(k > 0 && u32::try_from(length).is_ok(), MISFIT)?;
    let shape = resized(x.shape(), x.rank() - 1, k);
    let mut out = Buffer::for_elements(size_of::<i64>(), &shape, run)?;
    kernels::top_k(lanes.data(), [length, k], largest, out.as_mut(), run.kernels());
    Ok(out.into_dense(x, Element::I64, &shape))
}

fn floats(x: &Value, run: &Run) -> Offer<Vec<f64>> {
    if let Host::Floats(floats) = read(x, run)? { Ok(floats) } else { Err(Declined(MISFIT)) }
}

/// Of a stack of square matrices.
pub fn determinants(matrices: &Value, run: &Run) -> Offer<Vec<f64>> {
    let [count, size, _] = matrices.dims()?;
    let numbers = floats(matrices, run)?;
    let mut out = vec![0.0; count];
    kernels::determinants(&numbers, size, &mut out, run.kernels());
    Ok(out)
}

/// The same for their inverses.
pub fn inverses(matrices: &Value, run: &Run) -> Offer<Vec<f64>> {
    let [_, size, _] = matrices.dims()?;
    let mut out = floats(matrices, run)?;
    kernels::invert(&mut out, size, run.kernels());
    Ok(out)
}

/// The first `bins` of the spectra of `f64` signals `[rows, length, 1 or 2]`.
pub fn fourier(x: &Value, bins: usize, run: &Run) -> Offer<Value> {
    /// Beyond this, the matrix products of the definition are faster.
    const MOST_COST: usize = 64;
    let shape @ [rows, length, _] = x.dims()?;
    require(x.element() == Element::F64, "the signals are not f64")?;
    require(kernels::fourier_cost(length) <= MOST_COST, "the length has a large prime factor")?;
    let signals = Dense::of(x, run)?;
    let mut out = Buffer::new(rows * bins * size_of::<[f64; 2]>(), run)?;
    kernels::fourier(
        bytemuck::cast_slice(signals.bytes()),
        shape,
        bins,
        out.as_mut(),
        run.kernels(),
    );
    Ok(out.into_dense(x, Element::F64, &[rows, bins, 2]))
}

/// Sums or maxima over the bins of regions, for a result of `shape`. `bins` gives a region's image
/// and its taps down and across.
pub fn pool_regions(
    x: &Value,
    shape: &[usize],
    takes_max: bool,
    bins: &RegionBins,
    run: &Run,
) -> Offer<Value> {
    const ORDER: [usize; 4] = [0, 2, 3, 1];
    let [_, channels, height, width] = x.dims()?;
    let pixels = View::floats(x, run)?.dense_in(&ORDER, run)?;
    let image_length = channels * height * width;
    let length = shape[1..].iter().product();
    let has_failed = AtomicBool::new(false);
    let mut out = Buffer::for_floats(shape, run)?;
    fill_rows(out.as_mut(), length, 16 * length, run, &|regions, out| {
        for (region, out) in regions.zip(out.chunks_exact_mut(length)) {
            let Ok((image, [down, across])) = bins(region) else {
                return has_failed.store(true, Ordering::Relaxed);
            };
            let image = &pixels.data()[image * image_length..][..image_length];
            kernels::pool_bins(image, [height, width, channels], [&down, &across], takes_max, out);
        }
    });
    require(!has_failed.into_inner(), "a region is invalid")?;
    Ok(out.into_ordered(x, Element::F32, shape, &ORDER))
}
