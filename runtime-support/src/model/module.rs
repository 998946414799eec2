//! [`Weights`] as the one real `Module`.

use core::fmt;

use burn::module::{Content, Module, ModuleMapper, ModuleVisitor, ParamId};
use burn::tensor::Device;

use super::parameter::{Change, Parameter};
use super::plan::Declared;
use super::scalars;
use super::weights::{Cache, Weights};
use crate::prelude::*;

/// The container type that Burn's stores and adapters see.
const CONTAINER: &str = "Struct:OnnxModel";

/// `HalfPrecisionAdapter` converts only what lies in one of Burn's own layers. So weights that train
/// pass for those of a convolution, which no other adapter renames or transposes. Statistics and
/// scales keep their precision, as those of Burn's batch norm do.
fn container(parameter: &Declared) -> &'static str {
    if parameter.trains { "Struct:Conv1d" } else { CONTAINER }
}

/// Whether this is burn-store's loader, which reads formats without ids too, and which tolerates a
/// tensor that nothing asks for.
#[cfg(feature = "std")]
fn is_store<M>() -> bool {
    core::any::type_name::<M>() == core::any::type_name::<burn::store::Applier>()
}

#[cfg(not(feature = "std"))]
#[expect(clippy::extra_unused_type_parameters, reason = "there are no stores")]
fn is_store<M>() -> bool {
    false
}

impl Weights {
    fn changed(mut self, change: Change) -> Self {
        self.cache = Cache::new(&self.plan);
        self.parameters =
            self.parameters.into_iter().map(|parameter| parameter.changed(change)).collect();
        self.anchor = change.apply(self.anchor);
        self.device = self.anchor.lazy_device();
        self
    }

    /// The id of the first parameter, if the model saves a [table of scalars](scalars).
    fn table_owner(&self) -> Option<ParamId> {
        let first = self.parameters.first().map(Parameter::id);
        first.filter(|&id| scalars::is_tagged(id) && !self.plan.scalars.is_empty())
    }

    /// Whether any quantised codes differ from those of `before`. Training leaves them alone, so they
    /// are then another checkpoint's.
    fn has_other_codes_than(&self, before: &[Parameter]) -> bool {
        let codes = |parameter: &Parameter| parameter.value().to_data().ok();
        let mut all = self.plan.parameters.iter().zip(self.parameters.iter().zip(before));
        all.any(|(declared, (new, old))| {
            declared.element.kind() == Kind::Int && codes(new) != codes(old)
        })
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
        for (declared, parameter) in self.plan.parameters.iter().zip(&self.parameters) {
            visitor.enter_module(&declared.name, container(declared));
            parameter.visit(visitor);
            visitor.exit_module(&declared.name, container(declared));
        }
        if let Some(first) = self.table_owner() {
            self.plan.scalars.visit(visitor, CONTAINER, first, &self.device);
        }
    }

    /// A mapper gives no sign of what it changed, so everything counts as changed.
    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        let before =
            (is_store::<M>() && !self.plan.scalars.is_empty()).then(|| self.parameters.clone());
        let map = |(declared, parameter): (&Declared, Parameter)| {
            mapper.enter_module(&declared.name, container(declared));
            let parameter = parameter.map(mapper);
            mapper.exit_module(&declared.name, container(declared));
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
        let mapped = Self { parameters, originals: None, cache, ..self };
        // An id that a store has left alone says nothing of its file, which may be safetensors. It
        // must then have a table only if it has other codes for the scalars to scale.
        let owner = match before.as_deref() {
            Some(before @ [first, ..]) if first.id() == mapped.parameters[0].id() => {
                (mapped.plan.scalars.scale_codes && mapped.has_other_codes_than(before))
                    .then(|| first.id())
            }
            _ => mapped.table_owner(),
        };
        if let Some(first) = owner {
            mapped.plan.scalars.check_loaded(mapper, CONTAINER, first, &mapped.device);
        }
        mapped
    }
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} parameters on {:?}", self.parameters.len(), self.device)
    }
}
