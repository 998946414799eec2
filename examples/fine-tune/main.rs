//! Teaches the classifier of `examples/digits` to read digits that lie on their side: first through
//! a new head alone, then as a whole.

#[path = "../digits/data.rs"]
mod data;

use std::error::Error;

use burn::module::Module;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams};
use burn::tensor::{Device, Int, Tensor};
use data::Digit;
use onnx_model::onnx_model;

#[onnx_model("digits/digits.onnx")]
struct Original;

/// The same without its last layer.
#[onnx_model("digits/digits.onnx", outputs("/5/Flatten_output_0": 2))]
struct Backbone;

const FEATURES: usize = 384;
const TRAINING_DIGITS: usize = 200;
const BATCH: usize = 20;

#[derive(Module, Debug)]
struct Reader {
    backbone: Backbone,
    head: Linear,
}

impl Reader {
    fn new(device: &Device) -> Self {
        Self { backbone: Backbone::new(device), head: LinearConfig::new(FEATURES, 10).init(device) }
    }

    fn forward(&self, images: Tensor<4>) -> Tensor<2> {
        self.head.forward(self.backbone.forward(images))
    }

    fn fit(mut self, digits: &[Digit], epochs: usize, learning_rate: f64) -> Self {
        let device = self.devices().remove(0);
        let (loss, mut optimizer) =
            (CrossEntropyLossConfig::new().init(&device), AdamConfig::new().init());
        for batch in (0..epochs).flat_map(|_| digits.chunks(BATCH)) {
            let labels = Vec::from_iter(batch.iter().map(|digit| i32::from(digit.label)));
            let labels = Tensor::<1, Int>::from_data(&labels[..], &device);
            let gradients = loss.forward(self.forward(sideways(batch, &device)), labels).backward();
            let gradients = GradientsParams::from_grads(gradients, &self);
            self = optimizer.step(learning_rate, self, gradients);
        }
        self
    }
}

fn sideways(digits: &[Digit], device: &Device) -> Tensor<4> {
    data::images(digits, device).swap_dims(2, 3).flip([3])
}

/// How many of the test's 100 digits are read correctly after each stage.
fn fine_tune() -> Result<[(&'static str, usize); 4], Box<dyn Error>> {
    let (digits, device) = (data::unseen_digits(), Device::default());
    let (training, test) = digits.split_at(TRAINING_DIGITS);
    let images = || sideways(test, &device);
    let correct = |scores| data::count_correct(test, &data::answers(scores));
    let before = correct(Original::new(&device).forward(images()));

    device.seed(0);
    let mut reader = Reader::new(&device.clone().autodiff());
    reader.backbone = reader.backbone.freeze();
    let reader = reader.fit(training, 3, 3e-3);
    // `valid` leaves autodiff, so that the tuned kernels run.
    let with_new_head = correct(reader.valid().forward(images()));

    let reader = reader.unfreeze().fit(training, 6, 3e-3).valid();
    let trained = correct(reader.forward(images()));

    let file = std::env::temp_dir().join(format!("sideways-digits-{}.bpk", std::process::id()));
    reader.save_file(&file)?;
    let reloaded = correct(Reader::new(&device).try_load_file(&file)?.forward(images()));
    std::fs::remove_file(file)?;

    Ok([
        ("as imported", before),
        ("with a new head", with_new_head),
        ("trained whole", trained),
        ("reloaded", reloaded),
    ])
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("Of 100 digits on their side, the model reads");
    for (stage, correct) in fine_tune()? {
        println!("{correct:>5} {stage}");
    }
    Ok(())
}

#[test]
fn it_learns_and_the_file_loses_nothing() {
    let [before, with_new_head, trained, reloaded] =
        fine_tune().unwrap().map(|(_, correct)| correct);
    assert!(
        before < 30 && with_new_head >= 85 && trained >= 85,
        "{before}, {with_new_head}, {trained}"
    );
    assert_eq!(reloaded, trained);
}
