//! The vocabulary's functions as the shared mathematics names them, where it has them.

use onnx_model_math::{self as math, Unary};

use crate::{Activation, Operation};

impl Activation {
    pub fn in_f32(self) -> Option<math::Activation> {
        Some(match self {
            Self::None => math::Activation::None,
            Self::Affine { alpha, beta } => {
                math::Activation::Affine { alpha: alpha as f32, beta: beta as f32 }
            }
            Self::Clip { min, max } => math::Activation::Clip { min: min as f32, max: max as f32 },
            Self::Elu { alpha } => math::Activation::Elu { alpha: alpha as f32, gamma: 1.0 },
            Self::Gelu => math::Activation::Gelu,
            Self::GeluTanh => math::Activation::GeluTanh,
            Self::HardSigmoid { alpha, beta } => {
                math::Activation::HardSigmoid { alpha: alpha as f32, beta: beta as f32 }
            }
            Self::HardSwish => math::Activation::HardSwish,
            Self::LeakyRelu { alpha } => math::Activation::LeakyRelu { alpha: alpha as f32 },
            Self::Mish => math::Activation::Mish,
            Self::Relu => math::Activation::Relu,
            Self::Selu { alpha, gamma } => {
                math::Activation::Elu { alpha: (alpha * gamma) as f32, gamma: gamma as f32 }
            }
            Self::Sigmoid => math::Activation::Sigmoid,
            Self::Softplus => math::Activation::Softplus,
            Self::Softsign => math::Activation::Softsign,
            Self::Swish { alpha } => math::Activation::Swish { alpha: alpha as f32 },
            Self::Tanh => math::Activation::Tanh,
            Self::ThresholdedRelu { alpha } => math::Activation::Threshold { alpha: alpha as f32 },
            _ => return None,
        })
    }
}

impl Operation {
    /// For an operation of one operand.
    pub fn in_f32(self) -> Option<Unary> {
        Some(match self {
            Self::Activate { activation } => activation.in_f32()?.into(),
            Self::Pow { exponent } => power(exponent)?,
            Self::Abs => Unary::Abs,
            Self::Ceil => Unary::Ceil,
            Self::Cos => Unary::Cos,
            Self::Erf => Unary::Erf,
            Self::Exp => Unary::Exp,
            Self::Floor => Unary::Floor,
            Self::Log => Unary::Log,
            Self::Neg => Unary::Neg,
            Self::Reciprocal => Unary::Reciprocal,
            Self::Round => Unary::Round,
            Self::Sin => Unary::Sin,
            Self::Sqrt => Unary::Sqrt,
            _ => return None,
        })
    }
}

/// Other whole powers are left to the definition, which is exact where the result is an integer.
fn power(exponent: f64) -> Option<Unary> {
    match exponent as f32 {
        2.0 => Some(Unary::Square),
        3.0 => Some(Unary::Cube),
        exponent => (libm::floorf(exponent) < exponent).then_some(Unary::FractionalPower(exponent)),
    }
}
