//! Arithmetic, comparison and logic, element by element.

use super::prelude::*;
use crate::fact::count;

pub const RULES: &[Rule] = &[
    rule(Abs, 1, |node| unary(node, "abs")),
    rule(Acos, 7, |node| unary(node, "acos")),
    rule(Acosh, 9, |node| unary(node, "acosh")),
    rule(Asin, 7, |node| unary(node, "asin")),
    rule(Asinh, 9, |node| unary(node, "asinh")),
    rule(Atan, 7, |node| unary(node, "atan")),
    rule(Atanh, 9, |node| unary(node, "atanh")),
    rule(BitwiseNot, 18, |node| unary(node, "bitwise_not")),
    rule(Ceil, 1, |node| unary(node, "ceil")),
    rule(Cos, 7, |node| unary(node, "cos")),
    rule(Cosh, 9, |node| unary(node, "cosh")),
    rule(Erf, 9, |node| unary(node, "erf")),
    rule(Exp, 1, |node| unary(node, "exp")),
    rule(Floor, 1, |node| unary(node, "floor")),
    rule(Log, 1, |node| unary(node, "log")),
    rule(Neg, 1, |node| unary(node, "neg")),
    rule(Not, 1, |node| unary(node, "not")),
    rule(Reciprocal, 1, |node| unary(node, "reciprocal")),
    rule(Round, 11, |node| unary(node, "round")),
    rule(Sign, 9, |node| unary(node, "sign")),
    rule(Sin, 7, |node| unary(node, "sin")),
    rule(Sinh, 9, |node| unary(node, "sinh")),
    rule(Sqrt, 1, |node| unary(node, "sqrt")),
    rule(Tan, 7, |node| unary(node, "tan")),
    rule(Add, 1, |node| arithmetic(node, "add", |a, b| a.zip(b, i64::checked_add))),
    rule(Sub, 1, |node| arithmetic(node, "sub", |a, b| a.zip(b, i64::checked_sub))),
    rule(Mul, 1, |node| arithmetic(node, "mul", |a, b| a * b)),
    rule(Div, 1, |node| arithmetic(node, "div", quotient)),
    rule(Pow, 1, |node| arithmetic(node, "pow", unknown)),
    rule(BitwiseAnd, 18, |node| arithmetic(node, "bitwise_and", unknown)),
    rule(BitwiseOr, 18, |node| arithmetic(node, "bitwise_or", unknown)),
    rule(BitwiseXor, 18, |node| arithmetic(node, "bitwise_xor", unknown)),
    rule(And, 1, |node| arithmetic(node, "bitwise_and", |a, b| a.zip(b, |a, b| Some(a & b)))),
    rule(Or, 1, |node| arithmetic(node, "bitwise_or", |a, b| a.zip(b, |a, b| Some(a | b)))),
    rule(Xor, 1, |node| arithmetic(node, "bitwise_xor", unknown)),
    rule(BitShift, 11, bit_shift),
    rule(Mod, 10, modulo),
    rule(Equal, 1, |node| comparison(node, "equal", equality)),
    rule(Greater, 1, |node| {
        comparison(node, "greater", |a, b| a.zip(b, |a, b| Some((a > b).into())))
    }),
    rule(GreaterOrEqual, 12, |node| comparison(node, "greater_or_equal", unknown)),
    rule(Less, 1, |node| comparison(node, "less", |a, b| a.zip(b, |a, b| Some((a < b).into())))),
    rule(LessOrEqual, 12, |node| comparison(node, "less_or_equal", unknown)),
    rule(Max, 1, |node| variadic(node, "max")),
    rule(Mean, 1, |node| variadic(node, "mean")),
    rule(Min, 1, |node| variadic(node, "min")),
    rule(Sum, 1, |node| variadic(node, "sum")),
    rule(Clip, 1, clip),
    rule(IsInf, 10, is_inf),
    rule(IsNaN, 9, is_nan),
    rule(Where, 9, where_),
];

