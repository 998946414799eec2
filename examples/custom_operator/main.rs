//! Supplies an operator that ONNX does not define. `write_model.py` wrote the model.

use burn::tensor::{Device, Tensor};
use onnx_model::{Attributes, Error, Value, onnx_model};

#[onnx_model("custom_operator/snake.onnx", ops("com.example::Snake" = snake))]
struct Net;

/// `x + gain · sin²(alpha · x)`, in Burn's operations, so that it runs on any device and has
/// gradients.
fn snake(inputs: Vec<Value>, attributes: &Attributes) -> Result<Vec<Value>, Error> {
    let x = Tensor::<2>::try_from(inputs[0].clone())?;
    let alpha = Tensor::<1>::try_from(inputs[1].clone())?;
    let gain = attributes.float("gain")?.unwrap_or(1.0);
    let wave = (x.clone() * alpha.unsqueeze()).sin().square();
    Ok(vec![(x + wave * gain).into()])
}

fn run(x: [f32; 2]) -> Vec<f32> {
    let device = Device::default();
    Net::new(&device).forward(Tensor::from_floats([x], &device)).into_data().iter().collect()
}

fn main() {
    println!("{:?}", run([1.0, 0.25]));
}

#[test]
fn the_model_doubles_the_snake() {
    let expected = [2.0 + 1.0_f32.sin().powi(2), 0.5 + 0.5_f32.sin().powi(2)];
    assert!(
        run([1.0, 0.25])
            .iter()
            .zip(expected)
            .all(|(found, expected)| (found - expected).abs() < 1e-6)
    );
}
