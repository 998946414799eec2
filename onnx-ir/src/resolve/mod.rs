//! Turns names into ids, inlines the model's functions and puts nodes in an order in which they can
//! run.

mod attribute;
mod budget;
mod function;
mod order;
mod unsupported;

use std::collections::{HashMap, HashSet};

pub use attribute::Attribute;
use budget::Budget;
use function::Function;
use unsupported::Unsupported;

use crate::files::Files;
use crate::graph::ValueInfo;
use crate::proto::{GraphProto, ModelProto, NodeProto, OperatorSetIdProto, ValueInfoProto};
use crate::registry::{self, Lowering};
use crate::{Error, Name, Port, Result, Tensor, Type, ValueId, Values, limits};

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
        self.attributes.iter().filter_map(|(_, attribute)| attribute.graph())
    }
}

pub fn resolve(
    model: &ModelProto,
    proto: &GraphProto,
    supplied: &[Name],
    files: &mut Files,
) -> Result<Resolved> {
    let functions = model
        .functions
        .iter()
        .map(|f| ((&*f.domain, &*f.name, &*f.overload), Function::new(f)))
        .collect();
    let mut resolver = Resolver {
        files,
        functions: &functions,
        names_opsets: !model.opset_import.is_empty(),
        budget: Budget::default(),
        supplied: supplied.iter().map(|name| (name, false)).collect(),
        values: Values::default(),
        bound_inputs: HashSet::new(),
        unsupported: Unsupported::default(),
    };
    let opsets = opsets(&model.opset_import);
    let frame =
        Frame { opsets: &opsets, attributes: HashMap::new(), prefix: String::new(), call: None };
    let graph = resolver.graph(proto, &frame, None)?;
    resolver.unsupported.into_result()?;
    if let Some((name, _)) = resolver.supplied.iter().find(|(_, is_used)| !is_used) {
        return Err(name.blame(error!("no node of the model has the operator {name}")));
    }

    let values = resolver.values;
    limits::check_ports(graph.inputs.len(), graph.outputs.len())?;
    let fed = HashSet::<&String>::from_iter(graph.inputs.iter().map(|&id| &values[id].name));
    let inputs = proto
        .input
        .iter()
        .filter(|input| fed.contains(&input.name))
        .map(Port::decode)
        .collect::<Result<_>>()?;
    let outputs = proto.output.iter().map(Port::decode).collect::<Result<_>>()?;
    Ok(Resolved { inputs, outputs, graph, values })
}

struct Resolver<'a> {
    files: &'a mut Files,
    functions: &'a HashMap<(&'a str, &'a str, &'a str), Function<'a>>,
    /// Before IR version 3 a model named no opset, and meant the first.
    names_opsets: bool,
    budget: Budget,
    /// The user's operators, and whether a node has had each.
    supplied: Vec<(&'a Name, bool)>,
    values: Values,
    /// The inputs of the subgraphs that operators have taken so far.
    bound_inputs: HashSet<ValueId>,
    unsupported: Unsupported,
}

/// The model's main graph, or one call of a function.
struct Frame<'a> {
    opsets: &'a Opsets<'a>,
    /// The caller's attributes.
    attributes: HashMap<String, Attribute>,
    /// Starts the names inside, to tell calls apart.
    prefix: String,
    /// The function and its caller.
    call: Option<(&'a Function<'a>, &'a Frame<'a>)>,
}

impl Frame<'_> {
    fn is_call(&self) -> bool {
        self.call.is_some()
    }

    /// This frame, then its caller's, and so on.
    fn stack(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |frame| Some(frame.call?.1))
    }
}

/// The version of each domain.
type Opsets<'a> = HashMap<&'a str, i64>;

/// Of a domain that is imported twice, the highest version counts.
fn opsets(protos: &[OperatorSetIdProto]) -> Opsets<'_> {
    let mut opsets = Opsets::new();
    for OperatorSetIdProto { domain, version } in protos {
        let highest = opsets.entry(canonical(domain)).or_insert(*version);
        *highest = (*highest).max(*version);
    }
    opsets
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
    fn define<'a>(
        &mut self,
        name: &'a str,
        frame: &Frame,
        scope: &mut Scope<'a>,
    ) -> Result<ValueId> {
        self.budget.add_bytes(frame, size_of::<ValueInfo>() + frame.prefix.len() + name.len())?;
        let id = self.values.add(&format!("{}{name}", frame.prefix));
        ensure!(
            scope.names.insert(name, Some(id)).is_none(),
            "the value {name:?} is defined twice"
        );
        Ok(id)
    }

    fn graph(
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
            initializers.push((tensor.name.as_str(), Tensor::decode(tensor, self.files)));
        }
        for sparse in &proto.sparse_initializer {
            let name = sparse.values.as_ref().map_or("", |values| &values.name);
            initializers.push((name, Tensor::decode_sparse(sparse, self.files)));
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
        let declared =
            |info: &ValueInfoProto| Type::decode(info.kind.as_ref()).unwrap_or(Type::Undeclared);
        let input_types = fed.into_iter().map(declared).collect();
        Ok(OnnxGraph {
            inputs,
            nodes,
            outputs,
            input_types,
            output_types: proto.output.iter().map(declared).collect(),
        })
    }

    fn nodes<'a>(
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
        let opset = imported.unwrap_or(1);
        let (inputs, outputs) = (scope.find_all(&proto.input)?, scope.find_all(&proto.output)?);
        let attributes = self.attributes(&proto.attribute, frame, scope)?;

        if (domain, &*proto.op_type) == ("", "Constant") {
            let [Some(id)] = outputs[..] else { bail!("it needs one output") };
            self.values.set_constant(id, attribute::constant(attributes)?, false);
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
        if let Some(index) =
            self.supplied.iter().position(|(name, _)| name.is_operator(domain, &proto.op_type))
        {
            self.supplied[index].1 = true;
            return Ok(vec![node(Lowering::Supplied(index))]);
        }
        match (self.functions.get(&(&*proto.domain, &*proto.op_type, &*proto.overload)), rule) {
            (Some(function), _) => {
                self.inline(function, node(Lowering::Rule(registry::IDENTITY)), frame)
            }
            _ if imported.is_none() && domain.is_empty() && self.names_opsets => {
                bail!(
                    "the model names no opset for ONNX's own operators; download or export it again"
                )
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

/// The default domain has two spellings.
pub fn canonical(domain: &str) -> &str {
    if domain == "ai.onnx" { "" } else { domain }
}
