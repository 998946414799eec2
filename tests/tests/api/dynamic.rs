//! `DynamicModel`, beside the macro. The recorded cases hold their results equal.

use std::path::PathBuf;
use std::{fs, thread};

use burn::module::Module;
use burn::store::{ModuleSnapshot, SafetensorsStore};
use burn::tensor::{Device, Int, Tensor};
use onnx_model::{Attributes, DynamicModel, DynamicOptions, Error, Extent, Value, onnx_model};

use crate::{Linear, floats};

fn ones<const D: usize>(shape: [usize; D]) -> Value {
    Tensor::<D>::ones(shape, &Device::flex()).into()
}

fn numbers(outputs: &[(&str, Value)]) -> Vec<f32> {
    outputs[0].1.to_data().unwrap().iter().collect()
}

fn load(options: &DynamicOptions, name: &str) -> Result<DynamicModel, Error> {
    options.load_file(format!("models/{name}.onnx"), &Device::flex())
}

fn linear() -> DynamicModel {
    load(&DynamicModel::options(), "linear").unwrap()
}

fn scratch(name: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("dynamic").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

#[test]
fn it_describes_itself_as_the_macro_does() {
    #[onnx_model("models/boundary.onnx")]
    struct Net;

    let net = DynamicModel::from_bytes(fs::read("models/boundary.onnx").unwrap(), &Device::flex());
    let net = net.unwrap();
    assert_eq!((net.inputs(), net.outputs()), (Net::INPUTS, Net::OUTPUTS));
    assert_eq!(net.metadata(), Net::METADATA);
    assert_eq!(linear().metadata(), Linear::METADATA);
    assert_eq!(
        linear().to_string().replace("DynamicModel", "Linear"),
        Linear::default().to_string()
    );
}

#[test]
fn loading_a_model_again_stores_no_name_again() {
    let [first, second] = [(); 2].map(|()| linear().inputs()[0]);
    assert!(std::ptr::eq(first.name(), second.name()));
    assert!(std::ptr::eq(first.shape().unwrap(), second.shape().unwrap()));
}

#[test]
fn bad_inputs_give_the_macros_errors() {
    let twice = vec![("features", ones([1, 2])), ("features", ones([1, 2]))];
    for inputs in [vec![], vec![("other", ones([1, 2]))], vec![("features", ones([1, 5]))], twice] {
        assert_eq!(
            linear().run(inputs.clone()).unwrap_err(),
            Linear::default().run(inputs).unwrap_err()
        );
    }
}

#[test]
fn a_wrong_file_is_an_error_that_names_the_cause() {
    let error =
        |path: &str| DynamicModel::from_file(path, &Device::flex()).unwrap_err().to_string();
    for (path, cause) in [
        ("models/none.onnx", "the file was not found"),
        ("models", "not an ONNX model but a folder"),
        ("models/weights/tuned.safetensors", "safetensors"),
        ("models/unsupported.onnx", "unsupported operators"),
    ] {
        assert!(
            error(path).starts_with(&format!("cannot load {path:?}: "))
                && error(path).contains(cause)
        );
    }
    let bytes = fs::read("models/external.onnx").unwrap();
    let error = DynamicModel::from_bytes(bytes, &Device::flex()).unwrap_err().to_string();
    assert!(error.contains("which only `from_file` can find"), "{error}");
}

#[test]
fn the_files_may_go_once_it_has_loaded() {
    #[onnx_model("models/external.onnx")]
    struct Net;

    let folder = scratch("gone");
    for name in ["external.onnx", "external.data"] {
        fs::copy(format!("models/{name}"), folder.join(name)).unwrap();
    }
    let net = DynamicModel::from_file(folder.join("external.onnx"), &Device::flex()).unwrap();
    for name in ["external.onnx", "external.data"] {
        fs::write(folder.join(name), "").unwrap();
    }
    let size = |extent: &Extent| if let Extent::Fixed(size) = *extent { size } else { 1 };
    let shape: Vec<_> = Net::INPUTS[0].shape().unwrap().iter().map(size).collect();
    let data = burn::tensor::TensorData::ones::<f32, _>(shape);
    let inputs = [(Net::INPUTS[0].name(), Value::from_data(data, &Device::flex()).unwrap())];
    assert_eq!(
        numbers(&net.run(inputs.clone()).unwrap()),
        numbers(&Net::default().run(inputs).unwrap())
    );
}

#[test]
fn saved_weights_load_both_ways() {
    #[onnx_model("models/weights/original.onnx")]
    struct Net;

    let (device, inputs) = (Device::flex(), [(Net::INPUTS[0].name(), ones([1, 80]))]);
    let tuned = load(&DynamicModel::options(), "weights/tuned").unwrap();
    let expected = numbers(&tuned.run(inputs.clone()).unwrap());
    let mut net = load(&DynamicModel::options(), "weights/original").unwrap();
    assert_ne!(numbers(&net.run(inputs.clone()).unwrap()), expected);
    net.load_from(&mut SafetensorsStore::from_file("models/weights/tuned.safetensors")).unwrap();
    assert_eq!(numbers(&net.run(inputs.clone()).unwrap()), expected);

    let file = scratch("saved").join("tuned.safetensors");
    tuned.save_into(&mut SafetensorsStore::from_file(&file)).unwrap();
    assert_eq!(numbers(&Net::from_file(file, &device).unwrap().run(inputs).unwrap()), expected);
}

#[test]
fn gradients_reach_its_inputs_after_train() {
    let net = linear().train();
    let x = Tensor::<2>::ones([1, 2], &Device::flex().autodiff()).require_grad();
    let (_, y) = net.run([("features", x.clone().into())]).unwrap().remove(0);
    let gradients = Tensor::<2>::try_from(y).unwrap().sum().backward();
    assert_eq!(floats(x.grad(&gradients).unwrap()), [8.0, 20.0]);
    assert_eq!(net.num_params(), Linear::default().num_params());
}

#[test]
fn threads_share_one() {
    let net = linear();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert_eq!(
                    numbers(&net.run([("features", ones([1, 2]))]).unwrap()),
                    [11.0, 0.0, 18.0]
                );
            });
        }
    });
}

