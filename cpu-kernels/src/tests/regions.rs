//! The bins of regions.

use super::*;
use crate::{BinTap, pool_bins};

#[test]
fn sums_and_maxima_of_bins() {
    for_seeds(80, |random| {
        let ([height, width], channels) = (random.pair(1..=9), random.size(0..=40));
        let mut image = random.floats(height * width * channels, 1.0);
        image.iter_mut().step_by(101).for_each(|pixel| *pixel = f32::NAN);
        let [down, across] = [height, width].map(|size| {
            let (bins, taps) = (random.size(0..=4), random.size(1..=5));
            let mut tap = || -> BinTap {
                (random.size(0..=5) > 0).then(|| (random.below(size), random.below(9) as f64 / 8.0))
            };
            Vec::from_iter((0..bins).map(|_| Vec::from_iter((0..taps).map(|_| tap()))))
        });
        let takes_max = random.flag();
        let pooled = |[y, x, channel]: [usize; 3]| {
            let terms = indices([down[y].len(), across[x].len()]).map(|[i, j]| {
                let Some(((row, a), (column, b))) = down[y][i].zip(across[x][j]) else {
                    return 0.0;
                };
                f64::from(image[(row * width + column) * channels + channel]) * a * b
            });
            let greater = |a: f64, b: f64| if a < b || b.is_nan() { b } else { a };
            if takes_max { terms.fold(-f64::INFINITY, greater) } else { terms.sum() }
        };
        let expected = Vec::from_iter(indices([down.len(), across.len(), channels]).map(pooled));
        check(takes_max, &expected, [1e-5, 1e-5], |out| {
            pool_bins(&image, [height, width, channels], [&down, &across], takes_max, out)
        });
    });
}
