#![deny(deprecated)]

use onnx_model::onnx_model;

#[onnx_model("$MODELS/misdeclared.onnx")]
struct Net;

fn main() {
    let _ = Net::default().forward(burn::tensor::Tensor::ones([1, 2], &Default::default()));
}
