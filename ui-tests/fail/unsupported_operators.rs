use onnx_model::onnx_model;

#[onnx_model("$MODELS/two_unsupported.onnx")]
struct Net;

fn main() {
    let device = burn::tensor::Device::default();
    let _: burn::tensor::Tensor<1> =
        Net::new(&device).forward(burn::tensor::Tensor::<1>::ones([2], &device));
}
