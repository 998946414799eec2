//! Every recorded case, through the macro, on the tuned path and on the plain one.
//!
//! `build.rs` writes the tests. `ONNX_MODEL_ONLY=conv,pool` builds only those whose path holds one of the words.
#![allow(non_snake_case, reason = "tests are named after their folders")]

mod checks;

use burn::tensor::Device;

include!(concat!(env!("OUT_DIR"), "/recorded.rs"));

/// Under autodiff no kernel of ours runs, only Burn's operations.
fn devices() -> [Device; 2] {
    [Device::flex(), Device::flex().autodiff()]
}