/// An operator on single numbers, as far as inference follows it.
type Fold = fn(Dim, Dim) -> Dim;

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
fn stretched(operand: &Fact, output: &Fact) -> Option<Vec<Dim>> {
    let (values, len) = (operand.values()?, output.values()?.len());
    match values[..] {
        [only] => Some(vec![only; len]),
        _ => (count(output.shape.as_ref()?) == values.len().into()).then_some(values),
    }
}

fn unary(node: &mut Reader, function: &'static str) -> Result<Lowered> {
    let x = node.input(0)?;
    Call { function, args: vec![x.into()], returns_list: false }.returns(node.fact(x).like())
}

fn arithmetic(node: &mut Reader, function: &'static str, fold: Fold) -> Result<Lowered> {
    binary(node, function, None, fold)
}

fn comparison(node: &mut Reader, function: &'static str, fold: Fold) -> Result<Lowered> {
    binary(node, function, Some(Element::Bool), fold)
}

fn binary(
    node: &mut Reader,
    function: &'static str,
    element: Option<Element>,
    fold: Fold,
) -> Result<Lowered> {
    let [a, mut b] = node.inputs()?;
    // Before opset 7, B lined up with A's last axes or from `axis` on.
    if node.opset < 7
        && let (true, Some(axis)) = (node.flag("broadcast", false)?, node.get::<i64>("axis")?)
    {
        b = node.first_call(call!(align_to_axis(b, a, axis)), node.fact(b).with_shape(None));
    }
    let (left, right) = (node.fact(a), node.fact(b));
    let output = left.broadcast(&right).with_element(element.or(left.element));
    let operands = stretched(&left, &output).zip(stretched(&right, &output));
    let values = operands.map(|(a, b)| a.into_iter().zip(b).map(|(a, b)| fold(a, b)).collect());
    Call { function, args: vec![a.into(), b.into()], returns_list: false }
        .returns(output.with_values(values))
}

fn bit_shift(node: &mut Reader) -> Result<Lowered> {
    node.required::<&str>("direction")?;
    let is_left = node.choice("direction", &["LEFT", "RIGHT"])? == "LEFT";
    arithmetic(node, if is_left { "shift_left" } else { "shift_right" }, unknown)
}

fn modulo(node: &mut Reader) -> Result<Lowered> {
    let function = if node.flag("fmod", false)? { "fmod" } else { "modulo" };
    arithmetic(node, function, unknown)
}

fn variadic(node: &mut Reader, function: &'static str) -> Result<Lowered> {
    let inputs = node.variadic()?;
    let output = inputs
        .iter()
        .fold(node.fact(inputs[0]), |output, &input| output.broadcast(&node.fact(input)));
    Call { function, args: vec![inputs.into()], returns_list: false }.returns(output)
}

fn clip(node: &mut Reader) -> Result<Lowered> {
    let (x, min, max) =
        (node.input(0)?, node.moved_input("min", 11, 1)?, node.moved_input("max", 11, 2)?);
    call!(clip(x, min, max)).returns(node.fact(x).like())
}

fn is_inf(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    let (negative, positive) =
        (node.flag("detect_negative", true)?, node.flag("detect_positive", true)?);
    call!(is_inf(x, negative, positive)).returns(node.fact(x).with_element(Element::Bool))
}

fn is_nan(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    call!(is_nan(x)).returns(node.fact(x).with_element(Element::Bool))
}

fn where_(node: &mut Reader) -> Result<Lowered> {
    let [condition, x, y] = node.inputs()?;
    let output = node.fact(x).broadcast(&node.fact(y)).broadcast(&node.fact(condition));
    let values = || {
        let [condition, x, y] = [condition, x, y].map(|id| stretched(&node.fact(id), &output));
        let pick = |(condition, (x, y)): (Dim, _)| {
            condition.known().map_or(Dim::UNKNOWN, |c| if c != 0 { x } else { y })
        };
        Some(condition?.into_iter().zip(x?.into_iter().zip(y?)).map(pick).collect())
    };
    call!(where_(condition, x, y)).returns(output.like().with_values(values()))
}
