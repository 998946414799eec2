//! Says what a file is that did not decode as a model, and how to get the model.
//!
//! Protobuf has no signature, and a real model's text could pass for another format's. So nothing
//! is asked of a file that decodes.

use alloc::format;
use alloc::string::{String, ToString};

use prost::encoding::{WireType, decode_key, decode_varint};
use prost::{DecodeError, Message};

use crate::proto::TensorProto;
use crate::{Format, Tensor};

pub const GIT_LFS_POINTER: &[u8] = b"version https://git-lfs";
pub const GIT_LFS_CURE: &str = "run `git lfs install` and `git lfs pull` in its repository";

/// Enough for every signature, and for the first name in a zip archive.
const HEAD: usize = 512;

/// `failure` is `None` if the file decodes, but has no graph.
pub fn explain(file: &crate::Bytes, failure: Option<DecodeError>) -> String {
    if let Some(message) = by_head(file) {
        return message;
    }
    if TensorProto::decode(file.clone()).is_ok_and(|tensor| Tensor::new(&tensor).is_ok()) {
        return not_a_model(
            "a lone tensor",
            "name the model, which in a test's folder is `model.onnx`",
        );
    }
    let cause = match (failure.map(|failure| failure.to_string()), announced_len(file)) {
        (_, Some(len)) => format!("it is cut short at {} of at least {len} bytes", file.len()),
        // prost keeps the kind of an error to itself.
        (Some(failure), _) if failure.ends_with("recursion limit reached") => {
            return crate::limits::too_deep();
        }
        (Some(failure), _) => failure,
        (None, _) => "it has no graph".into(),
    };
    damaged(&cause)
}

/// The same for a format that its first bytes give away.
pub fn by_head(file: &[u8]) -> Option<String> {
    by_signature(&file[..file.len().min(HEAD)]).map(|(kind, cure)| not_a_model(kind, cure))
}

fn not_a_model(kind: &str, cure: &str) -> String {
    format!("not an ONNX model but {kind}; {cure}")
}

pub fn damaged(cause: &str) -> String {
    format!("not a whole ONNX model: {cause}; download or export it again")
}

fn by_signature(head: &[u8]) -> Option<(&'static str, &'static str)> {
    const UNPACK: &str = "unpack it, and name the `.onnx` file inside";
    const EXPORT: &str =
        "export the model to ONNX, as with `torch.onnx.export` or `optimum-cli export onnx`";
    let at = |offset: usize, signature: &[u8]| {
        head.get(offset..).is_some_and(|rest| rest.starts_with(signature))
    };
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
    let is_text = text.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    let (is_zip, format) = (at(0, b"PK\x03\x04"), Format::of(head));
    Some(match head {
        [] => ("an empty file", "download or export it again"),
        _ if at(0, GIT_LFS_POINTER) => ("a Git LFS pointer", GIT_LFS_CURE),
        _ if at(4, b"ORTM") => (
            "a model in ONNX Runtime's `.ort` format",
            "use the `.onnx` file that it was made from",
        ),
        _ if at(4, b"TFL3") => ("a TensorFlow Lite model", "convert it to ONNX, as with `tf2onnx`"),
        _ if at(0, b"\x89HDF") => {
            ("an HDF5 file, as Keras saves", "convert it to ONNX, as with `tf2onnx`")
        }
        _ if at(0, b"GGUF") => ("a GGUF file, which holds no graph", EXPORT),
        _ if format == Format::Safetensors => ("a safetensors file, which holds no graph", EXPORT),
        _ if format == Format::Burnpack => (
            "a burnpack file, which holds no graph",
            "name the model, and give this to `from_file`",
        ),
        _ if is_zip && head.windows(6).any(|name| matches!(name, b"/data." | b"/data/")) => {
            ("a PyTorch file", EXPORT)
        }
        [0x80, 2..=5, ..] => ("a Python pickle, such as a PyTorch file", EXPORT),
        [0x1f, 0x8b, ..] => ("a gzip file", UNPACK),
        _ if is_zip => ("a zip archive", UNPACK),
        _ if at(257, b"ustar") => ("a tar archive", UNPACK),
        _ if is_text
            && text.starts_with(b"<")
            && !text[1..].trim_ascii_start().starts_with(b"ir_version") =>
        {
            (
                "a web page",
                "download the raw file: on Hugging Face its address has `resolve` for `blob`, on \
                 GitHub `raw`",
            )
        }
        _ if is_text => (
            "text",
            "open it: it may be a failed download's message, or a model as text, which `onnx.save` \
             makes binary",
        ),
        _ => return None,
    })
}

/// Where a field ends that the file breaks off in, if the file starts as models do: with their IR
/// version.
fn announced_len(file: &[u8]) -> Option<u64> {
    let mut rest = file.starts_with(&[0x08]).then_some(file)?;
    loop {
        match (decode_key(&mut rest).ok()?.1, decode_varint(&mut rest).ok()?) {
            (WireType::Varint, _) => {}
            (WireType::LengthDelimited, len) if len <= rest.len() as u64 => {
                rest = &rest[len as usize..]
            }
            (WireType::LengthDelimited, len) => {
                return len.checked_add((file.len() - rest.len()) as u64);
            }
            _ => return None,
        }
    }
}
