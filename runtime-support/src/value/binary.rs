//! The functions of two elements: what they mean, and which of Burn's operations mean the same.

use burn::tensor::BoolDType;

use super::backend::*;
use crate::element::Kind;
use crate::prelude::*;

pub(super) const DIVISION_BY_ZERO: &str = "integer division by zero";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Integers round towards zero.
    Div,
    Pow,
    /// The remainder with the divisor's sign.
    Modulo,
    /// The remainder with the dividend's sign.
    Fmod,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Equal,
    Less,
    LessOrEqual,
}

impl Binary {
    pub(super) fn compares(self) -> bool {
        matches!(self, Self::Equal | Self::Less | Self::LessOrEqual)
    }

    pub(crate) fn divides(self) -> bool {
        matches!(self, Self::Div | Self::Modulo | Self::Fmod)
    }

    /// Whether the result may need more bits than the operands.
    pub(super) fn may_overflow(self) -> bool {
        !self.compares() && !matches!(self, Self::And | Self::Or | Self::Xor)
    }

    pub(super) fn holds<T: PartialOrd>(self, a: T, b: T) -> i64 {
        i64::from(match self {
            Self::Equal => a == b,
            Self::Less => a < b,
            _ => a <= b,
        })
    }

    pub(crate) fn on_floats(self, a: f64, b: f64) -> Result<f64> {
        Ok(match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => libm::pow(a, b),
            Self::Fmod => a % b,
            _ => bail!("{self:?} does not take floats"),
        })
    }

    /// Only the low 64 bits of the result count.
    pub(crate) fn on_ints(self, a: i128, b: i128) -> Result<i128> {
        ensure!(b != 0 || !self.divides(), "{DIVISION_BY_ZERO}");
        let shift = u32::try_from(b).map_or(64, |shift| shift.min(64));
        Ok(match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a / b,
            Self::Pow => u32::try_from(b)
                .map_or_else(|_| libm::pow(a as f64, b as f64) as i128, |b| a.wrapping_pow(b)),
            Self::Modulo => (a % b + b) % b,
            Self::Fmod => a % b,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a << shift,
            Self::ShiftRight => a >> shift,
            Self::Equal | Self::Less | Self::LessOrEqual => self.holds(a, b).into(),
        })
    }

    /// Burn's operation, where it has one with ONNX's meaning.
    pub(super) fn on_device(self, kind: Kind) -> Option<DeviceForm> {
        use DeviceForm::{Compare, Compute};
        Some(match (kind, self) {
            (Kind::Float, Self::Add) => Compute(Dispatch::float_add),
            (Kind::Float, Self::Sub) => Compute(Dispatch::float_sub),
            (Kind::Float, Self::Mul) => Compute(Dispatch::float_mul),
            (Kind::Float, Self::Div) => Compute(Dispatch::float_div),
            (Kind::Float, Self::Pow) => Compute(Dispatch::float_powf),
            (Kind::Float, Self::Equal) => Compare(Dispatch::float_equal),
            (Kind::Float, Self::Less) => Compare(Dispatch::float_lower),
            (Kind::Float, Self::LessOrEqual) => Compare(Dispatch::float_lower_equal),
            (Kind::Int, Self::Add) => Compute(Dispatch::int_add),
            (Kind::Int, Self::Sub) => Compute(Dispatch::int_sub),
            (Kind::Int, Self::Mul) => Compute(Dispatch::int_mul),
            (Kind::Int, Self::Div) => Compute(Dispatch::int_div),
            (Kind::Int, Self::Modulo) => Compute(Dispatch::int_remainder),
            (Kind::Int, Self::And) => Compute(Dispatch::bitwise_and),
            (Kind::Int, Self::Or) => Compute(Dispatch::bitwise_or),
            (Kind::Int, Self::Xor) => Compute(Dispatch::bitwise_xor),
            (Kind::Int, Self::Equal) => Compare(Dispatch::int_equal),
            (Kind::Int, Self::Less) => Compare(Dispatch::int_lower),
            (Kind::Int, Self::LessOrEqual) => Compare(Dispatch::int_lower_equal),
            (Kind::Bool, Self::And) => Compute(Dispatch::bool_and),
            (Kind::Bool, Self::Or) => Compute(Dispatch::bool_or),
            (Kind::Bool, Self::Xor) => Compute(Dispatch::bool_xor),
            (Kind::Bool, Self::Equal) => Compute(Dispatch::bool_equal),
            _ => return None,
        })
    }
}

pub(super) enum DeviceForm {
    Compute(fn(DispatchTensor, DispatchTensor) -> DispatchTensor),
    Compare(fn(DispatchTensor, DispatchTensor, BoolDType) -> DispatchTensor),
}
