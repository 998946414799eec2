//! Reads handwritten digits with a small convolutional network, which `train.py` trained.

mod data;

use burn::tensor::{Device, Tensor};
use data::{Digit, count_correct, unseen_digits};
use onnx_model::onnx_model;

#[onnx_model("digits/digits.onnx")]
struct Classifier;

fn classify(digits: &[Digit]) -> Vec<u8> {
    let device = Device::default();
    let scores: Tensor<2> = Classifier::new(&device).forward(data::images(digits, &device));
    data::answers(scores)
}

fn main() {
    const SHOWN: usize = 4;
    let digits = unseen_digits();
    let answers = classify(&digits);

    let shade = |&pixel: &u8| ["  ", "░░", "▒▒", "▓▓", "██"][usize::from(pixel) / 4];
    for row in 0..8 {
        let drawn =
            |digit: &Digit| digit.pixels[8 * row..][..8].iter().map(shade).collect::<String>();
        println!("{}", digits[..SHOWN].iter().map(drawn).collect::<String>());
    }
    println!(
        "{}",
        answers[..SHOWN].iter().map(|answer| format!("{answer:^16}")).collect::<String>()
    );
    println!(
        "\n{} of {} unseen digits are read correctly.",
        count_correct(&digits, &answers),
        digits.len()
    );
}

#[test]
fn it_reads_as_many_digits_as_onnx_runtime() {
    let digits = unseen_digits();
    assert_eq!(count_correct(&digits, &classify(&digits)), 297);
}
