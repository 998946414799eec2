//! Weights from an ONNX file: the one that the model was built from, or another export of the same
//! graph.

use onnx_model_file::{ModelFile, Outline, Tensor};

use super::memory;
use crate::Error;
use crate::model::weights::Destination;
use crate::model::{Definition, Weights};
use crate::prelude::*;
use crate::storage::{Data, FileTensor, Stored};

pub fn load(definition: &'static Definition, file: ModelFile, to: &Destination) -> Result<Weights> {
    let (_, outline) = file.decode().map_err(failure)?;
    ensure!(
        outline.graph == definition.origin.graph,
        "it has another graph than the one that the model was built from"
    );
    let mut reader = Reader { definition, file, outline, to };
    let parameters =
        definition.parameters().map(|(_, stored)| Ok((None, reader.parameter(stored)?)));
    let parameters = parameters.collect::<Result<_>>()?;
    for &(label, digest) in definition.origin.fixed {
        about(label, reader.expect_unchanged(label, digest))?;
    }
    for stored in
        definition.tensors.iter().filter(|stored| stored.name.is_none()).flat_map(Stored::parts)
    {
        stored
            .label
            .map_or(Ok(()), |label| about(label, reader.expect_as_embedded(label, stored)))?;
    }
    Ok(definition.with_parameters(parameters, to))
}

/// Names the tensor in an error.
pub fn about<T>(name: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.within(format_args!("tensor {name:?}")))
}

const CHANGED: &str =
    "it is no parameter, and differs from the one compiled in; build the model from this file";

struct Reader<'a> {
    definition: &'static Definition,
    file: ModelFile,
    outline: Outline,
    to: &'a Destination<'a>,
}

impl Reader<'_> {
    fn parameter(&mut self, stored: &'static Stored) -> Result<FileTensor> {
        match (stored.label, &stored.data) {
            (Some(label), _) => about(label, self.dense(label, stored)),
            (None, Data::Sparse([values, indices])) => {
                let parts = [self.parameter(values)?, self.parameter(indices)?];
                about(
                    values.label.unwrap_or_default(),
                    FileTensor::sparse(stored.shape.into(), parts),
                )
            }
            // A list in an attribute is a part of the graph, and thus the same as in the build.
            (None, _) => Ok(FileTensor::embedded(stored, self.definition.files)),
        }
    }

    fn dense(&mut self, label: &str, stored: &'static Stored) -> Result<FileTensor> {
        let tensor = self.tensor(label)?;
        let expected = format!("{} of shape {:?}", stored.element, stored.shape);
        let found = format!("{} of shape {:?}", tensor.element, tensor.shape);
        ensure!(found == expected, "expected {expected}, found {found}");
        let mut numbers = self.file.numbers(&tensor).map_err(failure)?;
        if self.file.bytes().is_some() {
            numbers.bytes = memory::apart(numbers.bytes, self.to)?;
        }
        Ok(FileTensor::encoded(stored.element, stored.shape.into(), numbers))
    }

    fn expect_unchanged(&mut self, label: &str, digest: u64) -> Result<()> {
        let tensor = self.tensor(label)?;
        ensure!(self.file.digest(&tensor).map_err(failure)? == digest, "{CHANGED}");
        Ok(())
    }

    fn expect_as_embedded(&mut self, label: &str, stored: &'static Stored) -> Result<()> {
        let embedded = FileTensor::embedded(stored, self.definition.files);
        ensure!(self.dense(label, stored)?.has_elements_of(&embedded), "{CHANGED}");
        Ok(())
    }

    fn tensor(&self, label: &str) -> Result<Tensor> {
        Tensor::new(self.outline.tensors.get(label).ok_or_else(|| error!("it is missing"))?)
            .map_err(failure)
    }
}

fn failure(message: String) -> Error {
    error!("{message}")
}
