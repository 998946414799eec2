//! ONNX's rules for axes, indices and broadcasting.

use smallvec::{SmallVec, smallvec};

use crate::ensure::{Misfit, Result};

/// A number for each axis, such as a shape or strides. Usual ranks take no allocation.
pub type Dims = SmallVec<[usize; 6]>;

/// Counts a position from the front, if it is within `len`.
#[inline]
pub fn wrapped(position: i64, len: usize) -> Option<usize> {
    usize::try_from(if position < 0 { position + len as i64 } else { position })
        .ok()
        .filter(|&at| at < len)
}

#[inline]
pub fn axis_of(axis: i64, rank: usize) -> Result<usize> {
    wrapped(axis, rank).ok_or_else(|| error!("axis {axis} is out of range for rank {rank}"))
}

/// Several axes, which must differ.
pub fn axes_of(axes: &[i64], rank: usize) -> Result<Dims> {
    let found = axes.iter().map(|&axis| axis_of(axis, rank)).collect::<Result<Dims>>()?;
    ensure!(
        (0..found.len()).all(|at| !found[..at].contains(&found[at])),
        "the axes {axes:?} name one axis twice"
    );
    Ok(found)
}

#[inline]
pub fn index_of(index: i64, size: usize) -> Result<usize> {
    wrapped(index, size)
        .ok_or_else(|| error!("index {index} is out of range for an axis of size {size}"))
}

/// A position that may lie beyond either end, moved to the nearest place between elements.
#[inline]
pub fn clamped(position: i64, len: usize) -> usize {
    (if position < 0 { position + len as i64 } else { position }).clamp(0, len as i64) as usize
}

/// The number of elements in a shape, unless its sizes other than zero overflow.
#[inline]
pub fn volume(shape: &[usize]) -> Option<usize> {
    let bound = shape
        .iter()
        .try_fold(1isize, |count, &size| count.checked_mul(size.max(1).try_into().ok()?));
    bound.map(|_| shape.iter().product())
}

pub fn broadcast_shape(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Dims::from_slice(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(
            *size == other || *size == 1 || other == 1,
            "the shapes {a:?} and {b:?} do not broadcast"
        );
        if *size == 1 {
            *size = other;
        }
    }
    Ok(shape)
}

/// Whether `shape` broadcasts to `target` without changing it.
#[inline]
pub fn broadcasts_to(shape: &[usize], target: &[usize]) -> bool {
    shape.len() <= target.len()
        && shape.iter().rev().zip(target.iter().rev()).all(|(&own, &to)| own == to || own == 1)
}

/// `shape` with another size along one axis.
#[inline]
pub fn resized(shape: &[usize], axis: usize, size: usize) -> Dims {
    let mut shape = Dims::from_slice(shape);
    shape[axis] = size;
    shape
}

/// The lists one after another.
pub fn joined(lists: &[&[usize]]) -> Dims {
    lists.iter().flat_map(|list| list.iter().copied()).collect()
}

/// The axes of a tensor of `rank` in their own order, which is row-major.
pub fn all_axes(rank: usize) -> Dims {
    (0..rank).collect()
}

/// The same with one of them moved to the front.
pub fn with_axis_first(axis: usize, rank: usize) -> Dims {
    [axis].into_iter().chain((0..rank).filter(|&other| other != axis)).collect()
}

/// The shape that has one element and `rank` axes.
#[inline]
pub fn ones(rank: usize) -> Dims {
    smallvec![1; rank]
}

/// The steps of a row-major tensor.
pub fn strides_of(shape: &[usize]) -> Dims {
    let mut strides = ones(shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

/// The strides of a tensor whose axes lie in memory in `order`, outermost first.
pub fn strides_in_order(shape: &[usize], order: &[usize]) -> Dims {
    let mut strides: Dims = smallvec![0; shape.len()];
    let mut stride = 1;
    for &axis in order.iter().rev() {
        strides[axis] = stride;
        stride *= shape[axis];
    }
    strides
}
