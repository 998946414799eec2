//! A model as the macro writes it into a program.

use alloc::sync::Arc;

use burn::module::ParamId;
use burn::tensor::Device;

use super::plan::{Declared, Plan};
use super::scalars::Scalars;
use super::weights::Destination;
use super::{Port, Weights};
use crate::ops::Operator;
use crate::prelude::*;
use crate::run::{Rounding, Run};
use crate::storage::{File, FileTensor, Stored, Value};

/// All that the macro knows of a model.
pub struct Definition {
    pub inputs: &'static [Port],
    pub outputs: &'static [Port],
    /// The model file and its external-data files. If the weights are external, only the other
    /// constants.
    pub files: &'static [File],
    /// The constants, parameters first.
    pub tensors: &'static [Stored],
    pub origin: Origin,
    /// The lone numbers that may differ between checkpoints: names, and the bits of an `f64`.
    pub scalars: &'static [(&'static str, u64)],
    pub scalars_scale_codes: bool,
    pub cached_graphs: usize,
    pub skips_tokens: bool,
    pub rounding: Option<Rounding>,
    pub operators: &'static [Operator],
    pub graph: fn(&Weights, Vec<Value>, &Run) -> Result<Vec<Value>>,
}

impl Definition {
    /// With their names.
    pub(super) fn parameters(
        &self,
    ) -> impl Iterator<Item = (&'static str, &'static Stored)> + use<> {
        self.tensors.iter().map_while(|stored| Some((stored.name?, stored)))
    }

    pub(super) fn scalars(&self) -> Scalars {
        let values = self.scalars.iter().map(|&(name, bits)| (name.into(), bits)).collect();
        Scalars { values, scale_codes: self.scalars_scale_codes }
    }

    pub(super) fn with_parameters(
        &'static self,
        parameters: Vec<(Option<ParamId>, FileTensor)>,
        to: &Destination,
    ) -> Weights {
        let declared = |(name, stored): (&'static str, &Stored)| Declared {
            name: name.into(),
            element: stored.element,
            shape: stored.shape.into(),
            trains: stored.trains,
        };
        let plan = Plan {
            inputs: self.inputs.into(),
            outputs: self.outputs.into(),
            parameters: self.parameters().map(declared).collect(),
            scalars: self.scalars(),
            constants: self.tensors.len(),
            constant: Box::new(|at| FileTensor::embedded(&self.tensors[at], self.files)),
            cached_graphs: self.cached_graphs,
            skips_tokens: self.skips_tokens,
            rounding: self.rounding,
            operators: self.operators.iter().map(|&function| Arc::new(function) as _).collect(),
        };
        Weights::of(plan, Arc::new(self.graph), parameters, to)
    }
}

/// What the macro noted of its ONNX file. Tensors go by their labels.
pub struct Origin {
    /// A hash of the graph, apart from its tensors.
    pub graph: u64,
    /// A hash of each tensor that is no parameter. It leaves out the numbers of a large one.
    pub fixed: &'static [(&'static str, u64)],
    /// The tensors that `outputs` has cut off.
    pub dropped: &'static [&'static str],
}

impl Weights {
    pub fn new(definition: &'static Definition, device: &Device) -> Self {
        let embedded = |(_, stored)| (None, FileTensor::embedded(stored, definition.files));
        let parameters = definition.parameters().map(embedded).collect();
        definition.with_parameters(parameters, &Destination::new(device))
    }
}
