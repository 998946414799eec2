//! Arithmetic, comparison and logic, element by element.

use super::prelude::*;
use crate::fact::count;

pub const RULES: &[Rule] = &[
    rule(Onnx::Abs, 1, |node| unary(node, Call::Abs)),
    rule(Onnx::Acos, 7, |node| unary(node, Call::Acos)),
    rule(Onnx::Acosh, 9, |node| unary(node, Call::Acosh)),
    rule(Onnx::Asin, 7, |node| unary(node, Call::Asin)),
    rule(Onnx::Asinh, 9, |node| unary(node, Call::Asinh)),
    rule(Onnx::Atan, 7, |node| unary(node, Call::Atan)),
    rule(Onnx::Atanh, 9, |node| unary(node, Call::Atanh)),
    rule(Onnx::BitwiseNot, 18, |node| unary(node, Call::BitwiseNot)),
    rule(Onnx::Ceil, 1, |node| unary(node, Call::Ceil)),
    rule(Onnx::Cos, 7, |node| unary(node, Call::Cos)),
    rule(Onnx::Cosh, 9, |node| unary(node, Call::Cosh)),
    rule(Onnx::Erf, 9, |node| unary(node, Call::Erf)),
    rule(Onnx::Exp, 1, |node| unary(node, Call::Exp)),
    rule(Onnx::Expm1, 29, |node| unary(node, Call::Expm1)),
    rule(Onnx::Floor, 1, |node| unary(node, Call::Floor)),
    rule(Onnx::Log, 1, |node| unary(node, Call::Log)),
    rule(Onnx::Log1p, 29, |node| unary(node, Call::Log1p)),
    rule(Onnx::Neg, 1, |node| unary(node, Call::Neg)),
    rule(Onnx::Not, 1, |node| unary(node, Call::Not)),
    rule(Onnx::Reciprocal, 1, |node| unary(node, Call::Reciprocal)),
    rule(Onnx::Round, 11, |node| unary(node, Call::Round)),
    rule(Onnx::Sign, 9, |node| unary(node, Call::Sign)),
    rule(Onnx::Sin, 7, |node| unary(node, Call::Sin)),
    rule(Onnx::Sinh, 9, |node| unary(node, Call::Sinh)),
    rule(Onnx::Sqrt, 1, |node| unary(node, Call::Sqrt)),
    rule(Onnx::Tan, 7, |node| unary(node, Call::Tan)),
    rule(Onnx::Add, 1, |node| arithmetic(node, Call::Add, |a, b| a + b)),
    rule(Onnx::Sub, 1, |node| arithmetic(node, Call::Sub, |a, b| a - b)),
    rule(Onnx::Mul, 1, |node| arithmetic(node, Call::Mul, |a, b| a * b)),
    rule(Onnx::Div, 1, |node| arithmetic(node, Call::Div, quotient)),
    rule(Onnx::Pow, 1, |node| arithmetic(node, Call::Pow, unknown)),
    rule(Onnx::BitwiseAnd, 18, |node| arithmetic(node, Call::BitwiseAnd, unknown)),
    rule(Onnx::BitwiseOr, 18, |node| arithmetic(node, Call::BitwiseOr, unknown)),
    rule(Onnx::BitwiseXor, 18, |node| arithmetic(node, Call::BitwiseXor, unknown)),
    rule(Onnx::And, 1, |node| {
        arithmetic(node, Call::BitwiseAnd, |a, b| a.zip(b, |a, b| Some(a & b)))
    }),
    rule(Onnx::Or, 1, |node| {
        arithmetic(node, Call::BitwiseOr, |a, b| a.zip(b, |a, b| Some(a | b)))
    }),
    rule(Onnx::Xor, 1, |node| arithmetic(node, Call::BitwiseXor, unknown)),
    rule(Onnx::BitShift, 11, bit_shift),
    rule(Onnx::Mod, 10, modulo),
    rule(Onnx::Equal, 1, |node| comparison(node, Call::Equal, equality)),
    rule(Onnx::Greater, 1, |node| {
        comparison(node, Call::Greater, |a, b| a.zip(b, |a, b| Some((a > b).into())))
    }),
    rule(Onnx::GreaterOrEqual, 12, |node| comparison(node, Call::GreaterOrEqual, unknown)),
    rule(Onnx::Less, 1, |node| {
        comparison(node, Call::Less, |a, b| a.zip(b, |a, b| Some((a < b).into())))
    }),
    rule(Onnx::LessOrEqual, 12, |node| comparison(node, Call::LessOrEqual, unknown)),
    rule(Onnx::Max, 1, |node| variadic(node, Call::Max)),
    rule(Onnx::Mean, 1, |node| sum(node, true)),
    rule(Onnx::Min, 1, |node| variadic(node, Call::Min)),
    rule(Onnx::Sum, 1, |node| sum(node, false)),
    rule(Onnx::Clip, 1, clip),
    rule(Onnx::IsInf, 10, is_inf),
    rule(Onnx::IsNaN, 9, is_nan),
    rule(Onnx::Where, 9, where_),
];

/// An operator on single numbers, as far as inference follows it.
type Fold = fn(Dim, Dim) -> Dim;

