//! Reads a WAV file as one channel at a given rate.

use hound::{SampleFormat, WavReader};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler};

use crate::Result;

pub fn read(path: &str, rate: usize) -> Result<Vec<f32>> {
    let mut reader = WavReader::open(path)?;
    let spec = reader.spec();
    let samples: hound::Result<Vec<f32>> = match spec.sample_format {
        SampleFormat::Float => reader.samples().collect(),
        SampleFormat::Int => {
            let loudest = 2f32.powi(i32::from(spec.bits_per_sample) - 1);
            reader.samples::<i32>().map(|sample| Ok(sample? as f32 / loudest)).collect()
        }
    };
    let mean = |frame: &[f32]| frame.iter().sum::<f32>() / frame.len() as f32;
    let mono = Vec::from_iter(samples?.chunks(spec.channels.into()).map(mean));
    if spec.sample_rate as usize == rate {
        return Ok(mono);
    }
    let mut resampler = Fft::new(spec.sample_rate as usize, rate, 1024, 1, FixedSync::Both)?;
    let input = InterleavedSlice::new(&mono, 1, mono.len())?;
    Ok(resampler.process_all(&input, mono.len(), None)?.take_data())
}
