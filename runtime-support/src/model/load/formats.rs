//! Finds the tensors in a burnpack or safetensors file, and reads none of them yet.

use alloc::collections::BTreeMap;
use std::io::{self, Read};

use burn::module::ParamId;
use burn::store::{BurnpackStore, ModuleStore, burn_pack};
use burn::tensor::{BoolStore, DType};
use burn_std::{Bytes, Reader};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use crate::prelude::*;

pub type Open<'a> = dyn Fn() -> io::Result<Box<dyn Read + 'a>> + 'a;

pub struct SavedTensor<'a> {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub id: Option<ParamId>,
    /// Gives its bytes.
    pub open: Box<Open<'a>>,
}

pub type SavedTensors<'a> = BTreeMap<String, SavedTensor<'a>>;

/// The store only reads. Were it to apply its tensors too, kernels could not pack from the file.
pub fn burnpack(mut store: BurnpackStore) -> Result<SavedTensors<'static>> {
    let saved = |(name, tensor): (&String, &burn_pack::Tensor)| {
        let tensor = tensor.clone();
        let saved = SavedTensor {
            dtype: tensor.dtype,
            shape: tensor.shape.as_slice().to_vec(),
            id: tensor.param_id.map(ParamId::from),
            open: Box::new(move || {
                let saved =
                    tensor.to_bytes().map_err(|cause| io::Error::other(cause.to_string()))?;
                Ok(Box::new(Windows { saved, start: 0 }))
            }),
        };
        (name.clone(), saved)
    };
    Ok(store.get_all_tensors().map_err(|cause| error!("{cause}"))?.iter().map(saved).collect())
}

/// Of a file of `len` bytes, which `at` reads from an offset on. Burn's store would map the file,
/// whose pages then count as the process's, and copy each tensor whole.
pub fn safetensors<'a, R: Read + 'a>(
    len: usize,
    at: &'a dyn Fn(usize) -> io::Result<R>,
) -> Result<SavedTensors<'a>> {
    let header = || {
        let mut file = at(0)?;
        let mut length = [0; size_of::<u64>()];
        file.read_exact(&mut length)?;
        let header_len = u64::from_le_bytes(length);
        let metadata: Metadata =
            serde_json::from_reader(io::BufReader::new(file.take(header_len)))?;
        io::Result::Ok((header_len.saturating_add(length.len() as u64), metadata))
    };
    let (start, metadata) =
        header().map_err(|cause| error!("its safetensors header is damaged: {cause}"))?;
    let expected = start.saturating_add(metadata.data_len() as u64);
    ensure!(expected == len as u64, "it should have {expected} bytes, but has {len}");
    let saved = |(name, info): (String, &TensorInfo)| {
        let offset = start as usize + info.data_offsets.0;
        let dtype = dtype_of(info.dtype);
        let dtype =
            dtype.ok_or_else(|| error!("tensor {name:?}: Burn has no type {}", info.dtype))?;
        let open: Box<Open> = Box::new(move || Ok(Box::new(at(offset)?)));
        Ok((name, SavedTensor { dtype, shape: info.shape.clone(), id: None, open }))
    };
    metadata.tensors().into_iter().map(saved).collect()
}

fn dtype_of(dtype: Dtype) -> Option<DType> {
    Some(match dtype {
        Dtype::F64 => DType::F64,
        Dtype::F32 => DType::F32,
        Dtype::F16 => DType::F16,
        Dtype::BF16 => DType::BF16,
        Dtype::I64 => DType::I64,
        Dtype::I32 => DType::I32,
        Dtype::I16 => DType::I16,
        Dtype::I8 => DType::I8,
        Dtype::U64 => DType::U64,
        Dtype::U32 => DType::U32,
        Dtype::U16 => DType::U16,
        Dtype::U8 => DType::U8,
        Dtype::BOOL => DType::Bool(BoolStore::Native),
        _ => return None,
    })
}

/// Reads a saved tensor a window at a time. Burn would read it whole, into memory that the
/// allocator then keeps.
struct Windows {
    saved: Bytes,
    start: usize,
}

impl Read for Windows {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = out.len().min(self.saved.len() - self.start).min(1 << 20);
        // Bytes that are in memory already have no windows.
        let window = self.saved.view(self.start, self.start + len).ok();
        let (source, start) =
            window.as_ref().map_or((&self.saved, self.start), |window| (window, 0));
        let bytes =
            source.read(Reader::new()).map_err(|cause| io::Error::other(format!("{cause:?}")))?;
        out[..len].copy_from_slice(&bytes[start..][..len]);
        self.start += len;
        Ok(len)
    }
}
