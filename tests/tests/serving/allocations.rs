//! How often a steady call goes to the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use burn::tensor::{Device, Tensor};
use onnx_model::onnx_model;

use crate::ALONE;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: every block is the system's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the contract is the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the contract is the same.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn a_perceptron_allocates_at_most_fifteen_times() {
    #[onnx_model("models/perceptron.onnx")]
    struct Net;

    let _alone = ALONE.lock();
    let device = Device::flex();
    let net = Net::new(&device);
    let count = || {
        let x = Tensor::ones([1, 16], &device);
        COUNT.set(0);
        drop(net.forward(x));
        COUNT.get()
    };
    let [_first, steady] = [count(), count()];
    assert!(steady <= 15, "{steady}");
}
