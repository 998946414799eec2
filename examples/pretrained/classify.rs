//! Prints the five likeliest ImageNet classes of a photo, by ResNet-50.

mod photo;

use std::error::Error;

use burn::tensor::Device;
use burn::tensor::activation::softmax;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions};
use onnx_model::onnx_model;

#[onnx_model("$ONNX_MODEL_EXAMPLES/resnet50/model.onnx", dims(batch = 1))]
struct ResNet;

const SIDE: u32 = 224;
/// The model was evaluated on the middle 95% of each photo.
const SHARE: f64 = 0.95;

fn main() -> Result<(), Box<dyn Error>> {
    let photo =
        image::open(std::env::args_os().nth(1).ok_or("usage: classify PHOTO")?)?.into_rgb8();
    let size = [photo.width(), photo.height()];
    let [width, height] = size.map(f64::from);
    let side = SHARE * width.min(height);
    let options = ResizeOptions::new()
        .resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom))
        .crop((width - side) / 2.0, (height - side) / 2.0, side, side);

    let device = Device::default();
    let image = photo::prepared(&photo, size, [SIDE; 2], &options, &device)?.try_into()?;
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
