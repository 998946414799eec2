use onnx_model::onnx_model;

#[onnx_model("$MODELS/unknown_attribute.onnx")]
struct Net;

fn main() {}
