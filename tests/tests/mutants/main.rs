//! Loads mutants of our test models, and runs those that load. Any result will do, but no panic,
//! hang or runaway allocation.
//!
//! `ONNX_MODEL_FUZZ=FIRST..END` picks the seeds. A mutant that ends the process is left in
//! `target/tmp/mutants/`, and so is each that panics.

#[allow(dead_code, reason = "the import's tests use the rest")]
#[path = "../../../onnx-ir/tests/import/build.rs"]
mod build;
mod greedy;
mod mutate;

use std::alloc::System;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, process, thread};

use burn::tensor::{Device, TensorData};
use fastrand::Rng;
use mutate::{Field, corrupt, encode, mutate, parse};
use onnx_model::{DynamicModel, Element, Extent, Port, Value};
use onnx_model_harness::{Case, Container, Tolerance};
use onnx_model_ir::{Options, Type};

/// An allocation past the cap ends the process.
#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, 1 << 30);

/// It tells a hang from a slow machine, and measures nothing.
const PATIENCE: Duration = Duration::from_secs(120);

/// Larger models are mostly weights, which only slow the search.
const MAX_BYTES: u64 = 16 << 10;

struct Original {
    fields: Vec<Field>,
    /// Of its first data set, if it has one.
    inputs: Vec<Value>,
}

fn seeds() -> Range<u64> {
    let text = env::var("ONNX_MODEL_FUZZ").unwrap_or("0..10000".into());
    let (first, end) =
        text.split_once("..").expect("ONNX_MODEL_FUZZ should be a range, such as 0..1000");
    first.parse().unwrap()..end.parse().unwrap()
}

fn models_in(path: &Path) -> Vec<Original> {
    if let Ok(entries) = fs::read_dir(path) {
        let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
        paths.sort();
        return paths.iter().flat_map(|path| models_in(path)).collect();
    }
    if path.extension().is_none_or(|end| end != "onnx")
        || path.metadata().unwrap().len() > MAX_BYTES
    {
        return vec![];
    }
    let folder = path.parent().unwrap().to_str().unwrap();
    // SAFETY: nothing writes the file meanwhile.
    let takes_a_map = unsafe { onnx_model_ir::import(path, &Options::default()) }
        .is_ok_and(|model| model.inputs.iter().any(|port| matches!(port.kind, Type::Map(..))));
    let inputs: &[_] = if takes_a_map { &[Container::Map] } else { &[] };
    let case = Case { folder, inputs, outputs: &[], tolerance: Tolerance::Operator };
    let fields = parse(&fs::read(path).unwrap()).unwrap();
    vec![Original { fields, inputs: case.input_values(0, &Device::flex()) }]
}

fn mutant<'a>(models: &'a [Original], rng: &mut Rng) -> (Vec<u8>, &'a [Value]) {
    let [model, donor] = [(); 2].map(|()| &models[rng.usize(..models.len())]);
    let mut fields = model.fields.clone();
    (0..rng.usize(1..=4)).for_each(|_| mutate(&mut fields, &[&donor.fields], rng));
    let mut bytes = encode(&fields);
    if rng.u8(..10) == 0 {
        corrupt(&mut bytes, rng);
    }
    (bytes, &model.inputs)
}

/// The original's input, or ones where that no longer fits.
fn input(port: &Port, recorded: Option<&Value>) -> Option<Value> {
    let (Some(element), Some(extents)) = (port.element(), port.shape()) else {
        return recorded.cloned();
    };
    let size = |(axis, extent): (usize, &Extent)| match *extent {
        Extent::Fixed(size) => size,
        Extent::Symbolic(_) => recorded.and_then(|it| it.shape().get(axis).copied()).unwrap_or(2),
    };
    let (shape, device) = (Vec::from_iter(extents.iter().enumerate().map(size)), Device::flex());
    if recorded.is_some_and(|it| it.shape() == shape && it.element() == element) {
        return recorded.cloned();
    }
    let count = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size));
    let count = count.filter(|&count| count < 1 << 16)?;
    let data = match element {
        Element::String => {
            return Value::from_strings(vec!["a b".into(); count], &shape, &device).ok();
        }
        Element::Bool => TensorData::new(vec![true; count], shape),
        _ if element.is_float() => TensorData::new(vec![1f32; count], shape),
        _ => TensorData::new(vec![1i32; count], shape),
    };
    Value::from_data(data, &device).ok()
}

#[derive(Clone, Copy)]
enum Fate {
    Refused,
    Loaded,
    Ran,
}

fn try_out(file: &Path, bytes: &[u8], recorded: &[Value], rng: &mut Rng) -> Fate {
    // The macro's way in, and its listing.
    let options = Options { has_external_weights: rng.bool(), ..Options::default() };
    // SAFETY: nothing writes the file meanwhile.
    drop(unsafe { onnx_model_ir::import(file, &options) }.map(|model| model.to_string()));

    let (options, device) = (DynamicModel::options().optimize(rng.u8(..4) > 0), Device::flex());
    let loaded = if rng.bool() {
        options.load_file(file, &device)
    } else {
        options.load_bytes(bytes, &device)
    };
    let Ok(model) = loaded else { return Fate::Refused };
    let named = |(at, port): (usize, &Port)| Some((port.name(), input(port, recorded.get(at))?));
    let inputs: Option<Vec<_>> = model.inputs().iter().enumerate().map(named).collect();
    // A Loop may run as long as it says.
    let has_loop = bytes.windows(4).any(|name| name == b"Loop");
    match inputs.filter(|_| !has_loop).map(|inputs| model.run(inputs)) {
        Some(Ok(_)) => Fate::Ran,
        _ => Fate::Loaded,
    }
}

/// Ends the process if it hears nothing for too long.
fn watchdog() -> mpsc::Sender<u64> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut last = 0;
        loop {
            match receiver.recv_timeout(PATIENCE) {
                Ok(seed) => last = seed,
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    eprintln!("seed {last} hangs");
                    process::abort();
                }
            }
        }
    });
    sender
}

#[test]
fn no_mutant_brings_the_process_down() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let models =
        Vec::from_iter(["cases", "models"].iter().flat_map(|it| models_in(&root.join(it))));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mutants");
    fs::create_dir_all(&folder).unwrap();
    let (mut fates, mut panicked, watchdog) = ([0; 3], Vec::new(), watchdog());
    for seed in seeds() {
        watchdog.send(seed).unwrap();
        let (rng, file) = (&mut Rng::with_seed(seed), folder.join(format!("{seed}.onnx")));
        let (bytes, recorded) = mutant(&models, rng);
        fs::write(&file, &bytes).unwrap();
        match catch_unwind(AssertUnwindSafe(|| try_out(&file, &bytes, recorded, rng))) {
            Ok(fate) => {
                fates[fate as usize] += 1;
                fs::remove_file(&file).unwrap();
            }
            Err(_) => panicked.push(seed),
        }
    }
    let [refused, loaded, ran] = fates;
    println!(
        "of the mutants {:?}, {refused} are refused, {loaded} only load, and {ran} run",
        seeds()
    );
    assert_eq!(panicked, [0; 0], "these seeds panic");
    assert!(ran >= (seeds().end - seeds().start) / 20, "too few mutants reach the operators");
}
