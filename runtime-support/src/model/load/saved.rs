//! Weights that Burn has saved, as burnpack or safetensors.

use alloc::collections::BTreeSet;
use std::io;

use burn::module::ParamId;
use burn::store::{BurnpackStore, ModuleStore, SafetensorsStore, burn_pack};
use burn::tensor::{BoolStore, DType, Device};
use burn_std::{Bytes, Reader};
use onnx_model_file::Format;

use super::memory;
use super::onnx::about;
use crate::model::parameter::parameter_shape;
use crate::model::{Definition, Weights};
use crate::prelude::*;
use crate::storage::{FileTensor, Stored, Value, aligned_data, element_of};

pub fn from_bytes(
    definition: &'static Definition,
    format: Format,
    bytes: Vec<u8>,
    device: &Device,
) -> Result<Weights> {
    match format {
        Format::Safetensors => load(definition, SafetensorsStore::from_bytes(Some(bytes)), device),
        _ => {
            load(definition, BurnpackStore::from_bytes(Some(Bytes::from_bytes_vec(bytes))), device)
        }
    }
}

/// The store only reads. Were it to apply its tensors too, kernels could not pack from the file.
pub fn load(
    definition: &'static Definition,
    mut store: impl ModuleStore,
    device: &Device,
) -> Result<Weights> {
    let saved = store.get_all_tensors().map_err(|cause| error!("{cause}"))?;
    let parameter = |name: &str, stored| {
        let tensor = saved.get(name).ok_or_else(|| error!("it is missing"))?;
        // An optimiser's saved state goes by these ids.
        Ok((
            tensor.param_id.map_or_else(ParamId::new, ParamId::from),
            read(tensor, stored, device)?,
        ))
    };
    let parameters =
        definition.parameters().map(|(name, stored)| about(name, parameter(name, stored)));
    let parameters = parameters.collect::<Result<_>>()?;
    // A safetensors store has read each tensor into a vector first.
    crate::memory::release_idle();

    let names = definition.parameters().map(|(name, _)| name);
    let known = BTreeSet::from_iter(names.chain(definition.origin.dropped.iter().copied()));
    match saved.keys().find(|name| !known.contains(name.as_str())) {
        Some(name) => about(name, Err(error!("the model has no such parameter"))),
        None => Ok(definition.with_parameters(parameters, device)),
    }
}

fn read(
    tensor: &burn_pack::Tensor,
    stored: &'static Stored,
    device: &Device,
) -> Result<FileTensor> {
    let (element, shape, found) =
        (stored.element, parameter_shape(stored.shape), tensor.shape.as_slice());
    ensure!(found == shape, "expected shape {shape:?}, found {found:?}");
    // Booleans are read as numbers, since a file may hold any byte.
    let dtype = match tensor.dtype {
        DType::QFloat(_) => bail!("it is quantised by Burn, which only `Module::load_file` reads"),
        DType::Bool(BoolStore::U32) => DType::U32,
        DType::Bool(_) => DType::U8,
        dtype => dtype,
    };
    let saved = tensor.to_bytes().map_err(|cause| error!("{cause}"))?;
    if element_of(dtype) == element {
        let copy = memory::keep(&mut Windows { saved: &saved, start: 0 }, saved.len());
        return Ok(FileTensor::held(stored, copy.map_err(|cause| error!("{cause}"))?));
    }
    let bytes = saved.read(Reader::new()).map_err(|cause| error!("{cause:?}"))?;
    let value = Value::from_data(aligned_data(bytes, dtype), device)?;
    ensure!(
        value.element().is_float() == element.is_float(),
        "expected {element}, found {}",
        value.element()
    );
    value.expect_in_range_of(element)?;
    Ok(FileTensor::held(stored, memory::copy(value.cast(element)?.to_data()?.as_bytes())?))
}

/// Reads a saved tensor a window at a time. Burn would read it whole, into memory that the
/// allocator then keeps.
struct Windows<'a> {
    saved: &'a Bytes,
    start: usize,
}

impl io::Read for Windows<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = out.len().min(self.saved.len() - self.start).min(1 << 20);
        // Bytes that are in memory already have no windows.
        let window = self.saved.view(self.start, self.start + len).ok();
        let (source, start) =
            window.as_ref().map_or((self.saved, self.start), |window| (window, 0));
        let bytes =
            source.read(Reader::new()).map_err(|cause| io::Error::other(format!("{cause:?}")))?;
        out[..len].copy_from_slice(&bytes[start..][..len]);
        self.start += len;
        Ok(len)
    }
}
