//! `from_file`, `from_bytes` and saving. The files in `models/weights/` pin the format of saved
//! weights.

use std::fs;
use std::path::{Path, PathBuf};

use burn::module::{Module, Param};
use burn::store::burn_pack::{self, Writer};
use burn::store::{BurnpackStore, ModuleSnapshot, SafetensorsStore, bridge};
use burn::tensor::{DType, Device, Tensor, TensorData};
use onnx_model::onnx_model;

use crate::floats;
use crate::recording::{Recording, model_path};

#[onnx_model("models/weights/original.onnx", weights = "embedded")]
struct Embedded;

#[onnx_model("models/weights/original.onnx", weights = "external")]
struct External;

/// All its initializers are in a file that is not there.
#[onnx_model("models/weights/split.onnx", weights = "external")]
struct Split;

fn path(name: &str) -> PathBuf {
    model_path("weights").join(name)
}

fn scratch(name: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("loading").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// A folder in which `split.onnx` has its data.
fn reunited(name: &str) -> PathBuf {
    let folder = scratch(name);
    fs::copy(path("split.onnx"), folder.join("split.onnx")).unwrap();
    fs::copy(path("split.data"), folder.join("absent.data")).unwrap();
    folder
}

fn input(device: &Device) -> Tensor<2> {
    Recording::open("weights/recorded").tensor("x", device)
}

#[track_caller]
fn assert_result_of(weights: &str, found: Tensor<2>) {
    Recording::open("weights/recorded").assert_matches(weights, found);
}

/// `tuned.safetensors` after an edit, as burnpack.
fn edited(edit: impl FnOnce(&mut Recording)) -> Vec<u8> {
    let mut saved = Recording::open("weights/tuned");
    edit(&mut saved);
    let tensors = saved.0.into_iter().map(|(name, data)| bridge::from_data(data, name, None));
    Writer::new(tensors.collect()).into_bytes().unwrap().to_vec()
}

fn with_tensor(name: &str, data: impl Into<TensorData>) -> Vec<u8> {
    edited(|saved| drop(saved.0.insert(name.to_owned(), data.into())))
}

fn listing(module: &impl Module) -> Vec<String> {
    let line = |tensor: burn_pack::Tensor| {
        format!("{} {:?}{:?}", tensor.name, tensor.dtype, tensor.shape.as_slice())
    };
    let mut lines = Vec::from_iter(module.collect(None, None, false).into_iter().map(line));
    lines.sort();
    lines
}

#[test]
fn every_format_loads_from_a_file_and_from_bytes() {
    let files = [
        ("original.onnx", "original"),
        ("tuned.onnx", "tuned"),
        ("tuned.bpk", "tuned"),
        ("tuned.safetensors", "tuned"),
    ];
    // The name says nothing of the format.
    let folder = scratch("formats");
    for device in [Device::flex(), Device::flex().autodiff()] {
        for (file, weights) in files {
            let (bytes, unnamed) = (fs::read(path(file)).unwrap(), folder.join("weights"));
            fs::write(&unnamed, &bytes).unwrap();
            assert_result_of(
                weights,
                Embedded::from_file(&unnamed, &device).unwrap().forward(input(&device)),
            );
            assert_result_of(
                weights,
                External::from_file(&unnamed, &device).unwrap().forward(input(&device)),
            );
            assert_result_of(
                weights,
                Embedded::from_bytes(&bytes, &device).unwrap().forward(input(&device)),
            );
            assert_result_of(
                weights,
                External::from_bytes(bytes, &device).unwrap().forward(input(&device)),
            );
        }
    }
}

#[test]
fn a_loaded_model_gives_the_same_bits_as_an_embedded_one() {
    let device = Device::flex();
    let saved = Embedded::new(&device).into_record().into_bytes().unwrap().to_vec();
    for bytes in [fs::read(path("original.onnx")).unwrap(), saved] {
        let loaded = External::from_bytes(bytes, &device).unwrap();
        assert_eq!(
            floats(loaded.forward(input(&device))),
            floats(Embedded::new(&device).forward(input(&device)))
        );
    }
}

#[test]
fn names_types_and_shapes_are_pinned() {
    let expected = [
        "/encoder/layer.0/weight F32[80, 4]",
        "encoder.codes I8[4, 4]",
        "encoder.scale F32[1]",
        "head.bias F16[4]",
        "head.nibbles I8[4]",
        "head.scale F32[1]",
        "head.sparse F32[4]",
        "head/shift F32[4]",
    ];
    assert_eq!(
        listing(&Embedded::default()),
        [&expected[..], &["onnx_model.scalars I32[1, 4]"]].concat()
    );
    assert_eq!(
        listing(&External::from_file(path("tuned.bpk"), &Device::flex()).unwrap()),
        expected
    );
}

#[test]
fn external_data_is_found_at_run_time_and_saved_whole() {
    let (folder, device) = (reunited("split"), Device::flex());
    let model = folder.join("split.onnx");
    assert_result_of(
        "tuned",
        Embedded::from_file(&model, &device).unwrap().forward(input(&device)),
    );

    let net = Split::from_file(&model, &device).unwrap();
    assert_result_of("tuned", net.forward(input(&device)));
    let constants = Vec::from_iter(
        listing(&net).into_iter().filter(|line| !listing(&Embedded::default()).contains(line)),
    );
    assert_eq!(constants, ["gain F32[1]", "mask Bool(Native)[80]", "order I64[80]"]);

    net.save_into(&mut BurnpackStore::from_file(folder.join("net.bpk"))).unwrap();
    net.save_into(&mut SafetensorsStore::from_file(folder.join("net.safetensors"))).unwrap();
    drop(net);
    fs::remove_file(folder.join("absent.data")).unwrap();
    for device in [Device::flex(), Device::flex().autodiff()] {
        for saved in ["net.bpk", "net.safetensors"] {
            assert_result_of(
                "tuned",
                Split::from_file(folder.join(saved), &device).unwrap().forward(input(&device)),
            );
        }
    }
}

#[test]
fn external_data_that_is_short_missing_or_elsewhere_is_refused() {
    let folder = reunited("refused");
    let (model, data) = (folder.join("split.onnx"), folder.join("absent.data"));
    let assert_refused = |message: &str| {
        let error = Split::from_file(&model, &Device::flex()).unwrap_err().to_string();
        assert!(
            error.contains(&format!("tensor \"/encoder/layer.0/weight\": {message}")),
            "{error}"
        );
    };
    fs::write(&data, [0; 100]).unwrap();
    assert_refused("it ends at byte 1280 of \"absent.data\", which has only 100");
    fs::remove_file(&data).unwrap();
    assert_refused("cannot read its external data \"absent.data\": ");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(path("split.data"), &data).unwrap();
        assert_refused("its external data \"absent.data\" is outside the model's folder");
    }
}

