//! A model: its plan, its graph, its parameters, and the values made from them.

use alloc::sync::Arc;

use burn::module::{Param, ParamId};
use burn::tensor::{Device, Shape, Tensor};
use once_cell::race::OnceBox;

use super::parameter::Parameter;
use super::plan::{Declared, Plan};
use super::scalars;
use crate::ops::{AnyOperator, Body, Context};
use crate::prelude::*;
use crate::primitives::faults;
use crate::run::{Attachments, ModelMemory, Once, Run};
use crate::storage::{FileTensor, Value};

pub type Graph = dyn Fn(&Weights, Vec<Value>, &Run) -> Result<Vec<Value>> + Send + Sync;

#[derive(Clone)]
pub struct Weights {
    pub(super) plan: Arc<Plan>,
    pub(super) graph: Arc<Graph>,
    /// In the plan's order.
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
    /// Clones share it, and so do the models that `Module`'s methods make of this one.
    pub(super) memory: Arc<ModelMemory>,
}

/// Where a model that is being loaded will live.
pub struct Destination<'a> {
    pub device: &'a Device,
    pub memory: Arc<ModelMemory>,
}

impl<'a> Destination<'a> {
    pub fn new(device: &'a Device) -> Self {
        Self { device, memory: Arc::default() }
    }
}

pub(super) struct Cache {
    pub(super) tensors: Vec<OnceBox<Value>>,
    graphs: Vec<Once<Vec<Value>>>,
    /// What executors keep from run to run, apart from any one constant.
    pub(super) state: Attachments,
}

impl Cache {
    pub fn new(plan: &Plan) -> Arc<Self> {
        let tensors = (0..plan.constants).map(|_| OnceBox::new()).collect();
        let graphs = (0..plan.cached_graphs).map(|_| Once::new()).collect();
        Arc::new(Self { tensors, graphs, state: Attachments::default() })
    }
}

impl Weights {
    /// A parameter has an id if it was saved with one.
    pub(super) fn of(
        plan: Plan,
        graph: Arc<Graph>,
        parameters: Vec<(Option<ParamId>, FileTensor)>,
        &Destination { device, ref memory }: &Destination,
    ) -> Self {
        let zero = |device: &Device, _| Tensor::zeros([1], device);
        let anchor =
            Param::uninitialized(ParamId::new(), zero, device.clone(), false, Shape::new([1]));
        let lazy = |(at, (id, file)): (usize, &(Option<ParamId>, FileTensor))| {
            let id = id.unwrap_or_else(if at == 0 { scalars::tagged_id } else { ParamId::new });
            Parameter::lazy(id, file.clone(), plan.parameters[at].trains, device)
        };
        let mut weights = Self {
            graph,
            parameters: parameters.iter().enumerate().map_while(lazy).collect(),
            originals: Some(parameters.into_iter().map(|(_, file)| file).collect()),
            anchor,
            device: device.clone(),
            cache: Cache::new(&plan),
            plan: Arc::new(plan),
            memory: memory.clone(),
        };
        if device.is_autodiff() {
            // Freezing a lazy parameter would reach its clones too.
            weights.parameters.iter().for_each(|parameter| drop(parameter.value()));
            weights.originals = None;
        }
        weights
    }

    /// The constant at `position` of the plan's table.
    pub fn get(&self, position: usize) -> Value {
        let from_parameter = |parameter: &Parameter| {
            let Declared { element, ref shape, trains, .. } = self.plan.parameters[position];
            // A load or a quantiser may have changed the type.
            let value = parameter.value();
            let value = Run::standalone(|run| {
                value.expect_in_range_of(element, run)?;
                let value = value.cast(element, run)?.reshape(shape, run)?;
                if trains { Ok(value) } else { value.detach(run) }
            });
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
                Value::from_file(&(self.plan.constant)(position), &self.device)
            }),
        }
    }

    fn cached_tensor(&self, position: usize, make: impl FnOnce() -> Value) -> Value {
        self.cache.tensors[position].get_or_init(|| Box::new(self.as_constant(make()))).clone()
    }

    /// Only rounding asks what is a constant.
    fn as_constant(&self, value: Value) -> Value {
        if self.plan.rounding.is_some() {
            value.mark_as_constant();
        }
        value
    }
}

impl Context for Weights {
    fn device(&self) -> &Device {
        &self.device
    }

    fn operator(&self, position: usize) -> &AnyOperator {
        &*self.plan.operators[position]
    }

    fn cached(&self, slot: usize, body: &Body, run: &Run) -> Result<Vec<Value>> {
        if self.device.is_autodiff() {
            return body.run(vec![], run);
        }
        // Faults are looked for at once, since later runs would not meet them.
        let make = |run: &Run| {
            let results =
                faults::watched(&run.for_weights().cancellable(), |run| body.run(vec![], run));
            Ok(results?.into_iter().map(|result| self.as_constant(result)).collect())
        };
        self.cache.graphs[slot].get_or_make(run, make).cloned()
    }
}
