//! Every recorded case that `onnx-model-fixed` takes gives the recorded outputs. All run in the plan's interpreter,
//! and those that `build.rs` picks must give the same bits through the macro.
#![allow(non_snake_case, reason = "tests are named after their folders")]

mod cases;
mod compiled;
mod interpreted;

mod through_the_macro {
    include!(concat!(env!("OUT_DIR"), "/compiled.rs"));
}
