use super::*;
use crate::row_distances;

#[test]
fn distances_between_rows() {
    for_seeds(60, |random| {
        let most = random.pick(&[[3, 5, 3], [9, 9, 70], [40, 70, 900]]);
        let sizes @ [rows, others, width] = most.map(|most| random.size(0..=most));
        let (a, b) = (random.floats(rows * width, 1.0), random.floats(others * width, 1.0));
        let distance = |at: usize| -> f64 {
            let (a, b) = (&a[at / others * width..], &b[at % others * width..]);
            (0..width).map(|column| f64::from(a[column] - b[column]).powi(2)).sum()
        };
        let expected = Vec::from_iter((0..rows * others).map(distance));
        check(sizes, &expected, [1e-5, 0.0], |out| {
            row_distances(&a, &b, sizes, out, &lease().context())
        });
    });
}
