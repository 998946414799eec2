//! The time from a frame of 1080p to a classifier's input, as the examples prepare it.

#[path = "../../examples/pretrained/photo.rs"]
mod photo;

use std::error::Error;
use std::time::Instant;

use burn::tensor::{Device, Tensor};
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions};
use onnx_model_harness::Model;

const FRAME: [u32; 2] = [1920, 1080];
const RUNS: usize = 51;

/// The median seconds of preparing a frame, and of running the model on it.
pub fn times(model: &Model, device: &Device) -> Result<[f64; 2], Box<dyn Error>> {
    let frame = Vec::from_iter((0..3 * FRAME[0] * FRAME[1]).map(|at| (at % 251) as u8));
    let filter = ResizeAlg::Convolution(FilterType::CatmullRom);
    let options = ResizeOptions::new().resize_alg(filter).fit_into_destination(None);
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        let start = Instant::now();
        let image =
            Tensor::<4>::try_from(photo::prepared(&frame, FRAME, [224; 2], &options, device)?)?;
        times[0].push(start.elapsed().as_secs_f64());
        let start = Instant::now();
        (model.run)(model.named(vec![image.into()]))?;
        times[1].push(start.elapsed().as_secs_f64());
    }
    Ok(times.map(|mut all| *all.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1))
}
