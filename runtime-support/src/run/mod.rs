//! [`Run`], the one argument that carries a call's surroundings down to the kernels, and the cells in
//! which anything keeps what it has prepared.

mod attachments;
#[cfg(feature = "std")]
mod cancel;
#[cfg(not(feature = "std"))]
mod cancel {
    use onnx_model_kernels::Cancelled;

    pub fn with_scopes<T>(work: impl FnOnce(Option<&Cancelled>) -> T) -> T {
        work(None)
    }
}
mod context;
mod once;
mod precision;
mod trace;

pub use attachments::Attachments;
#[cfg(feature = "std")]
pub use cancel::Cancel;
pub use context::Run;
pub use once::{Once, OnceMap};
pub use onnx_model_kernels::ModelMemory;
pub use precision::{Rounding, rounding_for};
pub use trace::Attempt;
#[cfg(feature = "std")]
pub use trace::Trace;
