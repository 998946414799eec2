//! The state of an encoder-decoder, and picking rows of a state.

use burn::tensor::{Device, Tensor};
use onnx_model::{DynamicModel, ErrorKind, State, Value, onnx_model};

use crate::floats;

/// Returns the sum of all tokens so far, and of twice what was encoded at the first step.
#[onnx_model(
    "models/merged_decoder.onnx",
    outputs("logits", "present.*"),
    state("past.*.*.key" = "present.*.*.key", "use_cache_branch" = true)
)]
struct Decoder;

const SIZES: &[(&str, usize)] = &[("batch_size", 2), ("past", 0), ("kept", 0)];

fn column(numbers: &[f32]) -> Tensor<2> {
    Tensor::<1>::from_floats(numbers, &Device::default()).unsqueeze_dim(1)
}

/// Only a first step hears anything.
fn step(state: &mut State, tokens: &[f32]) -> Vec<f32> {
    floats(Decoder::default().step(state, column(tokens), column(tokens) * 0.0).unwrap())
}

fn after_first_step() -> State {
    let mut state = Decoder::default().state(SIZES).unwrap();
    let sums = Decoder::default().step(&mut state, column(&[1.0, 2.0]), column(&[50.0, 100.0]));
    assert_eq!(floats(sums.unwrap()), [101.0, 202.0]);
    state
}

#[test]
fn the_first_steps_cache_outlives_the_dummies() {
    let mut state = after_first_step();
    assert_eq!(step(&mut state, &[10.0, 20.0]), [111.0, 222.0]);
    assert_eq!(step(&mut state, &[1.0, 1.0]), [112.0, 223.0]);
}

#[test]
fn rows_are_repeated_reordered_and_dropped() {
    let mut state = after_first_step();
    state.select([1, 0, 1]).unwrap();
    assert_eq!(step(&mut state, &[10.0, 20.0, 30.0]), [212.0, 121.0, 232.0]);
    state.select([2, 1, 0]).unwrap();
    assert_eq!(step(&mut state, &[0.0; 3]), [232.0, 121.0, 212.0]);
    state.select([1, 2, 0]).unwrap();
    state.select([1, 0]).unwrap();
    assert_eq!(step(&mut state, &[0.0; 2]), [212.0, 121.0]);
}

#[test]
fn a_refused_selection_leaves_the_state() {
    let mut state = after_first_step();
    let error = state.select([0, 2]).unwrap_err();
    assert_eq!((error.kind(), error.name()), (ErrorKind::Input, Some("past.0.decoder.key")));
    assert!(error.to_string().ends_with("index 2 is out of range for a batch of 2"));
    assert_eq!(step(&mut state, &[0.0; 2]), [101.0, 202.0]);
}

#[test]
fn a_tensor_without_a_batch_is_not_guessed_at() {
    #[onnx_model("models/cache.onnx", state("past.*" = "present.*"))]
    struct Net;

    let sizes = [("batch", 2), ("past", 0), ("past.total:0", 2)];
    let error = Net::default().state(&sizes).unwrap().select([1, 0]).unwrap_err();
    assert_eq!(error.name(), Some("past.total"));
}

#[test]
fn a_model_from_run_time_does_the_same() {
    let options = DynamicModel::options().outputs(["l*s", "present.*"]);
    let options = options.state([("past.*", "present.*")]).state_flags(["use_cache_branch"]);
    let net = options.load_file("models/merged_decoder.onnx", &Device::default()).unwrap();
    let mut state = net.state(SIZES).unwrap();
    let sums = [[50.0, 100.0], [0.0; 2], [0.0; 2]].map(|heard| {
        let inputs = [("token", column(&[1.0, 2.0])), ("encoded", column(&heard))];
        let outputs = net.step(&mut state, inputs.map(|(name, x)| (name, Value::from(x))));
        outputs.unwrap()[0].1.to_vec::<f32>().unwrap()
    });
    assert_eq!(sums, [[101.0, 202.0], [102.0, 204.0], [103.0, 206.0]]);
}
