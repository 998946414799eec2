//! The option `precision`. The kernels' own tests hold each method to its bound.

use std::fs;
use std::path::PathBuf;

use burn::module::Module;
use burn::store::{ModuleSnapshot, SafetensorsStore};
use burn::tensor::{Device, Tensor, TensorData};
use onnx_model::{DynamicModel, Precision, Value, onnx_model};

use crate::floats;

const FILE: &str = "models/wide.onnx";
const WIDTH: usize = 128;
/// Each with the least and the most error that it may have.
const LOWER: [(Precision, f32, f32); 3] =
    [(Precision::High, 1e-5, 5e-4), (Precision::Int8, 1e-3, 2e-2), (Precision::Int4, 3e-2, 0.2)];

#[onnx_model("models/wide.onnx")]
struct Exact;
#[onnx_model("models/wide.onnx", precision = "highest")]
struct Highest;
#[onnx_model("models/wide.onnx", precision = "high")]
struct High;
#[onnx_model("models/wide.onnx", precision = "int8")]
struct Int8;
#[onnx_model("models/wide.onnx", precision = "int4")]
struct Int4;

fn numbers(rows: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..rows * WIDTH).map(|_| random.f32() - 0.5).collect()
}

fn tensor(numbers: &[f32], device: &Device) -> Tensor<2> {
    Tensor::from_data(TensorData::new(numbers.to_vec(), [numbers.len() / WIDTH, WIDTH]), device)
}

fn input() -> Tensor<2> {
    tensor(&numbers(9), &Device::flex())
}

fn load(precision: Precision) -> DynamicModel {
    DynamicModel::options().precision(precision).load_file(FILE, &Device::flex()).unwrap()
}

fn run(net: &DynamicModel, numbers: &[f32]) -> Vec<f32> {
    let outputs = net.run([("x", Value::from(tensor(numbers, &Device::flex())))]).unwrap();
    outputs[0].1.to_data().unwrap().iter().collect()
}

fn error(found: &[f32], exact: &[f32]) -> f32 {
    let difference: f32 = found.iter().zip(exact).map(|(a, b)| (a - b).powi(2)).sum();
    (difference / exact.iter().map(|it| it * it).sum::<f32>()).sqrt()
}

#[test]
fn each_precision_has_its_error_and_the_same_bits_in_the_macro_and_the_interpreter() {
    let exact = floats(Exact::default().forward(input()));
    assert_eq!(floats(Highest::default().forward(input())), exact);
    let compiled = [
        High::default().forward(input()),
        Int8::default().forward(input()),
        Int4::default().forward(input()),
    ];
    let is_capped = std::env::var("ONNX_MODEL_ISA").is_ok_and(|name| name == "scalar");
    for ((precision, least, most), compiled) in LOWER.into_iter().zip(compiled) {
        let found = run(&load(precision), &numbers(9));
        assert_eq!(floats(compiled), found);
        let error = error(&found, &exact);
        assert!(error < most && (error > least || is_capped), "{precision}: {error}");
    }
}

#[test]
fn an_item_of_a_batch_feels_no_other_and_keeps_its_nan() {
    let mut batch = numbers(20);
    batch[WIDTH + 5] = f32::NAN;
    batch[2 * WIDTH..].iter_mut().for_each(|it| *it *= 1e6);
    for (precision, ..) in LOWER {
        let net = load(precision);
        let together = run(&net, &batch);
        assert_eq!(together[..WIDTH], run(&net, &batch[..WIDTH]));
        assert!(together[WIDTH..2 * WIDTH].iter().all(|it| it.is_nan()), "{precision}");
        assert!(together[2 * WIDTH..].iter().all(|it| it.is_finite()));
    }
}

#[test]
fn saving_gives_the_original_weights_even_when_their_file_has_gone() {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("precision");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let copy = folder.join("model.onnx");
    fs::copy(FILE, &copy).unwrap();
    let loaded = Int4::from_file(&copy, &Device::flex()).unwrap();
    fs::remove_file(copy).unwrap();
    let exact = floats(Exact::default().forward(input()));
    for (name, net) in [("embedded", Int4::default()), ("loaded", loaded)] {
        let rounded = floats(net.forward(input()));
        let files = ["bpk", "safetensors"].map(|end| folder.join(name).with_extension(end));
        net.clone().save_file(&files[0]).unwrap();
        net.save_into(&mut SafetensorsStore::from_file(&files[1])).unwrap();
        for file in files {
            assert_eq!(
                floats(Exact::from_file(file, &Device::flex()).unwrap().forward(input())),
                exact
            );
        }
        assert_eq!(floats(net.forward(input())), rounded);
    }
}

#[test]
fn training_computes_with_the_original_weights() {
    let net = Int8::default();
    let rounded = floats(net.forward(input()));
    let training = net.train();
    let found = training.forward(tensor(&numbers(9), &Device::flex().autodiff()));
    assert!(error(&floats(found), &floats(Exact::default().forward(input()))) < 1e-6);
    assert_eq!(floats(training.valid().forward(input())), rounded);
}
