//! The graphs that `tests/differential/run.sh` has written. They come at run time, so no build
//! waits for them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, fs};

use burn::tensor::Device;
use onnx_model_harness::{Case, Load, Model, Tolerance};

/// Bad inputs take many runs, so only some graphs get them.
const SPOILED: usize = 8;

#[test]
#[ignore = "run tests/differential/run.sh"]
fn agree_with_onnx_runtime() {
    let entries = fs::read_dir(env::var("ONNX_MODEL_GRAPHS").unwrap()).unwrap();
    let mut folders = Vec::from_iter(entries.map(|it| it.unwrap().path().display().to_string()));
    folders.sort();
    let mut failures = 0;
    for (index, folder) in folders.iter().enumerate() {
        let result = catch_unwind(AssertUnwindSafe(|| check(folder, index % SPOILED == 0)));
        match result.unwrap_or(Err("it panics".into())) {
            Ok(()) => fs::remove_dir_all(folder).unwrap(),
            Err(error) => {
                println!("FAILED {folder}: {error:.600}");
                failures += 1;
            }
        }
    }
    assert!(!folders.is_empty() && failures == 0, "{failures} of {} failed", folders.len());
}

fn check(folder: &str, spoils: bool) -> Result<(), String> {
    let case = Case { folder, inputs: &[], outputs: &[], tolerance: Tolerance::Operator };
    [true, false].into_iter().try_for_each(|optimizes| {
        let load: Load = &|device: &Device| Model::interpreted(folder, optimizes, device).unwrap();
        let check = if spoils { Case::check_after_bad_input } else { Case::check };
        crate::devices().iter().try_for_each(|device| check(&case, load, device))
    })
}
