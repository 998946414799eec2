//! Files that are no model, or not all of one.

use std::fs;

use prost::Message;

use crate::build::{ints, model, node, weight};
use crate::{import, import_file, refusal, repository, scratch};

const EXPORT: &str =
    "export the model to ONNX, as with `torch.onnx.export` or `optimum-cli export onnx`";
const UNPACK: &str = "unpack it, and name the `.onnx` file inside";
const PAGE: &str =
    "download the raw file: on Hugging Face its address has `resolve` for `blob`, on GitHub `raw`";
const TEXT: &str = "open it: it may be a failed download's message, or a model as text, which `onnx.save` makes binary";
const TENSOR: &str = "name the model, which in a test's folder is `model.onnx`";

fn read(path: &str) -> Vec<u8> {
    fs::read(repository().join(path)).unwrap()
}

#[test]
fn each_kind_of_file_is_told_its_cure() {
    let zip = |name: &str| [b"PK\x03\x04", &[0; 26][..], name.as_bytes()].concat();
    let cases: [(&[u8], &str, &str); _] = [
        (b"", "an empty file", "download or export it again"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
            "a Git LFS pointer",
            "run `git lfs install` and `git lfs pull` in its repository",
        ),
        (b"\n\n\n<!DOCTYPE html>\n<html lang=\"en\">", "a web page", PAGE),
        ("\u{feff}<html><title>模型</title>".as_bytes(), "a web page", PAGE),
        (b"Entry not found", "text", TEXT),
        (b"<\n ir_version: 8\n>\nmain (float x) => (float y) { y = Relu(x) }", "text", TEXT),
        (
            b"\x14\0\0\0ORTM\0\0\0\0\x08\0\x0c\0",
            "a model in ONNX Runtime's `.ort` format",
            "use the `.onnx` file that it was made from",
        ),
        (
            b"\x1c\0\0\0TFL3\x14\0",
            "a TensorFlow Lite model",
            "convert it to ONNX, as with `tf2onnx`",
        ),
        (
            b"\x89HDF\r\n\x1a\n\0\0",
            "an HDF5 file, as Keras saves",
            "convert it to ONNX, as with `tf2onnx`",
        ),
        (b"GGUF\x03\0\0\0\x01\0\0\0\0\0\0\0", "a GGUF file, which holds no graph", EXPORT),
        (
            &read("tests/models/weights/tuned.safetensors"),
            "a safetensors file, which holds no graph",
            EXPORT,
        ),
        (
            &read("tests/models/weights/tuned.bpk"),
            "a burnpack file, which holds no graph",
            "name the model, and give this to `from_file`",
        ),
        (&zip("archive/data.pkl"), "a PyTorch file", EXPORT),
        (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "a Python pickle, such as a PyTorch file", EXPORT),
        (&zip("model.onnx"), "a zip archive", UNPACK),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03", "a gzip file", UNPACK),
        (&[b"model.onnx", &[0; 247][..], b"ustar"].concat(), "a tar archive", UNPACK),
        (&weight("", &[2, 3], 24).encode_to_vec(), "a lone tensor", TENSOR),
        (&ints("input_ids", &[1, 2]).encode_to_vec(), "a lone tensor", TENSOR),
    ];
    for (bytes, kind, cure) in cases {
        assert_eq!(refusal(bytes), format!("not an ONNX model but {kind}; {cure}"));
    }
}

#[test]
fn a_folder_is_told_the_models_in_it() {
    let folder = scratch("folder");
    for name in ["decoder.onnx", "config.json", "encoder.onnx"] {
        fs::write(folder.join(name), "").unwrap();
    }
    assert_eq!(
        import_file(&folder).unwrap_err(),
        r#"not an ONNX model but a folder; name the `.onnx` file, of which it has ["decoder.onnx", "encoder.onnx"]"#
    );
}

#[test]
fn a_download_may_break_off_anywhere() {
    let whole = model(vec![node("Relu", "x", "y")]);
    let damaged = |cause| format!("not a whole ONNX model: {cause}; download or export it again");
    assert_eq!(refusal(&whole[..2]), damaged("it has no graph"));
    assert_eq!(refusal(&whole[..20]), damaged("it is cut short at 20 of at least 60 bytes"));
    assert_eq!(refusal(&whole[..60]), damaged("it names no opset"));
    assert_eq!(
        refusal(&[0; 64]),
        damaged("failed to decode Protobuf message: invalid tag value: 0")
    );
    for len in 1..whole.len() {
        assert!(refusal(&whole[..len]).starts_with("not a whole ONNX model: "), "{len} bytes");
    }
}

#[test]
fn a_model_may_look_like_another_format() {
    // Its producer's name starts where the `.ort` format has its signature.
    let bytes = [b"\x08\x08\x12\x09ORTModule", &model(vec![node("Relu", "x", "y")])[..]].concat();
    assert_eq!(import(&bytes).unwrap().graph.nodes.len(), 1);
}
