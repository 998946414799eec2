//! Arithmetic, comparison and logic, element by element.

use crate::ops::prelude::*;
use crate::primitives::functions;
pub use crate::primitives::functions::{
    acos, acosh, asin, asinh, atan, atanh, ceil, cos, cosh, exp, floor, log, log1p, reciprocal,
    round, sin, sinh, sqrt, tan,
};

macro_rules! binary_functions {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(Pair { a, b }: Pair<Value>) -> Result<Value> {
            a.binary(Binary::$op, b)
        }
    )*};
}

binary_functions! {
    add: Add, sub: Sub, mul: Mul, div: Div, fmod: Fmod, bitwise_and: And,
    bitwise_or: Or, bitwise_xor: Xor, shift_left: ShiftLeft, shift_right: ShiftRight, equal: Equal,
    less: Less, less_or_equal: LessOrEqual
}

/// The remainder with the divisor's sign.
pub fn modulo(Pair { a, b }: Pair<Value>) -> Result<Value> {
    if !a.element().is_float() {
        return a.binary(Binary::Modulo, b);
    }
    let (rest, is_negative) = (a.binary(Binary::Fmod, b.clone())?, b.clone().less(0.0)?);
    let is_opposite = rest.clone().less(0.0)?.binary(Binary::Xor, is_negative.clone())?;
    let zero = is_negative.choose(-0.0, b.scalar(0.0)?)?;
    rest.clone().equal(0.0)?.choose(zero, is_opposite.choose(rest.clone().add(b)?, rest)?)
}

/// As `tanh(x / 2) · (exp(x) + 1)`, in which nothing cancels.
pub fn expm1(x: Value) -> Result<Value> {
    let (element, x) = (x.element(), x.widened()?);
    functions::tanh(x.clone().mul(0.5)?)?.mul(exp(x)?.add(1.0)?)?.cast(element)
}

pub fn greater(Pair { a, b }: Pair<Value>) -> Result<Value> {
    b.less(a)
}

pub fn greater_or_equal(Pair { a, b }: Pair<Value>) -> Result<Value> {
    b.less_or_equal(a)
}

pub fn not(x: Value) -> Result<Value> {
    x.not()
}

pub fn bitwise_not(x: Value) -> Result<Value> {
    let ones = x.new_tensor(x.element(), &[], vec![-1])?;
    x.binary(Binary::Xor, ones)
}

pub fn abs(x: Value) -> Result<Value> {
    if let Some(y) = fused::int_abs(&x) {
        return Ok(y);
    }
    match x.element() {
        element if element.is_float() => functions::abs(x),
        element if element.is_signed_int() => neg(x.clone())?.max(x),
        _ => x.max(0.0),
    }
}

pub fn neg(mut x: Value) -> Result<Value> {
    if let Some(y) = fused::unary(Operation::Neg, &mut x) {
        return Ok(y);
    }
    if x.element().is_float() { x.mul(-1.0) } else { x.scalar(0.0)?.sub(x) }
}

pub fn sign(x: Value) -> Result<Value> {
    if let Some(y) = fused::int_sign(&x) {
        return Ok(y);
    }
    if x.kind() == Kind::Int {
        return if x.element().is_signed_int() { x.max(-1.0)?.min(1.0) } else { x.min(1.0) };
    }
    x.clone().greater(0.0)?.choose(1.0, x.clone().less(0.0)?.choose(-1.0, x)?)
}

/// Before opset 13 it took integers too.
pub fn erf(x: Value) -> Result<Value> {
    let element = x.element();
    if element.is_float() {
        functions::erf(x)
    } else {
        functions::erf(x.cast(Element::F32)?)?.cast(element)
    }
}

/// The exponent may have another type than the base.
pub fn pow(Pair { a: mut base, b: exponent }: Pair<Value>) -> Result<Value> {
    let element = base.element();
    let is_lone_constant =
        exponent.host().is_some() && exponent.count() == 1 && exponent.rank() <= base.rank();
    if is_lone_constant
        && let Some(y) = fused::unary(Operation::Pow { exponent: exponent.float()? }, &mut base)
    {
        return Ok(y);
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

pub(crate) fn clamp(x: Value, min: Value, max: Value) -> Result<Value> {
    clip(Clip { x, min: Some(min), max: Some(max) })
}

/// Where `min` exceeds `max`, the result is `max`. A missing bound is the type's last finite
/// number.
pub fn clip(Clip { mut x, min, max }: Clip<Value>) -> Result<Value> {
    let or_last = |bound: Option<Value>, sign: f64| {
        bound
            .map(Ok)
            .or_else(|| x.element().greatest_float().map(|last| x.scalar(sign * last)))
            .transpose()
    };
    let (min, max) = (or_last(min, -1.0)?, or_last(max, 1.0)?);
    // As attributes, before opset 11, the bounds were `f32` whatever x was.
    let bound = |bound: Value, x: &Value| bound.reshape(&[])?.cast(x.element());
    // Of floats, a bound that is NaN changes nothing.
    let is_int = x.kind() == Kind::Int;
    if let Some(min) = min {
        let min = bound(min, &x)?;
        x = if is_int { x.max(min) } else { x.clone().less(&min)?.choose(min, x) }?;
    }
    if let Some(max) = max {
        let max = bound(max, &x)?;
        x = if is_int { x.min(max) } else { x.clone().greater(&max)?.choose(max, x) }?;
    }
    Ok(x)
}

pub fn is_inf(IsInf { x, negative, positive }: IsInf<Value>) -> Result<Value> {
    match (negative, positive) {
        (true, true) => fused::is_infinite(&x).map_or_else(|| abs(x)?.equal(f64::INFINITY), Ok),
        (true, false) => x.equal(f64::NEG_INFINITY),
        (false, true) => x.equal(f64::INFINITY),
        (false, false) => x.greater(f64::INFINITY),
    }
}

pub fn is_nan(x: Value) -> Result<Value> {
    x.is_nan()
}

pub fn where_(Where { condition, x, y }: Where<Value>) -> Result<Value> {
    condition.choose(x, y)
}

/// Gives `b` axes of size one at its end, so that broadcasting lines it up with `a` from `axis` on.
pub fn align_to_axis(AlignToAxis { b, a, axis }: AlignToAxis<Value>) -> Result<Value> {
    let after = a.rank().saturating_sub(a.axis(axis)? + b.rank());
    let shape = [b.shape(), &vec![1; after]].concat();
    b.reshape(&shape)
}
