//! Turns names into ids, inlines the model's functions and puts nodes in an order in which they can run.

mod attribute;
mod order;
mod unsupported;

use std::collections::{HashMap, HashSet};

pub use attribute::Attribute;
use unsupported::Unsupported;

use crate::files::Files;
use crate::proto::{FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto, ValueInfoProto};
use crate::registry::{self, Lowering};
use crate::{Name, Port, Result, Tensor, Type, ValueId, Values};

/// How deep functions may call functions. A recursive one gets here.
const MAX_CALL_DEPTH: usize = 64;

pub struct Resolved {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub graph: OnnxGraph,
    pub values: Values,
}

#[derive(Clone, Default)]
pub struct OnnxGraph {
    pub inputs: Vec<ValueId>,
    pub nodes: Vec<OnnxNode>,
    pub outputs: Vec<ValueId>,
    /// The declared types. Nothing checks those of a subgraph, so no fact may rest on them.
    pub input_types: Vec<Type>,
    pub output_types: Vec<Type>,
}

#[derive(Clone)]
pub struct OnnxNode {
    pub name: String,
    /// With its domain, unless that is ONNX's own.
    pub operator: String,
    pub lowering: Lowering,
    pub opset: i64,
    pub inputs: Vec<Option<ValueId>>,
    pub outputs: Vec<Option<ValueId>>,
    pub attributes: Vec<(String, Attribute)>,
}

impl OnnxNode {
    pub fn subgraphs(&self) -> impl Iterator<Item = &OnnxGraph> {
        self.attributes.iter().filter_map(|(_, attribute)| match attribute {
            Attribute::Graph(graph) => Some(graph),
            _ => None,
        })
    }
}

pub fn resolve(model: &ModelProto, proto: &GraphProto, supplied: &[Name], files: &mut Files) -> Result<Resolved> {
    let functions = model.functions.iter().map(|f| ((&*f.domain, &*f.name, &*f.overload), f)).collect();
    let mut resolver = Resolver {
        files,
        functions,
        supplied: supplied.iter().map(|name| (name, false)).collect(),
        values: Values::default(),
        bound_inputs: HashSet::new(),
        unsupported: Unsupported::default(),
    };
    let frame = Frame { opsets: &model.opset_import, attributes: HashMap::new(), prefix: String::new(), depth: 0 };
    let graph = resolver.graph(proto, &frame, None)?;
    resolver.unsupported.into_result()?;
    if let Some((name, _)) = resolver.supplied.iter().find(|(_, is_used)| !is_used) {
        return Err(name.blame(error!("no node of the model has the operator {name}")));
    }

    let values = resolver.values;
    let is_fed = |name: &str| graph.inputs.iter().any(|&id| values[id].name == name);
    let inputs = proto.input.iter().filter(|input| is_fed(&input.name)).map(Port::decode).collect::<Result<_>>()?;
    let outputs = proto.output.iter().map(Port::decode).collect::<Result<_>>()?;
    Ok(Resolved { inputs, outputs, graph, values })
}

struct Resolver<'a> {
    files: &'a mut Files,
    functions: HashMap<(&'a str, &'a str, &'a str), &'a FunctionProto>,
    /// The user's operators, and whether a node has had each.
    supplied: Vec<(&'a Name, bool)>,
    values: Values,
    /// The inputs of the subgraphs that operators have taken so far.
    bound_inputs: HashSet<ValueId>,
    unsupported: Unsupported,
}

/// The model's main graph, or one call of a function.
struct Frame<'a> {
    opsets: &'a [OperatorSetIdProto],
    /// The caller's attributes.
    attributes: HashMap<String, Attribute>,
    /// Starts the names inside, to tell calls apart.
    prefix: String,
    depth: usize,
}

/// The names that a graph defines. A function's input that the caller left out is `None`.
struct Scope<'a> {
    names: HashMap<&'a str, Option<ValueId>>,
    outer: Option<&'a Scope<'a>>,
}

