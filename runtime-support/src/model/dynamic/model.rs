//! The model that a user holds.

use std::sync::Arc;

use onnx_model_file::Bytes;
use onnx_model_ir::Model;
use onnx_model_ops::Precision;

use super::constants::file_tensor;
use super::interpreter::{Interpreter, Observer};
use super::program::{NodeInfo, Program, compile};
use crate::Error;
use crate::model::forward::{in_order, named, owned};
use crate::model::plan::{Declared, Plan};
use crate::model::scalars::Scalars;
use crate::model::weights::{Destination, Graph};
use crate::model::{Feedback, Port, State, Weights};
use crate::ops::AnyOperator;
use crate::prelude::*;
use crate::run::{Attempt, rounding_for};
use crate::storage::Value;

/// An ONNX model that is loaded at run time. It needs the feature `dynamic`.
///
/// It gives the same bits and the same errors as a struct of the [macro](macro@crate::onnx_model),
/// and is a Burn `Module` with the same parameters, so weights that one saves load in the other.
/// Its file may come from a stranger.
///
/// ```
/// use burn::tensor::{Device, Tensor};
/// use onnx_model::{DynamicModel, Value};
///
/// let device = Device::default();
/// let net = DynamicModel::from_file("digits.onnx", &device)?;
/// let image = Tensor::<4>::zeros([1, 1, 8, 8], &device);
/// let outputs = net.run([(net.inputs()[0].name(), Value::from(image))])?;
/// assert_eq!(outputs[0].1.shape(), [1, 10]);
/// # Ok::<(), onnx_model::Error>(())
/// ```
pub struct DynamicModel {
    weights: Weights,
    imported: Arc<Imported>,
}

struct Imported {
    program: Program,
    feedback: Vec<Feedback>,
    /// The inputs that are no part of the state.
    step_inputs: Vec<Port>,
    metadata: Vec<(String, String)>,
}

crate::__implement_module!(DynamicModel, imported);

fn graph(imported: &Arc<Imported>, observer: Option<Box<Observer>>) -> Arc<Graph> {
    let imported = imported.clone();
    Arc::new(move |weights, inputs, run| {
        Interpreter { weights, observer: observer.as_deref() }.program(
            &imported.program,
            inputs,
            run,
        )
    })
}

impl DynamicModel {
    pub(super) fn new(
        model: Model,
        keep: &dyn Fn(&Bytes) -> Result<Bytes>,
        operators: Vec<Arc<AnyOperator>>,
        precision: Precision,
        to: &Destination,
    ) -> Result<Self> {
        let (program, table) = compile(&model);
        let (mut declared, mut parameters, mut others) = (vec![], vec![], vec![]);
        for &id in &table.ids {
            let name = model.values.name(id);
            let constant = model.values.constant(id).expect("the table holds constants");
            let tensor = file_tensor(&constant.tensor, keep);
            let tensor = tensor.map_err(|error| error.within(format_args!("tensor {name:?}")))?;
            let Some(parameter) = &constant.parameter else {
                others.push(tensor);
                continue;
            };
            let (name, shape) = (parameter.name.clone().into(), tensor.shape.clone());
            declared.push(Declared {
                name,
                element: tensor.element,
                shape,
                trains: parameter.trains,
            });
            parameters.push((None, tensor));
        }

        let Model { inputs, outputs, .. } = model;
        let feedback =
            model.state.iter().map(|pair| Feedback { input: pair.input, output: pair.output });
        let is_fed = |at| model.state.binary_search_by_key(&at, |pair| pair.input).is_ok();
        let step_inputs =
            (0..inputs.len()).filter(|&at| !is_fed(at)).map(|at| inputs[at]).collect();
        let imported = Arc::new(Imported {
            program,
            feedback: feedback.collect(),
            step_inputs,
            metadata: model.metadata,
        });
        let scalars =
            model.scalars.values.into_iter().map(|(name, it)| (name.into(), it.to_bits()));
        let first_other = parameters.len();
        let plan = Plan {
            inputs: inputs.into(),
            outputs: outputs.into(),
            parameters: declared,
            scalars: Scalars { values: scalars.collect(), scale_codes: model.scalars.scale_codes },
            constants: table.ids.len(),
            constant: Box::new(move |position| others[position - first_other].clone()),
            cached_graphs: model.cached_graphs,
            skips_tokens: model.skipping.is_some(),
            rounding: rounding_for(precision),
            operators,
        };
        Ok(Self { weights: Weights::of(plan, graph(&imported, None), parameters, to), imported })
    }

    /// The inputs, in the graph's order, less those that are initializers.
    pub fn inputs(&self) -> &[Port] {
        &self.weights.plan.inputs
    }

    /// The outputs, in the order in which [`run`](Self::run) returns them.
    pub fn outputs(&self) -> &[Port] {
        &self.weights.plan.outputs
    }

    /// The keys and values of the model's `metadata_props`.
    pub fn metadata(&self) -> Vec<(&str, &str)> {
        self.imported.metadata.iter().map(|(key, value)| (&**key, &**value)).collect()
    }

    /// Runs the model on named inputs, in any order. Returns the named outputs, in the graph's
    /// order.
    ///
    /// # Errors
    ///
    /// If an input is unknown, missing or unfit, or a node cannot work on what it gets.
    pub fn run(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, Value)>,
    ) -> core::result::Result<Vec<(&'static str, Value)>, Error> {
        self.weights.run(inputs)
    }

    /// A state of zeros for [`step`](Self::step). Each of `sizes` is for a symbolic name, or for
    /// `"input:axis"`.
    ///
    /// # Errors
    ///
    /// If the model was loaded without a state, a size is missing, or a name is unknown.
    pub fn state(&self, sizes: &[(&str, usize)]) -> core::result::Result<State, Error> {
        let feedback = &self.imported.feedback;
        ensure!(!feedback.is_empty(), "the model was loaded without the option `state`");
        self.weights.state(feedback, sizes)
    }

    /// Runs the model on the state and the other named inputs, advances the state, and returns the
    /// other outputs.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run). The state then stays as it was.
    pub fn step(
        &self,
        state: &mut State,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, Value)>,
    ) -> core::result::Result<Vec<(&'static str, Value)>, Error> {
        let inputs = in_order(&self.imported.step_inputs, owned(inputs))?;
        self.weights.step(&self.imported.feedback, state, inputs, named)
    }

    /// The same model, which shows `observer` the kernels and the results of each node. It is for the command.
    #[doc(hidden)]
    #[must_use]
    pub fn observed(
        &self,
        observer: impl Fn(&NodeInfo, &[Attempt], &mut [Value]) + Send + Sync + 'static,
    ) -> Self {
        let mut model = self.clone();
        model.weights.graph = graph(&self.imported, Some(Box::new(observer)));
        model
    }
}
