//! The vocabulary's functions as the kernels name them, where they have them.

use onnx_model_kernels::{self as kernels, Unary};
use onnx_model_ops::{Activation, Operation};

use crate::work::{Declined, Offer, OrDecline};

pub fn kernel_activation(activation: Activation) -> Offer<kernels::Activation> {
    use kernels::Activation as Kernel;
    Ok(match activation {
        Activation::None => Kernel::None,
        Activation::Affine { alpha, beta } => {
            Kernel::Affine { alpha: alpha as f32, beta: beta as f32 }
        }
        Activation::Clip { min, max } => Kernel::Clip { min: min as f32, max: max as f32 },
        Activation::Elu { alpha } => Kernel::Elu { alpha: alpha as f32, gamma: 1.0 },
        Activation::Gelu => Kernel::Gelu,
        Activation::GeluTanh => Kernel::GeluTanh,
        Activation::HardSigmoid { alpha, beta } => {
            Kernel::HardSigmoid { alpha: alpha as f32, beta: beta as f32 }
        }
        Activation::HardSwish => Kernel::HardSwish,
        Activation::LeakyRelu { alpha } => Kernel::LeakyRelu { alpha: alpha as f32 },
        Activation::Mish => Kernel::Mish,
        Activation::Relu => Kernel::Relu,
        Activation::Selu { alpha, gamma } => {
            Kernel::Elu { alpha: (alpha * gamma) as f32, gamma: gamma as f32 }
        }
        Activation::Sigmoid => Kernel::Sigmoid,
        Activation::Softplus => Kernel::Softplus,
        Activation::Softsign => Kernel::Softsign,
        Activation::Swish { alpha } => Kernel::Swish { alpha: alpha as f32 },
        Activation::Tanh => Kernel::Tanh,
        Activation::ThresholdedRelu { alpha } => Kernel::Threshold { alpha: alpha as f32 },
        _ => return Err(Declined("no kernel has this activation")),
    })
}

/// Other whole powers are left to the definition, which is exact where the result is an integer.
fn kernel_power(exponent: f64) -> Option<kernels::Unary> {
    match exponent as f32 {
        2.0 => Some(kernels::Unary::Square),
        3.0 => Some(kernels::Unary::Cube),
        exponent => {
            (libm::floorf(exponent) < exponent).then_some(kernels::Unary::FractionalPower(exponent))
        }
    }
}

pub fn kernel_step(operation: Operation, operands @ [a, b, _]: [usize; 3]) -> Offer<kernels::Step> {
    use kernels::Binary::*;
    let unary = |function| kernels::Step::Unary(function, a);
    let binary = |function| kernels::Step::Binary(function, [a, b]);
    Ok(match operation {
        Operation::Abs => unary(Unary::Abs),
        Operation::Activate { activation } => unary(kernel_activation(activation)?.into()),
        Operation::Add => binary(Add),
        Operation::Ceil => unary(Unary::Ceil),
        Operation::Cos => unary(Unary::Cos),
        Operation::Div => binary(Div),
        Operation::Equal => binary(Equal),
        Operation::Erf => unary(Unary::Erf),
        Operation::Exp => unary(Unary::Exp),
        Operation::Floor => unary(Unary::Floor),
        Operation::Less => binary(Less),
        Operation::LessOrEqual => binary(LessOrEqual),
        Operation::Log => unary(Unary::Log),
        Operation::Max => binary(Max),
        Operation::Min => binary(Min),
        Operation::Mul => binary(Mul),
        Operation::Neg => unary(Unary::Neg),
        Operation::Pow { exponent } => {
            unary(kernel_power(exponent).or_decline("a whole power is computed exactly")?)
        }
        Operation::Prelu => binary(PRelu),
        Operation::Reciprocal => unary(Unary::Reciprocal),
        Operation::Round => unary(Unary::Round),
        Operation::Sin => unary(Unary::Sin),
        Operation::Sqrt => unary(Unary::Sqrt),
        Operation::Sub => binary(Sub),
        Operation::Where => kernels::Step::Select(operands),
    })
}
