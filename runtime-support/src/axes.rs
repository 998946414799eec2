//! The limits on a tensor's size, and the offsets of its elements. The rules for axes come with them.

use onnx_model_file::limits::MAX_ELEMENTS;
pub use onnx_model_kernels::has_room_for_bytes;
pub use onnx_model_ops::geometry::*;
use smallvec::SmallVec;

use crate::prelude::*;

/// What a value takes beside its numbers, in elements.
pub const VALUE_OVERHEAD: usize = 32;

/// The number of elements in a shape, unless that overflows.
pub fn count_of(shape: &[usize]) -> Result<usize> {
    volume(shape).ok_or_else(|| too_large(shape))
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

/// The shape to which two broadcast, if it is not too large.
pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Dims> {
    let shape = broadcast_shape(a, b)?;
    checked_count(&shape)?;
    Ok(shape)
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
