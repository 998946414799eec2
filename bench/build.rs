//! Imports each model in the folder that `ONNX_MODEL_ZOO` names.

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-env-changed=ONNX_MODEL_ZOO");
    println!("cargo::rustc-check-cfg=cfg(has_zoo)");
    println!("cargo::rerun-if-env-changed=BENCH_PRECISION");
    let precision = env::var("BENCH_PRECISION").unwrap_or_else(|_| "highest".into());
    let mut files = Vec::new();
    if let Ok(zoo) = env::var("ONNX_MODEL_ZOO") {
        println!("cargo::rerun-if-changed={zoo}");
        println!("cargo::rustc-cfg=has_zoo");
        let entries = fs::read_dir(&zoo)
            .unwrap_or_else(|cause| panic!("cannot read ONNX_MODEL_ZOO={zoo}: {cause}"));
        files = entries
            .map(|entry| entry.unwrap().path().join("model.onnx"))
            .filter(|file| file.exists())
            .collect();
        files.sort();
    }
    let entry = |file: &std::path::PathBuf| {
        let folder = file.parent().unwrap();
        let loads = format!("[load!(Net), load!(Net, {file:?})]");
        format!(
            "({folder:?}, {{ use onnx_model_harness::load; #[onnx_model::onnx_model({file:?}, precision = {precision:?})] struct Net; {loads} }}),\n"
        )
    };
    let code = format!("&[{}]", files.iter().map(entry).collect::<String>());
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("zoo.rs"), code).unwrap();
}
