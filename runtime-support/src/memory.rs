//! What the kernels' memory has to know of models and runs. Without the kernels or `std`, nothing
//! is kept anyway.

#[cfg(feature = "flex")]
pub use onnx_model_kernels::making_weights;
#[cfg(all(feature = "flex", feature = "std"))]
pub use onnx_model_kernels::{
    MemoryLease as Lease, MemoryRun as Run, release_idle_memory as release_idle,
};
#[cfg(not(all(feature = "flex", feature = "std")))]
pub use unmanaged::*;

#[cfg(not(feature = "flex"))]
pub fn making_weights<T>(make: impl FnOnce() -> T) -> T {
    make()
}

#[cfg(not(all(feature = "flex", feature = "std")))]
mod unmanaged {
    #[derive(Default)]
    pub struct Lease(());

    pub struct Run;

    impl Run {
        pub fn start() -> Self {
            Self
        }
    }

    pub fn release_idle() {}
}
