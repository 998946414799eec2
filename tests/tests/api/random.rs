//! The distributions of the random operators, and what governs their draws. Bounds are five
//! standard errors or more.

use burn::tensor::{Device, Tensor, TensorData};
use onnx_model::onnx_model;

use crate::GENERATOR;

#[onnx_model("models/random.onnx")]
struct Unseeded;

#[onnx_model("models/seeded.onnx")]
struct Seeded;

fn numbers(data: &TensorData) -> Vec<f64> {
    data.iter().collect()
}

fn mean(numbers: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = f64::from(u32::try_from(numbers.len()).unwrap());
    numbers.sum::<f64>() / count
}

#[track_caller]
fn assert_moments(draws: &[f64], expected_mean: f64, deviation: f64) {
    let found_mean = mean(draws.iter().copied());
    let found_deviation = mean(draws.iter().map(|draw| (draw - found_mean).powi(2))).sqrt();
    assert!((found_mean - expected_mean).abs() <= 0.06 * deviation, "the mean is {found_mean}");
    assert!(
        (found_deviation - deviation).abs() <= 0.06 * deviation,
        "the deviation is {found_deviation}"
    );
}

#[track_caller]
fn assert_share(draws: &[f64], counts: impl Fn(f64) -> bool, expected: f64) {
    let found = mean(draws.iter().map(|&draw| f64::from(counts(draw))));
    assert!(
        (found - expected).abs() <= 0.06 * (expected * (1.0 - expected)).sqrt(),
        "the share is {found}"
    );
}

fn unseeded(net: &Unseeded, device: &Device, training: bool) -> [Vec<f64>; 6] {
    let logits = Tensor::from_floats(
        [[1000.0, 1000.0, f32::NEG_INFINITY], [0.0, 2f32.ln(), 5f32.ln()]],
        device,
    );
    let (a, b, c, d, e, f) = net.forward(Tensor::full([10_000], 0.25, device), logits, training);
    [
        a.into_data(),
        b.into_data(),
        c.int().into_data(),
        d.into_data(),
        e.into_data(),
        f.int().into_data(),
    ]
    .each_ref()
    .map(numbers)
}

fn seeded(net: &Seeded) -> [Vec<f64>; 4] {
    let outputs: [_; 4] = net.forward(Tensor::zeros([10_000], &Device::flex())).into();
    outputs.map(|output| numbers(&output.into_data()))
}

#[test]
fn draws_follow_their_distributions() {
    let _generator = GENERATOR.lock();
    for device in [Device::flex(), Device::flex().autodiff()] {
        device.seed(1);
        let [normal, uniform, coins, classes, dropped, kept] =
            unseeded(&Unseeded::new(&device), &device, true);
        assert_moments(&normal, 3.0, 2.0);
        assert_share(&normal, |draw| (1.0..5.0).contains(&draw), 0.6827);
        assert_moments(&uniform, 2.0, 3f64.sqrt());
        assert_share(&uniform, |draw| (-1.0..5.0).contains(&draw), 1.0);
        assert_share(&coins, |draw| draw == 1.0, 0.25);
        for (row, shares) in classes.chunks(10_000).zip([[0.5, 0.5, 0.0], [0.125, 0.25, 0.625]]) {
            (0..).zip(shares).for_each(|(class, share)| {
                assert_share(row, |draw| draw == f64::from(class), share);
            });
        }
        assert_share(&kept, |draw| draw == 1.0, 0.8);
        assert!(dropped.iter().zip(kept).all(|(y, kept)| (y - kept * 0.25 / 0.8).abs() < 1e-6));
    }
}

#[test]
fn dropout_keeps_everything_unless_it_trains() {
    let (_generator, device) = (GENERATOR.lock(), Device::flex());
    let [.., dropped, kept] = unseeded(&Unseeded::new(&device), &device, false);
    assert_eq!((dropped, kept), (vec![0.25; 10_000], vec![1.0; 10_000]));
}

#[test]
fn the_device_governs_nodes_without_a_seed() {
    let (_generator, device) = (GENERATOR.lock(), Device::flex());
    let net = Unseeded::new(&device);
    device.seed(7);
    let (first, second) = (unseeded(&net, &device, true), unseeded(&net, &device, true));
    assert!(first.iter().zip(&second).all(|(first, second)| first != second));

    device.seed(7);
    // Nodes with a seed leave the device's generator alone.
    seeded(&Seeded::new(&device));
    assert_eq!(unseeded(&net, &device, true), first);
}

#[test]
fn a_seed_gives_a_node_a_stream_of_its_own() {
    let net = Seeded::new(&Device::flex());
    let (first, second) = (seeded(&net), seeded(&net));
    assert!(first.iter().zip(&second).all(|(first, second)| first != second));
    assert_eq!(seeded(&Seeded::new(&Device::flex())), first);

    let [normal, uniform, twin, other] = first;
    assert_moments(&normal, 3.0, 2.0);
    assert_share(&normal, |draw| (1.0..5.0).contains(&draw), 0.6827);
    assert_moments(&uniform, 0.5, 12f64.sqrt().recip());
    assert_eq!(uniform, twin);
    assert_ne!(uniform, other);
}

#[test]
fn multinomial_needs_a_possible_class() {
    let (_generator, device) = (GENERATOR.lock(), Device::flex());
    let logits = Tensor::full([2, 3], f32::NEG_INFINITY, &device);
    let error =
        Unseeded::new(&device).try_forward(Tensor::zeros([0], &device), logits, true).unwrap_err();
    assert!(
        error.to_string().starts_with("node choose (Multinomial): a row of log-probabilities"),
        "{error}"
    );
}
