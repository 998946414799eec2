//! Arithmetic, comparisons and casts.

use onnx_model_ir::{Call, Data};

use super::activation::activate;
use super::prelude::*;
use crate::formula::{Function, is_supported};

macro_rules! library {
    ($function:ident) => {
        Function::Library(stringify!($function), libm::$function)
    };
}

/// For a call of this family.
pub fn lower(plan: &mut Lowering, call: &Call) -> Result<Option<Tensor>> {
    let y = match call {
        Call::Abs(x) => abs(plan, *x),
        Call::Activate(Activate { x, activation }) => activate(&plan.get(*x)?, *activation),
        Call::Cast(Cast { x, to, .. }) => cast(plan, *x, *to),
        Call::CastLike(CastLike { x, like, .. }) => {
            let to = plan.get(*like)?.element();
            cast(plan, *x, to)
        }
        Call::Clip(call) => clip(plan, call),
        Call::IsNan(x) => reading_twice(plan, *x, |x| x.is_number().binary(Binary::BitXor, 1.0)),
        Call::Max(inputs) => joined(plan, inputs, Binary::Max),
        Call::Min(inputs) => joined(plan, inputs, Binary::Min),
        Call::Neg(x) => Ok(plan.get(*x)?.map(|x| x * -1.0)),
        Call::Not(x) => Ok(plan.get(*x)?.map(|x| x.binary(Binary::BitXor, 1.0))),
        Call::Pow(pair) => pow(plan, *pair),
        Call::Sign(x) => reading_twice(plan, *x, sign),
        Call::Where(Where { condition, x, y }) => {
            let [condition, x, y] = plan.all([*condition, *x, *y])?;
            y.expect(x.element())?;
            plan.zip([&condition, &x, &y], |[condition, x, y]| condition.select(x, y))
        }
        _ if let Some((x, function)) = of_floats(call) => {
            Ok(plan.get_floats(x)?.map(|x| Formula::apply(Element::F32, function, vec![x])))
        }
        _ if let Some((Pair { a, b }, function)) = binary(call) => joined(plan, &[a, b], function),
        _ if let Some((pair, comparison)) = comparison(call) => {
            let [a, b] = plan.all(pair)?;
            b.expect(a.element())?;
            plan.zip([&a, &b], |[a, b]| a.compare(comparison, b))
        }
        _ => return Ok(None),
    };
    y.map(Some)
}

fn of_floats(call: &Call) -> Option<(Id, Function)> {
    let own = Function::Unary;
    Some(match *call {
        Call::Acos(x) => (x, library!(acosf)),
        Call::Asin(x) => (x, library!(asinf)),
        Call::Atan(x) => (x, library!(atanf)),
        Call::Ceil(x) => (x, own(Unary::Ceil)),
        Call::Cos(x) => (x, own(Unary::Cos)),
        Call::Erf(x) => (x, own(Unary::Erf)),
        Call::Exp(x) => (x, own(Unary::Exp)),
        Call::Expm1(x) => (x, library!(expm1f)),
        Call::Floor(x) => (x, own(Unary::Floor)),
        Call::Log(x) => (x, own(Unary::Log)),
        Call::Log1p(x) => (x, library!(log1pf)),
        Call::Reciprocal(x) => (x, own(Unary::Reciprocal)),
        Call::Round(x) => (x, own(Unary::Round)),
        Call::Sin(x) => (x, own(Unary::Sin)),
        Call::Sqrt(x) => (x, own(Unary::Sqrt)),
        Call::Tan(x) => (x, library!(tanf)),
        _ => return None,
    })
}

fn binary(call: &Call) -> Option<(Pair<Id>, Binary)> {
    Some(match *call {
        Call::Add(pair) => (pair, Binary::Add),
        Call::BitwiseAnd(pair) => (pair, Binary::BitAnd),
        Call::BitwiseOr(pair) => (pair, Binary::BitOr),
        Call::BitwiseXor(pair) => (pair, Binary::BitXor),
        Call::Div(pair) => (pair, Binary::Div),
        Call::Modulo(pair) => (pair, Binary::Mod),
        Call::Mul(pair) => (pair, Binary::Mul),
        Call::Prelu(pair) => (pair, Binary::PRelu),
        Call::Sub(pair) => (pair, Binary::Sub),
        _ => return None,
    })
}

