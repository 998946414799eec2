//! Prints when speech begins and ends in a WAV file.

mod detector;

use std::error::Error;
use std::process::ExitCode;

use detector::{Detector, RATE};
use hound::{SampleFormat, WavReader};

/// A sound card might deliver 10 ms at a time.
const BLOCK: usize = 160;

/// The samples from -1 to 1, with the channels mixed.
fn read(path: &str) -> Result<Vec<f32>, Box<dyn Error>> {
    let mut reader = WavReader::open(path)?;
    let spec = reader.spec();
    if spec.sample_rate != RATE {
        return Err(format!("expected {RATE} samples a second, found {}", spec.sample_rate).into());
    }
    let full_scale = 2f32.powi(i32::from(spec.bits_per_sample) - 1);
    let samples: Result<Vec<f32>, _> = match spec.sample_format {
        SampleFormat::Float => reader.samples().collect(),
        SampleFormat::Int => {
            reader.samples::<i32>().map(|sample| sample.map(|it| it as f32 / full_scale)).collect()
        }
    };
    let mean = |channels: &[f32]| channels.iter().sum::<f32>() / channels.len() as f32;
    Ok(samples?.chunks(spec.channels.into()).map(mean).collect())
}

fn main() -> ExitCode {
    let Some(path) = std::env::args().nth(1) else {
        eprintln!("usage: voice-activity FILE.wav");
        return ExitCode::FAILURE;
    };
    let samples = match read(&path) {
        Ok(samples) => samples,
        Err(cause) => {
            eprintln!("cannot read {path:?}: {cause}");
            return ExitCode::FAILURE;
        }
    };
    let mut detector = Detector::new();
    for block in samples.chunks(BLOCK) {
        // A real callback would hand each change to another thread, through a ring buffer.
        detector.process(block, |is_speech, second| {
            println!("{second:7.2} s  {}", if is_speech { "speech" } else { "silence" })
        });
    }
    ExitCode::SUCCESS
}
