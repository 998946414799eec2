//! The state of a model: its parameters, and the values made from them. It is the one real
//! `Module`.

use alloc::sync::Arc;
use core::fmt;

use burn::module::{Content, Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::{Device, Shape, Tensor};
use once_cell::race::OnceBox;

use super::parameter::{Change, Parameter};
use super::{Definition, FileTensor, Stored};
use crate::memory;
use crate::once::Once;
use crate::prelude::*;
use crate::value::faults;

/// The container type that Burn's stores and adapters see.
const CONTAINER: &str = "Struct:OnnxModel";

#[derive(Clone)]
pub struct Weights {
    pub(super) definition: &'static Definition,
    /// In the order of the definition's tensors.
    parameters: Vec<Parameter>,
    /// The parameters in their file, for as long as they equal it. Kernels pack from there without
    /// reading them first.
    originals: Option<Arc<[FileTensor]>>,
    /// Follows the parameters from device to device, since a graph may have none. No visitor sees
    /// it.
    anchor: Param<Tensor<1>>,
    device: Device,
    /// Clones share it, so whatever may change a parameter starts a new one.
    cache: Arc<Cache>,
    /// Last, so that it ends after the weights have been freed.
    _lease: Arc<memory::Lease>,
}

struct Cache {
    tensors: Vec<OnceBox<Value>>,
    graphs: Vec<Once<Vec<Value>>>,
}

impl Cache {
    fn new(definition: &Definition) -> Arc<Self> {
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
        let mut weights = Self {
            definition,
            parameters: parameters
                .iter()
                .cloned()
                .map_while(|(id, file)| Parameter::lazy(id, file, device))
                .collect(),
            originals: Some(parameters.into_iter().map(|(_, file)| file).collect()),
            anchor: Param::uninitialized(
                ParamId::new(),
                zero,
                device.clone(),
                false,
                Shape::new([1]),
            ),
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

    pub fn device(&self) -> &Device {
        &self.device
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
                Some(originals) => originals[position].to_value(&self.device),
                None => from_parameter(parameter),
            }),
            None => self.cached_tensor(position, || {
                FileTensor::embedded(stored, self.definition.files).to_value(&self.device)
            }),
        }
    }

    fn cached_tensor(&self, position: usize, make: impl FnOnce() -> Value) -> Value {
        self.cache.tensors[position].get_or_init(|| Box::new(make())).clone()
    }

    pub(super) fn cached(
        &self,
        slot: usize,
        run: impl FnOnce() -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        if self.device.is_autodiff() {
            return run();
        }
        // Faults are looked for at once, since later runs would not meet them.
        self.cache.graphs[slot]
            .get_or_make(|| memory::making_weights(|| faults::watched(run)))
            .cloned()
    }

    fn changed(mut self, change: Change) -> Self {
        self.cache = Cache::new(self.definition);
        self.parameters =
            self.parameters.into_iter().map(|parameter| parameter.changed(change)).collect();
        self.anchor = change.apply(self.anchor);
        self.device = self.anchor.lazy_device();
        self
    }

    fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.definition.parameters().map(|(name, _)| name)
    }

    /// Lists the parameters for `Display`, without reading them.
    pub fn content(&self, content: Content, name: &str) -> Option<Content> {
        let add = |content: Content, (name, stored): (_, &Stored)| {
            content.add_debug_attribute(name, &stored.shape)
        };
        self.definition.parameters().fold(content.set_top_level_type(name), add).optional()
    }
}

impl Module for Weights {
    fn collect_devices(&self, devices: Vec<Device>) -> Vec<Device> {
        self.anchor.collect_devices(devices)
    }

    fn fork(self, device: &Device) -> Self {
        self.changed(Change::Fork(device))
    }

    fn to_device(self, device: &Device) -> Self {
        self.changed(Change::ToDevice(device))
    }

    fn train(self) -> Self {
        self.changed(Change::Train)
    }

    fn valid(&self) -> Self {
        self.clone().changed(Change::Valid)
    }

    fn materialize(self) -> Self {
        self.changed(Change::Materialize)
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        for (name, parameter) in self.names().zip(&self.parameters) {
            visitor.enter_module(name, CONTAINER);
            parameter.visit(visitor);
            visitor.exit_module(name, CONTAINER);
        }
    }

    /// A mapper gives no sign of what it changed, so everything counts as changed.
    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        let names = self.names();
        let map = |(name, parameter): (_, Parameter)| {
            mapper.enter_module(name, CONTAINER);
            let parameter = parameter.map(mapper);
            mapper.exit_module(name, CONTAINER);
            parameter
        };
        let parameters: Vec<_> = names.zip(self.parameters).map(map).collect();
        // The other constants stay, and with them the streams of seeded random operators, across an
        // optimiser's step.
        let cache = Cache::new(self.definition);
        for (old, new) in self.cache.tensors.iter().zip(&cache.tensors).skip(parameters.len()) {
            if let Some(constant) = old.get() {
                new.get_or_init(|| Box::new(constant.clone()));
            }
        }
        Self { parameters, originals: None, cache, ..self }
    }
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} parameters on {:?}", self.parameters.len(), self.device)
    }
}
