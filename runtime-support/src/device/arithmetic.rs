//! Functions that work element by element, on operands of one rank.

use burn::backend::Scalar;
use burn::tensor::{BoolDType, DType, Device, Distribution, Shape};

use super::prelude::*;
use crate::storage::{Host, Value};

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

/// The same with a number as the second operand, or as the first if `is_swapped`.
pub fn with_scalar(
    op: Binary,
    is_swapped: bool,
) -> Option<fn(DispatchTensor, Scalar, BoolDType) -> DispatchTensor> {
    macro_rules! by_type {
        ($float:ident | $int:ident) => {
            |x, number, _| {
                (if x.dtype().is_float() { Dispatch::$float } else { Dispatch::$int })(x, number)
            }
        };
        ($float:ident | $int:ident, flags) => {
            |x, number, flags| {
                (if x.dtype().is_float() { Dispatch::$float } else { Dispatch::$int })(
                    x, number, flags,
                )
            }
        };
    }
    Some(match (op, is_swapped) {
        (Binary::Add, _) => by_type!(float_add_scalar | int_add_scalar),
        (Binary::Mul, _) => by_type!(float_mul_scalar | int_mul_scalar),
        (Binary::Sub, false) => by_type!(float_sub_scalar | int_sub_scalar),
        (Binary::Div, false) => by_type!(float_div_scalar | int_div_scalar),
        (Binary::Equal, _) => by_type!(float_equal_elem | int_equal_elem, flags),
        (Binary::NotEqual, _) => by_type!(float_not_equal_elem | int_not_equal_elem, flags),
        (Binary::Less, false) => by_type!(float_lower_elem | int_lower_elem, flags),
        (Binary::Less, true) => by_type!(float_greater_elem | int_greater_elem, flags),
        (Binary::LessOrEqual, false) => {
            by_type!(float_lower_equal_elem | int_lower_equal_elem, flags)
        }
        (Binary::LessOrEqual, true) => {
            by_type!(float_greater_equal_elem | int_greater_equal_elem, flags)
        }
        _ => return None,
    })
}

/// The number in a value of one element on the host, if an operation can take it as an argument.
pub fn scalar_of(x: &Value) -> Option<Scalar> {
    match x.host().filter(|_| x.count() == 1 && x.kind() != Kind::Bool && x.fits_device())? {
        Host::Floats(floats) => Some(floats[0].into()),
        Host::Ints(ints) => (x.element() != Element::U64).then(|| ints[0].into()),
        Host::Strings(_) => None,
    }
}

pub fn is_nan(x: DispatchTensor, flags: BoolDType) -> DispatchTensor {
    Dispatch::float_is_nan(x, flags)
}

pub fn not(flags: DispatchTensor) -> DispatchTensor {
    Dispatch::bool_not(flags)
}

/// Puts `number` where `mask`, which has the shape of `x`, holds.
pub fn fill(x: DispatchTensor, mask: DispatchTensor, number: Scalar) -> DispatchTensor {
    let fill =
        if x.dtype().is_float() { Dispatch::float_mask_fill } else { Dispatch::int_mask_fill };
    fill(x, mask, number)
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
    use burn::tensor::Device;

    use super::super::prelude::*;
    use crate::storage::{is_gpu, is_inference_gpu};

    macro_rules! functions {
        ($($name:ident: $operation:ident),*) => {$(
            pub fn $name(x: DispatchTensor) -> DispatchTensor {
                Dispatch::$operation(x)
            }
        )*};
    }

    /// A GPU's own gives minus infinity far below one.
    pub fn acosh(x: DispatchTensor) -> DispatchTensor {
        let flags = Device::new(x.device()).settings().bool_dtype;
        let is_outside = Dispatch::float_lower_elem(x.clone(), 1.0.into(), flags);
        Dispatch::float_mask_fill(Dispatch::float_acosh(x), is_outside, f64::NAN.into())
    }

    /// A shader may compute it from exponentials, which overflow above 44 or 88 and then give NaN.
    pub fn tanh(x: DispatchTensor) -> DispatchTensor {
        /// From here on the result rounds to one.
        const SATURATED: f64 = 10.0;
        let device = Device::new(x.device());
        if !is_gpu(&device) {
            return Dispatch::float_tanh(x);
        }
        // Unlike a clamp, these leave a NaN as it is.
        let flags = device.settings().bool_dtype;
        let is_above = Dispatch::float_greater_elem(x.clone(), SATURATED.into(), flags);
        let is_below = Dispatch::float_lower_elem(x.clone(), (-SATURATED).into(), flags);
        let x = Dispatch::float_mask_fill(x, is_above, SATURATED.into());
        Dispatch::float_tanh(Dispatch::float_mask_fill(x, is_below, (-SATURATED).into()))
    }

    /// Burn's own takes six launches, and does not fuse.
    pub fn sigmoid(x: DispatchTensor) -> DispatchTensor {
        if !is_inference_gpu(&Device::new(x.device())) {
            return Dispatch::sigmoid(x);
        }
        let power = exp(Dispatch::float_mul_scalar(x, (-1.0).into()));
        reciprocal(Dispatch::float_add_scalar(power, 1.0.into()))
    }

    functions! {
        abs: float_abs, acos: float_acos, asin: float_asin, asinh: float_asinh,
        atan: float_atan, atanh: float_atanh, ceil: float_ceil, cos: float_cos, cosh: float_cosh,
        erf: float_erf, exp: float_exp, floor: float_floor, log: float_log, log1p: float_log1p,
        reciprocal: float_recip, relu: relu, round: float_round, sin: float_sin,
        sinh: float_sinh, sqrt: float_sqrt, tan: float_tan
    }
}
