//! Counts what the threads of a steady run do to each other, on any number of cores.
//!
//! A write is shared if another thread wrote the same word last, since its cache line must then move.
//! The same goes for a lock. `cargo test --workspace --test contention -- --nocapture` prints the counts.
#![cfg(feature = "threads")]
#![allow(
    dead_code,
    unused_imports,
    reason = "the modules are the library's, and have more in them"
)]

extern crate alloc;

#[path = "../src/context.rs"]
mod context;
#[path = "../src/jobs.rs"]
mod jobs;
#[path = "../src/lease.rs"]
mod lease;
#[path = "../src/memory/mod.rs"]
mod memory;
#[path = "../src/parallel/mod.rs"]
mod parallel;

mod sync {
    pub use std::hint::spin_loop;
    pub use std::sync::MutexGuard;
    use std::sync::atomic::Ordering::{self, Relaxed};
    pub use std::sync::atomic::fence;
    use std::sync::{LockResult, atomic};
    pub use std::thread::yield_now;

    pub static SHARED_WRITES: atomic::AtomicUsize = atomic::AtomicUsize::new(0);
    pub static SHARED_LOCKS: atomic::AtomicUsize = atomic::AtomicUsize::new(0);

    /// With the number of the thread that touched it last, or zero.
    #[derive(Default)]
    pub struct Counted<T>(T, atomic::AtomicUsize);

    impl<T> Counted<T> {
        fn touch(&self, total: &atomic::AtomicUsize) -> &T {
            let own = rayon::current_thread_index().expect("the test runs in a pool") + 1;
            let last = self.1.swap(own, Relaxed);
            total.fetch_add(usize::from(last != own && last != 0), Relaxed);
            &self.0
        }
    }

    macro_rules! atomics {
        ($($name:ident $(<$pointee:ident>)?: $type:ty;)*) => {$(
            pub type $name$(<$pointee>)? = Counted<atomic::$name$(<$pointee>)?>;

            impl$(<$pointee>)? $name$(<$pointee>)? {
                pub fn new(value: $type) -> Self {
                    Self(value.into(), 0.into())
                }

                pub fn load(&self, order: Ordering) -> $type {
                    self.0.load(order)
                }

                pub fn store(&self, value: $type, order: Ordering) {
                    self.touch(&SHARED_WRITES).store(value, order);
                }
            }
        )*};
    }

    atomics!(AtomicBool: bool; AtomicUsize: usize; AtomicPtr<T>: *mut T;);

    impl AtomicUsize {
        pub fn fetch_add(&self, term: usize, order: Ordering) -> usize {
            self.touch(&SHARED_WRITES).fetch_add(term, order)
        }
    }

    pub type Mutex<T> = Counted<std::sync::Mutex<T>>;

    impl<T> Mutex<T> {
        pub fn new(value: T) -> Self {
            Self(value.into(), 0.into())
        }

        pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
            self.touch(&SHARED_LOCKS).lock()
        }
    }
}

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use lease::ModelMemory;
use sync::{SHARED_LOCKS, SHARED_WRITES};

const JOBS: usize = 20;
const TASKS_PER_THREAD: usize = 4;

/// Each job takes a result's buffer, and scratch space in each task.
fn run(memory: &ModelMemory, threads: usize) {
    let lease = memory.lease();
    let context = lease.context();
    for _ in 0..JOBS {
        let arrived = AtomicUsize::new(0);
        let deadline = Instant::now() + Duration::from_millis(20);
        let _result = context.buffer(1 << 18);
        context.for_each(threads * TASKS_PER_THREAD, usize::MAX, &|_, context| {
            let _scratch = context.scratch(1 << 14);
            // Waiting lets all threads take part, even on two cores.
            arrived.fetch_add(1, Relaxed);
            while arrived.load(Relaxed) < threads && Instant::now() < deadline {
                std::thread::yield_now();
            }
        });
    }
}

#[test]
fn a_job_costs_each_thread_the_same_however_many_there_are() {
    for threads in [2, 16, 64] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let [writes, locks] = pool.install(|| {
            let memory = ModelMemory::default();
            let counts = || [&SHARED_WRITES, &SHARED_LOCKS].map(|total| total.swap(0, Relaxed));
            run(&memory, threads);
            counts();
            run(&memory, threads);
            counts().map(|count| count as f64 / (JOBS * threads) as f64)
        });
        println!(
            "{threads} threads: {writes:.2} shared writes and {locks:.2} locks a thread and job"
        );
        assert!(writes <= 2.0 * TASKS_PER_THREAD as f64 + 2.0 && locks <= 1.0);
    }
}
