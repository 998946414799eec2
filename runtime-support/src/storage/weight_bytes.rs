//! The bytes of a constant. Those that were loaded give way to a form that can restore them, so
//! that a weight is in memory once.

use alloc::sync::Arc;

use burn_std::sync::Mutex;
use onnx_model_file::Bytes;

use crate::error::Result;
use crate::run::Run;

/// Clones share their holder.
#[derive(Clone)]
pub enum WeightBytes {
    Embedded(&'static [u8]),
    Loaded { len: usize, holder: Arc<Mutex<Holder>> },
}

#[derive(Clone)]
pub enum Holder {
    Bytes(Bytes),
    Packed(Arc<dyn Unpack>),
}

/// A packed form that only rearranges a weight.
pub trait Unpack: Send + Sync {
    fn all(&self, run: &Run) -> Result<Bytes>;

    /// Writes some rows of the weight, seen as `height` of them. `false` if they cannot be had
    /// without the others.
    fn copy_rows(&self, height: usize, rows: &[usize], out: &mut [u8], run: &Run) -> Result<bool>;
}

impl WeightBytes {
    pub fn loaded(bytes: Bytes) -> Self {
        Self::Loaded { len: bytes.len(), holder: Arc::new(Mutex::new(Holder::Bytes(bytes))) }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Embedded(bytes) => bytes.len(),
            Self::Loaded { len, .. } => *len,
        }
    }

    pub fn holder(&self) -> Holder {
        match self {
            Self::Embedded(bytes) => Holder::Bytes(Bytes::from_static(bytes)),
            Self::Loaded { holder, .. } => holder.lock().clone(),
        }
    }

    /// Unpacked anew if need be.
    pub fn get(&self) -> Result<Bytes> {
        match self.holder() {
            Holder::Bytes(bytes) => Ok(bytes),
            Holder::Packed(packed) => Run::standalone(|run| packed.all(run)),
        }
    }

    /// Says that the weight now has another form, so that the program need not keep the binary's
    /// pages as well.
    pub fn release(&self) {
        if let Self::Embedded(bytes) = self {
            onnx_model_kernels::release_file_pages(bytes);
        }
    }

    /// Frees loaded bytes in favour of `successor`, which gives the same.
    pub fn hand_over_to(&self, successor: Holder) {
        if let Self::Loaded { holder, .. } = self {
            // Freed only once the lock is.
            let _old = core::mem::replace(&mut *holder.lock(), successor);
        }
    }
}
