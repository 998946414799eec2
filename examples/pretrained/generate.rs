//! Streams SmolLM2's greedy answer to a question. The tokens and their rate go to standard error.

use std::io::{Write, stdout};
use std::time::Instant;

use burn::tensor::{Device, Int, Tensor};
use onnx_model::onnx_model;
use tokenizers::Tokenizer;

#[onnx_model("$ONNX_MODEL_EXAMPLES/smollm2_int4/model.onnx", weights = "external", state("past_key_values.*" = "present.*"))]
struct Int4;

#[onnx_model("$ONNX_MODEL_EXAMPLES/smollm2_f32/model.onnx", weights = "external", state("past_key_values.*" = "present.*"))]
struct F32;

const FOLDER: &str = env!("ONNX_MODEL_EXAMPLES");
const EMPTY_CACHE: &[(&str, usize)] =
    &[("batch_size", 1), ("past_sequence_length", 0), ("kv_cache_dim", 64)];
const MAX_TOKENS: usize = 200;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result<()> {
    let (args, device) = (Vec::from_iter(std::env::args().skip(1)), Device::default());
    match &args[..] {
        [precision, question] if precision == "int4" => {
            let net = Int4::from_file(format!("{FOLDER}/smollm2_int4/model.onnx"), &device)?;
            let mut cache = net.state(EMPTY_CACHE)?;
            answer(question, &device, |tokens, mask| Ok(net.step(&mut cache, tokens, mask)?))
        }
        [precision, question] if precision == "f32" => {
            let net = F32::from_file(format!("{FOLDER}/smollm2_f32/model.onnx"), &device)?;
            let mut cache = net.state(EMPTY_CACHE)?;
            answer(question, &device, |tokens, mask| Ok(net.step(&mut cache, tokens, mask)?))
        }
        _ => Err("usage: generate int4|f32 QUESTION".into()),
    }
}

/// `step` takes the new tokens and a mask over all so far, and gives the logits after each new one.
fn answer(
    question: &str,
    device: &Device,
    mut step: impl FnMut(Tensor<2, Int>, Tensor<2, Int>) -> Result<Tensor<3>>,
) -> Result<()> {
    let tokenizer = Tokenizer::from_file(format!("{FOLDER}/smollm2_int4/tokenizer.json"))?;
    let prompt = tokenizer.encode(
        format!("<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"),
        false,
    )?;
    let mut length = 0;
    let mut next_after = |tokens: &[u32]| -> Result<u32> {
        length += tokens.len();
        let logits = step(
            Tensor::<1, Int>::from_ints(tokens, device).unsqueeze(),
            Tensor::ones([1, length], device),
        )?;
        Ok(logits.narrow(1, tokens.len() - 1, 1).argmax(2).into_scalar())
    };

    let (mut token, mut tokens) = (next_after(prompt.get_ids())?, vec![]);
    let (mut text, start) = (tokenizer.decode_stream(true), Instant::now());
    while tokens.len() < MAX_TOKENS && Some(token) != tokenizer.token_to_id("<|im_end|>") {
        print!("{}", text.step(token)?.unwrap_or_default());
        stdout().flush()?;
        tokens.push(token);
        token = next_after(&[token])?;
    }
    println!();
    eprintln!(
        "{tokens:?}\n{:.1} tokens a second",
        tokens.len() as f64 / start.elapsed().as_secs_f64()
    );
    Ok(())
}
