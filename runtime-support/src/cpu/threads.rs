//! Loops of the runtime's own on the kernels' threads.

use core::ops::Range;

use bytemuck::{Pod, cast_slice_mut};
use onnx_model_kernels::{self as kernels, Context};

use crate::run::Run;

/// Shares `out` among the threads in whole rows, each of which takes about as long as copying
/// `cost` floats. `task` gets a part's row numbers and contents.
pub fn fill_rows<T: Pod>(
    out: &mut [T],
    row_length: usize,
    cost: usize,
    run: &Run,
    task: &(dyn Fn(Range<usize>, &mut [T]) + Sync),
) {
    fill_rows_by_kernels(out, row_length, cost, run, &|rows, out, _| task(rows, out));
}

type KernelTask<'a, T> = dyn Fn(Range<usize>, &mut [T], &Context) + Sync + 'a;

/// The same for a `task` that calls kernels, with the context of the thread that it is on.
pub(super) fn fill_rows_by_kernels<T: Pod>(
    out: &mut [T],
    row_length: usize,
    cost: usize,
    run: &Run,
    task: &KernelTask<T>,
) {
    let task = |rows, out: &mut [u8], context: &Context| task(rows, cast_slice_mut(out), context);
    kernels::fill_rows(
        cast_slice_mut(out),
        row_length * size_of::<T>(),
        cost,
        run.kernels(),
        &task,
    );
}
