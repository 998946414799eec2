//! Sets the variables that the macro reads, for these tests and for the crates that trybuild
//! compiles. Also writes models that are too large to keep.

#[allow(dead_code, reason = "the import's tests use the rest")]
#[path = "../onnx-ir/tests/import/build.rs"]
mod build;

use std::path::Path;
use std::{env, fs};

use build::{edited, node, port};
use onnx_model_file::proto::TensorProto;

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
    fs::write(Path::new(&out).join("two_heads.onnx"), two_heads()).unwrap();
}

/// `small` is the input plus two weights of 80 kB. Between those lies one of 4 MiB, which is all bytes
/// of 0x5a and which only `large` needs.
fn two_heads() -> Vec<u8> {
    let weight = |name: &str, count: usize, number: [u8; 4]| TensorProto {
        name: name.into(),
        data_type: 1,
        dims: vec![count as i64],
        raw_data: number.repeat(count).into(),
        ..Default::default()
    };
    let nodes = vec![node("Sum", "x first second", "small"), node("Add", "x unused", "large")];
    edited(nodes, |_, graph| {
        graph.initializer = vec![
            weight("first", 20_000, 1f32.to_le_bytes()),
            weight("unused", 1 << 20, [0x5a; 4]),
            weight("second", 20_000, 2f32.to_le_bytes()),
        ];
        graph.input = vec![port("x", &[1])];
        graph.output = vec![port("small", &[20_000]), port("large", &[1 << 20])];
    })
}
