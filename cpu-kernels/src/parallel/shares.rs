//! Which thread runs which task of a job.
//!
//! Each thread begins with a share of its own, which tends to be the part that it wrote in the last
//! job. Then it steals from the shares at the distances 1, 2, 4 and so on. That spreads the thieves over
//! the shares of helpers that never came, and no thread looks at every counter but the leader, once.

use alloc::vec::Vec;
use core::iter::successors;
use core::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::pieces::piece;
use crate::sync::AtomicUsize;

/// For each seat, the next task of its share.
#[derive(Default)]
pub(crate) struct Counters(Vec<CachePadded<AtomicUsize>>);

pub(crate) struct Shares<'a> {
    next: &'a [CachePadded<AtomicUsize>],
    tasks: usize,
}

impl Counters {
    pub(crate) fn deal(&mut self, tasks: usize, seats: usize) -> Shares<'_> {
        if self.0.len() < seats {
            self.0.resize_with(seats, || CachePadded::new(AtomicUsize::new(0)));
        }
        let next = &self.0[..seats];
        for (seat, next) in next.iter().enumerate() {
            next.store(piece(tasks, seats, seat).start, Relaxed);
        }
        Shares { next, tasks }
    }
}

impl Shares<'_> {
    /// Runs tasks that no other thread has taken. When seat 0 returns, all are taken.
    pub(crate) fn work(&self, seat: usize, task: &dyn Fn(usize)) {
        let seats = self.next.len();
        let mut share = Some(seat);
        while let Some(current) = share {
            self.finish(current, task);
            let distances = successors(Some(1), |distance| Some(2 * distance));
            let neighbours = distances.take_while(|&distance| distance < seats);
            share = neighbours
                .map(|distance| (current + distance) % seats)
                .find(|&other| self.has_tasks(other));
        }
        if seat == 0 {
            (1..seats).for_each(|share| self.finish(share, task));
        }
    }

    fn finish(&self, share: usize, task: &dyn Fn(usize)) {
        // Looking first spares a finished share's cache line a write.
        while self.has_tasks(share) {
            let index = self.next[share].fetch_add(1, Relaxed);
            if index < self.end(share) {
                task(index);
            }
        }
    }

    fn has_tasks(&self, share: usize) -> bool {
        self.next[share].load(Relaxed) < self.end(share)
    }

    fn end(&self, share: usize) -> usize {
        piece(self.tasks, self.next.len(), share).end
    }
}
