//! Prints the words in a WAV file, by Whisper and beam search. The tokens and the time go to
//! standard error.

mod audio;
mod spectrogram;

use std::num::NonZero;
use std::time::{Duration, Instant};

use burn::tensor::activation::log_softmax;
use burn::tensor::{Device, Tensor, TensorData, s};
use onnx_model::onnx_model;
use tokenizers::Tokenizer;

#[onnx_model("$ONNX_MODEL_EXAMPLES/whisper/onnx/encoder_model.onnx", outputs("last_hidden_state"))]
struct Encoder;

#[onnx_model(
    "$ONNX_MODEL_EXAMPLES/whisper/onnx/decoder_model_merged.onnx",
    outputs("logits", "present.*"),
    state("past_key_values.*" = "present.*", "use_cache_branch" = true),
    structs(Inputs, Outputs)
)]
struct Decoder;

const TOKENIZER: &str = concat!(env!("ONNX_MODEL_EXAMPLES"), "/whisper/tokenizer.json");
const EMPTY_CACHE: &[(&str, usize)] =
    &[("batch_size", 1), ("past_decoder_sequence_length", 0), ("encoder_sequence_length_out", 0)];
/// The decoder knows no later position.
const MAX_TOKENS: usize = 448;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let path = args.next().ok_or("usage: transcribe WAV [BEAMS [LANGUAGE]]")?;
    let width = args.next().map_or(Ok(5), |text| text.parse().map(NonZero::get))?;
    let language = args.next().unwrap_or("en".into());
    let samples = audio::read(&path, spectrogram::RATE).map_err(|it| format!("{path}: {it}"))?;

    let (tokenizer, device) = (Tokenizer::from_file(TOKENIZER)?, Device::default());
    let special = |name: &str| {
        tokenizer.token_to_id(&format!("<|{name}|>")).ok_or(format!("Whisper knows no {name:?}"))
    };
    let prompt = ["startoftranscript", &language, "transcribe", "notimestamps"].map(special);
    let search = Search {
        decoder: Decoder::new(&device),
        prompt: prompt.into_iter().collect::<std::result::Result<_, _>>()?,
        end: special("endoftext")?,
        width,
    };

    let (encoder, mut time) = (Encoder::new(&device), Duration::ZERO);
    for piece in samples.chunks(spectrogram::SAMPLES) {
        let features = Tensor::from_data(spectrogram::log_mel(piece)?, &device);
        let start = Instant::now();
        let tokens = search.run(encoder.try_forward(features)?)?;
        time += start.elapsed();
        println!("{}", tokenizer.decode(&tokens, true)?.trim());
        eprintln!("{tokens:?}");
    }
    eprintln!("{:.3} s in the models and the search", time.as_secs_f64());
    Ok(())
}

struct Search {
    decoder: Decoder,
    prompt: Vec<u32>,
    /// The last token of a text. Only tokens that are no text have greater numbers.
    end: u32,
    width: usize,
}

impl Search {
    /// The likeliest tokens for what the encoder heard. A beam is its tokens and their log
    /// probability.
    fn run(&self, heard: Tensor<3>) -> Result<Vec<u32>> {
        let mut cache = self.decoder.state(EMPTY_CACHE)?;
        let (mut beams, mut ended) = (vec![(self.prompt.clone(), 0.0)], vec![]);
        let mut new = TensorData::new(self.prompt.clone(), [1, self.prompt.len()]);
        while ended.len() < self.width && beams[0].0.len() < MAX_TOKENS {
            let inputs = Inputs {
                input_ids: Tensor::from_data(new, &heard.device()),
                encoder_hidden_states: heard.clone().expand([beams.len() as i32, -1, -1]),
            };
            let Outputs { logits } = self.decoder.step(&mut cache, inputs)?;
            let scores = log_softmax(logits.slice(s![.., -1, ..=self.end as usize]), 2);
            let (mut next, mut rows, mut last) = (vec![], vec![], vec![]);
            for (row, token, score) in likeliest(&beams, scores, 2 * self.width)? {
                if next.len() == self.width {
                    break;
                } else if token == self.end {
                    ended.push((beams[row].0.clone(), score));
                } else {
                    next.push(([&beams[row].0[..], &[token]].concat(), score));
                    rows.push(row);
                    last.push(token);
                }
            }
            cache.select(&rows)?;
            (beams, new) = (next, TensorData::new(last, [rows.len(), 1]));
        }
        let mean = |(tokens, score): &Beam| score / (tokens.len() + 1 - self.prompt.len()) as f32;
        let best = ended.iter().max_by(|a, b| mean(a).total_cmp(&mean(b))).unwrap_or(&beams[0]);
        Ok(best.0[self.prompt.len()..].to_vec())
    }
}

type Beam = (Vec<u32>, f32);

/// The best `count` ways to go on, best first: a beam's row, a token, and the score with it.
fn likeliest(beams: &[Beam], scores: Tensor<3>, count: usize) -> Result<Vec<(usize, u32, f32)>> {
    let ([_, _, vocabulary], scores) = (scores.dims(), scores.into_data());
    let mut best: Vec<(usize, u32, f32)> = vec![];
    for (row, scores) in scores.as_slice::<f32>()?.chunks(vocabulary).enumerate() {
        for (token, score) in (0..).zip(scores.iter().map(|score| beams[row].1 + score)) {
            if best.len() < count || score > best[count - 1].2 {
                best.insert(best.partition_point(|it| it.2 >= score), (row, token, score));
                best.truncate(count);
            }
        }
    }
    Ok(best)
}
