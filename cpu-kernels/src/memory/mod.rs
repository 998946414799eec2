//! Memory for weights, results and scratch space.
//!
//! Fresh pages cost as much as a cheap operator does, so with `std` all but small buffers are cut
//! from two arenas, and freed space waits there for the next buffer. `usage` decides for how long.

#[cfg(feature = "std")]
mod arena;
mod buffer;
#[cfg(all(feature = "std", target_os = "linux"))]
mod file_pages;
#[cfg(feature = "std")]
mod lifetime;
#[cfg(feature = "std")]
#[cfg_attr(not(target_os = "linux"), path = "heap_pages.rs")]
mod pages;
mod scratch;
#[cfg(feature = "std")]
mod usage;

pub use buffer::{Buffer, making_weights};
#[cfg(all(feature = "std", target_os = "linux"))]
pub use file_pages::release_file_pages;
#[cfg(feature = "std")]
pub use lifetime::{MemoryLease, MemoryRun, release_idle_memory};
pub(crate) use scratch::Scratch;

/// The floats in a cache line.
pub(crate) const LINE: usize = 16;
/// The floats in a huge page, which is the unit in which memory returns to the system.
#[cfg(feature = "std")]
const PAGE: usize = (2 << 20) / size_of::<f32>();
