//! Memory for weights, results and scratch space.
//!
//! Fresh pages cost as much as a cheap operator does. So with `std` buffers are cut from an
//! [`Arena`], in which freed space waits for the next buffer.

#[cfg_attr(not(feature = "std"), path = "arena_no_std.rs")]
mod arena;
mod buffer;
#[cfg(all(feature = "std", target_os = "linux"))]
mod file_pages;
#[cfg(feature = "std")]
mod free_list;
mod limit;
#[cfg(feature = "std")]
#[cfg_attr(not(target_os = "linux"), path = "heap_pages.rs")]
mod pages;
#[cfg(feature = "std")]
mod regions;
mod room;
mod scratch;
#[cfg(feature = "std")]
mod small_region;

pub(crate) use arena::Arena;
#[cfg(feature = "std")]
pub(crate) use arena::{LEAST_KEPT, Purpose, RECENT_RUNS};
pub use buffer::Buffer;
#[cfg(all(feature = "std", target_os = "linux"))]
pub use file_pages::release_file_pages;
#[cfg(all(test, feature = "std", target_os = "linux"))]
pub(crate) use limit::memory_limit;
pub use room::{has_room_for_bytes, has_room_now};
pub(crate) use scratch::{Scratch, ScratchStack};

/// The floats in a cache line.
pub(crate) const LINE: usize = 16;
/// The floats in a huge page, which is the unit in which memory returns to the system.
#[cfg(feature = "std")]
const PAGE: usize = (2 << 20) / size_of::<f32>();

/// Only Linux lets a process give up pages of its own binary.
#[cfg(not(all(feature = "std", target_os = "linux")))]
pub fn release_file_pages(_: &[u8]) {}
