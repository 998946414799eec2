//! Inlines the calls of a model's own functions.

use std::collections::HashMap;

use super::frame::{Frame, Function, Scope};
use super::resolver::Resolver;
use crate::Result;
use crate::onnx_graph::OnnxNode;
use crate::proto::FunctionProto;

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
            nodes.extend(output.map(|_| OnnxNode {
                name: call.name.clone(),
                operator: "Identity".to_owned(),
                inputs: vec![result],
                outputs: vec![output],
                attributes: vec![],
                ..call
            }));
        }
        Ok(nodes)
    }
}
