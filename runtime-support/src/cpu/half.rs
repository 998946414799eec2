//! Conversions of `f16` and `bf16`, which the CPU holds as `f32` inside a model.

use onnx_model_kernels::{self as kernels, Half};

use crate::prelude::*;
use crate::run::Run;
use crate::storage::Buffer;

/// Elements as a value holds them, from bytes as a file has them.
pub(super) fn as_held(element: Element, in_file: Buffer, run: &Run) -> Result<Buffer> {
    match half_format(element) {
        Some(format) => widened(format, in_file.bytes(), run),
        None => Ok(in_file),
    }
}

pub(super) fn half_format(element: Element) -> Option<Half> {
    match element {
        Element::F16 => Some(Half::F16),
        Element::Bf16 => Some(Half::Bf16),
        _ => None,
    }
}

pub(super) fn widened(format: Half, bytes: &[u8], run: &Run) -> Result<Buffer> {
    let mut out = Buffer::new(2 * bytes.len(), run)?;
    kernels::widen_halves(format, bytes, out.as_mut(), run.kernels());
    Ok(out)
}