#[test]
fn a_cut_model_loads_from_the_files_of_the_whole() {
    #[onnx_model("models/weights/original.onnx", weights = "external", outputs("features": 2))]
    struct Cut;
    #[onnx_model("models/weights/tuned.onnx", outputs("features": 2))]
    struct Expected;

    let device = Device::flex();
    // The last two differ only in the part that is cut off.
    for file in ["tuned.onnx", "tuned.bpk", "tuned.safetensors", "missing.onnx", "other_gain.onnx"]
    {
        let net = Cut::from_file(path(file), &device).unwrap();
        assert_eq!(
            floats(net.forward(input(&device))),
            floats(Expected::new(&device).forward(input(&device)))
        );
        assert_eq!(listing(&net).len(), 3);
    }
}

#[test]
fn an_unfit_file_is_an_error_that_names_the_cause() {
    let changed =
        "it is no parameter, and differs from the one compiled in; build the model from this file";
    let other_graph = "it has another graph than the one that the model was built from";
    let read = |name| fs::read(path(name)).unwrap();
    let cases: [(Vec<u8>, &str); _] = [
        (read("../linear.onnx"), other_graph),
        (read("other_slope.onnx"), other_graph),
        (read("other_gain.onnx"), &format!("tensor \"gain\": {changed}")),
        (read("other_order.onnx"), &format!("tensor \"order\": {changed}")),
        (read("missing.onnx"), "tensor \"head.bias\": it is missing"),
        (
            read("misshapen.onnx"),
            "tensor \"encoder.codes\": expected i8 of shape [4, 4], found i8 of shape [2, 8]",
        ),
        (
            read("split.onnx"),
            "tensor \"/encoder/layer.0/weight\": its data is in the file \"absent.data\", which \
             only `from_file` can find",
        ),
        (vec![], "not an ONNX model but an empty file; download or export it again"),
        (
            edited(|saved| drop(saved.0.remove("head/shift"))),
            "tensor \"head/shift\": it is missing",
        ),
        (
            with_tensor("head/shift", [[1f32; 2]; 2]),
            "tensor \"head/shift\": expected shape [4], found [2, 2]",
        ),
        (with_tensor("head/shift", [1i32; 4]), "tensor \"head/shift\": expected f32, found i32"),
        (
            with_tensor("head.nibbles", [0i8, 7, 8, 0]),
            "tensor \"head.nibbles\": expected i4, found the number 8",
        ),
        (
            with_tensor("head.bias", [1f32, -70_000.0, f32::INFINITY, 0.0]),
            "tensor \"head.bias\": expected f16, found the number -70000",
        ),
        (
            with_tensor("head/shift", [2f64.powi(128); 4]),
            "tensor \"head/shift\": expected f32, found the number 340282366920938500000000000000000000000",
        ),
        (with_tensor("tail.bias", [1f32]), "tensor \"tail.bias\": the model has no such parameter"),
    ];
    for (bytes, message) in cases {
        let error = External::from_bytes(bytes, &Device::flex()).unwrap_err();
        assert_eq!(error.to_string(), format!("cannot load the weights: {message}"));
    }
    for name in ["other_slope.onnx", "no such file", "."] {
        let error = External::from_file(path(name), &Device::flex()).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("cannot load \"{}\": ", path(name).display())),
            "{error}"
        );
    }
}

