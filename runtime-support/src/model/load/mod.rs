//! Makes a model from weights that come at run time. A file is checked whole before anything is
//! made from it.

#[cfg(feature = "std")]
mod memory;
mod onnx;
#[cfg(feature = "std")]
mod saved;

use alloc::borrow::Cow;
#[cfg(feature = "std")]
use std::{io, path::Path, sync::Arc};

#[cfg(feature = "std")]
use burn::store::{BurnpackStore, SafetensorsStore};
use burn::tensor::Device;
#[cfg(feature = "std")]
use onnx_model_file::DiskFile;
use onnx_model_file::{Format, ModelFile};

use super::{Definition, Weights};
use crate::prelude::*;

pub use onnx::Origin;

impl Weights {
    #[cfg(feature = "std")]
    pub fn from_file(
        definition: &'static Definition,
        path: &Path,
        device: &Device,
    ) -> Result<Self> {
        let unreadable = |cause: io::Error| error!("{cause}");
        let load = |file: Arc<DiskFile>| {
            let weights = match Format::of(&file.head().map_err(unreadable)?) {
                Format::Onnx => onnx::load(
                    definition,
                    ModelFile::copy(file.clone(), path, memory::keep),
                    device,
                ),
                Format::Burnpack => saved::load(
                    definition,
                    BurnpackStore::from_file(path).auto_extension(false),
                    device,
                ),
                Format::Safetensors => {
                    saved::load(definition, SafetensorsStore::from_file(path), device)
                }
            };
            file.expect_still_at(path).map_err(unreadable).and(weights)
        };
        let weights = DiskFile::open(path).map(Arc::new).map_err(unreadable).and_then(load);
        weights.map_err(|error| error.within(format_args!("cannot load {path:?}")))
    }

    pub fn from_bytes(
        definition: &'static Definition,
        bytes: Cow<[u8]>,
        device: &Device,
    ) -> Result<Self> {
        let bytes = bytes.into_owned();
        let weights = match Format::of(&bytes) {
            Format::Onnx => onnx::load(definition, ModelFile::from_bytes(bytes.into()), device),
            #[cfg(feature = "std")]
            Format::Burnpack => saved::load(
                definition,
                BurnpackStore::from_bytes(Some(burn_std::Bytes::from_bytes_vec(bytes))),
                device,
            ),
            #[cfg(feature = "std")]
            Format::Safetensors => {
                saved::load(definition, SafetensorsStore::from_bytes(Some(bytes)), device)
            }
            #[cfg(not(feature = "std"))]
            Format::Burnpack | Format::Safetensors => {
                Err(error!("burnpack and safetensors need the feature `std`"))
            }
        };
        weights.map_err(|error| error.within(format_args!("cannot load the weights")))
    }
}

/// Names the tensor in an error.
fn about<T>(name: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.within(format_args!("tensor {name:?}")))
}
