//! Resolves graphs and their nodes.

use std::collections::{HashMap, HashSet};

use super::budget::Budget;
use super::frame::{Frame, Function, Scope};
use super::order;
use super::unsupported::Unsupported;
use crate::files::Files;
use crate::graph::ValueInfo;
use crate::node_type::{LAST_ML_OPSET, LAST_OPSET, ML_DOMAIN, NodeType, canonical};
use crate::onnx_graph::{Attribute, Lowering, OnnxGraph, OnnxNode};
use crate::proto::{AttributeProto, GraphProto, NodeProto};
use crate::signature::TensorHint;
use crate::{Error, Name, Result, Tensor, Type, ValueId, Values, registry};

pub struct Resolver<'a> {
    pub files: &'a mut Files,
    pub functions: &'a HashMap<(&'a str, &'a str, &'a str), Function<'a>>,
    /// Before IR version 3 a model named no opset, and meant the first.
    pub names_opsets: bool,
    pub budget: Budget,
    /// The user's operators, and whether a node has had each.
    pub supplied: Vec<(&'a Name, bool)>,
    pub values: Values,
    /// The inputs of the subgraphs that operators have taken so far.
    pub bound_inputs: HashSet<ValueId>,
    pub unsupported: Unsupported,
}

impl Resolver<'_> {
    fn define<'a>(
        &mut self,
        name: &'a str,
        frame: &Frame,
        scope: &mut Scope<'a>,
    ) -> Result<ValueId> {
        self.budget.add_bytes(frame, size_of::<ValueInfo>() + frame.prefix.len() + name.len())?;
        let id = self.values.add(&format!("{}{name}", frame.prefix));
        if scope.names.insert(name, Some(id)).is_none() {
            return Ok(id);
        }
        ensure!(
            !name.contains(char::REPLACEMENT_CHARACTER),
            "the value {name:?} is defined twice, or two names differ only where they are not \
             UTF-8; export it with other names"
        );
        bail!("the value {name:?} is defined twice")
    }

    pub fn graph(
        &mut self,
        proto: &GraphProto,
        frame: &Frame,
        outer: Option<&Scope>,
    ) -> Result<OnnxGraph> {
        self.budget.enter_graph()?;
        self.budget.add_bytes(
            frame,
            proto.output.iter().map(|output| size_of::<Type>() + output.name.len()).sum(),
        )?;
        let mut scope = Scope { names: HashMap::new(), outer };
        let mut initializers = Vec::new();
        for tensor in &proto.initializer {
            initializers.push((tensor.name.as_str(), self.files.tensor(tensor)));
        }
        for sparse in &proto.sparse_initializer {
            let name = sparse.values.as_ref().map_or("", |values| &values.name);
            initializers.push((name, self.files.sparse_tensor(sparse)));
        }
        for (name, tensor) in initializers {
            let tensor =
                tensor.map_err(|error| error.within(format_args!("initializer {name:?}")))?;
            self.budget.add_bytes(frame, tensor.copied_bytes())?;
            let id = self.define(name, frame, &mut scope)?;
            self.values.set_constant(id, tensor, true);
        }

        let fed: Vec<_> =
            proto.input.iter().filter(|input| !scope.names.contains_key(&*input.name)).collect();
        let inputs = fed
            .iter()
            .map(|input| self.define(&input.name, frame, &mut scope))
            .collect::<Result<_>>()?;
        let nodes = order::sorted(self.nodes(&proto.node, frame, &mut scope)?)?;
        self.budget.leave_graph();
        let output = |name: &str| {
            scope
                .find(name)
                .ok()
                .flatten()
                .ok_or_else(|| error!("nothing defines the graph's output {name:?}"))
        };
        let outputs = proto.output.iter().map(|info| output(&info.name)).collect::<Result<_>>()?;

        let input_types = fed.into_iter().map(TensorHint::of).collect();
        Ok(OnnxGraph {
            inputs,
            nodes,
            outputs,
            input_types,
            output_types: proto.output.iter().map(TensorHint::of).collect(),
        })
    }

    pub fn nodes<'a>(
        &mut self,
        protos: &'a [NodeProto],
        frame: &Frame,
        scope: &mut Scope<'a>,
    ) -> Result<Vec<OnnxNode>> {
        self.budget.add_nodes(protos.len(), frame.is_call())?;
        let name_of = |proto: &NodeProto| {
            let own_name =
                [&proto.name].into_iter().chain(&proto.output).find(|name| !name.is_empty());
            format!("{}{}", frame.prefix, own_name.unwrap_or(&proto.op_type))
        };
        let at = |proto: &NodeProto, error: Error| {
            error.within(format_args!(
                "node {:?} ({})",
                name_of(proto),
                proto.op_type.escape_debug()
            ))
        };
        // Every output first, because nodes may come in any order.
        for proto in protos {
            for name in proto.output.iter().filter(|name| !name.is_empty()) {
                self.define(name, frame, scope).map_err(|error| at(proto, error))?;
            }
        }
        let mut nodes = Vec::with_capacity(protos.len());
        for proto in protos {
            nodes.extend(
                self.node(proto, &name_of(proto), frame, scope)
                    .map_err(|error| at(proto, error))?,
            );
        }
        Ok(nodes)
    }

    /// As in ONNX Runtime, a domain that the model does not import has its latest version. A tool
    /// that adds nodes to a model often leaves the import out.
    fn assumed_opset(&self, domain: &str) -> i64 {
        match domain {
            "" if self.names_opsets => LAST_OPSET,
            ML_DOMAIN => LAST_ML_OPSET,
            _ => 1,
        }
    }

    /// Resolves a node: into none for a constant, and into many for a function.
    fn node(
        &mut self,
        proto: &NodeProto,
        name: &str,
        frame: &Frame,
        scope: &Scope,
    ) -> Result<Vec<OnnxNode>> {
        let domain = canonical(&proto.domain);
        let names = proto.input.iter().chain(&proto.output).chain([&proto.op_type, &proto.domain]);
        let named: usize = names.map(|name| size_of::<Option<ValueId>>() + name.len()).sum();
        self.budget.add_bytes(frame, name.len() + named)?;
        // A function that does not import a domain means its caller's version, not the first.
        let imported = frame.stack().find_map(|frame| frame.opsets.get(domain).copied());
        let opset = imported.unwrap_or_else(|| self.assumed_opset(domain));
        let (inputs, outputs) = (scope.find_all(&proto.input)?, scope.find_all(&proto.output)?);
        let supplied =
            self.supplied.iter().position(|(name, _)| name.is_operator(domain, &proto.op_type));
        // ONNX leaves names with two underscores to tools, for notes of their own.
        let is_meant = |it: &&AttributeProto| supplied.is_some() || !it.name.starts_with("__");
        let attributes = self.attributes(proto.attribute.iter().filter(is_meant), frame, scope)?;

        if (domain, &*proto.op_type) == ("", "Constant") {
            let [Some(id)] = outputs[..] else { bail!("it needs one output") };
            self.values.set_constant(id, constant(attributes)?, false);
            return Ok(vec![]);
        }
        let operator = if domain.is_empty() {
            proto.op_type.clone()
        } else {
            format!("{domain}.{}", proto.op_type)
        };
        let rule = registry::find(domain, &operator, opset);
        let node = |lowering| OnnxNode {
            name: name.to_owned(),
            operator,
            lowering,
            opset,
            inputs,
            outputs,
            attributes,
        };
        if let Some(index) = supplied {
            self.supplied[index].1 = true;
            return Ok(vec![node(Lowering::Supplied(index))]);
        }
        match (self.functions.get(&(&*proto.domain, &*proto.op_type, &*proto.overload)), rule) {
            (Some(function), _) => {
                self.inline(function, node(Lowering::Rule(NodeType::Identity)), frame)
            }
            (None, Ok(rule)) => {
                // A value has one fact, and two operators would each infer their own.
                let node = node(Lowering::Rule(rule));
                let is_first_use = node
                    .subgraphs()
                    .flat_map(|graph| &graph.inputs)
                    .all(|&id| self.bound_inputs.insert(id));
                ensure!(
                    is_first_use,
                    "a function may use a graph that it gets as an attribute only once"
                );
                Ok(vec![node])
            }
            (None, Err(reason)) => {
                self.unsupported.add(domain, &proto.op_type, opset, name, reason);
                Ok(vec![])
            }
        }
    }
}

/// The value of a `Constant` node.
fn constant(attributes: Vec<(String, Attribute)>) -> Result<Tensor> {
    let Ok([(name, attribute)]) = <[_; 1]>::try_from(attributes) else {
        bail!("it needs exactly one attribute")
    };
    Ok(match (name.as_str(), attribute) {
        ("value" | "sparse_value", Attribute::Tensor(tensor)) => tensor,
        ("value_float", Attribute::Float(value)) => Tensor::float(value),
        ("value_int", Attribute::Int(value)) => Tensor::int(value),
        ("value_string", Attribute::String(value)) => {
            Tensor { shape: vec![], ..Tensor::strings(vec![value]) }
        }
        ("value_floats", Attribute::Floats(values)) => Tensor::floats(values),
        ("value_ints", Attribute::Ints(values)) => Tensor::ints(values),
        ("value_strings", Attribute::Strings(values)) => Tensor::strings(values),
        (_, other) => bail!("it has no {} attribute {name:?}", <&str>::from(other)),
    })
}
