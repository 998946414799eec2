//! Finds the graph and the tensors in an ONNX file, without reading the weights.
//!
//! The `onnx-model` macro opens a model with it, and so does the runtime's `from_file`, so the two
//! agree on what a file holds. It has no stable interface of its own.
#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[macro_use(ensure)]
extern crate onnx_model_ops;

macro_rules! error {
    ($($message:tt)*) => { alloc::format!($($message)*) };
}

#[cfg(feature = "std")]
pub mod case;
mod digest;
#[cfg(feature = "std")]
mod disk;
mod encoded;
#[cfg(feature = "std")]
mod folder;
mod format;
pub mod limits;
mod lists;
mod long_lists;
mod lossy;
mod model;
mod outline;
#[allow(missing_docs, reason = "the names are those of onnx.proto")]
pub mod proto;
#[cfg(feature = "std")]
mod stream;
mod tensor;
mod typed_data;
mod wrong_format;

pub use digest::Digest;
#[cfg(feature = "std")]
pub use disk::DiskFile;
pub use encoded::{Encoded, Encoding};
pub use format::Format;
pub use lists::{Lists, tree_entries};
pub use model::ModelFile;
pub use outline::Outline;
pub use prost::bytes::Bytes;
#[cfg(feature = "std")]
pub use stream::Keep;
pub use tensor::{Contents, External, SMALL, Tensor, checked_shape, is_unread};

/// An error is a message for the user, to which the caller adds the place.
pub type Result<T> = core::result::Result<T, alloc::string::String>;
