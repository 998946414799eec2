//! Functions that work element by element, on operands of one rank.

use burn::tensor::{BoolDType, DType, Device, Distribution, Shape};

use super::prelude::*;

/// Burn's operation, where it has one with ONNX's meaning.
pub fn binary(op: Binary, kind: Kind) -> Option<Form> {
    use Form::{Compare, Compute};
    Some(match (kind, op) {
        (Kind::Float, Binary::Add) => Compute(Dispatch::float_add),
        (Kind::Float, Binary::Sub) => Compute(Dispatch::float_sub),
        (Kind::Float, Binary::Mul) => Compute(Dispatch::float_mul),
        (Kind::Float, Binary::Div) => Compute(Dispatch::float_div),
        (Kind::Float, Binary::Pow) => Compute(Dispatch::float_powf),
        (Kind::Float, Binary::Equal) => Compare(Dispatch::float_equal),
        (Kind::Float, Binary::NotEqual) => Compare(Dispatch::float_not_equal),
        (Kind::Float, Binary::Less) => Compare(Dispatch::float_lower),
        (Kind::Float, Binary::LessOrEqual) => Compare(Dispatch::float_lower_equal),
        (Kind::Int, Binary::Add) => Compute(Dispatch::int_add),
        (Kind::Int, Binary::Sub) => Compute(Dispatch::int_sub),
        (Kind::Int, Binary::Mul) => Compute(Dispatch::int_mul),
        (Kind::Int, Binary::Div) => Compute(Dispatch::int_div),
        (Kind::Int, Binary::Modulo) => Compute(Dispatch::int_remainder),
        (Kind::Int, Binary::And) => Compute(Dispatch::bitwise_and),
        (Kind::Int, Binary::Or) => Compute(Dispatch::bitwise_or),
        (Kind::Int, Binary::Xor) => Compute(Dispatch::bitwise_xor),
        (Kind::Int, Binary::Equal) => Compare(Dispatch::int_equal),
        (Kind::Int, Binary::NotEqual) => Compare(Dispatch::int_not_equal),
        (Kind::Int, Binary::Less) => Compare(Dispatch::int_lower),
        (Kind::Int, Binary::LessOrEqual) => Compare(Dispatch::int_lower_equal),
        (Kind::Bool, Binary::And) => Compute(Dispatch::bool_and),
        (Kind::Bool, Binary::Or) => Compute(Dispatch::bool_or),
        (Kind::Bool, Binary::Xor | Binary::NotEqual) => Compute(Dispatch::bool_xor),
        (Kind::Bool, Binary::Equal) => Compute(Dispatch::bool_equal),
        _ => return None,
    })
}

pub enum Form {
    Compute(fn(DispatchTensor, DispatchTensor) -> DispatchTensor),
    Compare(fn(DispatchTensor, DispatchTensor, BoolDType) -> DispatchTensor),
}

/// The operands have one shape.
pub fn choose(kind: Kind, [condition, yes, no]: [DispatchTensor; 3]) -> DispatchTensor {
    by_kind!(kind, float_mask_where | int_mask_where | bool_mask_where(no, condition, yes))
}

/// A vector of floats from the device's generator.
pub fn random(count: usize, law: Distribution, dtype: DType, device: &Device) -> DispatchTensor {
    Dispatch::float_random(Shape::new([count]), law, device.as_dispatch(), dtype.into())
}

/// The functions of one float.
pub mod unary {
    use super::super::prelude::*;

    macro_rules! functions {
        ($($name:ident: $operation:ident),*) => {$(
            pub fn $name(x: DispatchTensor) -> DispatchTensor {
                Dispatch::$operation(x)
            }
        )*};
    }

    functions! {
        abs: float_abs, acos: float_acos, acosh: float_acosh, asin: float_asin, asinh: float_asinh,
        atan: float_atan, atanh: float_atanh, ceil: float_ceil, cos: float_cos, cosh: float_cosh,
        erf: float_erf, exp: float_exp, floor: float_floor, log: float_log, log1p: float_log1p,
        reciprocal: float_recip, relu: relu, round: float_round, sigmoid: sigmoid, sin: float_sin,
        sinh: float_sinh, sqrt: float_sqrt, tan: float_tan, tanh: float_tanh
    }
}
