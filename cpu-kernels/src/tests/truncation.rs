use super::*;
use crate::truncate;

#[test]
fn floats_lose_their_fraction_and_misfits_are_noticed() {
    for_seeds(60, |random| {
        let (count, size) = (random.size(1..=300), random.pick(&[1, 2, 4, 8]));
        let bound = random.pick(&[3.0, 1e3, 2e9]);
        let mut floats = random.floats(count, bound);
        let mut ints = Vec::from_iter(floats.iter().map(|&float| float as i64));
        let all_fit = random.flag();
        if !all_fit {
            let at = random.size(0..=count - 1);
            (floats[at], ints[at]) = (random.pick(&[f32::NAN, f32::INFINITY, -3e9]), 0);
        }
        let bytes = Vec::from_iter(floats.iter().flat_map(|float| float.to_ne_bytes()));
        let expected =
            Vec::from_iter(ints.iter().flat_map(|int| int.to_le_bytes().into_iter().take(size)));
        check(count, &[], [0.0; 2], |_| {
            let mut out = vec![0; expected.len()];
            assert_eq!(truncate(&bytes, size, &mut out), all_fit);
            assert!(out == expected, "{count} of {size} bytes");
        });
    });
}
