//! Keeps the loaded bytes of weights that have been rounded out of memory.
//!
//! A rounded form cannot restore them, but saving needs them, and so may another node. The model's own file
//! may have changed or gone by then. So they move to a temporary file that has no name, and goes with the model.

use alloc::sync::Arc;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use burn_std::sync::Mutex;
use once_cell::race::OnceBox;
use onnx_model_file::Bytes;

use super::prelude::*;
use super::weights::Origin;
use crate::storage::{Holder, Unpack, WeightBytes};

/// One for each model. `None` if the system gives none.
#[derive(Default)]
struct Store(OnceBox<Option<Arc<Mutex<File>>>>);

/// Where nothing can be written, the bytes stay in memory.
pub fn set_aside(weight: &Value, run: &Run) {
    let Some(Origin { bytes: loaded @ WeightBytes::Loaded { .. }, .. }) = Origin::of(weight) else {
        return;
    };
    let Holder::Bytes(bytes) = loaded.holder() else { return };
    let create = || Box::new(tempfile::tempfile().ok().map(|file| Arc::new(Mutex::new(file))));
    let Some(Some(file)) = run.model_state().map(|Store(store)| store.get_or_init(create)) else {
        return;
    };
    if let Ok(start) = append(&mut file.lock(), &bytes) {
        loaded.hand_over_to(Holder::Packed(Arc::new(Stored {
            file: file.clone(),
            start,
            len: bytes.len(),
        })));
    }
}

fn append(file: &mut File, bytes: &[u8]) -> io::Result<u64> {
    let start = file.seek(SeekFrom::End(0))?;
    // A disk that has filled up gets its room back.
    file.write_all(bytes).inspect_err(|_| _ = file.set_len(start))?;
    Ok(start)
}

struct Stored {
    file: Arc<Mutex<File>>,
    start: u64,
    len: usize,
}

impl Stored {
    fn read(&self, offset: usize, out: &mut [u8]) -> Result<()> {
        let mut file = self.file.lock();
        let read = file
            .seek(SeekFrom::Start(self.start + offset as u64))
            .and_then(|_| file.read_exact(out));
        read.map_err(|cause| error!("cannot read a weight back from its temporary file: {cause}"))
    }
}

impl Unpack for Stored {
    fn all(&self, run: &Run) -> Result<Bytes> {
        let mut out = Buffer::new(self.len, run)?;
        self.read(0, out.as_mut())?;
        Ok(Bytes::from_owner(out))
    }

    fn copy_rows(&self, height: usize, rows: &[usize], out: &mut [u8], _: &Run) -> Result<bool> {
        let row_len = self.len / height;
        for (row, out) in rows.iter().zip(out.chunks_exact_mut(row_len)) {
            self.read(row * row_len, out)?;
        }
        Ok(true)
    }
}
