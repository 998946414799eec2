//! The models in the folder `ONNX_MODEL_ZOO` against ONNX Runtime's outputs.

use std::time::Instant;

use onnx_model_harness::{Case, Load};

use crate::DEVICE;

#[test]
fn every_model_matches_onnx_runtime() {
    assert_ne!(onnx_model_bench::models().count(), 0, "set ONNX_MODEL_ZOO");
    let mut failures = Vec::new();
    for (name, case, load) in onnx_model_bench::models() {
        match case.check(load, &DEVICE) {
            Ok(()) => println!(
                "{name} matches, and takes {:.1} ms on {:?}",
                second_run_in_ms(&case, load),
                *DEVICE
            ),
            Err(error) => failures.push(format!("{name}: {error}")),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Until the outputs are on the host.
fn second_run_in_ms(case: &Case, load: Load) -> f64 {
    let (model, inputs) = (load(&DEVICE), case.input_values(0, &DEVICE));
    let [_, second] = [(); 2].map(|()| {
        let start = Instant::now();
        for (_, output) in (model.run)(model.named(inputs.clone())).unwrap() {
            output.to_data().unwrap();
        }
        start.elapsed()
    });
    second.as_secs_f64() * 1e3
}
