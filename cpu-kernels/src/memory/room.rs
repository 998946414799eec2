//! Asks ahead whether memory can be had, since a failed allocation ends the process.

use super::arena::release_idle_memory;
use super::limit::{allocator_would_give, available_memory, memory_limit};

/// Blocks below this many bytes are taken to fit, so that a small model never asks the system.
const FEW_BYTES: usize = 16 << 20;

/// Whether one block of `len` bytes is within what the machine, the container and the allocator allow.
#[inline]
pub fn has_room_for_bytes(len: usize) -> bool {
    len < FEW_BYTES || len as u64 <= memory_limit() && at_second_try(&|| allocator_would_give(len))
}

/// Whether `len` more bytes can be had beside those in use. Asking takes a few system calls.
pub fn has_room_now(len: usize) -> bool {
    at_second_try(&|| len as u64 <= available_memory() && allocator_would_give(len))
}

/// Before the second try, all models give up their idle pages.
fn at_second_try(fits: &dyn Fn() -> bool) -> bool {
    fits() || {
        release_idle_memory();
        fits()
    }
}
