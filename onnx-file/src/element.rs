//! The element types of tensors.

use alloc::format;

use strum::{Display, EnumString, FromRepr};

use crate::Result;

/// An element type, numbered as in `TensorProto.DataType`. The runtime's enum has the same
/// variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, FromRepr)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "the names are the types")]
#[repr(u8)]
pub enum Element {
    F32 = 1,
    U8,
    I8,
    U16,
    I16,
    I32,
    I64,
    String,
    Bool,
    F16,
    F64,
    U32,
    U64,
    Bf16 = 16,
    F8E4M3Fn,
    F8E4M3Fnuz,
    F8E5M2,
    F8E5M2Fnuz,
    U4,
    I4,
    F4E2M1,
    F8E8M0,
    U2,
    I2,
}

impl Element {
    /// The type of this number.
    pub fn from_code(code: i64) -> Result<Self> {
        u8::try_from(code).ok().and_then(Self::from_repr).ok_or_else(|| match code {
            14 | 15 => "complex numbers are not supported".into(),
            _ => format!("element type {code} is not supported"),
        })
    }

    /// Whether this is a floating-point type of any width.
    pub fn is_float(self) -> bool {
        use Element::*;
        matches!(
            self,
            F16 | Bf16 | F32 | F64 | F8E4M3Fn | F8E4M3Fnuz | F8E5M2 | F8E5M2Fnuz | F4E2M1 | F8E8M0
        )
    }

    /// The width in a file. Strings have none.
    pub fn bits(self) -> usize {
        use Element::*;
        match self {
            String => 0,
            U2 | I2 => 2,
            U4 | I4 | F4E2M1 => 4,
            Bool | U8 | I8 | F8E4M3Fn | F8E4M3Fnuz | F8E5M2 | F8E5M2Fnuz | F8E8M0 => 8,
            U16 | I16 | F16 | Bf16 => 16,
            U32 | I32 | F32 => 32,
            U64 | I64 | F64 => 64,
        }
    }
}
