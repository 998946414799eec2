//! What the kernels have to know of models and runs. Without them or `std`, nothing is kept anyway.

#[cfg(all(feature = "flex", feature = "threads"))]
pub use onnx_model_kernels::Series;
#[cfg(feature = "flex")]
pub use onnx_model_kernels::making_weights;
#[cfg(all(feature = "flex", feature = "std", target_os = "linux"))]
pub use onnx_model_kernels::release_file_pages;
#[cfg(all(feature = "flex", feature = "std"))]
pub use onnx_model_kernels::{
    MemoryLease as Lease, MemoryRun as Run, release_idle_memory as release_idle,
};
#[allow(unused_imports, reason = "the imports above hide these")]
pub use unmanaged::*;

#[allow(dead_code, reason = "each stands in only where the kernels lack it")]
mod unmanaged {
    #[derive(Default)]
    pub struct Lease(());

    pub struct Run;
    pub type Series = Run;

    impl Run {
        pub fn start() -> Self {
            Self
        }
    }

    pub fn making_weights<T>(make: impl FnOnce() -> T) -> T {
        make()
    }

    pub fn release_file_pages(_: &'static [u8]) {}

    pub fn release_idle() {}
}