impl Scope<'_> {
    fn find(&self, name: &str) -> Result<Option<ValueId>> {
        match (self.names.get(name), self.outer) {
            _ if name.is_empty() => Ok(None),
            (Some(&id), _) => Ok(id),
            (None, Some(outer)) => outer.find(name),
            (None, None) => bail!("the value {name:?} is not defined"),
        }
    }

    fn find_all(&self, names: &[String]) -> Result<Vec<Option<ValueId>>> {
        names.iter().map(|name| self.find(name)).collect()
    }
}

impl Resolver<'_> {
    fn define<'a>(&mut self, name: &'a str, frame: &Frame, scope: &mut Scope<'a>) -> Result<ValueId> {
        let id = self.values.add(&format!("{}{name}", frame.prefix));
        ensure!(scope.names.insert(name, Some(id)).is_none(), "the value {name:?} is defined twice");
        Ok(id)
    }

    fn graph(&mut self, proto: &GraphProto, frame: &Frame, outer: Option<&Scope>) -> Result<OnnxGraph> {
        let mut scope = Scope { names: HashMap::new(), outer };
        let mut initializers = Vec::new();
        for tensor in &proto.initializer {
            initializers.push((tensor.name.as_str(), Tensor::decode(tensor, self.files)));
        }
        for sparse in &proto.sparse_initializer {
            let name = sparse.values.as_ref().map_or("", |values| &values.name);
            initializers.push((name, Tensor::decode_sparse(sparse, self.files)));
        }
        for (name, tensor) in initializers {
            let tensor = tensor.map_err(|error| error.within(format_args!("initializer {name:?}")))?;
            let id = self.define(name, frame, &mut scope)?;
            self.values.set_constant(id, tensor, true);
        }

        let fed: Vec<_> = proto.input.iter().filter(|input| !scope.names.contains_key(&*input.name)).collect();
        let inputs = fed.iter().map(|input| self.define(&input.name, frame, &mut scope)).collect::<Result<_>>()?;
        let nodes = order::sorted(self.nodes(&proto.node, frame, &mut scope)?)?;
        let output = |name: &str| scope.find(name)?.ok_or_else(|| error!("the graph output {name:?} has no value"));
        let outputs = proto.output.iter().map(|info| output(&info.name)).collect::<Result<_>>()?;
        let declared = |info: &ValueInfoProto| Type::decode(info.kind.as_ref()).unwrap_or(Type::Undeclared);
        let input_types = fed.into_iter().map(declared).collect();
        Ok(OnnxGraph { inputs, nodes, outputs, input_types, output_types: proto.output.iter().map(declared).collect() })
    }

    fn nodes<'a>(&mut self, protos: &'a [NodeProto], frame: &Frame, scope: &mut Scope<'a>) -> Result<Vec<OnnxNode>> {
        // Every output first, because nodes may come in any order.
        for name in protos.iter().flat_map(|proto| &proto.output).filter(|name| !name.is_empty()) {
            self.define(name, frame, scope)?;
        }
        let mut nodes = Vec::with_capacity(protos.len());
        for proto in protos {
            let own_name = [&proto.name].into_iter().chain(&proto.output).find(|name| !name.is_empty());
            let name = format!("{}{}", frame.prefix, own_name.unwrap_or(&proto.op_type));
            let resolved = self.node(proto, &name, frame, scope);
            nodes.extend(resolved.map_err(|error| error.within(format_args!("node {name:?} ({})", proto.op_type)))?);
        }
        Ok(nodes)
    }

    /// Resolves a node: into none for a constant, and into many for a function.
    fn node(&mut self, proto: &NodeProto, name: &str, frame: &Frame, scope: &Scope) -> Result<Vec<OnnxNode>> {
        let domain = canonical(&proto.domain);
        let imported = frame.opsets.iter().find(|opset| canonical(&opset.domain) == domain);
        // Before IR version 3 a model named no opset, and meant the first.
        let opset = imported.map_or(1, |opset| opset.version);
        let (inputs, outputs) = (scope.find_all(&proto.input)?, scope.find_all(&proto.output)?);
        let attributes = self.attributes(&proto.attribute, frame, scope)?;

        if (domain, &*proto.op_type) == ("", "Constant") {
            let [Some(id)] = outputs[..] else { bail!("it needs one output") };
            self.values.set_constant(id, attribute::constant(attributes)?, false);
            return Ok(vec![]);
        }
        let operator = if domain.is_empty() { proto.op_type.clone() } else { format!("{domain}.{}", proto.op_type) };
        let rule = registry::find(domain, &operator, opset);
        let node =
            |lowering| OnnxNode { name: name.to_owned(), operator, lowering, opset, inputs, outputs, attributes };
        if let Some(index) = self.supplied.iter().position(|(name, _)| name.is_operator(domain, &proto.op_type)) {
            self.supplied[index].1 = true;
            return Ok(vec![node(Lowering::Supplied(index))]);
        }
        let function = self.functions.get(&(&*proto.domain, &*proto.op_type, &*proto.overload)).copied();
        match (function, rule) {
            (Some(function), _) => self.inline(function, node(Lowering::Rule(registry::IDENTITY)), frame),
            (None, Ok(rule)) => {
                // A value has one fact, and two operators would each infer their own.
                let node = node(Lowering::Rule(rule));
                let is_first_use =
                    node.subgraphs().flat_map(|graph| &graph.inputs).all(|&id| self.bound_inputs.insert(id));
                ensure!(is_first_use, "a function may use a graph that it gets as an attribute only once");
                Ok(vec![node])
            }
            (None, Err(reason)) => {
                self.unsupported.add(domain, &proto.op_type, opset, name, reason);
                Ok(vec![])
            }
        }
    }

    /// The nodes of a function's body, then an `Identity` for each of the call's outputs.
    fn inline(&mut self, function: &FunctionProto, call: OnnxNode, caller: &Frame) -> Result<Vec<OnnxNode>> {
        ensure!(caller.depth < MAX_CALL_DEPTH, "functions call each other more than {MAX_CALL_DEPTH} deep");
        let (inputs, outputs) = (function.input.len(), function.output.len());
        ensure!(call.inputs.len() <= inputs, "the function takes {inputs} inputs");
        ensure!(call.outputs.len() <= outputs, "the function has {outputs} outputs");
        let declared = || function.attribute.iter().chain(function.attribute_proto.iter().map(|default| &default.name));
        if let Some((name, _)) = call.attributes.iter().find(|(name, _)| declared().all(|own| own != name)) {
            bail!("the function has no attribute {name:?}");
        }
        let passed = call.inputs.iter().copied().chain(std::iter::repeat(None));
        let mut scope = Scope { names: function.input.iter().map(String::as_str).zip(passed).collect(), outer: None };
        let defaults = self.attributes(&function.attribute_proto, caller, &scope)?;
        // A function that does not import a domain means its caller's version, not the first.
        let opsets = [&function.opset_import[..], caller.opsets].concat();
        let frame = Frame {
            opsets: &opsets,
            attributes: defaults.into_iter().chain(call.attributes).collect(),
            prefix: format!("{}/", call.name),
            depth: caller.depth + 1,
        };
        let mut nodes = self.nodes(&function.node, &frame, &mut scope)?;
        for (result, output) in scope.find_all(&function.output)?.into_iter().zip(call.outputs) {
            let (name, inputs, outputs) = (call.name.clone(), vec![result], vec![output]);
            let (operator, lowering) = (registry::IDENTITY.name.to_owned(), call.lowering);
            let forward = OnnxNode { name, operator, lowering, opset: call.opset, inputs, outputs, attributes: vec![] };
            nodes.extend(output.map(|_| forward));
        }
        Ok(nodes)
    }
}

/// The default domain has two spellings.
pub fn canonical(domain: &str) -> &str {
    if domain == "ai.onnx" { "" } else { domain }
}
