//! A graph whose names are resolved, and whose nodes are still ONNX's.

use std::borrow::Cow;

use onnx_model_file::Lists;

use crate::node_type::NodeType;
use crate::signature::TensorHint;
use crate::tensor::{string_bytes, text};
use crate::{Bytes, Result, Tensor, ValueId};

#[derive(Clone, Default)]
pub struct OnnxGraph {
    pub inputs: Vec<ValueId>,
    pub nodes: Vec<OnnxNode>,
    pub outputs: Vec<ValueId>,
    pub input_types: Vec<Option<TensorHint>>,
    pub output_types: Vec<Option<TensorHint>>,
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

/// How a node becomes a call.
#[derive(Clone, Copy)]
pub enum Lowering {
    Rule(NodeType),
    /// By the user's function at this position in the options.
    Supplied(usize),
}

#[derive(Clone, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Attribute {
    Float(f64),
    Int(i64),
    String(String),
    Tensor(Tensor),
    Graph(OnnxGraph),
    Floats(Vec<f64>),
    Ints(Vec<i64>),
    Strings(Vec<String>),
    /// No rule needs to know which.
    Type(()),
    #[strum(serialize = "a list")]
    Unread(UnreadList),
}

/// A long list as its file spells it.
#[derive(Clone)]
pub struct UnreadList {
    pub fields: Bytes,
    /// The same bytes.
    pub tensor: Tensor,
}

impl Attribute {
    /// With an unread list decoded.
    pub fn decoded(&self) -> Result<Cow<'_, Self>> {
        let Self::Unread(list) = self else { return Ok(Cow::Borrowed(self)) };
        let Lists { floats, ints, strings } = Lists::read(list.fields.clone())?;
        Ok(Cow::Owned(match (&floats[..], &strings[..]) {
            ([], []) => Self::Ints(ints),
            ([], _) => Self::Strings(strings.iter().map(text).collect::<Result<_>>()?),
            _ => Self::Floats(floats.into_iter().map(f64::from).collect()),
        }))
    }

    pub fn graph(&self) -> Option<&OnnxGraph> {
        if let Self::Graph(graph) = self { Some(graph) } else { None }
    }

    /// About what a copy takes, but for a graph.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Float(_) | Self::Int(_) | Self::Graph(_) | Self::Type(_) => 0,
            Self::String(string) => string.len(),
            Self::Floats(floats) => size_of_val(&floats[..]),
            Self::Ints(ints) => size_of_val(&ints[..]),
            Self::Strings(strings) => string_bytes(strings),
            Self::Tensor(tensor) | Self::Unread(UnreadList { tensor, .. }) => tensor.copied_bytes(),
        }
    }
}
