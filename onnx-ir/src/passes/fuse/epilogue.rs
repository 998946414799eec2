//! Moves a scale, additions and an activation into the product or convolution before them.
//!
//! No shape needs to be known: the runtime tells a bias from a residual, and adds anything else
//! afterwards.

use onnx_model_ops::{
    Activate, Activation, Cast, Element, Epilogue, Narrowing, ScaledMatMulInteger,
};

use super::fusion::Group;
use crate::{Call, ValueId};

/// Each addend copies the call, so a long chain of them would take quadratic time and memory. The
/// kernels take a bias and a residual, and further ones are faster in a formula.
const MAX_ADDENDS: usize = 4;

/// `f32(MatMulInteger(…)) * scale`, as ONNX Runtime's dynamic quantiser leaves it.
pub fn scaled_integer_product(call: &Call, group: &mut Group) -> Option<Call> {
    let Call::Mul(pair) = call else { return None };
    group.absorb_either(pair, |group, floats, scale| {
        let &Call::Cast(Cast { x, to: Element::F32, narrowing: Narrowing::DEFAULT }) =
            group.absorb(floats)?
        else {
            return None;
        };
        let Call::MatMulInteger(product) = group.absorb(x)?.clone() else { return None };
        Some(ScaledMatMulInteger { product, scale, epilogue: Epilogue::NONE }.into())
    })
}

pub fn addend(call: &Call, group: &mut Group) -> Option<Call> {
    let Call::Add(pair) = call else { return None };
    group.absorb_either(pair, |group, product, addend| {
        extended(group.absorb(product)?, Some(addend), Activation::None)
    })
}

pub fn activation(call: &Call, group: &mut Group) -> Option<Call> {
    let &Call::Activate(Activate { x, activation }) = call else { return None };
    extended(group.absorb(x)?, None, activation)
}

/// An epilogue is the last thing that its call does, whatever the other fields say.
fn extended(producer: &Call, addend: Option<ValueId>, next: Activation) -> Option<Call> {
    let mut call = producer.clone();
    let Epilogue { addends, activation: activation @ Activation::None } = (match &mut call {
        Call::Conv(conv) => &mut conv.layer.epilogue,
        Call::Gemm(product) => &mut product.epilogue,
        Call::MatMul(product) => &mut product.epilogue,
        Call::MatMulNBits(product) => &mut product.epilogue,
        Call::ScaledMatMulInteger(product) => &mut product.epilogue,
        _ => return None,
    }) else {
        return None;
    };
    addends.extend(addend);
    *activation = next;
    (addends.len() <= MAX_ADDENDS).then_some(call)
}
