//! An import's inputs and outputs as [`Port`]s, whose names and shapes are `'static` as the macro's
//! are. Each distinct one is stored once and for good, so loading a model again costs nothing.

use core::hash::Hash;
use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, PoisonError};

use onnx_model_ir as ir;

use crate::model::{Extent, Port, Type, port};
use crate::prelude::*;

/// The bytes that one model may add, and that all together may take.
const MOST_PER_MODEL: usize = 2 << 20;
const MOST_IN_ALL: usize = 256 << 20;

#[derive(Default)]
struct Store {
    names: HashSet<&'static str>,
    shapes: HashSet<&'static [Extent]>,
    types: HashSet<&'static Type>,
    bytes: usize,
}

pub fn declared(model: &ir::Model) -> Result<[Vec<Port>; 2]> {
    static STORE: LazyLock<Mutex<Store>> = LazyLock::new(Mutex::default);
    let sides = [&model.inputs, &model.outputs];
    let bytes = sides.into_iter().flatten().map(|port| port.name.len() + bytes_of(&port.kind));
    let most = MOST_PER_MODEL >> 20;
    ensure!(
        bytes.sum::<usize>() <= MOST_PER_MODEL,
        "the names and shapes of its inputs and outputs take more than {most} MiB, which is the limit"
    );
    let mut store = STORE.lock().unwrap_or_else(PoisonError::into_inner);
    let [inputs, outputs] = sides.map(|ports| {
        ports
            .iter()
            .map(|own| Ok(port(store.name(&own.name)?, store.kind(&own.kind)?)))
            .collect::<Result<_>>()
    });
    Ok([inputs?, outputs?])
}

fn bytes_of(kind: &ir::Type) -> usize {
    let of_extent = |extent: &ir::Extent| match extent {
        ir::Extent::Symbolic(name) => size_of::<Extent>() + name.len(),
        ir::Extent::Fixed(_) => size_of::<Extent>(),
    };
    match kind {
        ir::Type::Tensor(_, shape) => shape.iter().flatten().map(of_extent).sum(),
        ir::Type::Sequence(item) | ir::Type::Optional(item) => size_of::<Type>() + bytes_of(item),
        ir::Type::Map(..) | ir::Type::Undeclared => 0,
    }
}

impl Store {
    fn name(&mut self, name: &str) -> Result<&'static str> {
        stored(&mut self.names, &mut self.bytes, name.into())
    }

    fn kind(&mut self, kind: &ir::Type) -> Result<Type> {
        let mut inner = |item: &ir::Type| {
            let item = Box::new(self.kind(item)?);
            stored(&mut self.types, &mut self.bytes, item)
        };
        Ok(match kind {
            ir::Type::Tensor(element, None) => Type::Tensor(*element, None),
            ir::Type::Tensor(element, Some(shape)) => {
                Type::Tensor(*element, Some(self.shape(shape)?))
            }
            ir::Type::Sequence(item) => Type::Sequence(inner(item)?),
            ir::Type::Map(keys, values) => Type::Map(*keys, *values),
            ir::Type::Optional(item) => Type::Optional(inner(item)?),
            ir::Type::Undeclared => Type::Undeclared,
        })
    }

    fn shape(&mut self, shape: &[ir::Extent]) -> Result<&'static [Extent]> {
        let extent = |extent: &ir::Extent| match extent {
            ir::Extent::Fixed(size) => Ok(Extent::Fixed(*size)),
            ir::Extent::Symbolic(name) => self.name(name).map(Extent::Symbolic),
        };
        let shape = shape.iter().map(extent).collect::<Result<_>>()?;
        stored(&mut self.shapes, &mut self.bytes, shape)
    }
}

fn stored<T: ?Sized + Eq + Hash>(
    known: &mut HashSet<&'static T>,
    bytes: &mut usize,
    item: Box<T>,
) -> Result<&'static T> {
    /// About what the allocator and the set add.
    const OVERHEAD: usize = 48;
    if let Some(known) = known.get(&*item) {
        return Ok(known);
    }
    let (total, most) = (*bytes + size_of_val(&*item) + OVERHEAD, MOST_IN_ALL >> 20);
    ensure!(
        total <= MOST_IN_ALL,
        "the distinct names and shapes of all models' inputs and outputs have reached {most} MiB, which is the limit"
    );
    *bytes = total;
    let item = &*Box::leak(item);
    known.insert(item);
    Ok(item)
}
