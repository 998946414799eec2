//! The vocabulary that the `onnx-model` macro and its runtime share: element types, and a typed
//! description of each call. It has no stable interface of its own, [`Element`] apart.
//!
//! A description is generic over its values `V` and its subgraphs `G`. Those are ids and graphs in
//! the import, and tensors and functions at run time.
#![no_std]
#![allow(
    missing_docs,
    reason = "the names are the spec's, and a comment adds what they do not say"
)]

extern crate alloc;

#[macro_use]
mod describe;
#[macro_use]
mod declare;
#[macro_use]
mod ensure;

mod attention;
#[cfg(feature = "interpreter")]
mod bind;
mod calls;
mod element;
pub mod forest;
mod formula;
pub mod geometry;
mod in_f32;
mod layers;
mod modes;
mod port;
mod precision;
mod quantization;
mod tabular;
mod tokens;
mod window;

pub use attention::*;
#[cfg(feature = "interpreter")]
pub use bind::Bind;
pub use calls::*;
pub use declare::Signature;
pub use describe::*;
pub use element::*;
pub use ensure::Misfit;
pub use formula::*;
pub use layers::*;
pub use modes::*;
pub use port::{Extent, Port, Type};
pub use precision::Precision;
pub use quantization::*;
pub use tabular::*;
pub use tokens::*;
pub use window::*;
