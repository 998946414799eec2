//! Finds the weights in a model's file, and puts the file together again with some of them narrower.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use onnx_model::Element;
use onnx_model_file::proto::{GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto};
use onnx_model_file::{Bytes, Contents, ModelFile, Tensor};
use prost::{Message, encoding};

use super::encoding::{Channels, Weight};
use crate::arguments::Width;
use crate::rewrite::{Kind, fields, with_tensors};
use crate::survey;

/// The nodes that widen a smaller weight would take more room than it saves.
const LEAST_ELEMENTS: usize = 1024;
/// From this opset on, arithmetic broadcasts.
const LEAST_OPSET: i64 = 7;
/// From this version on, an initializer need not be an input.
const LEAST_IR_VERSION: i64 = 4;

/// The numbers of the fields that are rewritten.
const IR_VERSION: u32 = 1;
const GRAPH: u32 = 7;
const NODE: u32 = 1;
const INITIALIZER: u32 = 5;
const INPUT: u32 = 11;

pub struct Source {
    file: ModelFile,
    bytes: Bytes,
    opset: i64,
    ir_version: i64,
    /// No name in the model starts with it.
    prefix: String,
    pub weights: Vec<Weight>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = survey::open(path)?;
        let bytes = file.bytes().cloned().context("the model is not mapped")?;
        let model = ModelProto::decode(bytes.clone())?;
        let own = model.opset_import.iter().rfind(|it| ["", "ai.onnx"].contains(&&*it.domain));
        let opset = own.map_or(0, |it| it.version);
        ensure!(
            opset >= LEAST_OPSET,
            "the model has opset {opset}; convert it to {LEAST_OPSET} or later"
        );
        let graph = model.graph.unwrap_or_default();
        let mut uses = Uses::default();
        uses.add(&graph);

        let initializers = graph.initializer.iter().map(|tensor| (&tensor.name, tensor));
        // Of an initializer that is given twice, the last counts.
        let mut tensors =
            Vec::from_iter(initializers.chain(graph.node.iter().filter_map(constant_of)).rev());
        let mut seen = HashSet::new();
        tensors.retain(|(name, _)| seen.insert(*name));
        let mut weights = Vec::new();
        for (name, proto) in tensors.into_iter().rev() {
            let Some(&channels) = uses.channels.get(&**name) else { continue };
            let context = || format!("tensor {name:?}");
            let tensor = Tensor::new(proto).map_err(Error::msg).with_context(context)?;
            let is_large =
                tensor.shape.len() >= 2 && tensor.shape.iter().product::<usize>() >= LEAST_ELEMENTS;
            if is_large && matches!(tensor.element, Element::F32 | Element::F16) {
                let numbers = file.numbers(&tensor).map_err(Error::msg).with_context(context)?;
                let raw = numbers.into_raw(tensor.element.bits());
                weights.push(Weight::new(name, tensor.element, tensor.shape, raw, channels));
            }
        }
        let mut prefix = "quantized".to_owned();
        while uses.names.iter().any(|name| name.starts_with(&prefix)) {
            prefix.push('_');
        }
        Ok(Self { file, bytes, opset, ir_version: model.ir_version, prefix, weights })
    }

    /// The model as one file, with a width for each of the weights.
    pub fn encode(&mut self, widths: &[Width]) -> Result<Vec<u8>> {
        let mut additions = GraphProto::default();
        let mut replaced = HashSet::new();
        for (weight, &width) in
            self.weights.iter().zip(widths).filter(|(_, width)| **width != Width::Unchanged)
        {
            weight.encode(width, self.opset, &self.prefix, &mut additions);
            replaced.insert(&*weight.name);
        }
        let mut model = Vec::new();
        let mut additions = Some(additions.encode_to_vec());
        for field in fields(self.bytes.clone()) {
            match field? {
                // The new nodes come first, since the others read their results.
                (GRAPH, _, Some(graph)) => {
                    let mut new = additions.take().unwrap_or_default();
                    append_without(&replaced, graph, &mut new)?;
                    encoding::bytes::encode(GRAPH, &new, &mut model);
                }
                (IR_VERSION, ..) => encoding::int64::encode(
                    IR_VERSION,
                    &self.ir_version.max(LEAST_IR_VERSION),
                    &mut model,
                ),
                (_, whole, _) => model.extend_from_slice(&whole),
            }
        }
        with_tensors(Kind::Model, model.into(), &mut |tensor| inlined(&mut self.file, tensor))
    }
}

