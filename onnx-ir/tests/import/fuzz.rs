//! Imports mutants of our test models. Any result will do, but no panic, hang or runaway
//! allocation.
//!
//! `ONNX_MODEL_FUZZ=FIRST..END` picks the seeds. A mutant that ends the process is left in
//! `target/tmp/import/fuzz/`.

use std::ops::Range;
use std::path::Path;
use std::{env, fs, panic};

use fastrand::Rng;
use onnx_model_ir::Options;

use crate::mutate::{Field, corrupt, encode, mutate, parse};
use crate::{capped, repository, scratch};

/// Larger models are mostly weights, which only slow the search.
const MAX_BYTES: u64 = 16 << 10;

fn seeds() -> Range<u64> {
    let text = env::var("ONNX_MODEL_FUZZ").unwrap_or("0..10000".into());
    let (first, end) =
        text.split_once("..").expect("ONNX_MODEL_FUZZ should be a range, such as 0..1000");
    first.parse().unwrap()..end.parse().unwrap()
}

fn models_in(path: &Path) -> Vec<Vec<Field>> {
    if let Ok(entries) = fs::read_dir(path) {
        let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
        paths.sort();
        return paths.iter().flat_map(|path| models_in(path)).collect();
    }
    let is_model = path.extension().is_some_and(|end| end == "onnx")
        && path.metadata().unwrap().len() <= MAX_BYTES;
    Vec::from_iter(is_model.then(|| parse(&fs::read(path).unwrap()).unwrap()))
}

fn mutant(models: &[Vec<Field>], rng: &mut Rng) -> Vec<u8> {
    let [model, donor] = [(); 2].map(|()| &models[rng.usize(..models.len())]);
    let mut fields = model.clone();
    (0..rng.usize(1..=4)).for_each(|_| mutate(&mut fields, &[donor], rng));
    let mut bytes = encode(&fields);
    if rng.u8(..10) == 0 {
        corrupt(&mut bytes, rng);
    }
    bytes
}

#[test]
fn no_mutant_brings_the_import_down() {
    let models = ["tests/cases", "tests/models"]
        .map(|folder| models_in(&repository().join(folder)))
        .concat();
    let file = scratch("fuzz").join("mutant.onnx");
    let (mut imported, mut panicked) = (0, Vec::new());
    capped(|progress| {
        for seed in seeds() {
            let rng = &mut Rng::with_seed(seed);
            // A file that is written over is flushed to the disk at once, and a new one is not.
            let _ = fs::remove_file(&file);
            fs::write(&file, mutant(&models, rng)).unwrap();
            let options = Options { has_external_weights: rng.bool(), ..Options::default() };
            match panic::catch_unwind(|| {
                onnx_model_ir::import(&file, &options).map(|model| model.to_string())
            }) {
                Ok(result) => imported += u64::from(result.is_ok()),
                Err(_) => panicked.push(seed),
            }
            progress();
        }
    });
    println!("{imported} of the mutants {:?} of {} models import", seeds(), models.len());
    assert_eq!(panicked, [0; 0], "these seeds panic");
    assert!(imported >= (seeds().end - seeds().start) / 10, "too few mutants reach the passes");
}