fn comparison(call: &Call) -> Option<([Id; 2], Comparison)> {
    Some(match *call {
        Call::Equal(Pair { a, b }) => ([a, b], Comparison::Equal),
        Call::Greater(Pair { a, b }) => ([b, a], Comparison::Less),
        Call::GreaterOrEqual(Pair { a, b }) => ([b, a], Comparison::LessOrEqual),
        Call::Less(Pair { a, b }) => ([a, b], Comparison::Less),
        Call::LessOrEqual(Pair { a, b }) => ([a, b], Comparison::LessOrEqual),
        _ => return None,
    })
}

fn joined(plan: &mut Lowering, inputs: &[Id], function: Binary) -> Result<Tensor> {
    let first = plan.get(inputs[0])?;
    let wants_integers =
        matches!(function, Binary::Mod | Binary::BitAnd | Binary::BitOr | Binary::BitXor);
    ensure!(!(wants_integers && first.element().is_float()), "expected integers, found floats");
    inputs[1..].iter().try_fold(first, |a, &b| {
        let b = plan.get(b)?;
        b.expect(a.element())?;
        let a = plan.settled(&a, 1)?;
        plan.zip([&a, &b], |[a, b]| a.binary(function, b))
    })
}

fn reading_twice(plan: &mut Lowering, x: Id, function: fn(Formula) -> Formula) -> Result<Tensor> {
    let x = plan.get(x)?;
    Ok(plan.reusable(&x)?.map(function))
}

fn abs(plan: &mut Lowering, x: Id) -> Result<Tensor> {
    Ok(plan.get(x)?.map(|x| {
        if x.element.is_float() { x.unary(Unary::Abs) } else { x.binary(Binary::PRelu, -1.0) }
    }))
}

/// Zero and NaN stay as they are.
fn sign(x: Formula) -> Formula {
    let unless_positive = x.clone().compare(Comparison::Less, 0.0).select(x.like(-1.0), x.clone());
    x.like(0.0).compare(Comparison::Less, x.clone()).select(x.like(1.0), unless_positive)
}

fn cast(plan: &mut Lowering, x: Id, to: Element) -> Result<Tensor> {
    ensure!(is_supported(to), "there is no step for the type {to}");
    // Exporters write a number of Python's as a double, and cast it.
    if let Some(constant) = plan.model.values.constant(x)
        && let (Data::Floats(floats), Element::F32) = (&constant.tensor.data, to)
    {
        return plan.floats(&constant.tensor.shape, floats.iter().map(|&float| float as f32));
    }
    Ok(plan.get(x)?.map(|x| x.cast(to)))
}

fn clip(plan: &mut Lowering, &Clip { x, min, max }: &Clip<Id>) -> Result<Tensor> {
    let mut y = plan.get(x)?;
    for (bound, function) in [(min, Binary::Max), (max, Binary::Min)] {
        if let Some(bound) = plan.optional(bound)? {
            let bound = plan.reshaped(&bound, &[])?;
            let bound = plan.reusable(&bound)?;
            // A bound that is NaN bounds nothing.
            let open = if function == Binary::Max { f32::NEG_INFINITY } else { f32::INFINITY };
            let bound = if bound.element().is_float() {
                bound.map(|it| it.is_number().select(it, open))
            } else {
                bound
            };
            y = plan.zip([&y, &bound], |[y, bound]| y.binary(function, bound))?;
        }
    }
    Ok(y)
}

fn pow(plan: &mut Lowering, Pair { a, b }: Pair<Id>) -> Result<Tensor> {
    let base = plan.get_floats(a)?;
    let exponent = plan.get(b)?;
    let lone = (exponent.count() == 1).then(|| plan.known(&exponent)).flatten();
    let function =
        lone.and_then(|lone| Operation::Pow { exponent: lone[0].float().into() }.in_f32());
    plan.zip([&base, &exponent], |[base, exponent]| match function {
        Some(function) => base.unary(function),
        None => base.binary(Binary::Pow, exponent),
    })
}
