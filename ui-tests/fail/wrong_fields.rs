use burn::tensor::Tensor;
use onnx_model::onnx_model;

#[onnx_model("$MODELS/counting.onnx", structs(Inputs, Outputs))]
struct Net;

fn missing(x: Tensor<1>) -> Inputs {
    Inputs { x }
}

fn misspelt(x: Tensor<1>) -> Inputs {
    Inputs { x, truns: 1 }
}

fn main() {}
