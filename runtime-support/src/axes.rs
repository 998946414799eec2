//! ONNX's rules for axes, indices and broadcasting.

use onnx_model_file::limits::MAX_ELEMENTS;
pub use onnx_model_kernels::has_room_for_bytes;
use smallvec::{SmallVec, smallvec};

use crate::prelude::*;

/// A number for each axis, such as a shape or strides. Usual ranks take no allocation.
pub type Dims = SmallVec<[usize; 6]>;

/// What a value takes beside its numbers, in elements.
pub const VALUE_OVERHEAD: usize = 32;

/// Counts a position from the front, if it is within `len`.
pub fn wrapped(position: i64, len: usize) -> Option<usize> {
    usize::try_from(if position < 0 { position + len as i64 } else { position })
        .ok()
        .filter(|&at| at < len)
}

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

pub fn index_of(index: i64, size: usize) -> Result<usize> {
    wrapped(index, size)
        .ok_or_else(|| error!("index {index} is out of range for an axis of size {size}"))
}

/// A position that may lie beyond either end, moved to the nearest place between elements.
pub fn clamped(position: i64, len: usize) -> usize {
    (if position < 0 { position + len as i64 } else { position }).clamp(0, len as i64) as usize
}

/// The number of elements in a shape, unless that overflows.
pub fn count_of(shape: &[usize]) -> Result<usize> {
    let bound = shape
        .iter()
        .try_fold(1isize, |count, &size| count.checked_mul(size.max(1).try_into().ok()?));
    bound.map(|_| shape.iter().product()).ok_or_else(|| too_large(shape))
}

/// The same for a tensor that is yet to be allocated. Sizes come from data, and failing to allocate
/// would abort the program.
pub fn checked_count(shape: &[usize]) -> Result<usize> {
    Some(count_of(shape)?).filter(|&count| has_room_for(count)).ok_or_else(|| too_large(shape))
}

/// The same for one that is computed on the host, where it is held twice on its way to the device.
pub fn checked_host_count(shape: &[usize]) -> Result<usize> {
    Some(count_of(shape)?).filter(|&count| has_room_for(2 * count)).ok_or_else(|| too_large(shape))
}

/// The same for as many separate values, such as the items of a sequence or the steps of a scan.
pub fn checked_items(count: usize) -> Result<usize> {
    ensure!(
        has_room_for(count.saturating_mul(VALUE_OVERHEAD)),
        "{count} items or steps are too many"
    );
    Ok(count)
}

/// The number of elements that need as much room as strings of these lengths. An operator may hold
/// a few copies of each.
pub fn room_of_strings(lengths: impl IntoIterator<Item = usize>) -> usize {
    lengths.into_iter().fold(0, |sum, len| sum.saturating_add(size_of::<String>() / 2 + len / 2))
}

pub fn expect_room_for_strings(lengths: impl IntoIterator<Item = usize>) -> Result<()> {
    ensure!(has_room_for(room_of_strings(lengths)), "its strings are too long for the memory");
    Ok(())
}

fn too_large(shape: &[usize]) -> crate::Error {
    let count = shape.iter().fold(1usize, |count, &size| count.saturating_mul(size.max(1)));
    error!("a tensor of shape {shape:?} is too large: {}", limit_of(count))
}

/// The limit that `count` elements are past, for an error.
pub fn limit_of(count: usize) -> String {
    match count as u64 <= MAX_ELEMENTS {
        true => format!(
            "the limit is the memory, which cannot spare 8 bytes for each of {count} elements"
        ),
        false => format!("the limit is {MAX_ELEMENTS} elements"),
    }
}

/// Its elements are as wide as those on the host.
pub fn has_room_for(count: usize) -> bool {
    count as u64 <= MAX_ELEMENTS
        && count.checked_mul(size_of::<u64>()).is_some_and(has_room_for_bytes)
}

pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Dims> {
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
    checked_count(&shape)?;
    Ok(shape)
}

/// Whether `shape` broadcasts to `target` without changing it.
pub fn broadcasts_to(shape: &[usize], target: &[usize]) -> bool {
    shape.len() <= target.len()
        && shape.iter().rev().zip(target.iter().rev()).all(|(&own, &to)| own == to || own == 1)
}

/// `shape` with another size along one axis.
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

/// The steps with which a tensor of `shape` and `strides` is read when it is broadcast to `rank`
/// axes.
pub fn broadcast_strides(shape: &[usize], strides: &[usize], rank: usize) -> Dims {
    let own = shape.iter().zip(strides).map(|(&size, &stride)| if size == 1 { 0 } else { stride });
    core::iter::repeat_n(0, rank - shape.len()).chain(own).collect()
}

/// The offset of each element of a view, in row-major order.
pub fn offsets(first: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> Vec<usize> {
    let axes = SmallVec::<[_; 6]>::from_iter(axes);
    // The axes before an empty one may have any size.
    let start = if axes.iter().any(|&(size, _)| size == 0) { vec![] } else { vec![first] };
    axes.into_iter().fold(start, |outer, (size, step)| {
        let along = |&base: &usize| {
            (0..size as isize).map(move |index| base.wrapping_add_signed(index * step))
        };
        outer.iter().flat_map(along).collect()
    })
}

/// `[batch, channels, spatial…]`, if it is not too large.
pub fn image_shape(
    batch: usize,
    channels: usize,
    spatial: impl Iterator<Item = usize>,
) -> Result<Dims> {
    let shape: Dims = [batch, channels].into_iter().chain(spatial).collect();
    checked_count(&shape)?;
    Ok(shape)
}
