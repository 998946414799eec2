//! Keeps saved weights from being loaded into another checkpoint of the same graph.
//!
//! A lone number, such as the scale of a dynamically quantised matrix, is no parameter: the import
//! may have relied on its value. Yet it differs between checkpoints. So a model with such scalars
//! saves a table of them beside its parameters, and loading compares that with the model's own.
//!
//! Files without a table must still open. Burn's loaders refuse a tensor that the module asks for
//! and the file lacks, as well as the reverse, and a module cannot look into the file. But burnpack
//! restores the ids of parameters, so a tag in the first one's id says that there is a table.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::{DType, Device, Int, Tensor, TensorData};
use onnx_model_file::Digest;
use onnx_model_ops::Text;

use crate::prelude::*;
use crate::run::Run;

/// The name of the saved table. A row of four `i32` holds a hash of a scalar's name and the bits of
/// its `f64`, each with its low half first.
pub const TABLE: &str = "onnx_model.scalars";
pub const COLUMNS: usize = 4;

/// The high half of a tagged id.
const TAG: u64 = u32::from_be_bytes(*b"onnx") as u64;

pub struct Scalars {
    /// Names, each with the bits of an `f64`.
    pub values: Vec<(Text, u64)>,
    /// Whether the graph has products of integers, whose scales are then among them.
    pub scale_codes: bool,
}

pub fn tagged_id() -> ParamId {
    ParamId::from(TAG << 32 | ParamId::new().val() >> 32)
}

pub fn is_tagged(id: ParamId) -> bool {
    id.val() >> 32 == TAG
}

/// An optimiser maps the module at each step, and reading the table from a GPU would make that wait.
#[cfg(feature = "flex")]
fn table_device(_model: &Device) -> Device {
    Device::flex()
}

#[cfg(not(feature = "flex"))]
fn table_device(model: &Device) -> Device {
    model.clone()
}

impl Scalars {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    fn rows(&self) -> impl Iterator<Item = [i32; COLUMNS]> {
        self.values.iter().map(|(name, bits)| {
            let mut digest = Digest::default();
            digest.bytes(name.as_bytes());
            [digest.0, digest.0 >> 32, *bits, bits >> 32].map(|half| half as i32)
        })
    }

    /// Fails if a saved `table` gives one of the scalars another value. It may have others, since a
    /// model that is cut loads the weights of the whole.
    pub fn expect_as_in(&self, table: &[i32]) -> Result<()> {
        let mut saved = table.as_chunks::<COLUMNS>().0.to_vec();
        saved.sort_unstable();
        for ((name, _), row) in self.values.iter().zip(self.rows()) {
            let has_name = saved.binary_search_by(|other| other[..2].cmp(&row[..2])).is_ok();
            ensure!(
                !has_name || saved.binary_search(&row).is_ok(),
                "the weights are of another checkpoint, in which the constant {name:?} has another \
                 value; build the model from that checkpoint's ONNX file"
            );
        }
        Ok(())
    }

    fn table(&self, first: ParamId, device: &Device) -> Param<Tensor<2, Int>> {
        let data = TensorData::new(self.rows().flatten().collect(), [self.values.len(), COLUMNS]);
        Param::initialized(
            ParamId::from(!first.val()),
            Tensor::from_data(data, (&table_device(device), DType::I32)),
        )
    }

    /// `first` is the id of the model's first parameter.
    pub fn visit<V: ModuleVisitor>(
        &self,
        visitor: &mut V,
        container: &str,
        first: ParamId,
        device: &Device,
    ) {
        visitor.enter_module(TABLE, container);
        self.table(first, device).visit(visitor);
        visitor.exit_module(TABLE, container);
    }

    /// Lets a loader replace the table, and compares what it gives. A module cannot fail while it is
    /// mapped. So it then asks for a tensor whose name is the error, which the loader reports as missing.
    pub fn check_loaded<M: ModuleMapper>(
        &self,
        mapper: &mut M,
        container: &str,
        first: ParamId,
        device: &Device,
    ) {
        Run::standalone(|run| {
            let mut map = |name: &str| {
                mapper.enter_module(name, container);
                let table = Module::map(self.table(first, device), mapper);
                mapper.exit_module(name, container);
                table
            };
            let loaded = crate::Value::from(map(TABLE).val()).ints(run);
            let loaded = Vec::from_iter(loaded.into_iter().flatten().map(|int| int as i32));
            if let Err(error) = self.expect_as_in(&loaded) {
                map(&error.to_string());
            }
        })
    }
}
