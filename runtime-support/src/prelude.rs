//! What nearly every file imports: the parts of `alloc` that `std` would have put in scope, and
//! more.

pub use alloc::borrow::ToOwned;
pub use alloc::boxed::Box;
pub use alloc::string::{String, ToString};
pub use alloc::vec::Vec;
pub use alloc::{format, vec};

pub use onnx_model_ops::{Element, Kind};

pub use crate::error::Result;
