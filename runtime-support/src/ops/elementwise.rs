//! Arithmetic, comparison and logic, element by element.

use crate::ops::prelude::*;
use crate::primitives::functions;
pub use crate::primitives::functions::{
    acos, acosh, asin, asinh, atan, atanh, ceil, cos, cosh, exp, floor, log, log1p, reciprocal,
    round, sin, sinh, sqrt, tan,
};

macro_rules! binary_functions {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(Pair { a, b }: Pair<Value>, run: &Run) -> Result<Value> {
            a.binary(Binary::$op, b, run)
        }
    )*};
}

binary_functions! {
    add: Add, sub: Sub, mul: Mul, div: Div, fmod: Fmod, bitwise_and: And,
    bitwise_or: Or, bitwise_xor: Xor, shift_left: ShiftLeft, shift_right: ShiftRight, equal: Equal,
    less: Less, less_or_equal: LessOrEqual
}

/// The remainder with the divisor's sign.
pub fn modulo(Pair { a, b }: Pair<Value>, run: &Run) -> Result<Value> {
    if !a.element().is_float() {
        return a.binary(Binary::Modulo, b, run);
    }
    let (rest, is_negative) = (a.binary(Binary::Fmod, b.clone(), run)?, b.clone().less(0.0, run)?);
    let is_opposite = rest.clone().less(0.0, run)?.binary(Binary::Xor, is_negative.clone(), run)?;
    let zero = is_negative.choose(-0.0, b.scalar(0.0, run)?, run)?;
    rest.clone().equal(0.0, run)?.choose(
        zero,
        is_opposite.choose(rest.clone().add(b, run)?, rest, run)?,
        run,
    )
}

/// As `tanh(x / 2) · (exp(x) + 1)`, in which nothing cancels.
pub fn expm1(x: Value, run: &Run) -> Result<Value> {
    let (element, x) = (x.element(), x.widened(run)?);
    functions::tanh(x.clone().mul(0.5, run)?, run)?
        .mul(exp(x, run)?.add(1.0, run)?, run)?
        .cast(element, run)
}

pub fn greater(Pair { a, b }: Pair<Value>, run: &Run) -> Result<Value> {
    b.less(a, run)
}

pub fn greater_or_equal(Pair { a, b }: Pair<Value>, run: &Run) -> Result<Value> {
    b.less_or_equal(a, run)
}

pub fn not(x: Value, run: &Run) -> Result<Value> {
    x.not(run)
}

pub fn bitwise_not(x: Value, run: &Run) -> Result<Value> {
    let ones = x.new_tensor(x.element(), &[], vec![-1], run)?;
    x.binary(Binary::Xor, ones, run)
}

pub fn abs(x: Value, run: &Run) -> Result<Value> {
    if let Some(y) = offer!(fused::int_abs(&x), run) {
        return Ok(y);
    }
    match x.element() {
        element if element.is_float() => functions::abs(x, run),
        element if element.is_signed_int() => neg(x.clone(), run)?.max(x, run),
        _ => x.max(0.0, run),
    }
}

pub fn neg(mut x: Value, run: &Run) -> Result<Value> {
    if let Some(y) = offer!(fused::unary(Operation::Neg, &mut x), run) {
        return Ok(y);
    }
    if x.element().is_float() { x.mul(-1.0, run) } else { x.scalar(0.0, run)?.sub(x, run) }
}

pub fn sign(x: Value, run: &Run) -> Result<Value> {
    if let Some(y) = offer!(fused::int_sign(&x), run) {
        return Ok(y);
    }
    if x.kind() == Kind::Int {
        return if x.element().is_signed_int() {
            x.max(-1.0, run)?.min(1.0, run)
        } else {
            x.min(1.0, run)
        };
    }
    x.clone().greater(0.0, run)?.choose(1.0, x.clone().less(0.0, run)?.choose(-1.0, x, run)?, run)
}

/// Before opset 13 it took integers too.
pub fn erf(x: Value, run: &Run) -> Result<Value> {
    let element = x.element();
    if element.is_float() {
        functions::erf(x, run)
    } else {
        functions::erf(x.cast(Element::F32, run)?, run)?.cast(element, run)
    }
}

