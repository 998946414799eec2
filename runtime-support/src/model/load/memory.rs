//! Memory for loaded weights. Each has its own, so that it can be freed once the weight is packed.

use std::io::{self, Read};

use onnx_model_file::Bytes;

use crate::prelude::*;

/// The next `len` bytes. They lie among the packed weights, which thus take over their pages.
#[cfg(feature = "flex")]
pub fn keep(reader: &mut dyn Read, len: usize) -> io::Result<Bytes> {
    if !crate::axes::has_room_for_bytes(len) {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    let mut buffer = crate::memory::making_weights(|| crate::storage::Buffer::new(len));
    reader.read_exact(buffer.as_mut()).map(|()| Bytes::from_owner(buffer))
}

#[cfg(not(feature = "flex"))]
pub fn keep(reader: &mut dyn Read, len: usize) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len)?;
    bytes.resize(len, 0);
    reader.read_exact(&mut bytes).map(|()| bytes.into())
}

/// A slice would keep its whole file.
pub fn apart(slice: Bytes) -> Result<Bytes> {
    copy(&slice)
}

pub fn copy(mut bytes: &[u8]) -> Result<Bytes> {
    let len = bytes.len();
    keep(&mut bytes, len).map_err(|cause| error!("{cause}"))
}
