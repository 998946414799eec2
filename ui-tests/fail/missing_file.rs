use onnx_model::onnx_model;

#[onnx_model("missing.onnx")]
struct Net;

#[onnx_model("$UNSET_VARIABLE/model.onnx")]
struct Other;

fn main() {
    let device = burn::tensor::Device::default();
    let _: burn::tensor::Tensor<1> =
        Net::new(&device).forward(burn::tensor::Tensor::<1>::ones([2], &device));
}