#[test]
fn a_truncated_file_never_loads() {
    for file in ["tuned.onnx", "tuned.bpk", "tuned.safetensors"] {
        let bytes = fs::read(path(file)).unwrap();
        for len in (0..bytes.len()).rev().step_by(23) {
            assert!(
                External::from_bytes(&bytes[..len], &Device::flex()).is_err(),
                "{len} bytes of {file}"
            );
        }
    }
}

#[test]
fn weights_of_another_width_are_converted() {
    let widened = edited(|saved| {
        for data in saved.0.values_mut() {
            *data = data.clone().convert_dtype(if data.dtype().is_float() {
                DType::F64
            } else {
                DType::I32
            });
        }
    });
    let net = External::from_bytes(widened, &Device::flex()).unwrap();
    assert_result_of("tuned", net.forward(input(&Device::flex())));
    assert_eq!(listing(&net), listing(&Embedded::default()));
}

#[test]
fn burns_adapter_halves_the_weights_that_train() {
    let adapter = Box::new(burn::store::HalfPrecisionAdapter::new());
    let saved = Embedded::default().collect(None, Some(adapter), false);
    let dtype = |name| saved.iter().find(|tensor| tensor.name == name).unwrap().dtype;
    assert_eq!(["/encoder/layer.0/weight", "encoder.scale"].map(dtype), [DType::F16, DType::F32]);
}

#[test]
fn a_model_inside_a_module_is_saved_under_its_field() {
    #[derive(Module, Debug)]
    struct Outer {
        inner: External,
        own: Param<Tensor<1>>,
    }

    let (folder, device) = (scratch("nested"), Device::flex());
    let outer = |file| Outer {
        inner: External::from_file(path(file), &device).unwrap(),
        own: Param::from_data([1.0], &device),
    };
    let names = listing(&outer("tuned.onnx"));
    assert_eq!([&names[0], &names[9]], ["inner./encoder/layer.0/weight F32[80, 4]", "own F32[1]"]);

    outer("tuned.onnx").save_file(folder.join("outer.bpk")).unwrap();
    let loaded = outer("original.onnx").try_load_file(folder.join("outer.bpk")).unwrap();
    assert_result_of("tuned", loaded.inner.forward(input(&device)));

    let store = || SafetensorsStore::from_file(folder.join("outer.safetensors"));
    outer("tuned.onnx").save_into(&mut store()).unwrap();
    let mut loaded = outer("original.onnx");
    loaded.load_from(&mut store()).unwrap();
    assert_result_of("tuned", loaded.inner.forward(input(&device)));
}