type Binary = fn(Pair<ValueId>) -> Call;

fn unknown(_: Dim, _: Dim) -> Dim {
    Dim::UNKNOWN
}

fn quotient(a: Dim, b: Dim) -> Dim {
    match (a.known(), b.known()) {
        (Some(_), _) => a.zip(b, i64::checked_div),
        (None, Some(_)) => a.exact_div(b),
        (None, None) => Dim::UNKNOWN,
    }
}

fn equality(a: Dim, b: Dim) -> Dim {
    let is_negative = |dim: Dim| dim.known().is_some_and(|int| int < 0);
    if a.is_size() && is_negative(b) || b.is_size() && is_negative(a) {
        return 0i64.into();
    }
    a.zip(b, |a, b| Some((a == b).into()))
}

/// The elements of `operand` for each element of `output`, in the two cases that shape arithmetic
/// has.
fn broadcast_values(operand: &Fact, output: &Fact) -> Option<Vec<Dim>> {
    let (values, len) = (operand.values()?, output.values()?.len());
    match values[..] {
        [only] => Some(vec![only; len]),
        _ => (count(output.shape.as_ref()?) == values.len().into()).then_some(values),
    }
}

pub fn unary(node: &mut Reader, call: fn(ValueId) -> Call) -> Result<Lowered> {
    let x = node.input(0)?;
    call(x).returns(node.fact(x).like())
}

fn arithmetic(node: &mut Reader, call: Binary, fold: Fold) -> Result<Lowered> {
    binary(node, call, None, fold)
}

fn comparison(node: &mut Reader, call: Binary, fold: Fold) -> Result<Lowered> {
    binary(node, call, Some(Element::Bool), fold)
}

fn binary(
    node: &mut Reader,
    call: Binary,
    element: Option<Element>,
    fold: Fold,
) -> Result<Lowered> {
    let [a, mut b] = node.inputs()?;
    // Before opset 7, B lined up with A's last axes or from `axis` on.
    if node.opset < 7
        && let (true, Some(axis)) = (node.flag("broadcast", false)?, node.get::<i64>("axis")?)
    {
        b = node.first_call(AlignToAxis { b, a, axis }, node.fact(b).with_shape(None));
    }
    let (left, right) = (node.fact(a), node.fact(b));
    let output = left.broadcast(&right).with_element(element.or(left.element));
    let operands = broadcast_values(&left, &output).zip(broadcast_values(&right, &output));
    let values = operands.map(|(a, b)| a.into_iter().zip(b).map(|(a, b)| fold(a, b)).collect());
    call(Pair { a, b }).returns(output.with_values(values))
}

fn bit_shift(node: &mut Reader) -> Result<Lowered> {
    node.required::<&str>("direction")?;
    let is_left = node.choice("direction", &["LEFT", "RIGHT"])? == "LEFT";
    arithmetic(node, if is_left { Call::ShiftLeft } else { Call::ShiftRight }, unknown)
}

fn modulo(node: &mut Reader) -> Result<Lowered> {
    let call = if node.flag("fmod", false)? { Call::Fmod } else { Call::Modulo };
    arithmetic(node, call, unknown)
}

fn variadic(node: &mut Reader, call: fn(Vec<ValueId>) -> Call) -> Result<Lowered> {
    let inputs = node.variadic()?;
    let output = inputs
        .iter()
        .fold(node.fact(inputs[0]), |output, &input| output.broadcast(&node.fact(input)));
    call(inputs).returns(output)
}

/// As Adds, which passes fuse: older exporters write a residual as a Sum.
fn sum(node: &mut Reader, is_mean: bool) -> Result<Lowered> {
    let terms = node.variadic()?;
    let sum = terms[1..].iter().fold(terms[0], |sum, &term| node.plus(sum, term));
    let y = if is_mean { node.scaled(sum, (terms.len() as f64).recip()) } else { sum };
    node.gives(y)
}

fn clip(node: &mut Reader) -> Result<Lowered> {
    let (x, min, max) =
        (node.input(0)?, node.moved_input("min", 11, 1)?, node.moved_input("max", 11, 2)?);
    Clip { x, min, max }.returns(node.fact(x).like())
}

fn is_inf(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    let (negative, positive) =
        (node.flag("detect_negative", true)?, node.flag("detect_positive", true)?);
    IsInf { x, negative, positive }.returns(node.fact(x).with_element(Element::Bool))
}

fn is_nan(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    Call::IsNan(x).returns(node.fact(x).with_element(Element::Bool))
}

fn where_(node: &mut Reader) -> Result<Lowered> {
    let [condition, x, y] = node.inputs()?;
    let output = node.fact(x).broadcast(&node.fact(y)).broadcast(&node.fact(condition));
    let values = || {
        let [condition, x, y] =
            [condition, x, y].map(|id| broadcast_values(&node.fact(id), &output));
        let pick = |(condition, (x, y)): (Dim, _)| {
            condition.known().map_or(Dim::UNKNOWN, |c| if c != 0 { x } else { y })
        };
        Some(condition?.into_iter().zip(x?.into_iter().zip(y?)).map(pick).collect())
    };
    Where { condition, x, y }.returns(output.like().with_values(values()))
}
