//! The model that the build script has imported, and its recorded inputs.

#[allow(warnings, reason = "burn-onnx writes it")]
mod model {
    include!(concat!(env!("OUT_DIR"), "/model/model.rs"));
}

use burn::tensor::{DType, Device, Int, Tensor, TensorData};
pub use model::Model;

use crate::serve;

include!(concat!(env!("OUT_DIR"), "/forward.rs"));

/// A flat tensor on the device, and the data that it came from.
pub enum Input {
    Floats(Tensor<1>, TensorData),
    Ints(Tensor<1, Int>, TensorData),
}

/// A type that the generated `forward` takes.
trait Argument {
    fn of(input: &Input) -> Self;
}

impl<const D: usize> Argument for Tensor<D> {
    fn of(input: &Input) -> Self {
        let Input::Floats(flat, data) = input else { panic!("expected floats") };
        flat.clone().reshape(data.shape().dims::<D>())
    }
}

impl<const D: usize> Argument for Tensor<D, Int> {
    fn of(input: &Input) -> Self {
        let Input::Ints(flat, data) = input else { panic!("expected integers") };
        flat.clone().reshape(data.shape().dims::<D>())
    }
}

impl Argument for i64 {
    fn of(input: &Input) -> Self {
        let (Input::Floats(_, data) | Input::Ints(_, data)) = input;
        data.iter().next().unwrap()
    }
}

pub fn inputs() -> Vec<Input> {
    let device = Device::default();
    let input = |input: &serve::Input| match input.floats() {
        Some(floats) => Input::Floats(
            Tensor::from_data(&floats[..], &device),
            TensorData::new(floats, input.shape()),
        ),
        None => {
            let ints = Vec::from_iter(input.ints().map(i64::from));
            Input::Ints(
                Tensor::from_data(&ints[..], (&device, DType::I64)),
                TensorData::new(ints, input.shape()),
            )
        }
    };
    serve::inputs(&serve::folder()).iter().map(input).collect()
}
