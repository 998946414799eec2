//! The digits model as a JavaScript class, for the page in `page/`.

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor, TensorData};
use onnx_model::onnx_model;
use wasm_bindgen::prelude::*;

const SIDE: usize = 8;

#[onnx_model("../digits/digits.onnx")]
struct Classifier;

/// Reads handwritten digits. It keeps the model, so that the weights are packed once.
#[wasm_bindgen]
#[derive(Default)]
pub struct DigitReader(Classifier);

#[wasm_bindgen]
impl DigitReader {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// The probability of each digit, for an image of 8 × 8 pixels from 0 to 1.
    pub fn read(&self, pixels: Vec<f32>) -> Result<Vec<f32>, JsError> {
        if pixels.len() != SIDE * SIDE {
            return Err(JsError::new(&format!(
                "expected {SIDE} × {SIDE} pixels, found {}",
                pixels.len()
            )));
        }
        let image =
            Tensor::<4>::from_data(TensorData::new(pixels, [1, 1, SIDE, SIDE]), &Device::default());
        let scores = self.0.try_forward(image)?;
        Ok(softmax(scores, 1).into_data().iter().collect())
    }
}
