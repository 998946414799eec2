//! Weights from a file on disk.

use std::path::Path;
use std::sync::Arc;

use burn::store::BurnpackStore;
use burn::tensor::Device;
use onnx_model_file::{DiskFile, Format, ModelFile};

use super::{formats, memory, onnx, saved};
use crate::Error;
use crate::model::weights::Destination;
use crate::model::{Definition, Weights};
use crate::prelude::*;

impl Weights {
    pub fn from_file(
        definition: &'static Definition,
        path: &Path,
        device: &Device,
    ) -> Result<Self> {
        let to = &Destination::new(device);
        let unreadable = Error::unreadable;
        let load = |file: Arc<DiskFile>| {
            let weights = match Format::of(&file.head().map_err(unreadable)?) {
                Format::Onnx => {
                    let model = ModelFile::copy(file.clone(), path, memory::keeper(to));
                    onnx::load(definition, model, to)
                }
                Format::Burnpack => {
                    let store = BurnpackStore::from_file(path).auto_extension(false);
                    formats::burnpack(store).and_then(|all| saved::load(definition, &all, to))
                }
                Format::Safetensors => formats::safetensors(file.len(), &|offset| file.at(offset))
                    .and_then(|all| saved::load(definition, &all, to)),
            };
            file.expect_still_at(path).map_err(unreadable).and(weights)
        };
        let weights = DiskFile::open(path).map(Arc::new).map_err(unreadable).and_then(load);
        weights.map_err(|error| error.while_loading(format_args!("{path:?}")))
    }
}
