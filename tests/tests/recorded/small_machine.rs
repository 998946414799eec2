//! An allocator without large blocks. Bad inputs then meet the same refusals on any machine, and
//! are quick.

use std::alloc::{GlobalAlloc, Layout, System};

const TOO_LARGE: usize = 1 << 30;

struct SmallMachine;

#[global_allocator]
static ALLOCATOR: SmallMachine = SmallMachine;

// SAFETY: every block is the system's, and any allocation may fail.
unsafe impl GlobalAlloc for SmallMachine {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() < TOO_LARGE {
            // SAFETY: the contract is the same.
            unsafe { System.alloc(layout) }
        } else {
            std::ptr::null_mut()
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}
