//! What comes before and after a vision model. It all runs on the host.

use alloc::collections::BinaryHeap;
use core::cmp::Reverse;

use crate::ops::prelude::*;
use crate::ops::search::float_key;

/// Gives a row of batch, class and box for each box that stays.
pub fn non_max_suppression(call: NonMaxSuppression<Value>, run: &Run) -> Result<Value> {
    let NonMaxSuppression { boxes, scores, centred, .. } = call;
    let [batch, classes, count] = scores.dims()?;
    ensure!(
        boxes.shape() == [batch, count, 4],
        "expected boxes of shape [{batch}, {count}, 4], found {:?}",
        boxes.shape()
    );
    let given = |input: Option<Value>| input.filter(|input| input.count() > 0);
    let most = given(call.most_per_class).map_or(Ok(0), |most| most.int(run))?;
    let iou_threshold =
        given(call.iou_threshold).map_or(Ok(0.0), |threshold| threshold.float(run))?;
    let score_threshold = given(call.score_threshold).map(|least| least.float(run)).transpose()?;
    ensure!(
        (0.0..=1.0).contains(&iou_threshold),
        "expected an iou_threshold from 0 to 1, found {iou_threshold}"
    );

    let corners = boxes.floats(run)?;
    let bounds = Vec::from_iter(corners.as_chunks().0.iter().map(|&at| Bounds::new(at, centred)));
    let mut selected = Vec::new();
    for (row, scores) in scores.floats(run)?.chunks(count.max(1)).enumerate() {
        let (image, class) = (row / classes, row % classes);
        let bounds = &bounds[image * count..];
        let passing =
            (0..count).filter(|&at| score_threshold.is_none_or(|least| scores[at] > least));
        // Few are looked at, so they are not sorted. The lower index wins a tie.
        let mut candidates =
            BinaryHeap::from_iter(passing.map(|at| (float_key(scores[at]), Reverse(at))));
        let mut chosen: Vec<usize> = Vec::new();
        while let Some((_, Reverse(candidate))) = candidates.pop() {
            if chosen.len() as i64 >= most {
                break;
            }
            if !chosen
                .iter()
                .any(|&better| bounds[better].iou(&bounds[candidate]) > iou_threshold as f32)
            {
                chosen.push(candidate);
            }
        }
        selected.extend(chosen.into_iter().flat_map(|at| [image as i64, class as i64, at as i64]));
    }
    boxes.new_tensor(Element::I64, &[selected.len() / 3, 3], selected, run)
}

/// A box's two ends along each axis. In `f32`, so that an overlap right at the threshold stays
/// there.
struct Bounds([[f32; 2]; 2]);

impl Bounds {
    fn new(numbers: [f64; 4], centred: bool) -> Self {
        Self([0, 1].map(|axis| {
            let (a, b) = (numbers[axis] as f32, numbers[axis + 2] as f32);
            if centred { [a - b / 2.0, a + b / 2.0] } else { [a.min(b), a.max(b)] }
        }))
    }

    fn area(&self) -> f32 {
        self.0.iter().map(|[low, high]| (high - low).max(0.0)).product()
    }

    /// The intersection over the union, which is NaN if both are empty.
    fn iou(&self, other: &Self) -> f32 {
        let (a, b) = (self.0, other.0);
        let shared =
            Self([0, 1].map(|axis| [a[axis][0].max(b[axis][0]), a[axis][1].min(b[axis][1])]))
                .area();
        shared / (self.area() + other.area() - shared)
    }
}

/// Gives `[height, width, channels]`. By the spec, a stream that cannot be decoded is an empty
/// image.
#[cfg(feature = "image")]
pub fn image_decoder(
    ImageDecoder { stream, format }: ImageDecoder<Value>,
    run: &Run,
) -> Result<Value> {
    const JPEG_2000: [&[u8]; 2] = [b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"];
    stream.expect_element(Element::U8)?;
    let bytes: Vec<_> = stream.ints(run)?.into_iter().map(|byte| byte as u8).collect();
    ensure!(
        !JPEG_2000.iter().any(|magic| bytes.starts_with(magic)),
        "JPEG 2000 images are not supported"
    );
    let decoded = decoded(&bytes)?;
    // BT.601 in 16-bit fixed point, as in libjpeg and Pillow. The `image` crate's own grey is
    // BT.709.
    let grey = |[r, g, b]: [u32; 3]| ((19595 * r + 38470 * g + 7471 * b + (1 << 15)) >> 16) as u8;
    let pixels = decoded.pixels().map(|pixel| pixel.0);
    let (channels, samples): (_, Vec<u8>) = match format {
        PixelFormat::Rgb => (3, pixels.flatten().collect()),
        PixelFormat::Bgr => (3, pixels.flat_map(|[r, g, b]| [b, g, r]).collect()),
        PixelFormat::Grayscale => (1, pixels.map(|pixel| grey(pixel.map(u32::from))).collect()),
    };
    let shape = [decoded.height() as usize, decoded.width() as usize, channels];
    Value::from_data(burn::tensor::TensorData::new(samples, shape), stream.device())
}

/// Empty if the stream is damaged. An image that is merely too large is an error.
#[cfg(feature = "image")]
fn decoded(stream: &[u8]) -> Result<image::RgbImage> {
    use image::{ImageError, ImageReader, Limits};

    let open = || ImageReader::new(std::io::Cursor::new(stream)).with_guessed_format();
    let decode = |[width, height]: [u32; 2]| {
        let samples = checked_count(&[height as usize, width as usize, 3])?;
        // The decoder may take the room that has just been found, on top of its usual allowance.
        let mut limits = Limits::default();
        limits.max_alloc = limits.max_alloc.map(|usual| usual + 8 * samples as u64);
        Ok::<_, crate::Error>(open().map_err(ImageError::from).and_then(|mut reader| {
            reader.limits(limits);
            reader.decode()
        }))
    };
    let image = match open().map_err(ImageError::from).and_then(ImageReader::into_dimensions) {
        Ok(size) => decode(size.into())?,
        Err(cause) => Err(cause),
    };
    match image {
        Ok(image) => Ok(image.into_rgb8()),
        Err(ImageError::Limits(cause)) => {
            bail!("the image is past a limit of its decoder: {cause}")
        }
        Err(_) => Ok(image::RgbImage::default()),
    }
}
