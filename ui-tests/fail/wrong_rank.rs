use onnx_model::onnx_model;

#[onnx_model("$MODELS/linear.onnx")]
struct Net;

fn main() {
    let _ = Net::default().forward(burn::tensor::Tensor::<3>::ones([1, 1, 2], &Default::default()));
}
