//! Models in a library, where rustdoc, its doctests and the strictest lints meet them.
//! `tests/library.rs` runs them.
#![forbid(unsafe_code)]
#![deny(missing_docs, clippy::pedantic)]

use onnx_model::onnx_model;

/// Its names, doc strings and metadata hold quotes, HTML, links and doctests that panic.
#[onnx_model("../tests/models/hostile_text.onnx")]
pub struct HostileText;

/// Padded, so that the assembler embeds it.
#[onnx_model("$OUT_DIR/мои модели {0}/模型 'large'.onnx")]
pub struct Large;

/// Without the large weight of its other output.
#[onnx_model("$OUT_DIR/two_heads.onnx", outputs("small"))]
pub struct Cut;

/// The same file again, with documented structs.
#[onnx_model("$OUT_DIR/мои модели {0}/模型 'large'.onnx", structs(Inputs, Outputs))]
pub struct Twin;
