//! The best elements of rows.

use super::*;
use crate::top_k;

#[test]
fn the_best_come_first_and_ties_keep_their_order() {
    for_seeds(120, |random| {
        let most = random.pick(&[3, 40, 5000]);
        let (rows, length) = (random.size(0..=30), random.size(0..=most));
        let (most, steps) = (random.pick(&[1, 10, length]), random.pick(&[2.0, 1e6]));
        let (k, largest) = (random.size(0..=length.min(most)), random.flag());
        let mut input = random.floats(rows * length, steps);
        input.iter_mut().for_each(|float| *float = float.round());
        for special in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            input.iter_mut().skip(random.size(0..=900)).step_by(997).for_each(|it| *it = special);
        }
        let best = |row: &[f32]| {
            let rank = |at: i64| {
                Some(row[at as usize])
                    .filter(|it| !it.is_nan())
                    .map_or(f64::MAX, |it| f64::from(it).clamp(-1e99, 1e99))
            };
            let mut order = Vec::from_iter(0..length as i64);
            order.sort_by(|&a, &b| {
                if largest { rank(b).partial_cmp(&rank(a)) } else { rank(a).partial_cmp(&rank(b)) }
                    .unwrap()
            });
            order.into_iter().take(k)
        };
        let expected = Vec::from_iter(input.chunks(length.max(1)).flat_map(best));
        check((length, k), &[], [0.0; 2], |_| {
            let mut out = vec![-1; expected.len()];
            top_k(&input, [length, k], largest, &mut out, &lease().context());
            assert!(out == expected, "{k} of {length}");
        });
    });
}
