//! Sharing a job among the threads of the caller's rayon pool.
//!
//! Work is counted in multiply-adds of a matrix product; a float that only passes through memory
//! counts as [`MEMORY_COST`] of them. No result may depend on how a job is cut.

#[cfg(feature = "threads")]
mod team;

use core::ops::Range;

#[cfg(feature = "threads")]
pub use team::Series;

/// The work of reading and writing one float.
pub(crate) const MEMORY_COST: usize = 8;
/// The least work that repays a task: a few microseconds.
const MIN_TASK_WORK: usize = 150_000;
/// Several tasks a thread even out late starts and unequal cores.
const TASKS_PER_THREAD: usize = 4;

/// How many threads a job of this much work should use.
pub(crate) fn threads_for(work: usize) -> usize {
    match work / MIN_TASK_WORK {
        0 | 1 => 1,
        #[cfg(feature = "threads")]
        most => rayon::current_num_threads().min(most),
        #[cfg(not(feature = "threads"))]
        _ => 1,
    }
}

/// How many tasks a job of this much work should be cut into.
pub(crate) fn tasks_for(work: usize) -> usize {
    match threads_for(work) {
        1 => 1,
        threads => threads * (work / MIN_TASK_WORK / threads).min(TASKS_PER_THREAD),
    }
}

/// Piece `index` of `0..length` cut into `pieces` whose lengths differ by one at most.
pub(crate) fn piece(length: usize, pieces: usize, index: usize) -> Range<usize> {
    let start = |index: usize| length / pieces * index + index.min(length % pieces);
    start(index)..start(index + 1)
}

/// As [`piece`], with every cut at a multiple of `unit`.
pub(crate) fn aligned_piece(
    length: usize,
    unit: usize,
    pieces: usize,
    index: usize,
) -> Range<usize> {
    let units = piece(length.div_ceil(unit), pieces, index);
    length.min(units.start * unit)..length.min(units.end * unit)
}

/// Calls `task` with every index below `count`; `work` is that of all the calls.
pub(crate) fn for_each(count: usize, work: usize, task: &(dyn Fn(usize) + Sync)) {
    match threads_for(work).min(count) {
        #[cfg(feature = "threads")]
        threads @ 2.. => {
            use core::sync::atomic::{AtomicUsize, Ordering};
            // Each thread begins with a share of its own, which tends to be the part that it wrote
            // in the last job.
            let shares = (0..threads).map(|thread| piece(count, threads, thread));
            let shares = alloc::vec::Vec::from_iter(
                shares.map(|share| (AtomicUsize::new(share.start), share.end)),
            );
            team::share(threads, &|own| {
                for (next, end) in shares[own..].iter().chain(&shares[..own]) {
                    let claim =
                        || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| index < end);
                    core::iter::from_fn(claim).for_each(task);
                }
            });
        }
        _ => (0..count).for_each(task),
    }
}

/// Calls `task` with disjoint ranges that cover `0..length` and are not empty.
pub(crate) fn for_ranges(length: usize, work: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    let pieces = tasks_for(work).min(length);
    for_each(pieces, work, &|index| task(piece(length, pieces, index)));
}

/// Cuts `out` between rows of `row_length`, and calls `task` with each part's row numbers and
/// contents.
pub(crate) fn for_rows<T: Send>(
    out: &mut [T],
    row_length: usize,
    work: usize,
    task: &(dyn Fn(Range<usize>, &mut [T]) + Sync),
) {
    let (length, start) = (out.len(), Shared::new(out));
    for_ranges(length.div_ceil(row_length.max(1)), work, &|rows| {
        let part = rows.start * row_length..length.min(rows.end * row_length);
        // SAFETY: the parts are disjoint and lie in `out`, which is borrowed until all tasks have
        // ended.
        task(rows, unsafe { core::slice::from_raw_parts_mut(start.at(part.start), part.len()) });
    });
}

/// An output of which several tasks write interleaved but disjoint parts.
#[derive(Clone, Copy)]
pub(crate) struct Shared<T>(*mut T);

// SAFETY: it only hands out raw pointers, and whoever writes through one answers for the part being
// theirs.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub(crate) fn new(out: &mut [T]) -> Self {
        Self(out.as_mut_ptr())
    }

    #[inline(always)]
    pub(crate) fn at(&self, offset: usize) -> *mut T {
        self.0.wrapping_add(offset)
    }

    pub(crate) fn skip(&self, offset: usize) -> Self {
        Self(self.at(offset))
    }
}
