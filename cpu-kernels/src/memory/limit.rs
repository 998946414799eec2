//! How much memory the process may use.
//!
//! Linux grants an allocation without having the memory, and ends the process when it touches more
//! than the machine or its container has. So there it is asked ahead. Other systems are taken to
//! refuse the allocation.

use alloc::vec::Vec;

#[cfg(all(feature = "std", target_os = "linux"))]
pub use linux::{available_memory, memory_limit};

/// Whether the program's allocator has a block of `len` bytes. Only for large ones is it asked. The block
/// is never touched, so it costs no memory.
pub fn allocator_would_give(len: usize) -> bool {
    const MANY_BYTES: usize = 1 << 30;
    let mut block = Vec::<u8>::new();
    // The optimiser may take it for granted that a block which is never used was there.
    len < MANY_BYTES
        || block.try_reserve_exact(len).is_ok() && core::hint::black_box(block).capacity() >= len
}

#[cfg(all(feature = "std", target_os = "linux"))]
mod linux {
    use std::sync::LazyLock;

    use sysinfo::System;

    /// The bytes that the process could have if it were alone.
    pub fn memory_limit() -> u64 {
        static LIMIT: LazyLock<u64> = LazyLock::new(|| {
            let Some(system) = system() else { return u64::MAX };
            let container = system.cgroup_limits().map_or(u64::MAX, |it| it.total_memory);
            system.total_memory().min(container) + system.total_swap()
        });
        *LIMIT
    }

    /// The bytes that it can still have now. Asking takes a few system calls.
    pub fn available_memory() -> u64 {
        let Some(system) = system() else { return u64::MAX };
        // A container's `free_memory` counts cached files as used, although they would give way.
        let container =
            system.cgroup_limits().map_or(u64::MAX, |it| it.total_memory.saturating_sub(it.rss));
        system.available_memory().min(container) + system.free_swap()
    }

    /// `None` where `/proc` cannot be read.
    fn system() -> Option<System> {
        let mut system = System::new();
        system.refresh_memory();
        (system.total_memory() > 0).then_some(system)
    }
}

/// The bytes that the process could have if it were alone.
#[cfg(not(all(feature = "std", target_os = "linux")))]
pub fn memory_limit() -> u64 {
    u64::MAX
}

/// The bytes that it can still have now.
#[cfg(not(all(feature = "std", target_os = "linux")))]
pub fn available_memory() -> u64 {
    u64::MAX
}
