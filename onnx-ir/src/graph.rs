//! Graphs of calls, and the values that flow through them.

use std::collections::{BTreeSet, HashSet};
use std::ops::{Index, IndexMut};

use onnx_model_ops::{Describe, Operand, Term};

use crate::fact::{Dim, Fact};
use crate::{Data, Tensor};

/// A function of the runtime, and its argument.
pub type Call = onnx_model_ops::Call<ValueId, Graph>;

/// A value. Ids are unique across a model, so a subgraph refers to an outer value by its id alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(pub usize);

/// Calls in an order in which they can run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    /// The values that the caller provides.
    pub inputs: Vec<ValueId>,
    /// The calls.
    pub nodes: Vec<Node>,
    /// The values that the caller gets.
    pub outputs: Vec<ValueId>,
}

/// One call, standing for one or more ONNX nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The ONNX name, for errors.
    pub name: String,
    /// The ONNX operators that the call stands for, such as `Conv + Relu`.
    pub operator: String,
    /// The call.
    pub call: Call,
    /// Its results; `None` where the model leaves one out.
    pub outputs: Vec<Option<ValueId>>,
}

/// A tensor that is stored in the model or folded from it.
#[derive(Clone, Debug)]
pub struct Constant {
    /// The tensor.
    pub tensor: Tensor,
    /// Set if users can save and replace it. The import may then not rely on its values.
    pub parameter: Option<Parameter>,
    /// Whether it is an initializer, rather than a node's attribute.
    pub(crate) is_initializer: bool,
}

/// A constant as a parameter of the Burn module.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// The ONNX name, made unique.
    pub name: String,
    /// Whether gradients reach it.
    pub trains: bool,
}

/// What is known of a value.
#[derive(Debug, Default)]
pub struct ValueInfo {
    pub name: String,
    pub fact: Fact,
    pub constant: Option<Constant>,
}

/// Every value of a model.
#[derive(Debug, Default)]
pub struct Values {
    infos: Vec<ValueInfo>,
    symbols: u32,
}

impl Values {
    /// The constant behind a value, if it is one.
    pub fn constant(&self, id: ValueId) -> Option<&Constant> {
        self[id].constant.as_ref()
    }

    /// The ONNX name of a value. One that the import has made has none.
    pub fn name(&self, id: ValueId) -> &str {
        &self[id].name
    }

    /// The constants that are parameters, in the order in which they are saved.
    pub fn parameters(&self) -> impl Iterator<Item = ValueId> {
        self.ids()
            .filter(|&id| self.constant(id).is_some_and(|constant| constant.parameter.is_some()))
    }

    /// Every id, in the order of definition.
    pub fn ids(&self) -> impl Iterator<Item = ValueId> + use<> {
        (0..self.infos.len()).map(ValueId)
    }

    pub(crate) fn add(&mut self, name: &str) -> ValueId {
        self.infos.push(ValueInfo { name: name.to_owned(), ..ValueInfo::default() });
        ValueId(self.infos.len() - 1)
    }

    pub(crate) fn add_constant(&mut self, tensor: Tensor) -> ValueId {
        let id = self.add("");
        self.set_constant(id, tensor, false);
        id
    }

    pub(crate) fn set_constant(&mut self, id: ValueId, tensor: Tensor, is_initializer: bool) {
        self[id].fact = Fact::of(&tensor);
        self[id].constant = Some(Constant { tensor, parameter: None, is_initializer });
    }

    /// Records a fact. Each unknown size gets a symbol of its own, by which later nodes recognise
    /// it.
    pub(crate) fn set_fact(&mut self, id: ValueId, mut fact: Fact) {
        for dim in fact.shape.iter_mut().flatten().filter(|dim| dim.is_unknown()) {
            self.symbols += 1;
            *dim = Dim::symbol(self.symbols);
        }
        self[id].fact = fact;
    }

    /// The number in a constant of one element that is no parameter.
    pub(crate) fn number(&self, id: ValueId) -> Option<f64> {
        match &self.constant(id).filter(|constant| constant.parameter.is_none())?.tensor.data {
            Data::Floats(floats) if floats.len() == 1 => Some(floats[0]),
            Data::Ints(ints) if ints.len() == 1 => Some(ints[0] as f64),
            _ => None,
        }
    }
}

