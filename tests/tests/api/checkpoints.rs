//! Saved weights meet another checkpoint of the same graph, whose scale is no parameter.

use std::fs;
use std::path::PathBuf;

use burn::module::Module;
use burn::store::{BurnpackStore, ModuleSnapshot, SafetensorsStore};
use burn::tensor::{Device, Tensor};
use onnx_model::{DynamicModel, onnx_model};

use crate::floats;
use crate::recording::model_path;

#[onnx_model("models/weights/checkpoint_1.onnx")]
struct First;

#[onnx_model("models/weights/checkpoint_2.onnx")]
struct Second;

#[derive(Module, Debug)]
struct Outer<M: Module> {
    inner: M,
}

const REFUSAL: &str = "the weights are of another checkpoint, in which the constant";

fn input() -> Tensor<2> {
    Tensor::ones([1, 64], &Device::flex())
}

/// The module's weights as a record, and through each of the two stores.
fn saved(name: &str, module: &impl Module) -> [PathBuf; 3] {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("checkpoints").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let files = ["record.bpk", "store.bpk", "store.safetensors"].map(|file| folder.join(file));
    module.clone().save_file(&files[0]).unwrap();
    module.save_into(&mut BurnpackStore::from_file(&files[1])).unwrap();
    module.save_into(&mut SafetensorsStore::from_file(&files[2])).unwrap();
    files
}

/// The outcome of each of Burn's loaders, on each file that it reads.
fn through_burn<M: Module>(module: &M, files: &[PathBuf]) -> Vec<Result<M, String>> {
    let mut outcomes = Vec::new();
    for file in files {
        let mut loaded = module.clone();
        let outcome = if file.extension().unwrap() == "bpk" {
            outcomes.push(module.clone().try_load_file(file).map_err(|it| it.to_string()));
            loaded.load_from(&mut BurnpackStore::from_file(file)).map_err(|it| it.to_string())
        } else {
            loaded.load_from(&mut SafetensorsStore::from_file(file)).map_err(|it| it.to_string())
        };
        outcomes.push(outcome.map(|_| loaded));
    }
    outcomes
}

#[track_caller]
fn assert_refused<M: Module>(module: &M, files: &[PathBuf]) {
    for outcome in through_burn(module, files) {
        let error = outcome.unwrap_err();
        assert!(error.contains(REFUSAL), "{error}");
    }
}

#[test]
fn another_checkpoints_weights_are_refused() {
    let device = Device::flex();
    let files = saved("other", &First::default());
    for file in &files {
        let error = Second::from_file(file, &device).unwrap_err().to_string();
        assert!(error.contains(&format!("{REFUSAL} \"scale\"")), "{error}");
    }
    assert_refused(&Second::default(), &files);
    let dynamic = DynamicModel::from_file(model_path("weights/checkpoint_2.onnx"), &device);
    assert_refused(&dynamic.unwrap(), &files);
    let nested = saved("nested", &Outer { inner: First::default() });
    assert_refused(&Outer { inner: Second::default() }, &nested);
}

#[test]
fn a_checkpoints_own_weights_load() {
    let (net, device) = (First::default(), Device::flex());
    let (files, expected) = (saved("own", &net), floats(net.forward(input())));
    let from_files = files.iter().map(|file| Ok(First::from_file(file, &device).unwrap()));
    let by_burn = [through_burn(&net, &files), through_burn(&First::default(), &files)];
    for loaded in from_files.chain(by_burn.into_iter().flatten()) {
        assert_eq!(floats(loaded.unwrap().forward(input())), expected);
    }
}

#[test]
fn files_without_a_table_of_scalars_load_and_can_be_saved_again() {
    #[onnx_model("models/weights/original.onnx")]
    struct Net;

    let device = Device::flex();
    let result = |net: &Net| floats(net.forward(Tensor::ones([1, 80], &device)));
    let expected = result(&Net::from_file(model_path("weights/tuned.onnx"), &device).unwrap());
    let files = ["weights/tuned.bpk", "weights/tuned.safetensors"].map(model_path);
    let from_files = files.iter().map(|file| Ok(Net::from_file(file, &device).unwrap()));
    for loaded in from_files.chain(through_burn(&Net::default(), &files)) {
        let loaded = loaded.unwrap();
        assert_eq!(result(&loaded), expected);
        for again in through_burn(&Net::default(), &saved("again", &loaded)) {
            assert_eq!(result(&again.unwrap()), expected);
        }
    }
}

#[test]
fn the_table_of_scalars_is_pinned() {
    #[onnx_model("models/weights/original.onnx")]
    struct Net;

    let tensors = Net::default().collect(None, None, false);
    let table = tensors.into_iter().find(|it| it.name == "onnx_model.scalars").unwrap();
    let table = burn::store::bridge::into_data(table).unwrap();
    // A hash of "gain", and the number 2.
    let words: Vec<i32> = table.iter().collect();
    assert_eq!(words, [-2_140_447_599, 365_131_519, 0, 0x4000_0000]);
}