/// The exponent may have another type than the base.
pub fn pow(Pair { a: mut base, b: exponent }: Pair<Value>, run: &Run) -> Result<Value> {
    let element = base.element();
    let is_lone_constant =
        exponent.host().is_some() && exponent.count() == 1 && exponent.rank() <= base.rank();
    if is_lone_constant
        && let Some(y) =
            offer!(fused::unary(Operation::Pow { exponent: exponent.float(run)? }, &mut base), run)
    {
        return Ok(y);
    }
    let working = match (base.kind(), exponent.kind()) {
        _ if is_lone_constant && exponent.float(run)? == 2.0 => return base.clone().mul(base, run),
        (Kind::Float, _) if is_lone_constant && exponent.float(run)? == 3.0 => {
            return base.clone().mul(&base, run)?.mul(base, run);
        }
        (Kind::Float, _) => element.widened(),
        (_, Kind::Float) => Element::F64,
        _ => Element::I64,
    };
    base.cast(working, run)?
        .binary(Binary::Pow, exponent.cast(working, run)?, run)?
        .cast(element, run)
}

fn combined(
    inputs: Vec<Value>,
    combine: fn(Value, Value, &Run) -> Result<Value>,
    run: &Run,
) -> Result<Value> {
    let mut inputs = inputs.into_iter();
    let first = inputs.next().ok_or_else(|| error!("it needs an input"))?;
    inputs.try_fold(first, |a, b| combine(a, b, run))
}

pub fn max(inputs: Vec<Value>, run: &Run) -> Result<Value> {
    combined(inputs, Value::max, run)
}

pub fn min(inputs: Vec<Value>, run: &Run) -> Result<Value> {
    combined(inputs, Value::min, run)
}

pub(crate) fn clamp(x: Value, min: Value, max: Value, run: &Run) -> Result<Value> {
    clip(Clip { x, min: Some(min), max: Some(max) }, run)
}

/// Where `min` exceeds `max`, the result is `max`. A missing bound is the type's last finite
/// number.
pub fn clip(Clip { mut x, min, max }: Clip<Value>, run: &Run) -> Result<Value> {
    let or_last = |bound: Option<Value>, sign: f64| {
        bound
            .map(Ok)
            .or_else(|| x.element().greatest_float().map(|last| x.scalar(sign * last, run)))
            .transpose()
    };
    let (min, max) = (or_last(min, -1.0)?, or_last(max, 1.0)?);
    // As attributes, before opset 11, the bounds were `f32` whatever x was.
    let bound = |bound: Value, x: &Value| bound.reshape(&[], run)?.cast(x.element(), run);
    // Of floats, a bound that is NaN changes nothing.
    let is_int = x.kind() == Kind::Int;
    if let Some(min) = min {
        let min = bound(min, &x)?;
        x = if is_int { x.max(min, run) } else { x.clone().less(&min, run)?.choose(min, x, run) }?;
    }
    if let Some(max) = max {
        let max = bound(max, &x)?;
        x = if is_int {
            x.min(max, run)
        } else {
            x.clone().greater(&max, run)?.choose(max, x, run)
        }?;
    }
    Ok(x)
}

pub fn is_inf(IsInf { x, negative, positive }: IsInf<Value>, run: &Run) -> Result<Value> {
    match (negative, positive) {
        (true, true) => offer!(fused::is_infinite(&x), run)
            .map_or_else(|| abs(x, run)?.equal(f64::INFINITY, run), Ok),
        (true, false) => x.equal(f64::NEG_INFINITY, run),
        (false, true) => x.equal(f64::INFINITY, run),
        (false, false) => x.greater(f64::INFINITY, run),
    }
}

pub fn is_nan(x: Value, run: &Run) -> Result<Value> {
    x.is_nan(run)
}

pub fn where_(Where { condition, x, y }: Where<Value>, run: &Run) -> Result<Value> {
    condition.choose(x, y, run)
}

/// Gives `b` axes of size one at its end, so that broadcasting lines it up with `a` from `axis` on.
pub fn align_to_axis(AlignToAxis { b, a, axis }: AlignToAxis<Value>, run: &Run) -> Result<Value> {
    let after = a.rank().saturating_sub(a.axis(axis)? + b.rank());
    let shape = [b.shape(), &vec![1; after]].concat();
    b.reshape(&shape, run)
}
