//! What an audio callback would own. Nothing here allocates, locks or calls the system.

use onnx_model_fixed::onnx_model;

pub const RATE: u32 = 16_000;
/// The model judges 32 ms at a time, and wants to see the end of the frame before.
const FRAME: usize = 512;
const CONTEXT: usize = 64;
/// Speech begins above one probability and ends below another, so that it does not flicker.
const BEGINS: f32 = 0.5;
const ENDS: f32 = 0.35;

#[onnx_model(
    "$SILERO_VAD/data/silero_vad.onnx",
    dims("input:0" = 1, "input:1" = 576, "state:1" = 1),
    values(sr = 16000),
    state("state" = "stateN")
)]
struct Silero;

pub struct Detector {
    model: Silero,
    window: [f32; CONTEXT + FRAME],
    filled: usize,
    frames: u64,
    is_speech: bool,
}

impl Detector {
    pub const fn new() -> Self {
        Self {
            model: Silero::new(),
            window: [0.0; _],
            filled: CONTEXT,
            frames: 0,
            is_speech: false,
        }
    }

    /// Takes any number of samples. `on_change` gets whether there is speech now, and from which second on.
    pub fn process(&mut self, samples: &[f32], mut on_change: impl FnMut(bool, f64)) {
        for &sample in samples {
            self.window[self.filled] = sample;
            self.filled += 1;
            if self.filled < self.window.len() {
                continue;
            }
            let mut probability = [0.0];
            self.model.forward(&self.window, &mut probability);
            self.window.copy_within(FRAME.., 0);
            self.filled = CONTEXT;

            let is_speech = probability[0] >= if self.is_speech { ENDS } else { BEGINS };
            if is_speech != self.is_speech {
                self.is_speech = is_speech;
                on_change(is_speech, (self.frames * FRAME as u64) as f64 / f64::from(RATE));
            }
            self.frames += 1;
        }
    }
}
