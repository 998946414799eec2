//! Our program for `gpu.py`: `onnx-model-gpu-bench MODE FOLDER`, where the folder has a recorded case.
//!
//! `count` prints the counts of a steady run, and `generate` those of a decoder's step at several
//! lengths. `time` holds the dialogue that `programs.py` describes, and then checks the outputs.

use std::error::Error;
use std::io::stdin;
use std::path::Path;
use std::time::Instant;

use burn::tensor::{Device, Int, Tensor};
use onnx_model::{DynamicModel, State, Value};
use onnx_model_gpu_bench::Counts;
use onnx_model_harness::{Case, Model, Tolerance};

/// Autotune and the search for fusions have settled after so many.
const WARM_UP_RUNS: usize = 2;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, mode, folder, ..] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: onnx-model-gpu-bench count|generate|time FOLDER".into());
    };
    let device = Device::default();
    if mode == "generate" {
        return generate(folder, &device);
    }
    let case = Case { folder, inputs: &[], outputs: &[], tolerance: Tolerance::Model };
    let (model, inputs) =
        (Model::interpreted(folder, true, &device)?, case.input_values(0, &device));
    let run = || {
        let outputs = (model.run)(model.named(inputs.clone())).unwrap();
        device.sync().unwrap();
        drop(outputs);
    };
    if mode == "count" {
        (0..WARM_UP_RUNS).for_each(|_| run());
        let counts = Counts::of(&device, run);
        // A device tells of a failed launch only when its result is read.
        for (_, output) in (model.run)(model.named(inputs.clone()))? {
            output.to_data()?;
        }
        counts.print(&device);
        return Ok(());
    }
    for line in stdin().lines() {
        let time = |_| {
            let start = Instant::now();
            run();
            start.elapsed().as_secs_f64().to_string()
        };
        println!("{}", Vec::from_iter((0..line?.parse::<usize>()?).map(time)).join(" "));
    }
    // Last, so that the first run above has the whole warm-up in it.
    Ok(case.check_model(&model, &device)?)
}

/// For a decoder that onnxruntime-genai's builder wrote.
fn generate(folder: &str, device: &Device) -> Result<(), Box<dyn Error>> {
    let options = DynamicModel::options().state([("past_key_values.*", "present.*")]);
    let net = options.load_file(Path::new(folder).join("model.onnx"), device)?;
    let mut state =
        net.state(&[("batch_size", 1), ("past_sequence_length", 0), ("kv_cache_dim", 64)])?;
    let step = |state: &mut State, past: usize| {
        let (ids, mask) =
            (Tensor::<2, Int>::ones([1, 1], device), Tensor::<2, Int>::ones([1, past + 1], device));
        let inputs = [("input_ids", Value::from(ids)), ("attention_mask", mask.into())];
        Counts::of(device, || {
            let outputs = net.step(state, inputs).unwrap();
            device.sync().unwrap();
            drop(outputs);
        })
    };
    for past in 0..=24 {
        let counts = step(&mut state, past);
        if [5, 10, 11, 24].contains(&past) {
            print!("{past} ");
            counts.print(device);
        }
    }
    Ok(())
}
