use onnx_model::onnx_model;

#[onnx_model("$MODELS/custom.onnx")]
struct Net;

impl Net {
    fn twice(&self, x: burn::tensor::Tensor<1>) -> burn::tensor::Tensor<1> {
        self.forward(self.forward(x))
    }
}

fn main() {
    let device = burn::tensor::Device::default();
    let _: burn::tensor::Tensor<1> =
        Net::new(&device).forward(burn::tensor::Tensor::<1>::ones([2], &device));
}
