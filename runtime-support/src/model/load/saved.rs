//! Weights that Burn has saved, as burnpack or safetensors.

use alloc::collections::BTreeSet;

use burn::module::ParamId;
use burn::store::{BurnpackStore, ModuleStore, burn_pack};
use burn::tensor::{BoolStore, DType, Device};
use burn_std::AllocationProperty;
use onnx_model_file::Bytes;

use super::about;
use crate::model::file_tensor::aligned_data;
use crate::model::{Definition, FileTensor, Stored, Weights};
use crate::prelude::*;

/// A store whose tensors are slices of `bytes`.
pub fn burnpack(bytes: Bytes) -> BurnpackStore {
    BurnpackStore::from_bytes(Some(burn_std::Bytes::from_shared(bytes, AllocationProperty::Other)))
}

/// The store only reads. Were it to apply its tensors too, kernels could not pack from the file.
pub fn load(definition: &'static Definition, mut store: impl ModuleStore, device: &Device) -> Result<Weights> {
    let saved = store.get_all_tensors().map_err(|cause| error!("{cause}"))?;
    let parameter = |name: &str, stored| {
        let tensor = saved.get(name).ok_or_else(|| error!("it is missing"))?;
        // An optimiser's saved state goes by these ids.
        Ok((tensor.param_id.map_or_else(ParamId::new, ParamId::from), read(tensor, stored, device)?))
    };
    let parameters = definition.parameters().map(|(name, stored)| about(name, parameter(name, stored)));
    let parameters = parameters.collect::<Result<_>>()?;

    let names = definition.parameters().map(|(name, _)| name);
    let known = BTreeSet::from_iter(names.chain(definition.origin.dropped.iter().copied()));
    match saved.keys().find(|name| !known.contains(name.as_str())) {
        Some(name) => about(name, Err(error!("the model has no such parameter"))),
        None => Ok(Weights::with_parameters(definition, parameters, device)),
    }
}

fn read(tensor: &burn_pack::Tensor, stored: &'static Stored, device: &Device) -> Result<FileTensor> {
    let (element, shape, found) = (stored.element, stored.parameter_shape(), tensor.shape.as_slice());
    ensure!(found == shape, "expected shape {shape:?}, found {found:?}");
    // Booleans are read as numbers, since a file may hold any byte.
    let dtype = match tensor.dtype {
        DType::QFloat(_) => bail!("it is quantised by Burn, which only `Module::load_file` reads"),
        DType::Bool(BoolStore::U32) => DType::U32,
        DType::Bool(_) => DType::U8,
        dtype => dtype,
    };
    let mut bytes = tensor.to_bytes().map_err(|cause| error!("{cause}"))?;
    if Element::of(dtype) != element {
        let value = Value::from_data(aligned_data(&bytes, dtype), device)?;
        bytes = converted(value, element)?.to_data()?.into_bytes();
    }
    Ok(FileTensor::held(stored, Bytes::from_owner(BurnBytes(bytes))))
}

/// Floats may be rounded, but an integer must stay the same number.
fn converted(value: Value, element: Element) -> Result<Value> {
    let found = value.element();
    ensure!(found.is_float() == element.is_float(), "expected {element}, found {found}");
    if !element.is_float() {
        let stray =
            value.ints()?.into_iter().map(|int| found.exact(int)).find(|int| !element.int_range().contains(int));
        if let Some(int) = stray {
            bail!("expected {element}, found the number {int}");
        }
    }
    value.cast(element)
}

struct BurnBytes(burn_std::Bytes);

impl AsRef<[u8]> for BurnBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