#[test]
fn a_failed_save_leaves_the_old_file_whole() {
    /// Stands for a device that fails when the writer has come to this tensor.
    #[derive(Clone)]
    struct Unreadable;

    impl burn::store::ModuleAdapter for Unreadable {
        fn adapt(
            &self,
            tensor: burn_pack::Tensor,
            _: burn::store::ModuleContext,
        ) -> burn_pack::Tensor {
            let fail = || Err(burn_pack::Error::IoError("the device is lost".to_owned()));
            if tensor.name == "head.bias" {
                bridge::deferred(tensor.name, tensor.dtype, tensor.shape, None, fail)
            } else {
                tensor
            }
        }

        fn clone_box(&self) -> Box<dyn burn::store::ModuleAdapter> {
            Box::new(Self)
        }
    }

    let (folder, net) = (scratch("failed"), Embedded::default());
    let [burnpack, safetensors] = ["tuned.bpk", "tuned.safetensors"].map(|name| {
        fs::copy(path(name), folder.join(name)).unwrap();
        folder.join(name)
    });
    let errors = [
        net.save_into(
            &mut BurnpackStore::from_file(&burnpack).overwrite(true).with_to_adapter(Unreadable),
        )
        .map_err(|error| error.to_string()),
        net.save_into(
            &mut SafetensorsStore::from_file(&safetensors)
                .overwrite(true)
                .with_to_adapter(Unreadable),
        )
        .map_err(|error| error.to_string()),
    ];
    assert!(errors.into_iter().all(|error| error.unwrap_err().contains("the device is lost")));
    assert_eq!(fs::read(burnpack).unwrap(), fs::read(path("tuned.bpk")).unwrap());
    assert_eq!(fs::read(safetensors).unwrap(), fs::read(path("tuned.safetensors")).unwrap());
    assert_eq!(fs::read_dir(folder).unwrap().count(), 2);
}

#[test]
#[cfg(unix)]
fn saving_over_its_file_does_not_reach_a_loaded_model() {
    let (file, device) = (scratch("replaced").join("net.bpk"), Device::flex());
    fs::copy(path("tuned.bpk"), &file).unwrap();
    let before = External::from_file(&file, &device).unwrap();
    Embedded::new(&device).save_file(&file).unwrap();
    assert_result_of("tuned", before.forward(input(&device)));
    assert_result_of(
        "original",
        External::from_file(&file, &device).unwrap().forward(input(&device)),
    );
}

#[test]
fn a_loaded_model_does_not_depend_on_its_files() {
    let spoilers: [fn(&Path); 3] = [
        |file| fs::write(file, vec![0x3c; fs::read(file).unwrap().len()]).unwrap(),
        |file| fs::write(file, []).unwrap(),
        |file| fs::remove_file(file).unwrap(),
    ];
    let device = Device::flex();
    for (spoil, runs_first) in
        spoilers.into_iter().flat_map(|spoil| [(spoil, false), (spoil, true)])
    {
        let folder = reunited("spoiled");
        let nets = ["tuned.onnx", "tuned.bpk", "tuned.safetensors"].map(|name| {
            fs::copy(path(name), folder.join(name)).unwrap();
            External::from_file(folder.join(name), &device).unwrap()
        });
        let split = Split::from_file(folder.join("split.onnx"), &device).unwrap();
        let original = || External::from_file(path("original.onnx"), &device).unwrap();
        let mut by_burn = [original().load_file(folder.join("tuned.bpk")), original()];
        by_burn[1].load_from(&mut BurnpackStore::from_file(folder.join("tuned.bpk"))).unwrap();
        let check = || {
            nets.iter()
                .chain(&by_burn)
                .for_each(|net| assert_result_of("tuned", net.forward(input(&device))));
            assert_result_of("tuned", split.forward(input(&device)));
        };
        runs_first.then(check);
        fs::read_dir(&folder).unwrap().for_each(|entry| spoil(&entry.unwrap().path()));
        check();
        for net in nets {
            let saved =
                External::from_bytes(net.into_record().into_bytes().unwrap().to_vec(), &device)
                    .unwrap();
            assert_result_of("tuned", saved.forward(input(&device)));
        }
    }
}

#[test]
fn weights_come_back_whole_from_their_packed_forms() {
    #[onnx_model("models/weights/packed.onnx")]
    struct Packed;

    let device = Device::flex();
    let result = |net: &Packed| floats(net.forward(Tensor::from_data([5, 95, 0], &device)));
    let weights = |net: &Packed| {
        Vec::from_iter(
            net.collect(None, None, false).iter().map(|tensor| bridge::to_data(tensor).unwrap()),
        )
    };
    let (embedded, loaded) =
        (Packed::new(&device), Packed::from_file(path("packed.onnx"), &device).unwrap());
    // The second run gathers from the packed matrix, and a model on the device anew packs what it
    // unpacks.
    let moved = loaded.clone().to_device(&device);
    assert_eq!(
        [result(&loaded), result(&loaded), result(&moved)],
        [(); 3].map(|()| result(&embedded))
    );
    assert!(weights(&loaded) == weights(&embedded) && weights(&embedded).len() == 9);
}
