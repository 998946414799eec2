//! Handwritten digits that the classifier has not seen.
//!
//! They are "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine
//! Learning Repository, CC BY 4.0).

use burn::tensor::{Device, Tensor, TensorData};

/// An image of 8 × 8 pixels, each from 0 to 16.
pub struct Digit {
    pub label: u8,
    pub pixels: Vec<u8>,
}

pub fn unseen_digits() -> Vec<Digit> {
    let digit = |line: &str| {
        let numbers: Vec<u8> =
            line.split(',').map(|number| number.parse().expect("the file holds numbers")).collect();
        Digit { label: numbers[0], pixels: numbers[1..].to_vec() }
    };
    include_str!("unseen.csv").lines().map(digit).collect()
}

pub fn images(digits: &[Digit], device: &Device) -> Tensor<4> {
    let pixels = digits
        .iter()
        .flat_map(|digit| &digit.pixels)
        .map(|&pixel| f32::from(pixel) / 16.0)
        .collect();
    Tensor::from_data(TensorData::new(pixels, [digits.len(), 1, 8, 8]), device)
}

pub fn answers(scores: Tensor<2>) -> Vec<u8> {
    scores.argmax(1).into_data().iter().collect()
}

pub fn count_correct(digits: &[Digit], answers: &[u8]) -> usize {
    digits.iter().zip(answers).filter(|&(digit, &answer)| digit.label == answer).count()
}
