//! Sets the variables that the macro reads, for these tests and for the crates that trybuild compiles.

use std::env;

fn main() {
    println!("cargo::rustc-env=MODELS={}/../tests/models", env::var("CARGO_MANIFEST_DIR").unwrap());
    println!("cargo::rustc-env=ONNX_MODEL_DUMP={}", env::var("OUT_DIR").unwrap());
    println!("cargo::rerun-if-changed=build.rs");
}