/// Appends the fields of a graph, less the definitions of these `names`.
fn append_without(names: &HashSet<&str>, graph: Bytes, out: &mut Vec<u8>) -> Result<()> {
    for field in fields(graph) {
        let (tag, whole, contents) = field?;
        let defined = match (tag, contents) {
            (INITIALIZER, Some(bytes)) => Some(TensorProto::decode(bytes)?.name),
            (INPUT, Some(bytes)) => Some(ValueInfoProto::decode(bytes)?.name),
            (NODE, Some(bytes)) => {
                constant_of(&NodeProto::decode(bytes)?).map(|(name, _)| name.clone())
            }
            _ => None,
        };
        if !defined.is_some_and(|name| names.contains(&*name)) {
            out.extend_from_slice(&whole);
        }
    }
    Ok(())
}

/// The numbers of a tensor that has them in another file.
fn inlined(file: &mut ModelFile, message: Bytes) -> Result<Option<TensorProto>> {
    match Tensor::new(&TensorProto::decode(message)?) {
        Ok(tensor @ Tensor { contents: Contents::External(_), .. }) => {
            let raw_data = file.numbers(&tensor).map_err(Error::msg)?.bytes;
            Ok(Some(TensorProto { raw_data, ..TensorProto::default() }))
        }
        _ => Ok(None),
    }
}

fn constant_of(node: &NodeProto) -> Option<(&String, &TensorProto)> {
    let is_constant = node.op_type == "Constant" && node.domain.is_empty();
    node.output.first().zip(node.attribute.first()?.t.as_deref()).filter(|_| is_constant)
}

/// What the nodes of all graphs do with names.
#[derive(Default)]
struct Uses<'a> {
    names: Vec<&'a str>,
    /// For each operand that can be a weight, by its first use.
    channels: HashMap<&'a str, Channels>,
}

impl<'a> Uses<'a> {
    fn add(&mut self, graph: &'a GraphProto) {
        self.names.extend(
            graph
                .initializer
                .iter()
                .map(|it| &*it.name)
                .chain(graph.input.iter().map(|it| &*it.name)),
        );
        for node in &graph.node {
            self.names.extend(node.output.iter().map(String::as_str));
            for (position, input) in node.input.iter().enumerate() {
                if let Some(channels) = channels_of(node, position) {
                    self.channels.entry(input).or_insert(channels);
                }
            }
            node.attribute
                .iter()
                .filter_map(|it| it.g.as_deref())
                .for_each(|inner| self.add(inner));
        }
    }
}

/// Along which axis the operand at this position has a row of weights for each result.
fn channels_of(node: &NodeProto, position: usize) -> Option<Channels> {
    let transposes_b = || node.attribute.iter().any(|it| it.name == "transB" && it.i == Some(1));
    Some(match (&*node.op_type, position) {
        ("Gather" | "Transpose", 0) | ("EmbedLayerNormalization", 2 | 3) => Channels::RowsOfTable,
        ("Conv" | "FusedConv", 1) => Channels::Axis(0),
        ("Gemm", 1) if transposes_b() => Channels::Axis(0),
        ("ConvTranspose", 1) | ("LSTM" | "GRU" | "RNN", 1 | 2) => Channels::Axis(1),
        ("MatMul" | "Gemm", 1) => Channels::LastAxis,
        ("Attention", 1) if node.domain == "com.microsoft" => Channels::LastAxis,
        _ => return None,
    })
}
