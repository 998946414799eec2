//! What the tests that `build.rs` writes call. The crate's `check` says where and how they run.

use std::fs;

use burn::tensor::Device;
use onnx_model_harness::{Case, Container, DIFFERS, Load, Model, Tolerance};

fn name(folder: &str) -> &str {
    folder.rsplit(['/', '\\']).next().unwrap()
}

fn tolerance(name: &str) -> Tolerance {
    let draws_a_mask = name.starts_with("test_training_dropout") && !name.contains("zero_ratio");
    match name {
        _ if name.starts_with("test_bernoulli") || draws_a_mask => Tolerance::Random,
        _ if name.contains("decode_jpeg") => Tolerance::Jpeg(4),
        _ => Tolerance::Operator,
    }
}

/// Each variant says whether it is optimised, and may have a twin that the macro has made.
#[allow(dead_code, reason = "a filter may leave no case")]
pub fn check(
    folder: &str,
    inputs: &[Container],
    outputs: &[Container],
    variants: &[(bool, Option<Load>)],
) {
    let case = Case { folder, inputs, outputs, tolerance: tolerance(name(folder)) };
    let result = variants.iter().try_for_each(|&(optimizes, compiled)| {
        crate::check(
            &case,
            &|device| Model::interpreted(folder, optimizes, device).unwrap(),
            compiled,
        )
    });
    judge(folder, result);
}

/// For a model that the macro refuses with `message`.
#[allow(dead_code, reason = "a filter may leave no such case")]
pub fn refused(folder: &str, message: &str) {
    let error = Model::interpreted(folder, true, &Device::flex()).err().unwrap().to_string();
    assert!(error.ends_with(message), "the interpreter has another error: {error}");
    judge(folder, Err(error));
}

/// A case must pass, or be listed with a part of its error as the reason.
fn judge(folder: &str, result: Result<(), String>) {
    let mut listed = include_str!("../../expected-failures.txt")
        .lines()
        .filter_map(|line| line.split_once(": "));
    // Only the tests that `onnx_tests.py` has written name their release.
    let release = fs::read_to_string(format!("{folder}/../RELEASE")).unwrap_or("1.22.0".into());
    let names = [name(folder).to_owned(), format!("{} of {release}", name(folder))];
    match (result, listed.find(|&(case, _)| names.iter().any(|name| name == case))) {
        (Ok(()), None) => {}
        (Ok(()), Some(_)) => panic!("it passes; take it out of expected-failures.txt"),
        (Err(error), Some((_, reason))) => {
            let is_expected =
                if error.starts_with(DIFFERS) { reason == DIFFERS } else { error.contains(reason) };
            assert!(is_expected, "expected {reason:?}, found: {error}");
        }
        (Err(error), None) => panic!("{error}"),
    }
}
