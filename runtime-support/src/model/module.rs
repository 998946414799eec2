//! [`Weights`] as the one real `Module`.

use core::fmt;

use burn::module::{Content, Module, ModuleMapper, ModuleVisitor};
use burn::tensor::Device;

use super::parameter::{Change, Parameter};
use super::plan::Declared;
use super::weights::{Cache, Weights};
use crate::prelude::*;

/// The container type that Burn's stores and adapters see.
const CONTAINER: &str = "Struct:OnnxModel";

impl Weights {
    fn changed(mut self, change: Change) -> Self {
        self.cache = Cache::new(&self.plan);
        self.parameters =
            self.parameters.into_iter().map(|parameter| parameter.changed(change)).collect();
        self.anchor = change.apply(self.anchor);
        self.device = self.anchor.lazy_device();
        self
    }

    /// Lists the parameters for `Display`, without reading them.
    pub fn content(&self, content: Content, name: &str) -> Option<Content> {
        let add = |content: Content, Declared { name, shape, .. }: &Declared| {
            content.add_debug_attribute(name, shape)
        };
        self.plan.parameters.iter().fold(content.set_top_level_type(name), add).optional()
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
        for (Declared { name, .. }, parameter) in self.plan.parameters.iter().zip(&self.parameters)
        {
            visitor.enter_module(name, CONTAINER);
            parameter.visit(visitor);
            visitor.exit_module(name, CONTAINER);
        }
    }

    /// A mapper gives no sign of what it changed, so everything counts as changed.
    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        let map = |(Declared { name, .. }, parameter): (&Declared, Parameter)| {
            mapper.enter_module(name, CONTAINER);
            let parameter = parameter.map(mapper);
            mapper.exit_module(name, CONTAINER);
            parameter
        };
        let parameters: Vec<_> =
            self.plan.parameters.iter().zip(self.parameters).map(map).collect();
        // The other constants stay, and with them the streams of seeded random operators, across an
        // optimiser's step.
        let cache = Cache::new(&self.plan);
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
