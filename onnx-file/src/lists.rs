//! Decodes what `long_lists` has left unread.

use alloc::string::ToString;
use alloc::vec::Vec;

use prost::Message;

use crate::{Bytes, Result, wrong_format};

/// The lists of an attribute, of which it has one.
#[derive(Clone, PartialEq, Message)]
#[allow(missing_docs, reason = "the names are those of onnx.proto")]
pub struct Lists {
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    #[prost(bytes = "bytes", repeated, tag = "9")]
    pub strings: Vec<Bytes>,
}

impl Lists {
    /// From an attribute's `unread`.
    pub fn read(unread: Bytes) -> Result<Self> {
        Self::decode(unread).map_err(|cause| wrong_format::damaged(&cause.to_string()))
    }
}
