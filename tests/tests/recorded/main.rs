//! Every recorded case, on the tuned path and on the plain one, and again after
//! bad inputs.
//!
//! `build.rs` writes the tests. `ONNX_MODEL_ONLY=conv,pool` builds only those whose path holds one
//! of the words.
#![allow(non_snake_case, reason = "tests are named after their folders")]

mod checks;
mod decoders;
mod random_graphs;
mod small_machine;

use burn::tensor::Device;
use onnx_model_harness::{Case, Load};

include!(concat!(env!("OUT_DIR"), "/recorded.rs"));

/// Under autodiff no kernel of ours runs, only Burn's operations.
fn devices() -> Vec<Device> {
    vec![
        Device::flex(),
        #[cfg(feature = "autodiff")]
        Device::flex().autodiff(),
    ]
}

fn check(case: &Case, load: Load, compiled: Option<Load>) -> Result<(), String> {
    devices().iter().try_for_each(|device| {
        if let Some(compiled) = compiled {
            case.assert_same_bits([load, compiled], device);
            case.assert_same_errors([load, compiled], device);
        }
        case.check(load, device).and_then(|()| case.check_after_bad_input(load, device))
    })
}

/// The runtime infers this from a detail of Burn's, which may change.
#[test]
fn the_runtime_knows_whether_flex_is_alone() {
    assert_eq!(onnx_model::__private::ONLY_INFERENCE_CPU, cfg!(not(feature = "autodiff")));
}
