//! ONNX's element types, and the numbers that each holds.

use alloc::format;
use alloc::string::String;
use core::ops::RangeInclusive;

use half::{bf16, f16};
use strum::VariantArray;

/// The type of a tensor's elements, as ONNX sees it.
///
/// Burn lacks some of them. It holds the floats of up to 8 bits as `f32`, and the 4- and 2-bit
/// integers as `i8` or `u8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
#[rustfmt::skip]
pub enum Element {
    // Numbered as in `TensorProto.DataType`.
    F32 = 1, U8, I8, U16, I16, I32, I64, String, Bool, F16, F64, U32, U64,
    Bf16 = 16, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, U4, I4, F4E2M1, F8E8M0, U2, I2,
    F6E2M3, F6E3M2,
}

/// The three kinds of Burn tensor, and strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Float,
    Int,
    Bool,
    String,
}

// For the crates of onnx-model. Users get the variants alone.
#[doc(hidden)]
impl Element {
    pub fn from_code(code: i64) -> Result<Self, String> {
        Self::VARIANTS.iter().copied().find(|&known| known as i64 == code).ok_or_else(|| match code
        {
            14 | 15 => "complex numbers are not supported".into(),
            _ => format!("element type {code} is not supported"),
        })
    }

    #[inline]
    pub fn kind(self) -> Kind {
        use Element::*;
        match self {
            I64 | I32 | I16 | I8 | I4 | I2 | U64 | U32 | U16 | U8 | U4 | U2 => Kind::Int,
            Bool => Kind::Bool,
            String => Kind::String,
            _ => Kind::Float,
        }
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self.kind() == Kind::Float
    }

    /// The greatest finite number of a float of at least 16 bits.
    pub fn greatest_float(self) -> Option<f64> {
        match self {
            Self::F16 => Some(f16::MAX.into()),
            Self::Bf16 => Some(bf16::MAX.into()),
            Self::F32 => Some(f32::MAX.into()),
            Self::F64 => Some(f64::MAX),
            _ => None,
        }
    }

    pub fn is_signed_int(self) -> bool {
        matches!(self, Self::I64 | Self::I32 | Self::I16 | Self::I8 | Self::I4 | Self::I2)
    }

    /// The width in a file. Strings have none.
    #[inline]
    pub fn bits(self) -> usize {
        use Element::*;
        match self {
            String => 0,
            I2 | U2 => 2,
            I4 | U4 | F4E2M1 => 4,
            F6E2M3 | F6E3M2 => 6,
            I16 | U16 | F16 | Bf16 => 16,
            I32 | U32 | F32 => 32,
            I64 | U64 | F64 => 64,
            _ => 8,
        }
    }

    /// The numbers that an integer type or `Bool` holds.
    pub fn int_range(self) -> RangeInclusive<i128> {
        let count = 1i128 << if self == Self::Bool { 1 } else { self.bits() };
        if self.is_signed_int() { -count / 2..=count / 2 - 1 } else { 0..=count - 1 }
    }

    /// Keeps the low bits of `int`, as a cast to this integer type does. A `u64` stays in the bits
    /// of an `i64`.
    #[inline]
    pub fn wrap(self, int: i64) -> i64 {
        let spare = 64 - self.bits();
        match self {
            Self::Bool => (int != 0).into(),
            _ if self.is_signed_int() => int << spare >> spare,
            _ => ((int as u64) << spare >> spare) as i64,
        }
    }

    /// The integer of this type that a cast makes of `float`. Out of range, where the spec is
    /// silent, C's casts differ between CPUs; this keeps what they share: minus infinity is the
    /// least `i32`, and narrow types wrap.
    #[inline]
    pub fn truncate(self, float: f64) -> i64 {
        match self {
            Self::U64 => float as u64 as i64,
            Self::I32 => (float as i32).into(),
            _ => self.wrap(float as i64),
        }
    }

    /// The number that a wrapped integer of this type stands for.
    #[inline]
    pub fn exact(self, int: i64) -> i128 {
        if self == Self::U64 { (int as u64).into() } else { int.into() }
    }

    /// Rounds to the precision at which this float type is held.
    #[inline]
    pub fn round(self, float: f64) -> f64 {
        match self {
            Self::F64 => float,
            Self::F16 => f16::from_f64(float).into(),
            Self::Bf16 => bf16::from_f64(float).into(),
            _ => (float as f32).into(),
        }
    }

    /// The type in which to compute with this one, so that long sums and chains of operations round
    /// only once.
    #[inline]
    pub fn widened(self) -> Self {
        if self.is_float() && self != Self::F64 { Self::F32 } else { self }
    }
}
