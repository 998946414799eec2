//! The primitives by which threads meet. `tests/loom.rs` compiles the modules that use them against
//! loom's, and `tests/contention.rs` against ones that count.

#[cfg(feature = "threads")]
pub(crate) use core::hint::spin_loop;
#[cfg(feature = "threads")]
pub(crate) use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, fence};
pub(crate) use std::sync::{Mutex, MutexGuard};
#[cfg(feature = "threads")]
pub(crate) use std::thread::yield_now;
