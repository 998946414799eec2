//! Decodes what `long_lists` has left unread.

use alloc::string::ToString;
use alloc::vec::Vec;

use onnx_model_ops::Misfit;
use onnx_model_ops::forest::Entries;
use prost::Message;

use crate::{Bytes, wrong_format};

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
    pub fn read(unread: Bytes) -> crate::Result<Self> {
        Self::decode(unread).map_err(|cause| wrong_format::damaged(&cause.to_string()))
    }
}

/// One list of a tree ensemble, from its attribute's `unread`.
pub fn tree_entries(unread: Bytes) -> Result<Entries, Misfit> {
    let Lists { floats, ints, strings } = Lists::read(unread).map_err(Misfit)?;
    match (floats.is_empty(), ints.is_empty()) {
        (false, _) => Ok(Entries::Floats(floats.into_iter().map(f64::from).collect())),
        (_, false) => Ok(Entries::Ints(ints)),
        _ => Entries::of_modes(strings.iter().map(|name| &**name)),
    }
}
