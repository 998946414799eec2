//! Imports an ONNX model at compile time as a [Burn](https://burn.dev) module.
//!
//! ```
//! use burn::tensor::{Device, Tensor};
//! use onnx_model::onnx_model;
//!
//! #[onnx_model("digits.onnx")]
//! struct Net;
//!
//! let device = Device::default();
//! let scores: Tensor<2> = Net::new(&device).forward(Tensor::zeros([1, 1, 8, 8], &device));
//! assert_eq!(scores.dims(), [1, 10]);
//! ```
//!
//! [`macro@onnx_model`] describes what the struct gets. With the feature `dynamic`, `DynamicModel`
//! loads a model at run time instead.
#![no_std]

extern crate alloc;
#[macro_use(bail, ensure)]
extern crate onnx_model_ops;
#[cfg(feature = "std")]
extern crate std;

#[macro_use]
#[allow(missing_docs, reason = "mostly for generated code")]
mod error;

mod axes;
mod cpu;
mod device;
#[allow(missing_docs, reason = "mostly for generated code")]
mod model;
#[allow(missing_docs, reason = "mostly for generated code")]
mod ops;
mod prelude;
#[allow(missing_docs, reason = "mostly for generated code")]
mod primitives;
#[allow(missing_docs, reason = "mostly for generated code")]
mod run;
#[allow(missing_docs, reason = "mostly for generated code")]
mod storage;
mod work;

pub use error::{Error, ErrorKind};
pub use model::State;
#[cfg(feature = "dynamic")]
pub use model::{DynamicModel, DynamicOptions, Numbers};
/// Turns a unit struct into a Burn `Module` that runs an ONNX model, with the weights in the
/// binary.
///
/// ```
/// # use onnx_model::onnx_model;
/// #[onnx_model("digits.onnx")]
/// pub struct Net;
/// ```
///
/// The path starts at the crate's `Cargo.toml`, is absolute, or starts with an environment
/// variable, as in `"$OUT_DIR/model.onnx"`.
///
/// | Then may come | |
/// |---|---|
/// | `weights = "external"` | Leaves the weights out of the binary. `from_file` and `from_bytes` then replace `new`. |
/// | `dims(batch = 1, "state:1" = 1)` | Fixes dimensions, by symbolic name or as `"input:axis"`. |
/// | `values(sr = 16000, size = [8, 8])` | Makes small inputs constants, so that the branches which they decide fold away. |
/// | `outputs("logits", "features": 4)` | Returns these values and drops the rest of the graph. A number states a rank, and a `*` stands for any text. |
/// | `state("past.*" = "present.*")` | Feeds outputs back as inputs: adds `state(sizes)` and `step(&mut state, …)`. See [`State`]. `"use_cache_branch" = true` adds an input that is false at the first step alone. |
/// | `structs(Inputs, Outputs)` | Defines two structs with a field for each port, which `forward` then takes and returns; or `step`, if there is a state. |
/// | `ops("my.domain::Op" = function)` | An operator: `fn(Vec<Value>, &Attributes) -> Result<Vec<Value>, impl Display>`. See [`Attributes`]. |
/// | `precision = "high"` | Faster products with a small error; or `"int8"`, or `"int4"`. See [`Precision`]. |
/// | `optimize = false` | Makes one call of each ONNX node. |
/// | `crate = path` | The path of this crate, if it is renamed or re-exported. |
///
/// | The struct gets | |
/// |---|---|
/// | `new(&device)`, `default()` | The model with its own weights, unless `weights = "external"` leaves them out of the binary. |
/// | `from_file(path, &device)`, `from_bytes(bytes, &device)` | The model with weights from ONNX, burnpack or safetensors. |
/// | `forward(&self, a, b, …)` | Takes the graph's inputs in order. Returns the output, or a tuple of them. |
/// | `try_forward(&self, a, b, …)` | The same, with an [`Error`] where `forward` panics. |
/// | `run(&self, inputs)` | Takes and returns pairs of a name and a [`Value`]. |
/// | `INPUTS`, `OUTPUTS`, `METADATA` | [`Port`]s, and the model's `metadata_props`. |
///
/// | Declared in ONNX | Input | Output |
/// |---|---|---|
/// | Rank R ≥ 1 | `Tensor<R>`, `Tensor<R, Int>` or `Tensor<R, Bool>`, of any width | The same |
/// | Rank 0 | `f32`, `i64`, `bool`, … | A `Tensor<1, _>` of shape `[1]` |
/// | Undeclared rank, string, sequence, map, optional | [`Value`] | The same |
pub use onnx_model_macro::onnx_model;
pub use onnx_model_ops::{Element, Extent, Port, Precision};
pub use ops::Attributes;
pub use primitives::Pixels;
#[cfg(feature = "std")]
pub use run::Cancel;
pub use storage::Value;

/// The function-like spelling of the macro, which Rust cannot export beside the attribute.
pub mod inline {
    /// Defines `pub struct Model`, as [the attribute](macro@crate::onnx_model) would with the same
    /// arguments.
    pub use onnx_model_macro::inline_onnx_model as onnx_model;
}

/// What generated code uses. It changes from release to release.
#[doc(hidden)]
pub mod __private {
    pub use alloc::borrow::Cow;
    pub use alloc::vec::Vec;
    #[cfg(feature = "std")]
    pub use std::path::Path;

    pub use burn::module;
    pub use burn::tensor::{Bool, Device, Int, Tensor, bf16, f16};
    pub use onnx_model_ops::Type;

    pub use crate::error::{Result, or_panic};
    pub use crate::model::{At, Definition, Feedback, Origin, Weights};
    #[cfg(feature = "dynamic")]
    pub use crate::model::{NodeInfo, moved_to, recorded_tensor};
    pub use crate::run::{Attempt, Run, rounding_for};
    pub use crate::storage::{Data, File, ONLY_INFERENCE_CPU, Stored, element_of, excerpt, unpack};
    pub use crate::{
        __assembled as assembled, __implement as implement,
        __implement_embedded as implement_embedded, __tracked as tracked,
    };
    pub use crate::{Element, Extent, Port, Precision, Value};

    pub mod ops {
        pub use onnx_model_ops::*;

        pub use crate::ops::*;
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
