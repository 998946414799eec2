//! Speaks phonemes, in the IPA, to a WAV file with Kokoro. The time goes to standard error.

use std::error::Error;
use std::fs;
use std::time::Instant;

use burn::tensor::{Device, Int, Tensor};
use hound::{SampleFormat, WavSpec, WavWriter};
use onnx_model::onnx_model;

#[onnx_model(
    "$ONNX_MODEL_EXAMPLES/kokoro/onnx/model.onnx",
    weights = "external",
    structs(Inputs, Outputs)
)]
struct Kokoro;

const FOLDER: &str = concat!(env!("ONNX_MODEL_EXAMPLES"), "/kokoro");
const STYLE_BYTES: usize = 256 * size_of::<f32>();
const WAV: WavSpec = WavSpec {
    channels: 1,
    sample_rate: 24_000,
    bits_per_sample: 32,
    sample_format: SampleFormat::Float,
};

fn main() -> Result<(), Box<dyn Error>> {
    let [phonemes, path] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("usage: speak PHONEMES WAV".into());
    };
    let tokenizer: serde_json::Value =
        serde_json::from_slice(&fs::read(format!("{FOLDER}/tokenizer.json"))?)?;
    let token = |phoneme: char| {
        let id = tokenizer["model"]["vocab"][phoneme.to_string()].as_i64();
        id.ok_or(format!("Kokoro knows no phoneme {phoneme:?}"))
    };
    let tokens = phonemes.chars().map(token).collect::<Result<Vec<_>, _>>()?;

    // A voice has a style for each length of utterance.
    let voice = fs::read(format!("{FOLDER}/voices/af_heart.bin"))?;
    let style = voice.chunks(STYLE_BYTES).nth(tokens.len()).ok_or("too many phonemes at once")?;
    let style = Vec::from_iter(style.as_chunks().0.iter().copied().map(f32::from_le_bytes));

    let device = Device::default();
    let kokoro = Kokoro::from_file(format!("{FOLDER}/onnx/model.onnx"), &device)?;
    let padded = [&[0], &tokens[..], &[0]].concat();
    let start = Instant::now();
    let Outputs { waveform } = kokoro.try_forward(Inputs {
        input_ids: Tensor::<1, Int>::from_ints(&padded[..], &device).unsqueeze(),
        style: Tensor::<1>::from_floats(&style[..], &device).unsqueeze(),
        speed: Tensor::ones([1], &device),
    })?;
    eprintln!("{:.3} s in the model", start.elapsed().as_secs_f64());

    let mut writer = WavWriter::create(path, WAV)?;
    for sample in waveform.into_data().iter::<f32>() {
        writer.write_sample(sample)?;
    }
    Ok(writer.finalize()?)
}
