//! Cutting a kernel's work into tasks, and running them on a [`Context`]'s threads.
//!
//! Work is counted in multiply-adds of a matrix product. No result may depend on how a job is cut.

use core::ops::Range;

use crate::context::Context;
use crate::parallel::{Shared, Team, piece};

/// The least work that repays a task: a few microseconds.
const MIN_TASK_WORK: usize = 150_000;
/// The most work of a task in a run that can be cancelled: about a millisecond.
const MAX_TASK_WORK: usize = 1 << 26;
/// Several tasks a thread even out late starts and unequal cores.
const TASKS_PER_THREAD: usize = 4;

/// A task that fills some rows of an output. It gets their numbers and their contents.
type RowTask<'a, T> = dyn Fn(Range<usize>, &mut [T], &Context) + Sync + 'a;

impl Context<'_> {
    /// How many threads a job of this much work should use.
    pub(crate) fn threads_for(&self, work: usize) -> usize {
        match work / MIN_TASK_WORK {
            0 | 1 => 1,
            most => self.team.map_or(1, Team::size).min(most),
        }
    }

    /// How many tasks a job of this much work should be cut into.
    pub(crate) fn tasks_for(&self, work: usize) -> usize {
        let for_threads = match self.threads_for(work) {
            1 => 1,
            threads => threads * (work / MIN_TASK_WORK / threads).min(TASKS_PER_THREAD),
        };
        for_threads.max(self.tasks_to_stop_in_time(work))
    }

    /// The fewest tasks that let a job of this much work notice a cancellation soon.
    pub(crate) fn tasks_to_stop_in_time(&self, work: usize) -> usize {
        if self.shared.cancelled.is_some() { work / MAX_TASK_WORK } else { 0 }
    }

    /// Calls `task` with every index below `count`, unless the run is cancelled. `work` is that of all
    /// the calls.
    pub(crate) fn for_each(
        &self,
        count: usize,
        work: usize,
        task: &(dyn Fn(usize, &Context) + Sync),
    ) {
        let shared = self.shared;
        // Asking reads the clock, which a tiny job would notice.
        let cancelled = shared.cancelled.filter(|_| work >= MIN_TASK_WORK);
        let run = |index: usize, context: &Context| {
            if !cancelled.is_some_and(|cancelled| cancelled()) {
                task(index, context);
            }
        };
        let threads = self.threads_for(work).min(count);
        match self.team.filter(|_| threads > 1) {
            Some(team) => team.run(threads, count, self.scratch, &|index, scratch| {
                run(index, &Context { team: None, scratch, shared });
            }),
            None => (0..count).for_each(|index| run(index, self)),
        }
    }

    /// Calls `task` with disjoint ranges that cover `0..length` and are not empty.
    pub(crate) fn for_ranges(
        &self,
        length: usize,
        work: usize,
        task: &(dyn Fn(Range<usize>, &Context) + Sync),
    ) {
        let pieces = self.tasks_for(work).min(length);
        self.for_each(pieces, work, &|index, context| task(piece(length, pieces, index), context));
    }

    /// Cuts `out` between rows of `row_length`, and calls `task` for each part.
    pub(crate) fn for_rows<T: Send>(
        &self,
        out: &mut [T],
        row_length: usize,
        work: usize,
        task: &RowTask<T>,
    ) {
        let length = out.len();
        let start = Shared::new(out);
        self.for_ranges(length.div_ceil(row_length.max(1)), work, &|rows, context| {
            let part = rows.start * row_length..length.min(rows.end * row_length);
            // SAFETY: the parts are disjoint and lie in `out`, which is borrowed until all tasks have
            // ended.
            let part = unsafe { core::slice::from_raw_parts_mut(start.at(part.start), part.len()) };
            task(rows, part, context);
        });
    }
}
