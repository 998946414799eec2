//! A [`Value`] from the bytes of a photo or a camera's frame.

use burn::tensor::Device;

use super::prelude::*;
use crate::Error;

/// A borrowed image whose pixels have their channels side by side, for [`Value::from_pixels`].
#[derive(Clone, Copy, Debug)]
pub struct Pixels<'a> {
    /// From the first pixel on. The last row need not have its padding.
    pub bytes: &'a [u8],
    /// The pixels of a row.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// The bytes of a pixel: 3 for RGB, and 4 for RGBA.
    pub pixel_stride: usize,
    /// The bytes from the start of one row to that of the next.
    pub row_stride: usize,
}

impl Value {
    /// An image of `f32` with the shape `[1, channels, height, width]`, in which each number is
    /// `(byte / 255 - mean) / deviation`.
    ///
    /// There is a channel for each `mean`, and a pixel's further bytes, such as alpha, are left out. It takes
    /// one pass, and the channels stay side by side in memory, which is how the CPU's convolutions read them.
    ///
    /// ```
    /// # use onnx_model::{Pixels, Value};
    /// let frame = Pixels { bytes: &[255, 0, 255, 9], width: 1, height: 1, pixel_stride: 4, row_stride: 4 };
    /// let image = Value::from_pixels(frame, &[0.5; 3], &[0.5; 3], &Default::default())?;
    /// assert_eq!(image.to_shaped_vec::<f32>()?, (vec![1.0, -1.0, 1.0], vec![1, 3, 1, 1]));
    /// # Ok::<(), onnx_model::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the bytes are too few for the sizes, or the means and the deviations do not fit a pixel.
    pub fn from_pixels(
        pixels: Pixels,
        mean: &[f32],
        deviation: &[f32],
        device: &Device,
    ) -> core::result::Result<Self, Error> {
        let Pixels { bytes, width, height, pixel_stride, row_stride } = pixels;
        let channels = mean.len();
        ensure!(
            (1..=pixel_stride).contains(&channels) && deviation.len() == channels,
            "{channels} means and {} deviations do not fit pixels of {pixel_stride} bytes",
            deviation.len()
        );
        let row_length = count_of(&[width, pixel_stride])?;
        ensure!(
            row_length <= row_stride,
            "rows of {row_length} bytes cannot be {row_stride} apart"
        );
        let rows = if width == 0 { 0 } else { height };
        let needed = rows
            .checked_sub(1)
            .map_or(0, |above| above.saturating_mul(row_stride).saturating_add(row_length));
        ensure!(
            bytes.len() >= needed,
            "{height} rows need {needed} bytes, but there are {}",
            bytes.len()
        );

        let shape = [1, height, width, channels];
        let mut floats = Vec::with_capacity(checked_count(&shape)?);
        // With these as long as a row, the loop over a row is vectorised whatever the channels are.
        let [means, deviations] = [mean, deviation].map(|own| own.repeat(width * rows.min(1)));
        let mut kept = Vec::new();
        for row in (0..rows).map(|row| &bytes[row * row_stride..][..row_length]) {
            let row = if channels == pixel_stride {
                row
            } else {
                kept.resize(width * channels, 0);
                for (kept, pixel) in
                    kept.chunks_exact_mut(channels).zip(row.chunks_exact(pixel_stride))
                {
                    kept.iter_mut().zip(pixel).for_each(|(kept, byte)| *kept = *byte);
                }
                &kept
            };
            let terms = row.iter().zip(&means).zip(&deviations);
            floats
                .extend(terms.map(|((&byte, mean), deviation)| {
                    (f32::from(byte) / 255.0 - mean) / deviation
                }));
        }
        let image = Self::from_vec(floats, &shape, device)?;
        Run::standalone(|run| image.permute(&[0, 3, 1, 2], run))
    }
}
