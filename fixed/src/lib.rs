//! Compiles an ONNX model whose sizes are all known into plain loops.
//!
//! ```
//! #[onnx_model_fixed::onnx_model("../examples/digits/digits.onnx", dims(batch = 1))]
//! struct Digits;
//!
//! let mut digits = Digits::new();
//! let mut scores = [0.0; 10];
//! digits.forward(&[0.0; 8 * 8], &mut scores);
//! ```
//!
//! It needs no allocator, no standard library and no Burn. `forward` never allocates, locks, starts a thread, calls the
//! system or panics, so it suits audio callbacks, control loops, microcontrollers and small web pages. For any other
//! model, use the package `onnx-model`.
#![no_std]
#![allow(missing_docs, reason = "all but the macro is for generated code")]

mod memory;
#[cfg_attr(all(target_arch = "x86_64", target_feature = "sse2"), path = "registers/x86.rs")]
#[cfg_attr(
    not(all(target_arch = "x86_64", target_feature = "sse2")),
    path = "registers/portable.rs"
)]
mod registers;
mod sums;
mod vector;

/// Turns a unit struct into a model of fixed sizes, with the weights in the program.
///
/// The path starts at the crate's `Cargo.toml`, is absolute, or starts with an environment variable, as in
/// `"$OUT_DIR/model.onnx"`.
///
/// | Then may come | |
/// |---|---|
/// | `dims(batch = 1, "state:1" = 1)` | Gives each open axis of an input its size, by symbolic name or as `"input:axis"`. |
/// | `values(sr = 16000)` | Makes small inputs constants, so that the sizes and the branches which they decide are known. |
/// | `state("state" = "stateN")` | Keeps an input inside the struct, where an output replaces it at each call. A `*` stands for any text. |
/// | `outputs("logits")` | Gives these values and drops the rest of the graph. |
/// | `crate = path` | The path of this crate, if it is renamed or re-exported. |
///
/// | The struct gets | |
/// |---|---|
/// | `new()`, `default()` | The model with a state of zeros. `new` is a `const fn`, so the model can be a `static`. |
/// | `forward(&mut self, &input, …, &mut output, …)` | Takes each input, then each output, as a flat row-major array. |
/// | `reset(&mut self)` | Makes the state zeros again. |
/// | `SCRATCH_BYTES`, `STATE_BYTES` | What the struct holds for the values between the layers, and for the state. |
/// | `WEIGHT_BYTES` | What the weights take in the program. |
pub use onnx_model_macro::fixed_model as onnx_model;

/// What the generated code uses. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use core::hint::select_unpredictable as select;

    pub use libm;
    pub use onnx_model_math::Activation::*;
    pub use onnx_model_math::Binary;
    pub use onnx_model_math::Unary::*;

    pub use crate::__dispatch as dispatch;
    pub use crate::memory::*;
    pub use crate::registers::*;
    pub use crate::sums::*;
    pub use crate::vector::*;

    /// The macro prints an activation as `Debug` does, which has these two names.
    #[allow(non_upper_case_globals)]
    pub const inf: f32 = f32::INFINITY;
    #[allow(non_upper_case_globals)]
    pub const NaN: f32 = f32::NAN;
}
