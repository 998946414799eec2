//! Ranks sentences by how near their meaning is to a query's, by MiniLM.

use std::error::Error;

use burn::tensor::{Device, Int, Tensor, TensorData};
use onnx_model::onnx_model;
use tokenizers::{Encoding, PaddingParams, Tokenizer};

#[onnx_model("$ONNX_MODEL_EXAMPLES/minilm/model.onnx")]
struct MiniLm;

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let texts: Vec<String> = std::env::args().skip(1).collect();
    if texts.len() < 2 {
        return Err("usage: rank QUERY SENTENCE…".into());
    }
    let mut tokenizer = Tokenizer::from_bytes(include_bytes!(concat!(
        env!("ONNX_MODEL_EXAMPLES"),
        "/minilm/tokenizer.json"
    )))?;
    let encodings =
        tokenizer.with_padding(Some(PaddingParams::default())).encode_batch(texts.clone(), true)?;

    let device = Device::default();
    let batch = |field: fn(&Encoding) -> &[u32]| {
        let numbers: Vec<_> = encodings.iter().flat_map(field).copied().collect();
        Tensor::<2, Int>::from_data(
            TensorData::new(numbers, [texts.len(), encodings[0].len()]),
            &device,
        )
    };
    let mask = batch(Encoding::get_attention_mask);
    let tokens = MiniLm::new(&device).try_forward(
        batch(Encoding::get_ids),
        mask.clone(),
        batch(Encoding::get_type_ids),
    )?;

    // A sentence points where the sum of its tokens does.
    let sums = (tokens * mask.float().unsqueeze_dim(2)).sum_dim(1).squeeze_dim::<2>(1);
    let directions = sums.clone() / sums.square().sum_dim(1).sqrt();
    let cosines = (directions.clone() * directions.narrow(0, 0, 1)).sum_dim(1).into_data();

    let mut ranked: Vec<_> = cosines.iter::<f32>().zip(&texts).skip(1).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (cosine, sentence) in ranked {
        println!("{cosine:.4} {sentence}");
    }
    Ok(())
}
