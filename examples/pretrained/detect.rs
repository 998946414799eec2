//! Lists the objects in a photo, by DETR, and writes the photo with a box around each. The time
//! goes to standard error.

mod photo;

use std::error::Error;
use std::time::Instant;

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor};
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions};
use image::{DynamicImage, ImageDecoder, ImageReader, Rgb, RgbImage};
use imageproc::drawing::draw_hollow_rect_mut;
use imageproc::rect::Rect;
use onnx_model::onnx_model;

#[onnx_model("$ONNX_MODEL_EXAMPLES/detr/model.onnx", structs(Inputs, Outputs))]
struct Detr;

/// The model was trained on photos whose sides were at most these.
const SHORT_SIDE: f32 = 800.0;
const LONG_SIDE: f32 = 1333.0;
const LEAST_PROBABILITY: f32 = 0.9;
const COLOURS: [[u8; 3]; 5] =
    [[255, 64, 64], [64, 224, 64], [64, 160, 255], [255, 208, 0], [255, 64, 255]];

fn main() -> Result<(), Box<dyn Error>> {
    let [source, target] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("usage: detect PHOTO OUTPUT".into());
    };
    let mut photo = open_upright(source).map_err(|cause| format!("{source}: {cause}"))?;
    let device = Device::default();
    let (detr, pixel_values) = (Detr::new(&device), normalised(&photo, &device)?);
    let start = Instant::now();
    let Outputs { logits, pred_boxes } = detr.try_forward(Inputs { pixel_values })?;
    eprintln!("{:.3} s in the model", start.elapsed().as_secs_f64());

    let labels = Detr::METADATA.iter().find(|(key, _)| *key == "labels");
    let labels = Vec::from_iter(labels.ok_or("the model has no labels")?.1.lines());
    // After the labels comes the class for no object.
    let (best, classes) = softmax(logits, 2).narrow(2, 0, labels.len()).max_dim_with_indices(2);
    let (best, classes, boxes) = (best.into_data(), classes.into_data(), pred_boxes.into_data());
    let objects = best.iter::<f32>().zip(classes.iter::<i64>().map(|class| class as usize));
    for ((probability, class), &shares) in objects.zip(boxes.as_slice()?.as_chunks().0) {
        if probability >= LEAST_PROBABILITY {
            let corners = corners(shares, &photo);
            println!("{probability:.4} {corners:?} {}", labels[class]);
            draw(&mut photo, corners, Rgb(COLOURS[class % COLOURS.len()]));
        }
    }
    Ok(photo.save(target)?)
}

/// A camera stores the pixels as its sensor lay, and notes how to turn them.
fn open_upright(path: &str) -> image::ImageResult<RgbImage> {
    let mut decoder = ImageReader::open(path)?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);
    Ok(photo.into_rgb8())
}

fn normalised(photo: &RgbImage, device: &Device) -> Result<Tensor<4>, Box<dyn Error>> {
    let (width, height) = (photo.width() as f32, photo.height() as f32);
    let scale = (SHORT_SIDE / width.min(height)).min(LONG_SIDE / width.max(height));
    let size = [width, height].map(|side| (side * scale).round().max(1.0) as u32);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    Ok(photo::prepared(photo, [photo.width(), photo.height()], size, &options, device)?
        .try_into()?)
}

/// Left, top, right and bottom, from a box's centre and size as shares of the photo's.
fn corners([x, y, width, height]: [f32; 4], photo: &RgbImage) -> [i32; 4] {
    let [left, right] = [-0.5, 0.5].map(|half| (x + half * width) * photo.width() as f32);
    let [top, bottom] = [-0.5, 0.5].map(|half| (y + half * height) * photo.height() as f32);
    [left, top, right, bottom].map(|it| it.round() as i32)
}

fn draw(photo: &mut RgbImage, [left, top, right, bottom]: [i32; 4], colour: Rgb<u8>) {
    let thickness = photo.width().max(photo.height()).div_ceil(300) as i32;
    for inset in 0..thickness {
        let [width, height] = [right - left, bottom - top].map(|it| (it - 2 * inset).max(1) as u32);
        let frame = Rect::at(left + inset, top + inset).of_size(width, height);
        draw_hollow_rect_mut(photo, frame, colour);
    }
}
