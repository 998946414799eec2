//! Copying between strided views: transposes, slices, broadcasts and concatenation.

use crate::axes::{Axes, Axis};
use crate::context::Context;
use crate::parallel::{MEMORY_COST, Shared};
use crate::shape::{assert_disjoint, assert_in_bounds};
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};

/// The side of the blocks that a transpose works in, so that it uses whole cache lines on both
/// sides.
const BLOCK: usize = 32;
/// The most planes to interleave directly, such as an image's colours. More are transposed in
/// blocks.
const MAX_PLANES: usize = 4;
/// So many elements stay in the second-level cache.
const CACHED: usize = 1 << 17;
/// The floats of the longest run that is copied faster in line than by a call.
const SHORT_RUN: usize = 256;

/// Copies a view of `shape` from `source` to `destination`, whose elements must not coincide.
///
/// Elements are `element_size` bytes, 1, 2, 4 or 8, at any alignment. Strides count elements.
pub fn copy_strided(
    element_size: usize,
    shape: &[usize],
    source: &[u8],
    source_strides: &[usize],
    destination: &mut [u8],
    destination_strides: &[usize],
    context: &Context,
) {
    let copy = match element_size {
        1 => copy_elements::<1>,
        2 => copy_elements::<2>,
        4 => copy_elements::<4>,
        8 => copy_elements::<8>,
        _ => panic!("elements of {element_size} bytes are not supported"),
    };
    copy(shape, source, source_strides, destination, destination_strides, context);
}

pub(crate) fn copy_floats(
    shape: &[usize],
    from: &[f32],
    from_strides: &[usize],
    to: &mut [f32],
    to_strides: &[usize],
    context: &Context,
) {
    use pulp::bytemuck::{cast_slice, cast_slice_mut};
    copy_elements::<4>(
        shape,
        cast_slice(from),
        from_strides,
        cast_slice_mut(to),
        to_strides,
        context,
    );
}

fn copy_elements<const SIZE: usize>(
    shape: &[usize],
    from: &[u8],
    from_strides: &[usize],
    to: &mut [u8],
    to_strides: &[usize],
    context: &Context,
) {
    let (from, to) = (from.as_chunks::<SIZE>().0, to.as_chunks_mut::<SIZE>().0);
    assert_in_bounds("the source", from.len(), shape, from_strides);
    assert_in_bounds("the destination", to.len(), shape, to_strides);
    assert_disjoint("the destination", shape, to_strides);
    if shape.contains(&0) {
        return;
    }
    let (mut axes, to) = (Axes::new(shape, [to_strides, from_strides]), Shared::new(to));
    let (volume, run) = (axes.volume(), axes.pop());
    let (level, work) = (Level::current(), volume.saturating_mul(MEMORY_COST));

    // Every second element still uses whole cache lines.
    let transposes = run.strides[0] == 1 && run.strides[1] > 1 + usize::from(run.size >= BLOCK);
    // Blocks would write a few elements to each of many lines. From the cache, it is faster to gather them in order.
    let is_scattered =
        |rows: &Axis<2>| run.size <= MAX_PLANES && rows.strides[0] != run.size && volume <= CACHED;
    if transposes
        && let Some(across) =
            axes.0.iter().position(|axis| axis.strides[1] == 1 && !is_scattered(axis))
    {
        let rows = axes.0.remove(across);
        if SIZE == size_of::<f32>() && run.size <= MAX_PLANES && rows.strides[0] == run.size {
            let outer = axes.pop();
            return context.for_ranges(volume / run.size, work, &|pixels, _| {
                axes.for_blocks(
                    [outer, rows],
                    pixels,
                    usize::MAX,
                    |[to_offset, from_offset], count, length| {
                        let (from, to) =
                            (from[from_offset..].as_ptr().cast(), to.at(to_offset).cast());
                        let outer = Axis { size: count, ..outer };
                        // SAFETY: the block lies in both checked views, and no other block has its
                        // destinations.
                        unsafe { vectorized!(level, |S| interleave(from, to, outer, length, run)) }
                    },
                );
            });
        }
        let (down, across) = (rows.size.div_ceil(BLOCK), run.size.div_ceil(BLOCK));
        return context.for_ranges(axes.volume() * down * across, work, &|blocks, _| {
            for block in blocks {
                let (top, left) = (block / across % down * BLOCK, block % across * BLOCK);
                let [to_offset, from_offset] =
                    run.advance(rows.advance(axes.offsets(block / across / down), top), left);
                let rows = Axis { size: BLOCK.min(rows.size - top), ..rows };
                let run = Axis { size: BLOCK.min(run.size - left), ..run };
                // SAFETY: the block lies in both checked views, and no other block has its
                // destinations.
                unsafe {
                    transpose(level, from.as_ptr().add(from_offset), to.at(to_offset), rows, run)
                }
            }
        });
    }

    let mut rows = axes.pop();
    // Few rows would make many small blocks, and runs of whole cache lines may come in any order.
    if let Some(next) = axes.0.last_mut().filter(|next| rows.size < 4 && next.size > rows.size)
        && run.size * SIZE >= 256
    {
        core::mem::swap(&mut rows, next);
    }
    context.for_ranges(volume, work, &|elements, _| {
        axes.for_blocks(
            [rows, run],
            elements,
            usize::MAX,
            |[to_offset, from_offset], count, length| {
                let (rows, run) = (Axis { size: count, ..rows }, Axis { size: length, ..run });
                let (from, to) = (from[from_offset..].as_ptr(), to.at(to_offset));
                // SAFETY: as above, and floats stand for any four bytes.
                unsafe {
                    if SIZE == size_of::<f32>() && length <= SHORT_RUN {
                        vectorized!(level, |S| copy_float_block::<S>(
                            from.cast(),
                            to.cast(),
                            rows,
                            run
                        ));
                    } else {
                        copy_block(from, to, rows, run);
                    }
                }
            },
        );
    });
}

