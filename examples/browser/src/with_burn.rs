//! The classifier as a Burn module, behind the same `forward`.

use burn::tensor::{Device, Tensor, TensorData};

#[onnx_model::onnx_model("../digits/digits.onnx")]
struct Net;

/// It keeps the model, so that the weights are packed once.
#[derive(Default)]
pub struct Classifier(Net);

impl Classifier {
    pub fn forward(&self, pixels: &[f32; 64], scores: &mut [f32; 10]) {
        let image = TensorData::new(pixels.to_vec(), [1, 1, 8, 8]);
        let found = self.0.forward(Tensor::<4>::from_data(image, &Device::default())).into_data();
        scores.iter_mut().zip(found.iter()).for_each(|(score, found)| *score = found);
    }
}
