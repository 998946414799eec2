//! Lets the tests see which kernels have run. A kernel that declines leaves the same numbers.

#[cfg(not(test))]
pub fn ran(_kernel: &'static str) {}

#[cfg(test)]
pub use tests::*;

#[cfg(test)]
mod tests {
    extern crate std;

    use core::cell::RefCell;

    use crate::prelude::*;

    std::thread_local! {
        pub static KERNELS: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
    }

    pub fn ran(kernel: &'static str) {
        KERNELS.with_borrow_mut(|kernels| kernels.push(kernel));
    }
}
