//! Has burn-onnx import a model, for the program of that name.

#[cfg(feature = "peer")]
#[path = "../peers/burn-onnx/build.rs"]
mod import;

fn main() {
    #[cfg(feature = "peer")]
    import::main();
}
