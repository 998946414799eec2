//! Reads the declared types of a graph's inputs and outputs.

use onnx_model_file::checked_shape;

use crate::proto::{ContainerType, Dimension, TypeProto, ValueInfoProto};
use crate::{Element, Extent, Port, Result, Type, interned};

/// The bytes that the names and shapes of one model's ports may take.
const MOST_PER_MODEL: usize = 2 << 20;

/// Decodes a model's inputs and outputs, within the limit on what they add to the process.
#[derive(Default)]
pub struct PortDecoder {
    bytes: usize,
}

impl PortDecoder {
    /// From its declaration in a graph.
    pub fn port(&mut self, proto: &ValueInfoProto) -> Result<Port> {
        let Port { name, .. } = self.undeclared(&proto.name)?;
        let kind = self.kind(proto.kind.as_ref());
        Ok(Port { name, kind: kind.map_err(|error| error.within(format_args!("{name:?}")))? })
    }

    /// One without a type.
    pub fn undeclared(&mut self, name: &str) -> Result<Port> {
        self.spend(name.len())?;
        Ok(Port { name: interned::name(name)?, kind: Type::Undeclared })
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > MOST_PER_MODEL {
            let most = MOST_PER_MODEL >> 20;
            let error = error!(
                "the names and shapes of its inputs and outputs take more than {most} MiB, which is the limit"
            );
            return Err(error.complete());
        }
        Ok(())
    }

    fn kind(&mut self, proto: Option<&TypeProto>) -> Result<Type> {
        Ok(match proto {
            None => Type::Undeclared,
            Some(TypeProto { tensor: Some(tensor), .. }) if tensor.elem_type == 0 => {
                Type::Undeclared
            }
            Some(TypeProto { tensor: Some(tensor), .. }) => {
                let shape =
                    tensor.shape.as_ref().map(|shape| self.shape(&shape.dim)).transpose()?;
                Type::Tensor(Element::from_code(tensor.elem_type.into())?, shape)
            }
            Some(TypeProto { sequence: Some(container), .. }) => {
                Type::Sequence(self.item(container)?)
            }
            Some(TypeProto { optional: Some(container), .. }) => {
                Type::Optional(self.item(container)?)
            }
            Some(TypeProto { map: Some(map), .. }) => {
                let Type::Tensor(values, _) = self.kind(map.value_type.as_deref())? else {
                    bail!("the values of a map must be numbers or strings");
                };
                Type::Map(Element::from_code(map.key_type.into())?, values)
            }
            Some(_) => {
                bail!("an input or output must be a tensor, a sequence, a map or an optional")
            }
        })
    }

    fn item(&mut self, container: &ContainerType) -> Result<&'static Type> {
        self.spend(size_of::<Type>())?;
        interned::item_type(self.kind(container.elem_type.as_deref())?)
    }

    fn shape(&mut self, dims: &[Dimension]) -> Result<&'static [Extent]> {
        let sizes = fixed_sizes(dims)?;
        let mut extent = |(dim, size): (&Dimension, Option<usize>)| {
            self.spend(size_of::<Extent>() + dim.dim_param.len())?;
            size.map_or_else(
                || interned::name(&dim.dim_param).map(Extent::Symbolic),
                |size| Ok(Extent::Fixed(size)),
            )
        };
        interned::shape(dims.iter().zip(sizes).map(&mut extent).collect::<Result<_>>()?)
    }
}

/// Some exporters write -1 for "any size".
fn fixed_sizes(dims: &[Dimension]) -> Result<Vec<Option<usize>>> {
    let sizes = dims.iter().map(|dim| dim.dim_value.filter(|&size| size >= 0));
    checked_shape(&Vec::from_iter(sizes.clone().map(|size| size.unwrap_or(1))))?;
    Ok(sizes.map(|size| usize::try_from(size?).ok()).collect())
}

/// What a subgraph declares of a tensor. Nothing checks it, so no fact may rest on it.
#[derive(Clone)]
pub struct TensorHint {
    pub element: Element,
    /// The fixed ones, and none at all if the rank is not declared.
    pub sizes: Vec<Option<usize>>,
}

impl TensorHint {
    pub fn of(proto: &ValueInfoProto) -> Option<Self> {
        let tensor = proto.kind.as_ref()?.tensor.as_ref()?;
        let sizes = fixed_sizes(tensor.shape.as_ref().map_or(&[], |shape| &shape.dim)).ok()?;
        Some(Self { element: Element::from_code(tensor.elem_type.into()).ok()?, sizes })
    }
}
