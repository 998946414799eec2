//! Sets the variables that the macro reads, for these tests and for the crates that trybuild
//! compiles. Also writes a model that is too large to keep.

use std::path::Path;
use std::{env, fs};

/// The key of a field that ONNX does not have, and a length of 16 MiB.
const PADDING: [u8; 6] = [0xa2, 0x38, 0x80, 0x80, 0x80, 0x08];

fn main() {
    let (models, out) = (
        env::var("CARGO_MANIFEST_DIR").unwrap() + "/../tests/models",
        env::var("OUT_DIR").unwrap(),
    );
    println!("cargo::rustc-env=MODELS={models}\ncargo::rustc-env=ONNX_MODEL_DUMP={out}");

    let (small, folder) =
        (format!("{models}/spellings/packed.onnx"), Path::new(&out).join("мои модели {0}"));
    println!("cargo::rerun-if-changed={small}");
    fs::create_dir_all(&folder).unwrap();
    let large = [&PADDING[..], &vec![0; 16 << 20], &fs::read(small).unwrap()].concat();
    fs::write(folder.join("模型 'large'.onnx"), large).unwrap();
}
