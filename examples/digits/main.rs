//! Reads handwritten digits with a small convolutional network, which `train.py` trained.
//!
//! The digits are "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning
//! Repository, CC BY 4.0).

use burn::tensor::{Device, Tensor, TensorData};
use onnx_model::onnx_model;

#[onnx_model("digits/digits.onnx")]
struct Classifier;

/// An image of 8 × 8 pixels, each from 0 to 16.
struct Digit {
    label: u8,
    pixels: Vec<u8>,
}

fn unseen_digits() -> Vec<Digit> {
    let digit = |line: &str| {
        let numbers: Vec<u8> = line.split(',').map(|number| number.parse().expect("the file holds numbers")).collect();
        Digit { label: numbers[0], pixels: numbers[1..].to_vec() }
    };
    include_str!("unseen.csv").lines().map(digit).collect()
}

fn classify(digits: &[Digit]) -> Vec<u8> {
    let device = Device::default();
    let pixels = digits.iter().flat_map(|digit| &digit.pixels).map(|&pixel| f32::from(pixel) / 16.0).collect();
    let images = Tensor::<4>::from_data(TensorData::new(pixels, [digits.len(), 1, 8, 8]), &device);

    let scores: Tensor<2> = Classifier::new(&device).forward(images);

    scores.argmax(1).into_data().iter().collect()
}

fn count_correct(digits: &[Digit], answers: &[u8]) -> usize {
    digits.iter().zip(answers).filter(|&(digit, &answer)| digit.label == answer).count()
}

fn main() {
    const SHOWN: usize = 4;
    let digits = unseen_digits();
    let answers = classify(&digits);

    let shade = |&pixel: &u8| ["  ", "░░", "▒▒", "▓▓", "██"][usize::from(pixel) / 4];
    for row in 0..8 {
        let drawn = |digit: &Digit| digit.pixels[8 * row..][..8].iter().map(shade).collect::<String>();
        println!("{}", digits[..SHOWN].iter().map(drawn).collect::<String>());
    }
    println!("{}", answers[..SHOWN].iter().map(|answer| format!("{answer:^16}")).collect::<String>());
    println!("\n{} of {} unseen digits are read correctly.", count_correct(&digits, &answers), digits.len());
}

#[test]
fn it_reads_as_many_digits_as_onnx_runtime() {
    let digits = unseen_digits();
    assert_eq!(count_correct(&digits, &classify(&digits)), 297);
}
