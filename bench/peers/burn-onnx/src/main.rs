//! Times a model that burn-onnx imported, on Burn's Flex device.

#[path = "../../serve.rs"]
mod serve;

#[allow(warnings, reason = "burn-onnx writes it")]
mod model {
    include!(concat!(env!("OUT_DIR"), "/model/model.rs"));
}

use burn::tensor::kind::Basic;
use burn::tensor::{Device, Tensor, TensorData};

include!(concat!(env!("OUT_DIR"), "/forward.rs"));

/// A type that the generated `forward` takes.
trait Argument {
    fn from_data(data: &TensorData) -> Self;
}

impl<const D: usize, K: Basic> Argument for Tensor<D, K> {
    fn from_data(data: &TensorData) -> Self {
        Tensor::from_data(data.clone(), (&Device::default(), data.dtype()))
    }
}

impl Argument for i64 {
    fn from_data(data: &TensorData) -> Self {
        data.iter().next().unwrap()
    }
}

fn main() {
    let data = |input: &serve::Input| match input.floats() {
        Some(floats) => TensorData::new(floats, input.shape()),
        None => TensorData::new(input.ints().map(i64::from).collect(), input.shape()),
    };
    let inputs: Vec<_> = serve::inputs(&serve::folder()).iter().map(data).collect();
    let model = model::Model::default();
    serve::serve(|| forward(&model, &inputs));
}
