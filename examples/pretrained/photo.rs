//! From a photo's bytes to a model's input.

use std::error::Error;

use burn::tensor::Device;
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{ResizeOptions, Resizer};
use onnx_model::{Pixels, Value};

/// Those of ImageNet's photos.
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

/// Resizes rows of RGB from one width and height to another, and normalises them.
pub fn prepared(
    rgb: &[u8],
    from: [u32; 2],
    to: [u32; 2],
    options: &ResizeOptions,
    device: &Device,
) -> Result<Value, Box<dyn Error>> {
    let [width, height] = from;
    let photo = TypedImageRef::<U8x3>::from_buffer(width, height, rgb)?;
    let [width, height] = to;
    let mut small = vec![0; 3 * width as usize * height as usize];
    Resizer::new().resize_typed(
        &photo,
        &mut TypedImage::from_buffer(width, height, &mut small)?,
        options,
    )?;
    let [width, height] = to.map(|side| side as usize);
    let pixels = Pixels { bytes: &small, width, height, pixel_stride: 3, row_stride: 3 * width };
    Ok(Value::from_pixels(pixels, &MEAN, &DEVIATION, device)?)
}
