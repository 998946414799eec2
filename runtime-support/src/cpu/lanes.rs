//! Work along one axis or on whole matrices, shared among the threads.

use core::sync::atomic::{AtomicBool, Ordering};

use super::prelude::*;
use crate::storage::Host;

/// The indices of the best `k` along the last axis.
pub fn top_k(x: &Value, k: usize, largest: bool, run: &Run) -> Option<Value> {
    let view = (x.host().is_none() && k > 0).then(|| View::floats(x, run))??;
    let length = view.shape.last().copied().filter(|&length| u32::try_from(length).is_ok())?;
    let shape = resized(view.shape, x.rank() - 1, k);
    let mut out = Buffer::new(view.count() / length * k * size_of::<i64>(), run);
    kernels::top_k(view.row_major(run).data(), [length, k], largest, out.as_mut(), run.kernels());
    run.note("top_k", None);
    out.into_dense(x, Element::I64, &shape)
}

fn floats(x: &Value, run: &Run) -> Option<Vec<f64>> {
    if let Host::Floats(floats) = super::transfer::read(x, run)? { Some(floats) } else { None }
}

/// Of a stack of square matrices.
pub fn determinants(matrices: &Value, run: &Run) -> Option<Vec<f64>> {
    let ([count, size, _], matrices) = (matrices.dims().ok()?, floats(matrices, run)?);
    let mut out = vec![0.0; count];
    kernels::determinants(&matrices, size, &mut out, run.kernels());
    run.note("determinants", None);
    Some(out)
}

/// The same for their inverses.
pub fn inverses(matrices: &Value, run: &Run) -> Option<Vec<f64>> {
    let ([_, size, _], mut out) = (matrices.dims().ok()?, floats(matrices, run)?);
    kernels::invert(&mut out, size, run.kernels());
    run.note("inverses", None);
    Some(out)
}

/// The first `bins` of the spectra of `f64` signals `[rows, length, 1 or 2]`, unless the length has
/// a large prime factor.
pub fn fourier(x: &Value, bins: usize, run: &Run) -> Option<Value> {
    /// Beyond this, the matrix products of the definition are faster.
    const MOST_COST: usize = 64;
    let shape @ [rows, length, _] = x.dims().ok()?;
    let view = (x.element() == Element::F64).then(|| View::of(x, run))??;
    let signals = (kernels::fourier_cost(length) <= MOST_COST).then(|| view.row_major(run))?;
    let mut out = Buffer::new(rows * bins * size_of::<[f64; 2]>(), run);
    kernels::fourier(
        bytemuck::cast_slice(signals.bytes()),
        shape,
        bins,
        out.as_mut(),
        run.kernels(),
    );
    run.note("fourier", None);
    out.into_dense(x, Element::F64, &[rows, bins, 2])
}

/// Sums or maxima over the bins of regions, for a result of `shape`. `bins` gives a region's image
/// and its taps down and across.
pub fn pool_regions(
    x: &Value,
    shape: &[usize],
    takes_max: bool,
    bins: &RegionBins,
    run: &Run,
) -> Option<Value> {
    const ORDER: [usize; 4] = [0, 2, 3, 1];
    let (pixels, [_, channels, height, width]) =
        (View::floats(x, run)?.dense_in(&ORDER, run), x.dims().ok()?);
    let (image_length, length) = (channels * height * width, shape[1..].iter().product());
    let (mut out, has_failed) = (Buffer::for_floats(shape, run), AtomicBool::new(false));
    fill_rows(out.as_mut(), length, 16 * length, run, &|regions, out| {
        for (region, out) in regions.zip(out.chunks_exact_mut(length)) {
            let Ok((image, [down, across])) = bins(region) else {
                return has_failed.store(true, Ordering::Relaxed);
            };
            let image = &pixels.data()[image * image_length..][..image_length];
            kernels::pool_bins(image, [height, width, channels], [&down, &across], takes_max, out);
        }
    });
    (!has_failed.into_inner()).then(|| run.note("pool_regions", None))?;
    out.into_value(x, Element::F32, shape, &strides_in_order(shape, &ORDER))
}
