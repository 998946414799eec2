//! Reads and converts Flex's tensors, which Flex would do in fresh memory or element by element.

use burn::backend::DispatchTensor;
use burn::tensor::{DType, TensorData};

use super::half::{half_format, widened};
use super::prelude::*;
use super::tensor::{dispatched, plain_flex};
use super::view::flex;
use crate::storage::{Host, element_of};

/// A row-major copy.
pub fn download(tensor: &DispatchTensor, run: &Run) -> Option<TensorData> {
    let tensor = plain_flex(tensor)?;
    let view = View::new(tensor, tensor.layout().shape())?;
    let copy = view.copy_in(&Vec::from_iter(0..view.shape.len()), run);
    Some(TensorData::from_bytes(copy.into_bytes(), view.shape, tensor.dtype()))
}

/// The elements without a [`download`] in between.
pub fn read(x: &Value, run: &Run) -> Option<Host> {
    let tensor = flex(x, run)?;
    Some(Host::from_bytes(View::new(tensor, x.shape())?.row_major(run).bytes(), tensor.dtype()))
}

/// A tensor's memory from its first element on, and its strides.
pub fn strided_bytes<'a>(x: &'a Value, run: &Run) -> Option<(&'a [u8], Vec<usize>)> {
    let view = matches!(x.storage(), Storage::Device(_)).then(|| View::of(x, run))??;
    Some((view.bytes, view.strides))
}

/// The numbers of a small operand, wherever it lies.
pub(super) fn ints(x: &Value, run: &Run) -> Option<Vec<i64>> {
    if let Host::Ints(ints) = x.host().cloned().or_else(|| read(x, run))? {
        Some(ints)
    } else {
        None
    }
}

/// `Module::load_file` leaves Flex's tensors in their file until their first use, when the file may
/// be another.
pub fn read_in(tensor: &DispatchTensor) {
    plain_flex(tensor).into_iter().for_each(|tensor| _ = tensor.bytes());
}

/// A copy of a tensor that Flex shows flipped, which no kernel could take.
pub fn with_forward_strides(tensor: &DispatchTensor) -> Option<DispatchTensor> {
    let flipped = plain_flex(tensor)
        .filter(|tensor| tensor.layout().strides().iter().any(|&stride| stride < 0))?;
    Some(dispatched(flipped.to_contiguous()))
}

/// From halves to `f32` or back, in the same layout.
pub fn convert_halves(tensor: &DispatchTensor, to: DType, run: &Run) -> Option<DispatchTensor> {
    let tensor = plain_flex(tensor)?;
    let view = View::new(tensor, tensor.layout().shape()).filter(|view| view.count() > 0)?;
    let (order, from) = (view.order(), tensor.dtype());
    let out = match (from, to) {
        (_, DType::F32) => {
            widened(half_format(element_of(from))?, view.dense_in(&order, run).bytes(), run)
        }
        (DType::F32, _) => {
            narrowed(half_format(element_of(to))?, view.dense_in(&order, run).data(), run)
        }
        _ => return None,
    };
    Some(out.into_tensor(to, view.shape, &strides_in_order(view.shape, &order)))
}

/// Halves that are held as `f32`, with no more precision than they have, in one pass.
pub fn rounded(x: &Value, run: &Run) -> Option<Value> {
    let (view, format) = (View::of(x, run)?, half_format(x.element())?);
    let (order, mut out) = (view.order(), Buffer::for_floats(view.shape, run));
    kernels::round_to_halves(
        format,
        view.dense_in(&order, run).data(),
        out.as_mut(),
        run.kernels(),
    );
    out.into_value(x, x.element(), view.shape, &strides_in_order(view.shape, &order))
}

fn narrowed(format: kernels::Half, floats: &[f32], run: &Run) -> Buffer {
    let mut out = Buffer::new(floats.len() * size_of::<u16>(), run);
    kernels::narrow_to_halves(format, floats, out.as_mut(), run.kernels());
    out
}