#[test]
fn it_has_the_options_dims_outputs_and_ops() {
    let options = DynamicModel::options().dims([("batch", 1)]).outputs(["product", "scores"]);
    let net = load(&options, "linear").unwrap();
    assert_eq!(net.inputs()[0].shape().unwrap(), [Extent::Fixed(1), Extent::Fixed(2)]);
    assert_eq!(numbers(&net.run([("features", ones([1, 2]))]).unwrap()), [5.0, 7.0, 9.0]);
    let error = load(&options.outputs(["scores"]), "linear").unwrap_err();
    assert!(error.to_string().ends_with("\"scores\" is given twice"));

    let factor = -1.0;
    let scale = move |mut inputs: Vec<Value>, _: &Attributes| {
        Tensor::<2>::try_from(inputs.remove(0)).map(|x| vec![x.mul_scalar(factor).into()])
    };
    let net = load(&DynamicModel::options().op("Relu", scale), "linear").unwrap();
    assert_eq!(numbers(&net.run([("features", ones([1, 2]))]).unwrap()), [-11.0, 26.0, -18.0]);
}

#[test]
fn a_state_steps_as_the_macros_does_and_passes_between_the_two() {
    #[onnx_model("models/cache.onnx", state("past.*" = "present.*"))]
    struct Net;

    let net = load(&DynamicModel::options().state([("past.*", "present.*")]), "cache").unwrap();
    let mut state = net.state(&[("batch", 2), ("past", 0), ("past.total:0", 1)]).unwrap();
    let key = Tensor::<4>::ones([2, 2, 1, 40], &Device::flex());
    let pick = Tensor::<1, Int>::from_ints([0], &Device::flex());
    let names: Vec<_> = net
        .inputs()
        .iter()
        .map(onnx_model::Port::name)
        .filter(|it| state.get(it).is_none())
        .collect();
    let inputs = [(names[1], pick.clone().into()), (names[0], key.clone().into())];
    let mut twin = state.clone();
    for _ in 0..3 {
        let expected = floats(Net::default().step(&mut twin, key.clone(), pick.clone()).unwrap());
        assert_eq!(numbers(&net.step(&mut state, inputs.clone()).unwrap()), expected);
        std::mem::swap(&mut state, &mut twin);
    }
    assert!(linear().state(&[]).unwrap_err().to_string().contains("without the option `state`"));
}
