//! Views and copies, for every element type.

use onnx_model_kernels as kernels;

use super::buffer::{Buffer, layout, wrap};
use super::view::{View, flex, strides_in_order};
use crate::prelude::*;
use crate::value::Storage;

/// Flex copies whatever is not row-major; most reshapes of a transposed tensor need no copy.
pub fn reshape(x: &Value, shape: &[usize]) -> Option<Value> {
    let (view, tensor) = (View::of(x)?, flex(x)?);
    let Some(strides) = view.strides_as(shape) else {
        return view.copy_in(&Vec::from_iter(0..x.rank())).into_dense(x, x.element(), shape);
    };
    let layout = layout(shape, &strides, tensor.layout().start_offset());
    Some(wrap(tensor.clone().with_layout(layout), x, x.element(), shape))
}

pub fn concat(parts: &[Value], axis: usize, shape: &[usize]) -> Option<Value> {
    let views: Vec<_> = parts.iter().map(View::of).collect::<Option<_>>()?;
    let largest = views.iter().max_by_key(|view| view.count())?;
    let (size, strides) = (largest.element_size, strides_in_order(shape, &largest.order()));
    let mut out = Buffer::new(shape.iter().product::<usize>() * size);
    let mut start = 0;
    for view in &views {
        let place = &mut out.as_mut()[start * strides[axis] * size..];
        kernels::copy_strided(size, view.shape, view.bytes, &view.strides, place, &strides);
        start += view.shape[axis];
    }
    out.into_value(&parts[0], parts[0].element(), shape, &strides)
}

/// An embedding is read from the model file, and never loaded whole.
pub fn take_rows(x: &Value, axis: usize, indices: &[usize], shape: &[usize]) -> Option<Value> {
    let becomes_view = indices.len() == 1 && matches!(x.storage(), Storage::Device(_));
    let view = View::unaligned(x).filter(|_| !becomes_view)?;
    let row = shape[axis + 1..].iter().product::<usize>() * view.element_size;
    let (source, mut out) = (view.row_major(), Buffer::new(shape[..=axis].iter().product::<usize>() * row));
    let blocks = source.bytes().chunks_exact(x.shape()[axis] * row);
    for (from, to) in blocks.zip(out.as_mut::<u8>().chunks_exact_mut(indices.len() * row)) {
        for (to, index) in to.chunks_exact_mut(row).zip(indices) {
            to.copy_from_slice(&from[index * row..][..row]);
        }
    }
    view.as_held(x.element(), out).into_dense(x, x.element(), shape)
}
