//! Sharing jobs among threads.

use core::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::*;
use crate::Series;
use crate::parallel::for_each;

/// Runs jobs of many sizes, some with jobs inside them, and checks that each task runs once.
fn run_series() {
    let _series = Series::start();
    for count in 0..200 {
        let calls = Vec::from_iter((0..count).map(|_| AtomicUsize::new(0)));
        for_each(count, usize::MAX, &|index| {
            for_each(index % 3 + 1, usize::MAX, &|inner| {
                _ = calls[index].fetch_add(1 << inner, Ordering::Relaxed)
            });
        });
        assert!(
            calls
                .into_iter()
                .enumerate()
                .all(|(index, calls)| calls.into_inner() == (2 << (index % 3)) - 1)
        );
    }
}

#[test]
fn each_task_runs_once_whoever_calls() {
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(run_series)));
    on_threads(3, run_series);
    on_threads(3, || (0..16).into_par_iter().for_each(|_| run_series()));
}

#[test]
fn helpers_come_from_the_callers_pool() {
    on_threads(3, || {
        let started = AtomicUsize::new(0);
        for_each(3, usize::MAX, &|_| {
            assert_eq!(rayon::current_num_threads(), 3);
            started.fetch_add(1, Ordering::Relaxed);
            while started.load(Ordering::Relaxed) < 3 {
                std::thread::yield_now();
            }
        });
    });
}

#[test]
fn a_caller_may_join_a_larger_pool() {
    let caller = || {
        run_series();
        let builder = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads() + 2);
        builder.use_current_thread().build().unwrap().install(run_series);
    };
    std::thread::spawn(caller).join().unwrap();
}

#[test]
fn a_panic_reaches_the_caller_and_leaves_the_team_whole() {
    on_threads(3, || {
        for failing in 0..12 {
            let job = || for_each(12, usize::MAX, &|index| assert_ne!(index, failing));
            assert!(std::panic::catch_unwind(job).is_err());
        }
        run_series();
    });
}
