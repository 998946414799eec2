use onnx_model::onnx_model;

#[onnx_model("$MODELS/linear.onnx")]
enum Enum {}

#[onnx_model("$MODELS/linear.onnx")]
struct Fields(u8);

#[onnx_model("$MODELS/linear.onnx")]
struct Generic<const N: usize>;

fn main() {}
