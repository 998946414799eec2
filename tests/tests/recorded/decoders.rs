//! The language models that `tests/generators/decoders.py` has built, stepped through their state.

use std::path::Path;
use std::{env, fs};

use burn::tensor::Device;
use onnx_model::__private::recorded_tensor;
use onnx_model::{DynamicModel, Value};
use onnx_model_file::proto::TensorProto;
use onnx_model_file::{Bytes, case};
use onnx_model_harness::{Recorded, Tolerance};
use prost::Message;

fn tensors(folder: &Path, kind: &str) -> Vec<(String, Value)> {
    let files = case::files(folder, kind).into_iter().map(|file| fs::read(file).unwrap());
    let named = |bytes| {
        let tensor = TensorProto::decode(Bytes::from(bytes)).unwrap();
        (tensor.name.clone(), recorded_tensor(&tensor, &Device::flex()).unwrap())
    };
    files.map(named).collect()
}

fn check(folder: &Path) -> Result<(), String> {
    let step = |index| folder.join(format!("test_data_set_{index}"));
    let is_state = |(name, _): &(String, Value)| name.starts_with("past");
    let zeros = Vec::from_iter(tensors(&step(0), "input").into_iter().filter(is_state));
    let feeder = |name: &str| format!("present.{}", name.split_once('.').unwrap().1);
    let options =
        DynamicModel::options().state(zeros.iter().map(|(name, _)| (name.clone(), feeder(name))));
    let model = options.load_file(folder.join("model.onnx"), &Device::flex()).unwrap();
    let is_quantized = folder.to_string_lossy().ends_with("int4");
    let tolerance = if is_quantized { Tolerance::QuantizedModel } else { Tolerance::Model };

    // A sliding cache may have slack, as ONNX Runtime's had, or start empty.
    for room in [7, 0] {
        let sizes = [("batch_size", 1), ("past_sequence_length", 0), ("kv_cache_dim", 32)];
        let sliding = [&sizes[..], &[("past_sliding_length", room)]].concat();
        let mut state = model.state(&sliding).or_else(|_| model.state(&sizes)).unwrap();
        for index in 0..=20 {
            let inputs =
                tensors(&step(index), "input").into_iter().filter(|input| !is_state(input));
            let found = model.step(&mut state, inputs).map_err(|error| error.to_string())?;
            let expected = Recorded::of(&tensors(&step(index), "output")[0].1);
            let compared = tolerance.compare(&Recorded::of(&found[0].1), &expected);
            compared.map_err(|error| format!("step {index}: {error}"))?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "run scripts/check-exporters.sh"]
fn agree_with_onnx_runtime() {
    let entries = fs::read_dir(env::var("ONNX_MODEL_DECODERS").unwrap()).unwrap();
    let folders = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    let failures =
        Vec::from_iter(folders.iter().filter_map(|folder| Some((folder, check(folder).err()?))));
    assert!(!folders.is_empty() && failures.is_empty(), "{failures:#?}");
}
