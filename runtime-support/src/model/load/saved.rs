//! Weights that Burn has saved, as burnpack or safetensors.

use alloc::collections::BTreeSet;
use std::io::{self, Read};

use burn::store::BurnpackStore;
use burn::tensor::{BoolStore, DType, Device};
use burn_std::Bytes;
use onnx_model_file::Format;

use super::formats::{self, SavedTensor, SavedTensors};
use super::memory;
use super::onnx::about;
use crate::Error;
use crate::model::parameter::parameter_shape;
use crate::model::weights::Destination;
use crate::model::{Definition, Weights, scalars};
use crate::prelude::*;
use crate::run::Run;
use crate::storage::{FileTensor, Held, Stored, Value, aligned_data, element_of};

/// Numbers of another type are converted this many at a time, so that no second copy is needed.
const PIECE: usize = 1 << 18;

pub fn from_bytes(
    definition: &'static Definition,
    format: Format,
    bytes: Vec<u8>,
    to: &Destination,
) -> Result<Weights> {
    if format == Format::Safetensors {
        let at = |offset: usize| Ok(&bytes[offset..]);
        return load(definition, &formats::safetensors(bytes.len(), &at)?, to);
    }
    let store = BurnpackStore::from_bytes(Some(Bytes::from_bytes_vec(bytes)));
    load(definition, &formats::burnpack(store)?, to)
}

pub fn load(
    definition: &'static Definition,
    saved: &SavedTensors,
    to: &Destination,
) -> Result<Weights> {
    if let Some(table) = saved.get(scalars::TABLE) {
        definition.scalars().expect_as_in(&about(scalars::TABLE, read_table(table, to))?)?;
    }
    let parameter = |name: &str, stored| {
        let tensor = saved.get(name).ok_or_else(|| error!("it is missing"))?;
        // An optimiser's saved state goes by these ids.
        Ok((tensor.id, read(tensor, stored, to)?))
    };
    let parameters =
        definition.parameters().map(|(name, stored)| about(name, parameter(name, stored)));
    let parameters = parameters.collect::<Result<_>>()?;

    let names = definition.parameters().map(|(name, _)| name).chain([scalars::TABLE]);
    let known = BTreeSet::from_iter(names.chain(definition.origin.dropped.iter().copied()));
    match saved.keys().find(|name| !known.contains(name.as_str())) {
        Some(name) => about(name, Err(error!("the model has no such parameter"))),
        None => Ok(definition.with_parameters(parameters, to)),
    }
}

fn read_table(table: &SavedTensor, to: &Destination) -> Result<Vec<i32>> {
    let &[rows, scalars::COLUMNS] = &table.shape[..] else { bail!("it is no table of scalars") };
    let count = rows.saturating_mul(scalars::COLUMNS);
    let bytes = kept(table, count, Element::I32, to)?;
    Ok(bytemuck::pod_collect_to_vec(&bytes))
}

fn read(tensor: &SavedTensor, stored: &'static Stored, to: &Destination) -> Result<FileTensor> {
    let (shape, found) = (parameter_shape(stored.shape), &tensor.shape);
    ensure!(found == shape, "expected shape {shape:?}, found {found:?}");
    Ok(FileTensor::held(stored, kept(tensor, shape.iter().product(), stored.element, to)?))
}

/// The tensor's `count` numbers, as Burn holds those of the type `element`.
fn kept(
    tensor: &SavedTensor,
    count: usize,
    element: Element,
    to: &Destination,
) -> Result<onnx_model_file::Bytes> {
    // Booleans are read as numbers, since a file may hold any byte.
    let from = match tensor.dtype {
        DType::QFloat(_) => bail!("it is quantised by Burn, which only `Module::load_file` reads"),
        DType::Bool(BoolStore::U32) => DType::U32,
        DType::Bool(_) => DType::U8,
        dtype => dtype,
    };
    let found = element_of(from);
    ensure!(found.is_float() == element.is_float(), "expected {element}, found {found}");
    let mut source = (tensor.open)().map_err(Error::unreadable)?;
    if found != element {
        let piece = io::Cursor::new(Vec::new());
        source = Box::new(Converted {
            source,
            from,
            to: element,
            left: count,
            piece,
            device: to.device,
        });
    }
    memory::keep(&mut source, count.saturating_mul(element.dtype()?.size()), &to.memory)
        .map_err(Error::unreadable)
}

/// Reads numbers as another type.
struct Converted<'a> {
    source: Box<dyn Read + 'a>,
    from: DType,
    to: Element,
    /// How many numbers the source still has.
    left: usize,
    /// The latest numbers, converted.
    piece: io::Cursor<Vec<u8>>,
    device: &'a Device,
}

impl Converted<'_> {
    fn convert(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        Run::standalone(|run| {
            let value = Value::from_data(aligned_data(bytes, self.from), self.device)?;
            value.expect_in_range_of(self.to, run)?;
            value.expect_no_overflow_as(self.to, run)?;
            Ok(value.cast(self.to, run)?.to_data()?.as_bytes().to_vec())
        })
    }
}

impl Read for Converted<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 && self.left > 0 {
            let count = self.left.min(PIECE);
            let mut bytes = vec![0; count * self.from.size()];
            self.source.read_exact(&mut bytes)?;
            self.piece = io::Cursor::new(self.convert(&bytes).map_err(io::Error::other)?);
            self.left -= count;
        }
        self.piece.read(out)
    }
}
