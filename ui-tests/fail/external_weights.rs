use onnx_model::onnx_model;

#[onnx_model("$MODELS/linear.onnx", weights = "elsewhere")]
struct Misspelled;

#[onnx_model("$MODELS/linear.onnx", weights = "external")]
struct Net;

fn main() {
    let _ = Net::default();
}
