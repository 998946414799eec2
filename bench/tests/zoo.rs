//! The zoo against ONNX Runtime's outputs, on the tuned path and on the plain one.

use burn::tensor::Device;
use onnx_model_harness::{Load, Model};

#[test]
#[cfg_attr(not(has_zoo), ignore = "skipped the zoo: set ONNX_MODEL_ZOO to its folder")]
fn every_model_matches_onnx_runtime() {
    assert_ne!(onnx_model_bench::models().count(), 0);
    for (name, case, load) in onnx_model_bench::models() {
        for device in [Device::flex(), Device::flex().autodiff()] {
            assert_eq!(case.check(load, &device), Ok(()), "{name} on {device:?}");
            let interpreted: Load =
                &|device| Model::interpreted(case.folder, true, device).unwrap();
            case.assert_same_bits([load, interpreted], &device);
            println!("{name} matches on {device:?}");
        }
    }
}
