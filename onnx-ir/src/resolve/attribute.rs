//! Decodes the attributes of nodes.

use std::collections::HashSet;

use super::{Frame, OnnxGraph, Resolver, Scope};
use crate::proto::AttributeProto;
use crate::tensor::{string_bytes, text};
use crate::{Result, Tensor, Type};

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
    Type(Type),
}

impl Attribute {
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
            Self::Tensor(tensor) => tensor.copied_bytes(),
        }
    }
}

impl Resolver<'_> {
    pub(super) fn attributes(
        &mut self,
        protos: &[AttributeProto],
        frame: &Frame,
        scope: &Scope,
    ) -> Result<Vec<(String, Attribute)>> {
        let (mut attributes, mut names) = (Vec::new(), HashSet::new());
        for proto in protos {
            ensure!(names.insert(&proto.name), "it has the attribute {:?} twice", proto.name);
            let attribute =
                if proto.ref_attr_name.is_empty() {
                    let decoded = self.attribute(proto, frame, scope);
                    Some(decoded.map_err(|error| {
                        error.within(format_args!("attribute {:?}", proto.name))
                    })?)
                } else {
                    let passed = frame.attributes.get(&proto.ref_attr_name);
                    passed
                        .into_iter()
                        .flat_map(Attribute::graph)
                        .try_for_each(|graph| self.budget.copy_graph(graph))?;
                    passed.cloned()
                };
            self.budget.add_bytes(
                frame,
                proto.name.len() + attribute.as_ref().map_or(0, Attribute::bytes),
            )?;
            attributes.extend(attribute.map(|attribute| (proto.name.clone(), attribute)));
        }
        Ok(attributes)
    }

    /// The first files name no `AttributeType`, and writers may leave out a field that is zero:
    /// either clue will do.
    fn attribute(
        &mut self,
        proto: &AttributeProto,
        frame: &Frame,
        scope: &Scope,
    ) -> Result<Attribute> {
        let is = |kind, has_field| proto.kind == kind || proto.kind == 0 && has_field;
        let filled = [
            (1, "float", proto.f() != 0.0),
            (2, "int", proto.i() != 0),
            (3, "string", !proto.s().is_empty()),
            (6, "floats", !proto.floats.is_empty()),
            (7, "ints", !proto.ints.is_empty()),
            (8, "strings", !proto.strings.is_empty()),
        ];
        if let Some((_, declared, false)) = filled.iter().find(|(kind, ..)| *kind == proto.kind)
            && let Some((_, found, _)) = filled.iter().find(|(.., is_filled)| *is_filled)
        {
            bail!("it is declared as {declared}, but holds {found}");
        }
        Ok(match proto {
            _ if is(1, proto.f.is_some()) => Attribute::Float(proto.f().into()),
            _ if is(2, proto.i.is_some()) => Attribute::Int(proto.i()),
            _ if is(3, proto.s.is_some()) => {
                Attribute::String(text(&proto.s.clone().unwrap_or_default())?)
            }
            _ if is(6, !proto.floats.is_empty()) => {
                Attribute::Floats(proto.floats.iter().map(|&f| f.into()).collect())
            }
            _ if is(7, !proto.ints.is_empty()) => Attribute::Ints(proto.ints.clone()),
            _ if is(8, !proto.strings.is_empty()) => {
                Attribute::Strings(proto.strings.iter().map(text).collect::<Result<_>>()?)
            }
            AttributeProto { t: Some(tensor), .. } => {
                Attribute::Tensor(Tensor::decode(tensor, self.files)?)
            }
            AttributeProto { sparse_tensor: Some(sparse), .. } => {
                Attribute::Tensor(Tensor::decode_sparse(sparse, self.files)?)
            }
            AttributeProto { g: Some(graph), .. } => {
                Attribute::Graph(self.graph(graph, frame, Some(scope))?)
            }
            AttributeProto { tp: Some(kind), .. } => Attribute::Type(Type::decode(Some(kind))?),
            _ => bail!("attribute type {} is not supported", proto.kind),
        })
    }
}

/// The value of a `Constant` node.
pub fn constant(attributes: Vec<(String, Attribute)>) -> Result<Tensor> {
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
