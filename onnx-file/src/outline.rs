//! Tells what a model computes apart from the tensors that it computes with, so that a file with
//! other weights can be recognised as the same graph.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;

use prost::Message;

use crate::digest::Digest;
use crate::proto::{
    AttributeProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto, SparseTensorProto,
    TensorProto,
};

/// A model's graph and its tensors.
pub struct Outline {
    /// A hash of the opsets, functions, nodes, attributes and the names that connect them. It
    /// leaves out tensors, declared types, the names of nodes, and metadata.
    pub graph: u64,
    /// Every tensor by its label: the name of its initializer or of its node's output, made unique.
    pub tensors: BTreeMap<String, TensorProto>,
}

impl Outline {
    /// Also gives each tensor of `model` its label, and leaves one initializer of each name. `None`
    /// if there is no graph.
    pub(crate) fn of(model: &mut ModelProto) -> Option<Self> {
        let mut walk = Walk::default();
        walk.opsets(&model.opset_import);
        // The main graph's initializers are left out of the hash, so that an error can name one
        // that is missing.
        walk.graph(model.graph.as_mut()?);
        for function in &mut model.functions {
            walk.digest.list([&function.domain, &function.name, &function.overload]);
            for names in [&function.input, &function.output, &function.attribute] {
                walk.digest.list(names);
            }
            walk.opsets(&function.opset_import);
            walk.attributes(&function.name, &mut function.attribute_proto);
            walk.nodes(&mut function.node);
        }
        Some(Self { graph: walk.digest.0, tensors: walk.tensors })
    }
}

#[derive(Default)]
struct Walk {
    digest: Digest,
    tensors: BTreeMap<String, TensorProto>,
    /// How many labels each name has tried.
    copies: BTreeMap<String, usize>,
}

impl Walk {
    fn opsets(&mut self, opsets: &[OperatorSetIdProto]) {
        self.digest.list(BTreeSet::from_iter(opsets.iter().map(Message::encode_to_vec)));
    }

    fn graph(&mut self, graph: &mut GraphProto) {
        drop_replaced_initializers(graph);
        let initializers = initializer_names(graph);
        self.digest.list(
            graph
                .input
                .iter()
                .map(|input| &input.name)
                .filter(|name| !initializers.contains(*name)),
        );
        self.digest.list(graph.output.iter().map(|output| &output.name));
        for tensor in &mut graph.initializer {
            self.tensor(&tensor.name.clone(), tensor);
        }
        for sparse in &mut graph.sparse_initializer {
            self.sparse(
                &sparse.values.as_ref().map(|values| values.name.clone()).unwrap_or_default(),
                sparse,
            );
        }
        self.nodes(&mut graph.node);
    }

    fn nodes(&mut self, nodes: &mut [NodeProto]) {
        self.digest.number(nodes.len() as u64);
        for node in nodes {
            self.digest.list([&node.domain, &node.op_type, &node.overload]);
            self.digest.list(&node.input);
            self.digest.list(&node.output);
            self.attributes(node.output.first().unwrap_or(&node.op_type), &mut node.attribute);
        }
    }

    fn attributes(&mut self, owner: &str, attributes: &mut [AttributeProto]) {
        self.digest.number(attributes.len() as u64);
        for attribute in attributes {
            let nested = (attribute.t.take(), attribute.sparse_tensor.take(), attribute.g.take());
            self.digest.bytes(&attribute.encode_to_vec());
            (attribute.t, attribute.sparse_tensor, attribute.g) = nested;
            if let Some(tensor) = &mut attribute.t {
                self.tensor(owner, tensor);
            }
            if let Some(sparse) = &mut attribute.sparse_tensor {
                self.sparse(owner, sparse);
            }
            if let Some(graph) = &mut attribute.g {
                // They may hide values of the graph around them.
                self.digest.list(initializer_names(graph));
                self.graph(graph);
            }
        }
    }

    fn sparse(&mut self, name: &str, sparse: &mut SparseTensorProto) {
        self.digest.list(sparse.dims.iter().map(|size| size.to_le_bytes()));
        if let (Some(values), Some(indices)) = (&mut sparse.values, &mut sparse.indices) {
            self.tensor(name, values);
            self.tensor(&format!("{name} (indices)"), indices);
        }
    }

    fn tensor(&mut self, name: &str, tensor: &mut TensorProto) {
        tensor.label = name.into();
        while self.tensors.contains_key(&tensor.label) {
            let copy = self.copies.entry(name.into()).or_insert(1);
            *copy += 1;
            tensor.label = format!("{name}#{copy}");
        }
        self.tensors.insert(tensor.label.clone(), tensor.clone());
    }
}

/// Of those with one name, the last counts. Names that were not UTF-8 may have differed.
fn drop_replaced_initializers(graph: &mut GraphProto) {
    let mut later = BTreeSet::new();
    graph.initializer.reverse();
    graph.initializer.retain(|TensorProto { name, .. }| {
        later.insert(name.clone()) || name.contains(char::REPLACEMENT_CHARACTER)
    });
    graph.initializer.reverse();
}

fn initializer_names(graph: &GraphProto) -> BTreeSet<String> {
    let sparse = graph.sparse_initializer.iter().flat_map(|sparse| &sparse.values);
    graph.initializer.iter().chain(sparse).map(|tensor| tensor.name.clone()).collect()
}