/// # Safety
/// The block is writable at `to` by the axes' first strides, and readable at `from` by their
/// second.
#[inline(always)]
unsafe fn copy_block<T: Copy>(from: *const T, to: *mut T, rows: Axis<2>, run: Axis<2>) {
    for row in 0..rows.size {
        // SAFETY: the caller vouches for the block.
        unsafe {
            let (to, from) = (to.add(row * rows.strides[0]), from.add(row * rows.strides[1]));
            match run.strides {
                [1, 1] => to.copy_from_nonoverlapping(from, run.size),
                [1, 0] => core::slice::from_raw_parts_mut(to, run.size).fill(*from),
                // A constant step is vectorised.
                [1, 2] => (0..run.size).for_each(|i| *to.add(i) = *from.add(2 * i)),
                [to_step, from_step] => {
                    (0..run.size).for_each(|i| *to.add(i * to_step) = *from.add(i * from_step))
                }
            }
        }
    }
}

/// Keeps every bit, and needs no alignment.
///
/// # Safety
/// As for [`copy_block`].
#[inline(always)]
pub(crate) unsafe fn copy_float_block<S: Isa>(
    from: *const f32,
    to: *mut f32,
    rows: Axis<2>,
    run: Axis<2>,
) {
    // SAFETY: the caller vouches for the block.
    unsafe {
        let [1, step @ (0 | 1)] = run.strides else {
            return copy_block::<[u8; 4]>(from.cast(), to.cast(), rows, run);
        };
        for row in 0..rows.size {
            let (to, from) = (to.add(row * rows.strides[0]), from.add(row * rows.strides[1]));
            let first = Vector::<S>::splat(from.read_unaligned());
            for_vectors!(S, run.size, |lanes| {
                let value = if step == 0 {
                    first
                } else {
                    Vector::load_up_to(from.add(lanes.start), lanes.len())
                };
                value.store_up_to(to.add(lanes.start), lanes.len());
            });
        }
    }
}

/// # Safety
/// As for [`copy_block`]. `run` is contiguous in the destination, and `rows` in the source.
unsafe fn transpose<T: Copy>(
    level: Level,
    from: *const T,
    to: *mut T,
    rows: Axis<2>,
    run: Axis<2>,
) {
    // SAFETY: the contracts are the same; the order of the axes is free, and floats stand for any
    // four bytes.
    unsafe {
        if size_of::<T>() == size_of::<f32>() && rows.size >= 8 && run.size >= 8 {
            vectorized!(level, |S| transpose_floats::<S>(from.cast(), to.cast(), rows, run));
        } else if rows.size > run.size {
            copy_block(from, to, run, rows);
        } else {
            copy_block(from, to, rows, run);
        }
    }
}

#[inline(always)]
unsafe fn transpose_floats<S: Isa>(from: *const f32, to: *mut f32, rows: Axis<2>, run: Axis<2>) {
    // The last square of each axis steps back to be whole, and copies some elements again.
    for top in (0..rows.size).step_by(8).map(|top| top.min(rows.size - 8)) {
        for left in (0..run.size).step_by(8).map(|left| left.min(run.size - 8)) {
            // SAFETY: the square lies in the block that the caller vouches for.
            unsafe {
                let to = core::array::from_fn(|row| to.add((top + row) * rows.strides[0] + left));
                S::transpose(from.add(left * run.strides[1] + top), run.strides[1], to);
            }
        }
    }
}

/// For each of the `rows`, turns planes of `length` contiguous elements into that many contiguous
/// pixels.
///
/// # Safety
/// As for [`copy_block`], with two to [`MAX_PLANES`] planes.
#[inline(always)]
unsafe fn interleave(
    from: *const u32,
    to: *mut u32,
    rows: Axis<2>,
    length: usize,
    planes: Axis<2>,
) {
    /// With a constant number of planes, the compiler finds the shuffles.
    #[inline(always)]
    unsafe fn row<const PLANES: usize>(
        from: *const u32,
        to: *mut u32,
        length: usize,
        plane_stride: usize,
    ) {
        for pixel in 0..length {
            for plane in 0..PLANES {
                // SAFETY: the caller vouches for the block.
                unsafe {
                    let element = from.add(plane * plane_stride + pixel).read_unaligned();
                    to.add(pixel * PLANES + plane).write_unaligned(element);
                }
            }
        }
    }
    for index in 0..rows.size {
        // SAFETY: the contract is the same.
        unsafe {
            let (to, from) = (to.add(index * rows.strides[0]), from.add(index * rows.strides[1]));
            match planes.size {
                2 => row::<2>(from, to, length, planes.strides[1]),
                3 => row::<3>(from, to, length, planes.strides[1]),
                _ => row::<MAX_PLANES>(from, to, length, planes.strides[1]),
            }
        }
    }
}
