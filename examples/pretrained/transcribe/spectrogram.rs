//! The features that Whisper was trained on.

use std::f32::consts::PI;

use burn::tensor::TensorData;
use realfft::RealFftPlanner;

use crate::Result;

pub const RATE: usize = 16_000;
/// Whisper hears thirty seconds at a time.
pub const SAMPLES: usize = 30 * RATE;
const WINDOW: usize = 400;
const HOP: usize = 160;
const FRAMES: usize = SAMPLES / HOP;
const BANDS: usize = 80;

/// `[1, BANDS, FRAMES]`. Silence follows the samples.
pub fn log_mel(samples: &[f32]) -> Result<TensorData> {
    let (fft, filters) = (RealFftPlanner::new().plan_fft_forward(WINDOW), mel_filters());
    let hann = Vec::from_iter((0..WINDOW).map(|at| (PI * at as f32 / WINDOW as f32).sin().powi(2)));
    let (mut spectrum, mut features) = (fft.make_output_vec(), vec![0.0; BANDS * FRAMES]);
    for frame in 0..FRAMES {
        let mut window = Vec::from_iter(hann.iter().enumerate().map(|(at, weight)| {
            // A window is centred on its frame, and the signal is mirrored at both ends.
            let at = (frame * HOP + at).abs_diff(WINDOW / 2);
            weight * samples.get(at.min(2 * (SAMPLES - 1) - at)).unwrap_or(&0.0)
        }));
        fft.process(&mut window, &mut spectrum)?;
        for (band, filter) in filters.iter().enumerate() {
            let power: f32 =
                filter.iter().zip(&spectrum).map(|(it, bin)| it * bin.norm_sqr()).sum();
            features[band * FRAMES + frame] = power.max(1e-10).log10();
        }
    }
    let floor = features.iter().copied().fold(f32::MIN, f32::max) - 8.0;
    let scaled = features.into_iter().map(|level| level.max(floor) / 4.0 + 1.0);
    Ok(TensorData::new(scaled.collect(), [1, BANDS, FRAMES]))
}

/// Triangles of equal area on Slaney's scale, which is linear up to 15 mels, or 1 kHz.
fn mel_filters() -> Vec<Vec<f32>> {
    let step = 6.4f32.ln() / 27.0;
    let highest = 15.0 + (RATE as f32 / 2000.0).ln() / step;
    let corner = |at: usize| match highest * at as f32 / (BANDS + 1) as f32 {
        mel @ ..15.0 => 1000.0 * mel / 15.0,
        mel => 1000.0 * ((mel - 15.0) * step).exp(),
    };
    let filter = |band: usize| {
        let [low, peak, high] = [band, band + 1, band + 2].map(corner);
        let height =
            |hertz: f32| ((hertz - low) / (peak - low)).min((high - hertz) / (high - peak));
        let bins = (0..=WINDOW / 2).map(|bin| (bin * RATE / WINDOW) as f32);
        bins.map(|hertz| height(hertz).max(0.0) * 2.0 / (high - low)).collect()
    };
    (0..BANDS).map(filter).collect()
}
