//! The struct that the macro generates, as a user meets it.
#![forbid(unsafe_code)]
#![deny(clippy::pedantic)]
#![allow(clippy::float_cmp, reason = "the models compute with small whole numbers")]

use std::sync::Mutex;

use onnx_model_fixed::onnx_model;

/// `2 * relu(features · [[1, 2, 3], [4, 5, 6]] + [0.5, -20, 0])`
#[onnx_model("../models/linear.onnx", dims(batch = 2))]
struct Linear;

#[onnx_model("../../examples/digits/digits.onnx", dims(batch = 1))]
struct Digits;

#[test]
fn a_model_can_be_a_static() {
    static NET: Mutex<Linear> = Mutex::new(Linear::new());
    let mut scores = [f32::NAN; 6];
    NET.lock().unwrap().forward(&[1.0, 1.0, 0.0, 5.0], &mut scores);
    assert_eq!(scores, [11.0, 0.0, 18.0, 41.0, 10.0, 60.0]);
}

#[test]
fn one_layer_needs_no_scratch_space() {
    assert_eq!(
        [Linear::SCRATCH_BYTES, Linear::STATE_BYTES, Linear::WEIGHT_BYTES],
        [0, 0, 4 * (6 + 3)]
    );
}

#[test]
fn the_digits_are_read_as_onnx_runtime_reads_them() {
    let mut net = Digits::default();
    let is_correct = |line: &&str| {
        let numbers: Vec<u8> = line.split(',').map(|number| number.parse().unwrap()).collect();
        let mut scores = [0.0; 10];
        net.forward(&std::array::from_fn(|at| f32::from(numbers[at + 1]) / 16.0), &mut scores);
        scores.iter().all(|&score| score <= scores[usize::from(numbers[0])])
    };
    assert_eq!(
        include_str!("../../../examples/digits/unseen.csv").lines().filter(is_correct).count(),
        297
    );
}

#[test]
fn a_state_is_kept_cloned_and_reset() {
    #[onnx_model("../models/running_total.onnx", dims(batch = 1), state(total = next, is_later = true))]
    struct Total;
    let step = |net: &mut Total| {
        let mut before = [0.0; 2];
        net.forward(&[1.0, 10.0], &mut before);
        before
    };

    let mut net = Total::new();
    assert_eq!([step(&mut net), step(&mut net)], [[-1.0, -1.0], [1.0, 10.0]]);
    let mut fork = net.clone();
    net.reset();
    assert_eq!(
        [step(&mut net), step(&mut fork), step(&mut net)],
        [[-1.0, -1.0], [2.0, 20.0], [1.0, 10.0]]
    );
}

#[test]
fn a_value_chooses_a_branch_and_drops_the_others_weights() {
    #[onnx_model("../models/branches.onnx", values(flag = false))]
    struct Chosen;
    let mut y = [0.0; 2];
    Chosen::new().forward(&[1.0, 2.0], &mut y);
    assert_eq!((y, Chosen::WEIGHT_BYTES), ([3.0, 8.0], 8));
}

#[test]
fn bad_indices_and_divisors_give_zeros() {
    #[onnx_model("../models/lookup_and_divide.onnx", dims(n = 6))]
    struct Lookup;
    let mut y = [7; 6];
    Lookup::new().forward(&[-1, 4, 6, -7, i32::MIN, 2], &[5, 2, 1, 1, 1, 0], &mut y);
    assert_eq!(y, [10, 20, 0, 0, 0, 0]);
}

#[test]
fn external_data_is_built_in() {
    #[onnx_model("../models/external.onnx")]
    struct External;
    let mut y = [0.0; 3];
    External::new().forward(&[1.0; 40], &mut y);
    assert_eq!(y, [2340.0, 2380.0, 2420.0]);
}

#[test]
fn a_models_text_stays_text() {
    #[onnx_model("../models/hostile_text.onnx", dims("\"]; */ \n\n```\npanic!(\"a doctest\");\n```\n\n    panic!();\n | <script> [link] `{0}` \u{202e} \\" = 2))]
    struct Hostile;
    let x = [1.0; 2];
    let mut y = [0.0; 2];
    Hostile::new().forward(&x, &x, &x, &x, &x, &x, &x, &mut y);
    assert_eq!(y, [17.0, 27.0]);
}
