//! The declared types of a graph's inputs and outputs.

use std::fmt;

use onnx_model_file::checked_shape;

use crate::proto::{ContainerType, Dimension, TypeProto, ValueInfoProto};
use crate::{Element, Result};

/// An input or output of the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// The ONNX name.
    pub name: String,
    /// The declared type.
    pub kind: Type,
}

/// A declared type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// A tensor, with its shape if the rank is declared.
    Tensor(Element, Option<Vec<Extent>>),
    /// A sequence.
    Sequence(Box<Type>),
    /// A map, by the types of its keys and of its values.
    Map(Element, Element),
    /// A value that may be absent.
    Optional(Box<Type>),
    /// No type is declared.
    Undeclared,
}

/// The declared size of an axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Exactly this size.
    Fixed(usize),
    /// Any size. The name may be empty.
    Symbolic(String),
}

impl Port {
    /// From its declaration in a graph.
    pub fn decode(proto: &ValueInfoProto) -> Result<Self> {
        let kind = Type::decode(proto.kind.as_ref())
            .map_err(|error| error.within(format_args!("{:?}", proto.name)))?;
        Ok(Self { name: proto.name.clone(), kind })
    }
}

impl Type {
    pub(crate) fn decode(proto: Option<&TypeProto>) -> Result<Self> {
        let inner =
            |container: &ContainerType| Self::decode(container.elem_type.as_deref()).map(Box::new);
        Ok(match proto {
            None => Self::Undeclared,
            Some(TypeProto { tensor: Some(tensor), .. }) if tensor.elem_type == 0 => {
                Self::Undeclared
            }
            Some(TypeProto { tensor: Some(tensor), .. }) => {
                let dims = tensor.shape.iter().flat_map(|shape| &shape.dim);
                checked_shape(&Vec::from_iter(
                    dims.map(|dim| dim.dim_value.filter(|&size| size >= 0).unwrap_or(1)),
                ))?;
                let shape = tensor
                    .shape
                    .as_ref()
                    .map(|shape| shape.dim.iter().map(Extent::decode).collect());
                Self::Tensor(Element::from_code(tensor.elem_type.into())?, shape)
            }
            Some(TypeProto { sequence: Some(container), .. }) => Self::Sequence(inner(container)?),
            Some(TypeProto { optional: Some(container), .. }) => Self::Optional(inner(container)?),
            Some(TypeProto { map: Some(map), .. }) => {
                let Self::Tensor(values, _) = Self::decode(map.value_type.as_deref())? else {
                    bail!("the values of a map must be numbers or strings");
                };
                Self::Map(Element::from_code(map.key_type.into())?, values)
            }
            Some(_) => {
                bail!("an input or output must be a tensor, a sequence, a map or an optional")
            }
        })
    }
}

impl Extent {
    fn decode(proto: &Dimension) -> Self {
        // Some exporters write -1 for "any size".
        let fixed = proto.dim_value.and_then(|size| usize::try_from(size).ok());
        fixed.map_or_else(|| Self::Symbolic(proto.dim_param.clone()), Self::Fixed)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor(element, None) => write!(f, "{element} of any shape"),
            Self::Tensor(element, Some(shape)) => {
                write!(
                    f,
                    "{element}[{}]",
                    Vec::from_iter(shape.iter().map(Extent::to_string)).join(", ")
                )
            }
            Self::Sequence(item) => write!(f, "sequence of {item}"),
            Self::Map(keys, values) => write!(f, "map of {keys} to {values}"),
            Self::Optional(item) => write!(f, "optional {item}"),
            Self::Undeclared => f.write_str("undeclared"),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => write!(f, "{size}"),
            Self::Symbolic(name) if name.is_empty() => f.write_str("?"),
            Self::Symbolic(name) => f.write_str(name),
        }
    }
}
