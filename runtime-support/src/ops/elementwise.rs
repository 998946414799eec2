//! Arithmetic, comparison and logic, element by element.

use num_traits::Float;

use crate::element::Kind;
use crate::prelude::*;
use crate::value::Binary;
use crate::value::backend::*;

macro_rules! float_functions {
    ($($name:ident: $on_host:expr, $on_device:ident $(, tuned as $kernel:ident)?;)*) => {$(
        #[allow(unused_mut, reason = "only a kernel works in place")]
        pub fn $name(mut x: Value) -> Result<Value> {
            if x.is_held_widened() {
                let element = x.element();
                return $name(x.widened()?)?.cast(element);
            }
            $(try_tuned!(unary(&mut x, onnx_model_kernels::Unary::$kernel));)?
            x.map($on_host, Dispatch::$on_device)
        }
    )*};
}

float_functions! {
    acos: libm::acos, float_acos;
    acosh: libm::acosh, float_acosh;
    asin: libm::asin, float_asin;
    asinh: libm::asinh, float_asinh;
    atan: libm::atan, float_atan;
    atanh: libm::atanh, float_atanh;
    ceil: libm::ceil, float_ceil, tuned as Ceil;
    cos: libm::cos, float_cos, tuned as Cos;
    cosh: libm::cosh, float_cosh;
    exp: Float::exp, float_exp, tuned as Exp;
    float_erf: libm::erf, float_erf, tuned as Erf;
    floor: libm::floor, float_floor, tuned as Floor;
    log: Float::ln, float_log, tuned as Log;
    log1p: libm::log1p, float_log1p;
    reciprocal: f64::recip, float_recip, tuned as Reciprocal;
    round: libm::rint, float_round, tuned as Round;
    sin: libm::sin, float_sin, tuned as Sin;
    sinh: libm::sinh, float_sinh;
    sqrt: libm::sqrt, float_sqrt, tuned as Sqrt;
    tan: libm::tan, float_tan;
}

macro_rules! binary_functions {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(a: Value, b: Value) -> Result<Value> {
            a.binary(Binary::$op, b)
        }
    )*};
}

binary_functions! {
    add: Add, sub: Sub, mul: Mul, div: Div, modulo: Modulo, fmod: Fmod, bitwise_and: And, bitwise_or: Or,
    bitwise_xor: Xor, shift_left: ShiftLeft, shift_right: ShiftRight, equal: Equal, less: Less,
    less_or_equal: LessOrEqual
}

pub fn greater(a: Value, b: Value) -> Result<Value> {
    b.less(a)
}

pub fn greater_or_equal(a: Value, b: Value) -> Result<Value> {
    b.less_or_equal(a)
}

pub fn not(x: Value) -> Result<Value> {
    x.not()
}

pub fn bitwise_not(x: Value) -> Result<Value> {
    let ones = x.beside(x.element(), &[], vec![-1])?;
    x.binary(Binary::Xor, ones)
}

#[cfg_attr(not(feature = "flex"), allow(unused_mut))]
pub fn abs(mut x: Value) -> Result<Value> {
    try_tuned!(unary(&mut x, onnx_model_kernels::Unary::Abs));
    if x.element().is_float() {
        x.map(f64::abs, Dispatch::float_abs)
    } else {
        x.clone().less(0.0)?.choose(neg(x.clone())?, x)
    }
}

pub fn neg(x: Value) -> Result<Value> {
    if x.element().is_float() { x.mul(-1.0) } else { x.scalar(0.0)?.sub(x) }
}

pub fn sign(x: Value) -> Result<Value> {
    x.clone().greater(0.0)?.choose(1.0, x.clone().less(0.0)?.choose(-1.0, x)?)
}

/// Before opset 13 it took integers too.
pub fn erf(x: Value) -> Result<Value> {
    let element = x.element();
    if element.is_float() { float_erf(x) } else { float_erf(x.cast(Element::F32)?)?.cast(element) }
}

/// The exponent may have another type than the base.
#[cfg_attr(not(feature = "flex"), allow(unused_mut))]
pub fn pow(mut base: Value, exponent: Value) -> Result<Value> {
    let element = base.element();
    let is_lone_constant =
        exponent.host().is_some() && exponent.count() == 1 && exponent.rank() <= base.rank();
    if is_lone_constant {
        try_tuned!(power(&mut base, exponent.float()?));
    }
    let working = match (base.kind(), exponent.kind()) {
        _ if is_lone_constant && exponent.float()? == 2.0 => return base.clone().mul(base),
        (Kind::Float, _) if is_lone_constant && exponent.float()? == 3.0 => {
            return base.clone().mul(&base)?.mul(base);
        }
        (Kind::Float, _) => element.widened(),
        (_, Kind::Float) => Element::F64,
        _ => Element::I64,
    };
    base.cast(working)?.binary(Binary::Pow, exponent.cast(working)?)?.cast(element)
}

fn combined(inputs: Vec<Value>, combine: fn(Value, Value) -> Result<Value>) -> Result<Value> {
    let mut inputs = inputs.into_iter();
    let first = inputs.next().ok_or_else(|| error!("it needs an input"))?;
    inputs.try_fold(first, combine)
}

pub fn max(inputs: Vec<Value>) -> Result<Value> {
    combined(inputs, Value::max)
}

pub fn min(inputs: Vec<Value>) -> Result<Value> {
    combined(inputs, Value::min)
}

pub fn sum(inputs: Vec<Value>) -> Result<Value> {
    combined(inputs, Value::add)
}

pub fn mean(inputs: Vec<Value>) -> Result<Value> {
    let count = inputs.len();
    sum(inputs)?.div(count as f64)
}

/// Where `min` exceeds `max`, the result is `max`. A missing bound is the type's last finite
/// number.
pub fn clip(mut x: Value, min: Option<Value>, max: Option<Value>) -> Result<Value> {
    let or_last = |bound: Option<Value>, sign: f64| {
        bound
            .map(Ok)
            .or_else(|| x.element().greatest_float().map(|last| x.scalar(sign * last)))
            .transpose()
    };
    let (min, max) = (or_last(min, -1.0)?, or_last(max, 1.0)?);
    // As attributes, before opset 11, the bounds were `f32` whatever x was.
    let bound = |bound: Value, x: &Value| bound.reshape(&[])?.cast(x.element());
    if let Some(min) = min {
        let min = bound(min, &x)?;
        x = x.clone().less(&min)?.choose(min, x)?;
    }
    if let Some(max) = max {
        let max = bound(max, &x)?;
        x = x.clone().greater(&max)?.choose(max, x)?;
    }
    Ok(x)
}

pub fn is_inf(x: Value, negative: bool, positive: bool) -> Result<Value> {
    match (negative, positive) {
        (true, true) => abs(x)?.equal(f64::INFINITY),
        (true, false) => x.equal(f64::NEG_INFINITY),
        (false, true) => x.equal(f64::INFINITY),
        (false, false) => x.greater(f64::INFINITY),
    }
}

pub fn is_nan(x: Value) -> Result<Value> {
    x.is_nan()
}

pub fn where_(condition: Value, x: Value, y: Value) -> Result<Value> {
    condition.choose(x, y)
}

/// Gives `b` axes of size one at its end, so that broadcasting lines it up with `a` from `axis` on.
pub fn align_to_axis(b: Value, a: Value, axis: i64) -> Result<Value> {
    let after = a.rank().saturating_sub(a.axis(axis)? + b.rank());
    let shape = [b.shape(), &vec![1; after]].concat();
    b.reshape(&shape)
}
