//! Makes a model from weights that come at run time. A file is checked whole before anything is made from it.

mod onnx;
#[cfg(feature = "std")]
mod saved;

use alloc::borrow::Cow;
#[cfg(feature = "std")]
use std::path::Path;

use burn::tensor::Device;
use onnx_model_file::{Format, ModelFile};

use super::{Definition, Weights};
use crate::prelude::*;

pub use onnx::Origin;

impl Weights {
    #[cfg(feature = "std")]
    pub fn from_file(definition: &'static Definition, path: &Path, device: &Device) -> Result<Self> {
        let load = |file: ModelFile| match Format::of(file.bytes()) {
            Format::Onnx => onnx::load(definition, file, device),
            Format::Burnpack => saved::load(definition, saved::burnpack(file.bytes().clone()), device),
            Format::Safetensors => saved::load(definition, burn::store::SafetensorsStore::from_file(path), device),
        };
        let weights = ModelFile::open(path).map_err(|cause| error!("{cause}")).and_then(load);
        weights.map_err(|error| error.within(format_args!("cannot load {path:?}")))
    }

    pub fn from_bytes(definition: &'static Definition, bytes: Cow<[u8]>, device: &Device) -> Result<Self> {
        let bytes = bytes.into_owned();
        let weights = match Format::of(&bytes) {
            Format::Onnx => onnx::load(definition, ModelFile::from_bytes(bytes.into()), device),
            #[cfg(feature = "std")]
            Format::Burnpack => saved::load(definition, saved::burnpack(bytes.into()), device),
            #[cfg(feature = "std")]
            Format::Safetensors => {
                saved::load(definition, burn::store::SafetensorsStore::from_bytes(Some(bytes)), device)
            }
            #[cfg(not(feature = "std"))]
            Format::Burnpack | Format::Safetensors => Err(error!("burnpack and safetensors need the feature `std`")),
        };
        weights.map_err(|error| error.within(format_args!("cannot load the weights")))
    }
}

/// Names the tensor in an error.
fn about<T>(name: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.within(format_args!("tensor {name:?}")))
}
