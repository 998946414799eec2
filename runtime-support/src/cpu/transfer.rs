//! Reads and converts the CPU's tensors, which Flex would do in fresh memory or element by element.

use burn::backend::{DispatchTensor, TensorMetadata};
use burn::tensor::{DType, TensorData};

use super::half::{half_format, widened};
use super::prelude::*;
use crate::storage::{CpuTensor, Host, element_of, from_flex, into_flex};

/// A row-major copy, if the tensor is on the CPU.
pub fn download(tensor: &DispatchTensor, run: &Run) -> Option<Result<TensorData>> {
    let shape = tensor.shape();
    let copy = View::new(&from_flex(tensor)?, &shape).copy_in(&all_axes(shape.len()), run);
    Some(copy.map(|copy| TensorData::from_bytes(copy.into_bytes(), shape, tensor.dtype())))
}

/// The elements without a [`download`] in between.
pub fn read(x: &Value, run: &Run) -> Offer<Host> {
    Ok(Host::from_bytes(Dense::of(x, run)?.bytes(), x.element().widened().dtype()?))
}

/// The numbers of a small operand, wherever it lies.
pub(super) fn ints(x: &Value, run: &Run) -> Offer<Vec<i64>> {
    match x.host().cloned().map_or_else(|| read(x, run), Ok)? {
        Host::Ints(ints) => Ok(ints),
        _ => Err(Declined(MISFIT)),
    }
}

/// The same for floats.
pub(super) fn floats(x: &Value, run: &Run) -> Offer<Vec<f64>> {
    match x.host().cloned().map_or_else(|| read(x, run), Ok)? {
        Host::Floats(floats) => Ok(floats),
        _ => Err(Declined(MISFIT)),
    }
}

/// `Module::load_file` leaves Flex's tensors in their file until their first use, when the file may
/// be another.
pub fn read_in(tensor: &DispatchTensor) {
    from_flex(tensor).iter().for_each(|tensor| _ = tensor.memory.bytes());
}

/// From halves to `f32` or back, in the same layout.
pub fn convert_halves(tensor: &DispatchTensor, to: DType, run: &Run) -> Option<DispatchTensor> {
    let source = from_flex(tensor)?;
    let shape = tensor.shape();
    let view = Some(View::new(&source, &shape)).filter(|view| view.count() > 0)?;
    let order = view.order();
    let elements = view.dense_in(&order, run).ok()?;
    let out = match (tensor.dtype(), to) {
        (from, DType::F32) => widened(half_format(element_of(from))?, elements.bytes(), run),
        (DType::F32, _) => narrowed(half_format(element_of(to))?, elements.data(), run),
        _ => return None,
    };
    let converted = CpuTensor::new(out.ok()?, to.size(), strides_in_order(&shape, &order));
    into_flex(converted, to, &shape).ok()
}

/// Halves that are held as `f32`, with no more precision than they have, in one pass.
pub fn round_to_halves(x: &Value, run: &Run) -> Offer<Value> {
    let view = View::of(x, run)?;
    let format = half_format(x.element()).or_decline(MISFIT)?;
    let order = view.order();
    let mut out = Buffer::for_floats(view.shape, run)?;
    kernels::round_to_halves(
        format,
        view.dense_in(&order, run)?.data(),
        out.as_mut(),
        run.kernels(),
    );
    Ok(out.into_ordered(x, x.element(), view.shape, &order))
}

fn narrowed(format: kernels::Half, floats: &[f32], run: &Run) -> Result<Buffer> {
    let mut out = Buffer::new(floats.len() * size_of::<u16>(), run)?;
    kernels::narrow_to_halves(format, floats, out.as_mut(), run.kernels());
    Ok(out)
}
