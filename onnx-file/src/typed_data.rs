//! A tensor's numeric `*_data` fields, which prost would decode element by element.
//!
//! To prost they are a `oneof`, since that is the kind of field whose decoding a type can take
//! over.

use alloc::vec::Vec;

use onnx_model_ops::Element;
use prost::DecodeError;
use prost::bytes::{Buf, BufMut};
use prost::encoding::{DecodeContext, WireType, bytes, encode_varint, fixed32, fixed64, uint64};

use crate::{Bytes, Encoded, Encoding};

const FLOAT_DATA: u32 = 4;
const INT32_DATA: u32 = 5;
const INT64_DATA: u32 = 7;
const DOUBLE_DATA: u32 = 10;
const UINT64_DATA: u32 = 11;

/// The fields that a tensor has, by their tags, each in its packed spelling.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TypedData(Vec<(u32, Packed)>);

#[derive(Clone, Debug, PartialEq)]
enum Packed {
    /// As nearly all writers have it: one slice of the file.
    InFile(Bytes),
    /// Protobuf also allows several pieces, down to one for each element.
    Joined(Vec<u8>),
}

impl Packed {
    fn to_bytes(&self) -> Bytes {
        match self {
            Self::InFile(bytes) => bytes.clone(),
            Self::Joined(bytes) => Bytes::copy_from_slice(bytes),
        }
    }

    fn joined(&mut self) -> &mut Vec<u8> {
        match self {
            Self::Joined(bytes) => bytes,
            Self::InFile(bytes) => {
                *self = Self::Joined(bytes.to_vec());
                self.joined()
            }
        }
    }
}

impl TypedData {
    /// The field in which ONNX keeps this type.
    pub(crate) fn of(&self, element: Element) -> Option<Encoded> {
        let (wanted, encoding) = match element {
            Element::F32 => (FLOAT_DATA, Encoding::Raw),
            Element::F64 => (DOUBLE_DATA, Encoding::Raw),
            Element::I64 => (INT64_DATA, Encoding::Varint),
            Element::U32 | Element::U64 => (UINT64_DATA, Encoding::Varint),
            _ => (INT32_DATA, Encoding::Varint),
        };
        self.0
            .iter()
            .find(|(tag, _)| *tag == wanted)
            .map(|(_, packed)| Encoded { bytes: packed.to_bytes(), encoding })
    }

    pub(crate) fn merge(
        this: &mut Option<Self>,
        tag: u32,
        wire_type: WireType,
        buf: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        let Self(fields) = this.get_or_insert_default();
        let known = fields.iter().position(|(known, _)| *known == tag);
        if known.is_none() {
            fields.push((tag, Packed::InFile(Bytes::new())));
        }
        let position = known.unwrap_or(fields.len() - 1);
        let (field, mut piece, mut single, mut double) =
            (&mut fields[position].1, Bytes::new(), 0, 0);
        match (wire_type, tag) {
            (WireType::LengthDelimited, _) => bytes::merge(wire_type, &mut piece, buf, context)
                .map(|()| match known {
                    None => *field = Packed::InFile(piece),
                    Some(_) => field.joined().extend_from_slice(&piece),
                }),
            (_, FLOAT_DATA) => fixed32::merge(wire_type, &mut single, buf, context)
                .map(|()| field.joined().put_u32_le(single)),
            (_, DOUBLE_DATA) => fixed64::merge(wire_type, &mut double, buf, context)
                .map(|()| field.joined().put_u64_le(double)),
            _ => uint64::merge(wire_type, &mut double, buf, context)
                .map(|()| encode_varint(double, field.joined())),
        }
    }

    pub(crate) fn encode(&self, buf: &mut impl BufMut) {
        self.0.iter().for_each(|(tag, packed)| bytes::encode(*tag, &packed.to_bytes(), buf));
    }

    pub(crate) fn encoded_len(&self) -> usize {
        self.0.iter().map(|(tag, packed)| bytes::encoded_len(*tag, &packed.to_bytes())).sum()
    }
}
