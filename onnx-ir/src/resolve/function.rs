//! Inlines the calls of a model's own functions.

use std::collections::{HashMap, HashSet};

use super::{Frame, OnnxNode, Opsets, Resolver, Scope, opsets};
use crate::limits::MAX_CALL_DEPTH;
use crate::proto::FunctionProto;
use crate::{Result, registry};

pub struct Function<'a> {
    proto: &'a FunctionProto,
    opsets: Opsets<'a>,
    attributes: HashSet<&'a String>,
}

impl<'a> Function<'a> {
    pub fn new(proto: &'a FunctionProto) -> Self {
        let attributes =
            proto.attribute.iter().chain(proto.attribute_proto.iter().map(|default| &default.name));
        Self { proto, opsets: opsets(&proto.opset_import), attributes: attributes.collect() }
    }

    fn check_call(&self, call: &OnnxNode, caller: &Frame) -> Result<()> {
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
                "the call of {name:?} is more than {MAX_CALL_DEPTH} functions deep, which is the limit"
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

impl Resolver<'_> {
    /// The nodes of a function's body, then an `Identity` for each of the call's outputs.
    pub(super) fn inline(
        &mut self,
        function: &Function,
        call: OnnxNode,
        caller: &Frame,
    ) -> Result<Vec<OnnxNode>> {
        function.check_call(&call, caller)?;
        let FunctionProto { input, output, attribute_proto, node, .. } = function.proto;
        self.budget.add_nodes(call.outputs.len(), true)?;
        let names = input.iter().chain(output).map(|name| size_of::<String>() + name.len());
        self.budget.copy(names.sum::<usize>() + call.outputs.len() * call.name.len())?;

        let passed = call.inputs.iter().copied().chain(std::iter::repeat(None));
        let mut scope =
            Scope { names: input.iter().map(String::as_str).zip(passed).collect(), outer: None };
        let (prefix, opsets) = (format!("{}/", call.name), &function.opsets);
        let mut frame =
            Frame { opsets, attributes: HashMap::new(), prefix, call: Some((function, caller)) };
        let defaults = self.attributes(attribute_proto, &frame, &scope)?;
        frame.attributes = defaults.into_iter().chain(call.attributes).collect();
        let mut nodes = self.nodes(node, &frame, &mut scope)?;
        for (result, output) in scope.find_all(output)?.into_iter().zip(call.outputs) {
            let (name, inputs, outputs) = (call.name.clone(), vec![result], vec![output]);
            let (operator, lowering) = (registry::IDENTITY.name.to_owned(), call.lowering);
            let forward = OnnxNode {
                name,
                operator,
                lowering,
                opset: call.opset,
                inputs,
                outputs,
                attributes: vec![],
            };
            nodes.extend(output.map(|_| forward));
        }
        Ok(nodes)
    }
}
