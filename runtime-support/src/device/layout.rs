//! Views and copies. Those that take indices take no booleans, which Flex returns with the wrong
//! type.

use burn::tensor::{Device, IndexingUpdateOp, Slice};

use super::limits::lacks_float_permute;
use super::prelude::*;
use crate::storage::burn_shape;

pub fn reshape(kind: Kind, x: DispatchTensor, shape: &[usize]) -> DispatchTensor {
    by_kind!(kind, float_reshape | int_reshape | bool_reshape(x, burn_shape(shape)))
}

pub fn permute(kind: Kind, x: DispatchTensor, order: &[usize]) -> DispatchTensor {
    if !lacks_float_permute(kind, &Device::new(x.device())) {
        return by_kind!(kind, float_permute | int_permute | bool_permute(x, order));
    }
    let mut axes = Vec::from_iter(0..order.len());
    order.iter().enumerate().fold(x, |x, (place, axis)| {
        let Some(from) = axes.iter().position(|it| it == axis).filter(|&it| it != place) else {
            return x;
        };
        axes.swap(place, from);
        Dispatch::float_swap_dims(x, place, from)
    })
}

pub fn expand(kind: Kind, x: DispatchTensor, shape: &[usize]) -> DispatchTensor {
    by_kind!(kind, float_expand | int_expand | bool_expand(x, burn_shape(shape)))
}

pub fn slice(kind: Kind, x: DispatchTensor, strides: &[Stride]) -> DispatchTensor {
    // Burn names the range that holds the indices, and walks it from the end for a negative step.
    let range = |&Stride { start, len, step }: &Stride| {
        let (first, last) = (start as isize, start as isize + (len as isize - 1) * step);
        Slice::new(first.min(last), Some(first.max(last) + 1), if len == 1 { 1 } else { step })
    };
    let slices = Vec::from_iter(strides.iter().map(range));
    by_kind!(kind, float_slice | int_slice | bool_slice(x, &slices))
}

pub fn concat(kind: Kind, parts: Vec<DispatchTensor>, axis: usize) -> DispatchTensor {
    by_kind!(kind, float_cat | int_cat | bool_cat(parts, axis))
}

/// The slices at a vector of indices.
pub fn select(x: DispatchTensor, axis: usize, indices: DispatchTensor) -> DispatchTensor {
    let select = if x.dtype().is_float() { Dispatch::float_select } else { Dispatch::int_select };
    select(x, axis, indices)
}

/// One element for each index.
pub fn gather(x: DispatchTensor, axis: usize, indices: DispatchTensor) -> DispatchTensor {
    let gather = if x.dtype().is_float() { Dispatch::float_gather } else { Dispatch::int_gather };
    gather(axis, x, indices)
}

/// Replaces the element along `axis` that each index names by its update, or `adds` that.
pub fn scatter(
    [x, indices, updates]: [DispatchTensor; 3],
    axis: usize,
    adds: bool,
) -> DispatchTensor {
    let how = if adds { IndexingUpdateOp::Add } else { IndexingUpdateOp::Assign };
    let scatter =
        if x.dtype().is_float() { Dispatch::float_scatter } else { Dispatch::int_scatter };
    scatter(axis, x, indices, updates, how)
}

/// Replaces the slices at `targets` by `updates`, or `adds` these.
pub fn update(
    [x, targets, updates]: [DispatchTensor; 3],
    axis: usize,
    adds: bool,
) -> DispatchTensor {
    let how = if adds { IndexingUpdateOp::Add } else { IndexingUpdateOp::Assign };
    match x.dtype().is_float() {
        true => Dispatch::float_select_assign(x, axis, targets, updates, how),
        false => Dispatch::int_select_assign(x, axis, targets, updates, how),
    }
}
