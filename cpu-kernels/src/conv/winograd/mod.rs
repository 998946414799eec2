//! Convolution by Winograd's method, which trades multiplications for additions and for memory.
//!
//! Tiles of the input and the filters are transformed into points. Each point is one matrix product
//! over the channels, and the products are transformed back into a tile of the output.

pub(super) mod guard;
mod points;
pub(super) mod rows;
pub(super) mod squares;
mod transforms;

use self::points::cost;
use super::job::Method;
use crate::ConvGeometry;
use crate::rounded::Rounding;
use crate::simd::{Isa, dispatch};

/// With fewer channels, the transforms cost about as much as they save.
const MIN_CHANNELS: usize = 16;

/// The tiling that should be fastest for this output, if any beats the direct method.
pub(super) fn choose(
    geometry: &ConvGeometry,
    size: [usize; 2],
    rounding: Option<Rounding>,
) -> Option<Method> {
    if geometry.groups != 1 || geometry.in_channels.min(geometry.out_channels) < MIN_CHANNELS {
        return None;
    }
    let speedup = |method: Method| {
        let rounded = rounding.zip(method.matrices(geometry));
        rounded.map_or(1.0, |(rounding, (_, shape, left))| rounding.speedup(shape, left))
    };
    let direct =
        cost(size[0].saturating_mul(size[1]), geometry.window.taps(), 0.0, speedup(Method::Direct));
    // Tiles of four magnify rounding, of which there is twice as much without fused multiply-adds. So
    // the filters that tiles of two can take then keep to those.
    let allows_four =
        geometry.window != squares::WINDOW || dispatch!(Level::current(), |S| S::HAS_FMA);
    let options = [
        (Method::Winograd2, squares::estimate(geometry, size, 2, speedup(Method::Winograd2))),
        (
            Method::Winograd4,
            squares::estimate(geometry, size, 4, speedup(Method::Winograd4))
                .filter(|_| allows_four),
        ),
        (
            Method::WinogradRows,
            rows::estimate(geometry, size, speedup(Method::WinogradRows)).filter(|_| allows_four),
        ),
    ];
    let faster = options
        .into_iter()
        .filter_map(|(method, cost)| Some((method, cost.filter(|&cost| cost < direct)?)));
    faster.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(method, _)| method)
}

/// Whether any of these OIHW filters is made of integers, or of fractions such as those of a binomial
/// blur. Models count pixels with them and then truncate or compare the sum. The direct method gives
/// that exactly, while the transforms divide by three, and 30 comes out as 29.99999.
pub(super) fn spoils_exact_sums(filters: &[u8], geometry: &ConvGeometry) -> bool {
    const DENOMINATOR: f32 = 256.0;
    let is_exact = |filter: &[u8]| {
        let mut weights = filter.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        // A pruned filter gives zero by any method.
        weights.clone().all(|weight| weight * DENOMINATOR % 1.0 == 0.0)
            && weights.any(|weight| weight != 0.0)
    };
    filters.chunks(filters.len().div_ceil(geometry.out_channels.max(1)).max(1)).any(is_exact)
}
