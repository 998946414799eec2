//! Loops of the runtime's own on the kernels' threads.

use core::ops::Range;

use bytemuck::{Pod, cast_slice_mut};
use onnx_model_kernels as kernels;

/// Shares `out` among the threads in whole rows, each of which takes about as long as copying
/// `cost` floats. `task` gets a part's row numbers and contents.
pub fn fill_rows<T: Pod>(
    out: &mut [T],
    row_length: usize,
    cost: usize,
    task: &(dyn Fn(Range<usize>, &mut [T]) + Sync),
) {
    let task = |rows, out: &mut [u8]| task(rows, cast_slice_mut(out));
    kernels::fill_rows(cast_slice_mut(out), row_length * size_of::<T>(), cost, &task);
}
