//! ONNX's element types, and the Burn types that hold them.

use core::fmt;
use core::ops::RangeInclusive;

use burn::tensor::{DType, Device, bf16, f16};

use crate::device::{has_dtype, is_flex};
use crate::prelude::*;

/// The type of a tensor's elements, as ONNX sees it.
///
/// Burn lacks some of them. It holds the 8- and 4-bit floats as `f32`, and the 4- and 2-bit
/// integers as `i8` or `u8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are the types")]
#[rustfmt::skip]
pub enum Element {
    F64, F32, F16, Bf16, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0, F4E2M1,
    I64, I32, I16, I8, I4, I2,
    U64, U32, U16, U8, U4, U2,
    Bool, String,
}

/// The three kinds of Burn tensor, and strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Float,
    Int,
    Bool,
    String,
}

impl Element {
    pub(crate) fn kind(self) -> Kind {
        use Element::*;
        match self {
            I64 | I32 | I16 | I8 | I4 | I2 | U64 | U32 | U16 | U8 | U4 | U2 => Kind::Int,
            Bool => Kind::Bool,
            String => Kind::String,
            _ => Kind::Float,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        self.kind() == Kind::Float
    }

    /// The greatest finite number of a float of at least 16 bits.
    pub(crate) fn greatest_float(self) -> Option<f64> {
        match self {
            Self::F16 => Some(f16::MAX.into()),
            Self::Bf16 => Some(bf16::MAX.into()),
            Self::F32 => Some(f32::MAX.into()),
            Self::F64 => Some(f64::MAX),
            _ => None,
        }
    }

    pub(crate) fn is_signed_int(self) -> bool {
        matches!(self, Self::I64 | Self::I32 | Self::I16 | Self::I8 | Self::I4 | Self::I2)
    }

    /// The width in a file. Strings have none.
    pub(crate) fn bits(self) -> usize {
        use Element::*;
        match self {
            String => 0,
            I2 | U2 => 2,
            I4 | U4 | F4E2M1 => 4,
            I16 | U16 | F16 | Bf16 => 16,
            I32 | U32 | F32 => 32,
            I64 | U64 | F64 => 64,
            _ => 8,
        }
    }

    /// The numbers that an integer type or `Bool` holds.
    pub(crate) fn int_range(self) -> RangeInclusive<i128> {
        let count = 1i128 << if self == Self::Bool { 1 } else { self.bits() };
        if self.is_signed_int() { -count / 2..=count / 2 - 1 } else { 0..=count - 1 }
    }

    /// Keeps the low bits of `int`, as a cast to this integer type does. A `u64` stays in the bits
    /// of an `i64`.
    pub(crate) fn wrap(self, int: i64) -> i64 {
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
    pub(crate) fn truncate(self, float: f64) -> i64 {
        match self {
            Self::U64 => float as u64 as i64,
            Self::I32 => (float as i32).into(),
            _ => self.wrap(float as i64),
        }
    }

    /// The number that a wrapped integer of this type stands for.
    pub(crate) fn exact(self, int: i64) -> i128 {
        if self == Self::U64 { (int as u64).into() } else { int.into() }
    }

    /// Rounds to the Burn type that holds this float type.
    pub(crate) fn round(self, float: f64) -> f64 {
        match self {
            Self::F64 => float,
            Self::F16 => f16::from_f64(float).into(),
            Self::Bf16 => bf16::from_f64(float).into(),
            _ => (float as f32).into(),
        }
    }

    /// The type in which to compute with this one, so that long sums and chains of operations round
    /// only once.
    pub(crate) fn widened(self) -> Self {
        if self.is_float() && self != Self::F64 { Self::F32 } else { self }
    }

    pub(crate) fn of(dtype: DType) -> Self {
        match dtype {
            DType::F64 => Self::F64,
            DType::F16 => Self::F16,
            DType::BF16 => Self::Bf16,
            DType::F32 | DType::Flex32 | DType::QFloat(_) => Self::F32,
            DType::I64 => Self::I64,
            DType::I32 => Self::I32,
            DType::I16 => Self::I16,
            DType::I8 => Self::I8,
            DType::U64 => Self::U64,
            DType::U32 => Self::U32,
            DType::U16 => Self::U16,
            DType::U8 => Self::U8,
            DType::Bool(_) => Self::Bool,
        }
    }

    /// The Burn type that holds this one on a device that has them all.
    pub(crate) fn dtype(self) -> Result<DType> {
        use Element::*;
        Ok(match self {
            F64 => DType::F64,
            F16 => DType::F16,
            Bf16 => DType::BF16,
            I64 => DType::I64,
            I32 => DType::I32,
            I16 => DType::I16,
            I8 | I4 | I2 => DType::I8,
            U64 => DType::U64,
            U32 => DType::U32,
            U16 => DType::U16,
            U8 | U4 | U2 => DType::U8,
            Bool => DType::Bool(burn::tensor::BoolStore::Native),
            String => bail!("expected numbers, found strings"),
            _ => DType::F32,
        })
    }

    /// Whether `device` computes with the [`dtype`](Self::dtype) of this type of numbers.
    pub(crate) fn is_on(self, device: &Device) -> bool {
        self.dtype().is_ok_and(|dtype| has_dtype(device, dtype))
    }

    /// Whether this is a 16-bit float that `device` holds as `f32` inside a model, so that it is
    /// rounded only at a Cast and on its way out. A CPU computes in `f32` anyway, and some GPUs
    /// have nothing else.
    pub(crate) fn is_widened_on(self, device: &Device) -> bool {
        matches!(self, Self::F16 | Self::Bf16) && (is_flex(device) || !self.is_on(device))
    }

    /// Whether no type of `device` holds all the numbers of this one.
    pub(crate) fn is_too_wide_for(self, device: &Device) -> bool {
        self.bits() == 64 && !self.is_on(device)
    }

    /// This type, or its 32-bit form where it is too wide for `device`.
    pub(crate) fn narrowed_on(self, device: &Device) -> Self {
        match self {
            _ if !self.is_too_wide_for(device) => self,
            Self::F64 => Self::F32,
            Self::U64 => Self::U32,
            _ => Self::I32,
        }
    }

    /// The Burn type that holds this one on `device`: one of 32 bits where the device lacks the
    /// type itself.
    pub(crate) fn dtype_on(self, device: &Device) -> Result<DType> {
        Ok(match self.narrowed_on(device).dtype()? {
            DType::Bool(_) => device.settings().bool_dtype.into(),
            _ if self.is_widened_on(device) => DType::F32,
            DType::I16 | DType::I8 | DType::U16 | DType::U8 if !self.is_on(device) => DType::I32,
            dtype => dtype,
        })
    }

    /// Whether this is an integer type that `device` holds in a wider one, where it would not wrap
    /// around.
    pub(crate) fn has_spare_bits_on(self, device: &Device) -> bool {
        self.kind() == Kind::Int
            && self.dtype_on(device).is_ok_and(|dtype| dtype.size() * 8 > self.bits())
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_ascii_lowercase())
    }
}
