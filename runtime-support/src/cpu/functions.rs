//! The vocabulary's functions as the kernels name them, where they have them.

use onnx_model_kernels as kernels;
use onnx_model_ops::{Activation, Operation};

use crate::work::{Offer, OrDecline};

pub fn kernel_activation(activation: Activation) -> Offer<kernels::Activation> {
    activation.in_f32().or_decline("no kernel has this activation")
}

pub fn kernel_step(operation: Operation, operands @ [a, b, _]: [usize; 3]) -> Offer<kernels::Step> {
    use kernels::Binary::*;
    let unary = |function| kernels::Step::Unary(function, a);
    let binary = |function| kernels::Step::Binary(function, [a, b]);
    Ok(match operation {
        Operation::Activate { activation } => unary(kernel_activation(activation)?.into()),
        Operation::Add => binary(Add),
        Operation::Div => binary(Div),
        Operation::Equal => binary(Equal),
        Operation::Less => binary(Less),
        Operation::LessOrEqual => binary(LessOrEqual),
        Operation::Max => binary(Max),
        Operation::Min => binary(Min),
        Operation::Mul => binary(Mul),
        Operation::Prelu => binary(PRelu),
        Operation::Sub => binary(Sub),
        Operation::Where => kernels::Step::Select(operands),
        _ => unary(operation.in_f32().or_decline("a whole power is computed exactly")?),
    })
}
