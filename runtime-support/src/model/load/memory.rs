//! Memory for loaded weights. Each has its own, so that it can be freed once the weight is packed.

use std::io::{self, Read};
use std::sync::Arc;

use onnx_model_file::{Bytes, Keep};

use crate::model::weights::Destination;
use crate::prelude::*;
use crate::run::ModelMemory;
use crate::storage::Buffer;

/// The next `len` bytes.
pub fn keep(reader: &mut dyn Read, len: usize, memory: &ModelMemory) -> io::Result<Bytes> {
    let mut buffer = Buffer::for_weight(len, memory).ok_or(io::ErrorKind::OutOfMemory)?;
    reader.read_exact(buffer.as_mut()).map(|()| Bytes::from_owner(buffer))
}

pub fn keeper(to: &Destination) -> Keep {
    let memory = to.memory.clone();
    Arc::new(move |reader, len| keep(reader, len, &memory))
}

/// A slice would keep its whole file.
pub fn apart(slice: Bytes, to: &Destination) -> Result<Bytes> {
    copy(&slice, to)
}

pub fn copy(mut bytes: &[u8], to: &Destination) -> Result<Bytes> {
    let len = bytes.len();
    keep(&mut bytes, len, &to.memory).map_err(|cause| error!("{cause}"))
}
