//! Sharing jobs among threads.

use core::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::*;

/// Runs jobs of many sizes, some with jobs inside them, and checks that each task runs once.
fn run_series() {
    let lease = lease();
    for count in 0..200 {
        let calls = Vec::from_iter((0..count).map(|_| AtomicUsize::new(0)));
        lease.context().for_each(count, usize::MAX, &|index, context| {
            context.for_each(index % 3 + 1, usize::MAX, &|inner, _| {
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
        lease().context().for_each(3, usize::MAX, &|_, _| {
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
        let lease = lease();
        let context = lease.context();
        for failing in 0..12 {
            let job = || context.for_each(12, usize::MAX, &|index, _| assert_ne!(index, failing));
            assert!(std::panic::catch_unwind(core::panic::AssertUnwindSafe(job)).is_err());
        }
        drop(lease);
        run_series();
    });
}

#[test]
fn a_long_job_stops_soon_after_it_is_cancelled() {
    for threads in [1, 3] {
        let done = AtomicUsize::new(0);
        let cancelled = || done.load(Ordering::Relaxed) > 0;
        on_threads(threads, || {
            lease().context().stopping_when(Some(&cancelled)).for_ranges(
                1000,
                1 << 36,
                &|range, _| {
                    done.fetch_add(range.len(), Ordering::Relaxed);
                },
            );
        });
        assert!((1..=threads).contains(&done.into_inner()));
    }
}
