//! The handing over of jobs, the sharing of tasks and the arena, under each order of steps that the
//! memory model allows.
#![cfg(feature = "threads")]
#![allow(
    dead_code,
    unused_imports,
    reason = "the modules are the library's, and have more in them"
)]

extern crate alloc;

#[path = "../src/parallel/board.rs"]
mod board;
#[path = "../src/memory/mod.rs"]
mod memory;
#[path = "../src/parallel/pieces.rs"]
mod pieces;
#[path = "../src/parallel/shares.rs"]
mod shares;
mod sync {
    pub use loom::hint::spin_loop;
    pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, fence};
    pub use loom::sync::{Mutex, MutexGuard};
    pub use loom::thread::yield_now;
}

use std::sync::Arc;

use board::Board;
use loom::cell::UnsafeCell;
use loom::thread;
use memory::{Arena, Buffer, Purpose};
use shares::Counters;

fn model(preemptions: usize, test: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(test);
}

/// Loom fails a test in which two accesses to it are not ordered.
#[derive(Default)]
struct Tally(UnsafeCell<usize>);

// SAFETY: loom runs one thread at a time.
unsafe impl Sync for Tally {}

impl Tally {
    /// Gives the count before.
    fn raise(&self) -> usize {
        // SAFETY: as above.
        self.0.with_mut(|count| unsafe { count.replace(*count + 1) })
    }
}

/// Posts jobs of `tasks` each, while every helper visits once for each job, at any time.
fn lead(helpers: usize, jobs: usize, tasks: usize) {
    let board = Arc::new(Board::new(helpers + 1));
    let spawn = |seat: usize| {
        let board = board.clone();
        // SAFETY: each seat has one thread.
        thread::spawn(move || (0..jobs).for_each(|_| unsafe { board.visit(seat) }))
    };
    let threads = Vec::from_iter((1..=helpers).map(spawn));
    let mut counters = Counters::default();
    for _ in 0..jobs {
        let shares = counters.deal(tasks, helpers + 1);
        let runs = Vec::from_iter((0..tasks).map(|_| Tally::default()));
        let visits = Vec::from_iter((0..=helpers).map(|_| Tally::default()));
        let job = |seat: usize| {
            shares.work(seat, &|task| _ = runs[task].raise());
            visits[seat].raise();
        };
        // SAFETY: only this thread posts.
        unsafe { board.post(&job, || job(0)) };
        assert!(runs.iter().all(|runs| runs.raise() == 1));
        // This would race with a helper that still had the job.
        visits.iter().for_each(|visits| _ = visits.raise());
    }
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

#[test]
fn each_task_runs_once_and_no_helper_outstays_a_job() {
    model(3, || lead(1, 2, 2));
    model(2, || lead(2, 1, 3));
}

#[test]
fn results_are_dropped_anywhere_while_a_run_goes_on_and_its_model_goes() {
    model(3, || {
        const LENGTH: usize = 200 << 10;
        let arena = Arena::new(Purpose::Work);
        let marked = |mark: f32| {
            let mut buffer = Buffer::new(Some(&arena), LENGTH);
            buffer[0] = mark;
            buffer
        };
        let earlier = marked(1.0);
        let holder = thread::spawn(move || assert_eq!(earlier[0], 1.0));
        arena.begin_run();
        let results = [marked(2.0), marked(3.0)];
        arena.end_run();
        arena.close();
        assert_eq!([results[0][0], results[1][0]], [2.0, 3.0]);
        drop(results);
        holder.join().unwrap();
        arena.begin_run();
        assert_eq!(arena.end_run(), 0);
    });
}
