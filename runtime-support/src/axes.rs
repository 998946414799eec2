//! ONNX's rules for axes, indices and broadcasting.

use crate::prelude::*;

/// No tensor may have more elements. Sizes come from data, and failing to allocate would abort the program.
const MAX_ELEMENTS: u64 = 1 << 33;

/// Counts a position from the front, if it is within `len`.
pub fn wrapped(position: i64, len: usize) -> Option<usize> {
    usize::try_from(if position < 0 { position + len as i64 } else { position }).ok().filter(|&at| at < len)
}

pub fn axis_of(axis: i64, rank: usize) -> Result<usize> {
    wrapped(axis, rank).ok_or_else(|| error!("axis {axis} is out of range for rank {rank}"))
}

/// Several axes, which must differ.
pub fn axes_of(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let found = axes.iter().map(|&axis| axis_of(axis, rank)).collect::<Result<Vec<_>>>()?;
    ensure!((0..found.len()).all(|at| !found[..at].contains(&found[at])), "the axes {axes:?} name one axis twice");
    Ok(found)
}

pub fn index_of(index: i64, size: usize) -> Result<usize> {
    wrapped(index, size).ok_or_else(|| error!("index {index} is out of range for an axis of size {size}"))
}

/// A position that may lie beyond either end, moved to the nearest place between elements.
pub fn clamped(position: i64, len: usize) -> usize {
    (if position < 0 { position + len as i64 } else { position }).clamp(0, len as i64) as usize
}

/// The number of elements in a shape that is yet to be allocated.
pub fn checked_count(shape: &[usize]) -> Result<usize> {
    let bound = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.max(1)));
    let count = bound.map(|_| shape.iter().product::<usize>()).filter(|&count| count as u64 <= MAX_ELEMENTS);
    count.ok_or_else(|| error!("a tensor of shape {shape:?} is too large"))
}

pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = long.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(*size == other || *size == 1 || other == 1, "the shapes {a:?} and {b:?} do not broadcast");
        if *size == 1 {
            *size = other;
        }
    }
    checked_count(&shape)?;
    Ok(shape)
}

/// Whether `shape` broadcasts to `target` without changing it.
pub fn stretches_to(shape: &[usize], target: &[usize]) -> bool {
    shape.len() <= target.len() && shape.iter().rev().zip(target.iter().rev()).all(|(&own, &to)| own == to || own == 1)
}

/// `shape` with another size along one axis.
pub fn resized(shape: &[usize], axis: usize, size: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape[axis] = size;
    shape
}

/// The steps of a row-major tensor.
pub fn strides_of(shape: &[usize]) -> Vec<usize> {
    let mut strides = vec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

/// The steps with which a tensor of `shape` and `strides` is read when it is broadcast to `rank` axes.
pub fn stretched_strides(shape: &[usize], strides: &[usize], rank: usize) -> Vec<usize> {
    let own = shape.iter().zip(strides).map(|(&size, &stride)| if size == 1 { 0 } else { stride });
    core::iter::repeat_n(0, rank - shape.len()).chain(own).collect()
}

/// The offset of each element of a view, in row-major order.
pub fn offsets(first: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> Vec<usize> {
    axes.into_iter().fold(vec![first], |outer, (size, step)| {
        let along = |&base: &usize| (0..size as isize).map(move |index| base.wrapping_add_signed(index * step));
        outer.iter().flat_map(along).collect()
    })
}
