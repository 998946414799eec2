//! Turns names into ids, inlines the model's functions and puts nodes in an order in which they can
//! run.

mod attribute;
mod budget;
mod frame;
mod function;
mod order;
mod resolver;
mod unsupported;

use std::collections::{HashMap, HashSet};

use budget::Budget;
use frame::{Frame, Function, opsets};
use resolver::Resolver;
use unsupported::Unsupported;

use crate::files::Files;
use crate::onnx_graph::OnnxGraph;
use crate::proto::{GraphProto, ModelProto};
use crate::signature::PortDecoder;
use crate::{Name, Port, Result, Values, limits};

pub struct Resolved {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub graph: OnnxGraph,
    pub values: Values,
}

pub fn resolve(
    model: &ModelProto,
    proto: &GraphProto,
    supplied: &[Name],
    files: &mut Files,
) -> Result<Resolved> {
    let functions = model.functions.iter();
    let functions =
        functions.map(|f| ((&*f.domain, &*f.name, &*f.overload), Function::new(f))).collect();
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
    let inputs = proto.input.iter().filter(|input| fed.contains(&input.name));
    let mut decoder = PortDecoder::default();
    let inputs = inputs.map(|input| decoder.port(input)).collect::<Result<_>>()?;
    let outputs = proto.output.iter().map(|output| decoder.port(output)).collect::<Result<_>>()?;
    Ok(Resolved { inputs, outputs, graph, values })
}
