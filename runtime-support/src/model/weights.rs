//! A model: what the macro knows of it, its parameters, and the values made from them.

use alloc::sync::Arc;

use burn::module::{Param, ParamId};
use burn::tensor::{Device, Shape, Tensor};
use once_cell::race::OnceBox;

use super::Port;
use super::parameter::Parameter;
use crate::memory;
use crate::once::Once;
use crate::ops::{Body, Context, Operator};
use crate::prelude::*;
use crate::primitives::faults;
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
    pub cached_graphs: usize,
    pub operators: &'static [Operator],
    pub graph: fn(&Weights, Vec<Value>) -> Result<Vec<Value>>,
}

impl Definition {
    /// With their names.
    pub(super) fn parameters(
        &self,
    ) -> impl Iterator<Item = (&'static str, &'static Stored)> + use<> {
        self.tensors.iter().map_while(|stored| Some((stored.name?, stored)))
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

#[derive(Clone)]
pub struct Weights {
    pub(super) definition: &'static Definition,
    /// In the order of the definition's tensors.
    pub(super) parameters: Vec<Parameter>,
    /// The parameters in their file, for as long as they equal it. Kernels pack from there without
    /// reading them first.
    pub(super) originals: Option<Arc<[FileTensor]>>,
    /// Follows the parameters from device to device, since a graph may have none. No visitor sees
    /// it.
    pub(super) anchor: Param<Tensor<1>>,
    pub(super) device: Device,
    /// Clones share it, so whatever may change a parameter starts a new one.
    pub(super) cache: Arc<Cache>,
    /// Last, so that it ends after the weights have been freed.
    pub(super) _lease: Arc<memory::Lease>,
}

pub(super) struct Cache {
    pub(super) tensors: Vec<OnceBox<Value>>,
    graphs: Vec<Once<Vec<Value>>>,
}

impl Cache {
    pub fn new(definition: &Definition) -> Arc<Self> {
        let tensors = definition.tensors.iter().map(|_| OnceBox::new()).collect();
        Arc::new(Self {
            tensors,
            graphs: (0..definition.cached_graphs).map(|_| Once::new()).collect(),
        })
    }
}

impl Weights {
    pub fn new(definition: &'static Definition, device: &Device) -> Self {
        let embedded =
            |(_, stored)| (ParamId::new(), FileTensor::embedded(stored, definition.files));
        Self::with_parameters(definition, definition.parameters().map(embedded).collect(), device)
    }

    pub(super) fn with_parameters(
        definition: &'static Definition,
        parameters: Vec<(ParamId, FileTensor)>,
        device: &Device,
    ) -> Self {
        let zero = |device: &Device, _| Tensor::zeros([1], device);
        let anchor =
            Param::uninitialized(ParamId::new(), zero, device.clone(), false, Shape::new([1]));
        let lazy = |(id, file): &(ParamId, FileTensor)| Parameter::lazy(*id, file.clone(), device);
        let mut weights = Self {
            definition,
            parameters: parameters.iter().map_while(lazy).collect(),
            originals: Some(parameters.into_iter().map(|(_, file)| file).collect()),
            anchor,
            device: device.clone(),
            cache: Cache::new(definition),
            _lease: Arc::default(),
        };
        if device.is_autodiff() {
            // Freezing a lazy parameter would reach its clones too.
            weights.parameters.iter().for_each(|parameter| drop(parameter.value()));
            weights.originals = None;
        }
        weights
    }

    /// The constant at `position` of the definition.
    pub fn get(&self, position: usize) -> Value {
        let stored = &self.definition.tensors[position];
        let from_parameter = |parameter: &Parameter| {
            // A load or a quantiser may have changed the type.
            let value = parameter.value();
            let value =
                value.expect_in_range_of(stored.element).and_then(|()| value.cast(stored.element));
            let value = value.and_then(|value| value.reshape(stored.shape));
            let value = if stored.trains { value } else { value.and_then(Value::detach) };
            // If the parameter no longer fits, the node that reads it says so.
            value.unwrap_or_else(|_| parameter.value())
        };
        match self.parameters.get(position) {
            // Each run needs a graph of its own for its gradients.
            Some(parameter) if self.device.is_autodiff() => from_parameter(parameter),
            Some(parameter) => self.cached_tensor(position, || match &self.originals {
                Some(originals) => Value::from_file(&originals[position], &self.device),
                None => from_parameter(parameter),
            }),
            None => self.cached_tensor(position, || {
                Value::from_file(&FileTensor::embedded(stored, self.definition.files), &self.device)
            }),
        }
    }

    fn cached_tensor(&self, position: usize, make: impl FnOnce() -> Value) -> Value {
        self.cache.tensors[position].get_or_init(|| Box::new(make())).clone()
    }
}

impl Context for Weights {
    fn device(&self) -> &Device {
        &self.device
    }

    fn operator(&self, position: usize) -> Operator {
        self.definition.operators[position]
    }

    fn cached(&self, slot: usize, body: &Body) -> Result<Vec<Value>> {
        if self.device.is_autodiff() {
            return body.run(vec![]);
        }
        // Faults are looked for at once, since later runs would not meet them.
        let run = || memory::making_weights(|| faults::watched(|| body.run(vec![])));
        self.cache.graphs[slot].get_or_make(run).cloned()
    }
}
