//! Times a decoder that onnxruntime-genai's builder wrote, with its cache in a `State`.
//!
//! A line on the standard input has the tokens of context, the tokens of a step and the number of
//! steps. The answer is the seconds that the steps took.

use std::error::Error;
use std::io::stdin;
use std::path::Path;
use std::time::Instant;

use burn::tensor::{Device, Int, Tensor};
use onnx_model::{DynamicModel, State, Value};

pub fn serve(folder: &str, device: &Device) -> Result<(), Box<dyn Error>> {
    let options = DynamicModel::options().state([("past_key_values.*", "present.*")]);
    let net = options.load_file(Path::new(folder).join("model.onnx"), device)?;
    let step = |state: &mut State, past: usize, count: usize| {
        let ids = Tensor::<1, Int>::arange(past as i64..(past + count) as i64, device);
        let mask = Tensor::<2, Int>::ones([1, past + count], device);
        let inputs =
            [("input_ids", Value::from(ids.unsqueeze::<2>())), ("attention_mask", mask.into())];
        net.step(state, inputs)?.into_iter().try_for_each(|(_, logits)| crate::deliver(logits))
    };
    for line in stdin().lines() {
        let &[context, count, steps] = &crate::numbers(&line?)?[..] else {
            return Err("expected three numbers".into());
        };
        let mut state =
            net.state(&[("batch_size", 1), ("past_sequence_length", 0), ("kv_cache_dim", 64)])?;
        if context > 0 {
            step(&mut state, 0, context)?;
        }
        let start = Instant::now();
        for index in 0..steps {
            step(&mut state, context + index * count, count)?;
        }
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
