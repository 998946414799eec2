//! Where a node stands: in which call of a function, and among which names.

use std::collections::{HashMap, HashSet};

use crate::limits::MAX_CALL_DEPTH;
use crate::node_type::canonical;
use crate::onnx_graph::{Attribute, OnnxNode};
use crate::proto::{FunctionProto, OperatorSetIdProto};
use crate::{Result, ValueId};

/// The model's main graph, or one call of a function.
pub struct Frame<'a> {
    pub opsets: &'a Opsets<'a>,
    /// The caller's attributes.
    pub attributes: HashMap<String, Attribute>,
    /// Starts the names inside, to tell calls apart.
    pub prefix: String,
    /// The function and its caller.
    pub call: Option<(&'a Function<'a>, &'a Frame<'a>)>,
}

impl Frame<'_> {
    pub fn is_call(&self) -> bool {
        self.call.is_some()
    }

    /// This frame, then its caller's, and so on.
    pub fn stack(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |frame| Some(frame.call?.1))
    }
}

/// The version of each domain.
pub type Opsets<'a> = HashMap<&'a str, i64>;

/// Of a domain that is imported twice, the last version counts, as in ONNX Runtime.
pub fn opsets(protos: &[OperatorSetIdProto]) -> Opsets<'_> {
    protos.iter().map(|proto| (canonical(&proto.domain), proto.version)).collect()
}

/// The names that a graph defines. A function's input that the caller left out is `None`.
pub struct Scope<'a> {
    pub names: HashMap<&'a str, Option<ValueId>>,
    pub outer: Option<&'a Scope<'a>>,
}

impl Scope<'_> {
    pub fn find(&self, name: &str) -> Result<Option<ValueId>> {
        match (self.names.get(name), self.outer) {
            _ if name.is_empty() => Ok(None),
            (Some(&id), _) => Ok(id),
            (None, Some(outer)) => outer.find(name),
            (None, None) => bail!("the value {name:?} is not defined"),
        }
    }

    pub fn find_all(&self, names: &[String]) -> Result<Vec<Option<ValueId>>> {
        names.iter().map(|name| self.find(name)).collect()
    }
}

pub struct Function<'a> {
    pub proto: &'a FunctionProto,
    pub opsets: Opsets<'a>,
    attributes: HashSet<&'a String>,
}

impl<'a> Function<'a> {
    pub fn new(proto: &'a FunctionProto) -> Self {
        let attributes =
            proto.attribute.iter().chain(proto.attribute_proto.iter().map(|default| &default.name));
        Self { proto, opsets: opsets(&proto.opset_import), attributes: attributes.collect() }
    }

    pub fn check_call(&self, call: &OnnxNode, caller: &Frame) -> Result<()> {
        let (FunctionProto { name, input, output, .. }, node) = (self.proto, &call.name);
        if caller
            .stack()
            .filter_map(|frame| frame.call)
            .any(|(running, _)| std::ptr::eq(running, self))
        {
            return Err(error!(
                "node {node:?}: the function {name:?} calls itself, which ONNX forbids"
            )
            .complete());
        }
        if caller.stack().count() > MAX_CALL_DEPTH {
            let error = error!(
                "the call of {name:?} is more than {MAX_CALL_DEPTH} functions deep, which is the \
                 limit"
            );
            return Err(error.complete());
        }
        ensure!(call.inputs.len() <= input.len(), "the function takes {} inputs", input.len());
        ensure!(call.outputs.len() <= output.len(), "the function has {} outputs", output.len());
        if let Some((name, _)) =
            call.attributes.iter().find(|(name, _)| !self.attributes.contains(name))
        {
            bail!("the function has no attribute {name:?}");
        }
        Ok(())
    }
}
