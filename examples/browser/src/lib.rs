//! The digits model as a JavaScript class, for the page in `page/`.

#[cfg(feature = "burn")]
mod with_burn;

use wasm_bindgen::prelude::*;
#[cfg(feature = "burn")]
use with_burn::Classifier;

#[cfg(not(feature = "burn"))]
#[onnx_model_fixed::onnx_model("../digits/digits.onnx", dims(batch = 1))]
struct Classifier;

/// Reads handwritten digits.
#[wasm_bindgen]
#[derive(Default)]
pub struct DigitReader(Box<Classifier>);

#[wasm_bindgen]
impl DigitReader {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// The probability of each digit, for an image of 8 × 8 pixels from 0 to 1.
    pub fn read(&mut self, pixels: &[f32]) -> Result<Vec<f32>, JsError> {
        let misfit = |_| JsError::new(&format!("expected 8 × 8 pixels, found {}", pixels.len()));
        let mut scores = [0.0; 10];
        self.0.forward(pixels.try_into().map_err(misfit)?, &mut scores);

        let greatest = scores.into_iter().fold(f32::MIN, f32::max);
        let powers = scores.map(|score| (score - greatest).exp());
        let total: f32 = powers.iter().sum();
        Ok(powers.map(|power| power / total).into())
    }
}
