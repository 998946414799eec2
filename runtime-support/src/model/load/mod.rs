//! Makes a model from weights that come at run time. A file is checked whole before anything is
//! made from it.

#[cfg(feature = "std")]
mod disk;
#[cfg(feature = "std")]
mod formats;
#[cfg(feature = "std")]
pub(super) mod memory;
#[cfg(not(feature = "std"))]
mod memory {
    use onnx_model_file::Bytes;

    use super::{Destination, Result};

    /// A small device has no room for a second copy.
    pub fn apart(slice: Bytes, _: &Destination) -> Result<Bytes> {
        Ok(slice)
    }
}
mod onnx;
#[cfg(feature = "std")]
mod saved;
#[cfg(not(feature = "std"))]
mod saved {
    use super::*;

    pub fn from_bytes(_: &Definition, _: Format, _: Vec<u8>, _: &Destination) -> Result<Weights> {
        bail!("burnpack and safetensors need the feature `std`")
    }
}

use alloc::borrow::Cow;

use burn::tensor::Device;
use onnx_model_file::{Format, ModelFile};

use super::weights::Destination;
use super::{Definition, Weights};
use crate::prelude::*;

impl Weights {
    pub fn from_bytes(
        definition: &'static Definition,
        bytes: Cow<[u8]>,
        device: &Device,
    ) -> Result<Self> {
        let bytes = bytes.into_owned();
        let to = &Destination::new(device);
        let weights = match Format::of(&bytes) {
            Format::Onnx => onnx::load(definition, ModelFile::from_bytes(bytes.into()), to),
            format => saved::from_bytes(definition, format, bytes, to),
        };
        weights.map_err(|error| error.while_loading(format_args!("the weights")))
    }
}