impl Index<ValueId> for Values {
    type Output = ValueInfo;

    fn index(&self, id: ValueId) -> &ValueInfo {
        &self.infos[id.0]
    }
}

impl IndexMut<ValueId> for Values {
    fn index_mut(&mut self, id: ValueId) -> &mut ValueInfo {
        &mut self.infos[id.0]
    }
}

impl Node {
    /// What an error and a profile call it. It cannot steer a terminal.
    pub fn label(&self) -> String {
        let label = format!("{} ({})", self.name, self.operator);
        if label.contains(char::is_control) { label.escape_debug().collect() } else { label }
    }

    /// The values that the node reads, once per mention. A subgraph mentions each of its
    /// [`Graph::captures`].
    pub fn reads(&self) -> Vec<ValueId> {
        let mut ids = Vec::new();
        self.call.argument().operands(&mut |operand| match operand {
            Operand::Value(id) => ids.push(*id),
            Operand::Graph(graph) => ids.extend(graph.captures()),
        });
        ids
    }

    /// The values that the node defines.
    pub fn writes(&self) -> impl Iterator<Item = ValueId> {
        self.outputs.iter().flatten().copied()
    }

    /// The graphs that the call runs.
    pub fn subgraphs(&self) -> Vec<&Graph> {
        let mut graphs = Vec::new();
        self.call.argument().operands(&mut |operand| {
            if let Operand::Graph(graph) = operand {
                graphs.push(graph);
            }
        });
        graphs
    }

    /// One node for the work of this one and of the `next`.
    pub(crate) fn followed_by(&self, next: &Self, call: Call) -> Self {
        let operator = format!("{} + {}", self.operator, next.operator);
        Self { name: self.name.clone(), operator, call, outputs: next.outputs.clone() }
    }

    /// A part of the work that this node stands for.
    pub(crate) fn part(&self, call: impl Into<Call>, outputs: &[ValueId]) -> Self {
        let (name, operator) = (self.name.clone(), self.operator.clone());
        Self {
            name,
            operator,
            call: call.into(),
            outputs: outputs.iter().copied().map(Some).collect(),
        }
    }
}

impl Graph {
    /// The values that the graph reads but does not define: constants, and values of outer graphs.
    pub fn captures(&self) -> BTreeSet<ValueId> {
        let own: HashSet<_> =
            self.inputs.iter().copied().chain(self.nodes.iter().flat_map(Node::writes)).collect();
        self.reads().filter(|id| !own.contains(id)).collect()
    }

    /// The values that the nodes and the outputs read, once per mention.
    pub fn reads(&self) -> impl Iterator<Item = ValueId> {
        self.nodes.iter().flat_map(Node::reads).chain(self.outputs.iter().copied())
    }

    /// Applies `pass` to each subgraph, innermost first, and then to this graph.
    pub(crate) fn for_each_graph(&mut self, pass: &mut dyn FnMut(&mut Graph)) {
        for node in &mut self.nodes {
            node.call.argument_mut().operands_mut(&mut |operand| {
                if let Operand::Graph(graph) = operand {
                    graph.for_each_graph(pass);
                }
            });
        }
        pass(self);
    }

    /// Replaces every read of a value, in subgraphs too.
    pub(crate) fn rename(&mut self, new_id: &dyn Fn(ValueId) -> ValueId) {
        for node in &mut self.nodes {
            node.call.argument_mut().operands_mut(&mut |operand| match operand {
                Operand::Value(id) => *id = new_id(*id),
                Operand::Graph(graph) => graph.rename(new_id),
            });
        }
        self.outputs.iter_mut().for_each(|id| *id = new_id(*id));
    }
}

macro_rules! operands {
    ($($type:ty => $variant:ident),*) => {$(
        impl Describe<ValueId, Graph> for $type {
            fn term(&self) -> Term<'_, ValueId, Graph> {
                Term::$variant(self)
            }

            fn operands<'a>(&'a self, visit: &mut dyn FnMut(Operand<&'a ValueId, &'a Graph>)) {
                visit(Operand::$variant(self));
            }

            fn operands_mut(&mut self, visit: &mut dyn FnMut(Operand<&mut ValueId, &mut Graph>)) {
                visit(Operand::$variant(self));
            }
        }
    )*};
}

operands!(ValueId => Value, Graph => Graph);
