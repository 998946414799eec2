//! Prints the five likeliest ImageNet classes of a photo, by ResNet-50.

use std::error::Error;

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor, TensorData};
use image::imageops::FilterType;
use onnx_model::onnx_model;

#[onnx_model("$ONNX_MODEL_EXAMPLES/resnet50/model.onnx", dims(batch = 1))]
struct ResNet;

const SIDE: u32 = 224;
/// The model was evaluated on the middle 95% of each photo.
const SCALED_SIDE: u32 = SIDE * 100 / 95;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

fn main() -> Result<(), Box<dyn Error>> {
    let photo = image::open(std::env::args_os().nth(1).ok_or("usage: classify PHOTO")?)?;
    let margin = (SCALED_SIDE - SIDE).div_ceil(2);
    let photo = photo
        .resize_to_fill(SCALED_SIDE, SCALED_SIDE, FilterType::CatmullRom)
        .crop_imm(margin, margin, SIDE, SIDE);

    let device = Device::default();
    let pixels =
        TensorData::new(photo.into_rgb32f().into_raw(), [1, SIDE as usize, SIDE as usize, 3]);
    let [mean, deviation] =
        [MEAN, DEVIATION].map(|channels| Tensor::<1>::from_floats(channels, &device).unsqueeze());
    let image =
        ((Tensor::<4>::from_data(pixels, &device) - mean) / deviation).permute([0, 3, 1, 2]);
    let probabilities = softmax(ResNet::new(&device).try_forward(image)?, 1).into_data();

    let (_, labels) = ResNet::METADATA
        .iter()
        .find(|(key, _)| *key == "labels")
        .ok_or("the model has no labels")?;
    let mut classes: Vec<_> = probabilities.iter::<f32>().zip(labels.lines()).collect();
    classes.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (probability, label) in &classes[..5] {
        println!("{probability:.4} {label}");
    }
    Ok(())
}
