//! The functions of two elements.

use onnx_model_ops::Operation;

use crate::prelude::*;

pub const DIVISION_BY_ZERO: &str = "integer division by zero";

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
    /// It holds for NaN.
    NotEqual,
    Less,
    LessOrEqual,
}

impl Binary {
    /// The same as a step of a formula, where that gives floats.
    pub fn operation(self) -> Option<Operation> {
        match self {
            Self::Add => Some(Operation::Add),
            Self::Sub => Some(Operation::Sub),
            Self::Mul => Some(Operation::Mul),
            Self::Div => Some(Operation::Div),
            _ => None,
        }
    }

    pub fn compares(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::Less | Self::LessOrEqual)
    }

    pub fn divides(self) -> bool {
        matches!(self, Self::Div | Self::Modulo | Self::Fmod)
    }

    /// Whether the result may need more bits than the operands.
    pub fn may_overflow(self) -> bool {
        !self.compares() && !matches!(self, Self::And | Self::Or | Self::Xor)
    }

    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> i64 {
        i64::from(match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            _ => a <= b,
        })
    }

    pub fn on_floats(self, a: f64, b: f64) -> Result<f64> {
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
    pub fn on_ints(self, a: i128, b: i128) -> Result<i128> {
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
            Self::Equal | Self::NotEqual | Self::Less | Self::LessOrEqual => {
                self.holds(a, b).into()
            }
        })
    }
}
