//! Rewrites a model's file field by field, so that all which the import does not read stays as it was.

use anyhow::Result;
use onnx_model_file::Bytes;
use onnx_model_file::proto::TensorProto;
use prost::Message;
use prost::encoding::{self, DecodeContext, WireType};

/// Of a tensor, those that hold its numbers or say where they are.
const DATA_FIELDS: [u32; 8] = [4, 5, 7, 9, 10, 11, 13, 14];

/// The messages on the way to a tensor.
#[derive(Clone, Copy)]
pub enum Kind {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Sparse,
    Tensor,
}

impl Kind {
    fn of_field(self, tag: u32) -> Option<Self> {
        Some(match (self, tag) {
            (Self::Model, 7) | (Self::Attribute, 6) => Self::Graph,
            (Self::Model, 25) => Self::Function,
            (Self::Function, 7) | (Self::Graph, 1) => Self::Node,
            (Self::Function, 11) | (Self::Node, 5) => Self::Attribute,
            (Self::Graph, 15) | (Self::Attribute, 22) => Self::Sparse,
            (Self::Graph | Self::Attribute, 5) | (Self::Sparse, 1 | 2) => Self::Tensor,
            _ => return None,
        })
    }
}

/// Each field's tag, all its bytes, and its contents if it has a length.
pub fn fields(mut rest: Bytes) -> impl Iterator<Item = Result<(u32, Bytes, Option<Bytes>)>> {
    let next = |rest: &mut Bytes| {
        let start = rest.clone();
        let (tag, wire) = encoding::decode_key(rest)?;
        let mut contents = (wire == WireType::LengthDelimited).then(Bytes::new);
        match &mut contents {
            Some(contents) => {
                encoding::bytes::merge(wire, contents, rest, DecodeContext::default())
            }
            None => encoding::skip_field(wire, tag, rest, DecodeContext::default()),
        }?;
        Ok((tag, start.slice(..start.len() - rest.len()), contents))
    };
    std::iter::from_fn(move || (!rest.is_empty()).then(|| next(&mut rest)))
}

/// A message of this kind, in which `new_data` may give each tensor other fields for its numbers. The import
/// has seen that it nests no deeper than the stack allows.
pub fn with_tensors(
    kind: Kind,
    bytes: Bytes,
    new_data: &mut dyn FnMut(Bytes) -> Result<Option<TensorProto>>,
) -> Result<Vec<u8>> {
    let data = if matches!(kind, Kind::Tensor) { new_data(bytes.clone())? } else { None };
    let mut out = Vec::new();
    for field in fields(bytes) {
        let (tag, whole, contents) = field?;
        match kind.of_field(tag).zip(contents) {
            Some((inner, contents)) => {
                encoding::bytes::encode(tag, &with_tensors(inner, contents, new_data)?, &mut out)
            }
            None if data.is_some() && DATA_FIELDS.contains(&tag) => {}
            None => out.extend_from_slice(&whole),
        }
    }
    out.extend(data.iter().flat_map(Message::encode_to_vec));
    Ok(out)
}
