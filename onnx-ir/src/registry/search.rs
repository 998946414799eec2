//! Operators that walk along an axis, to find elements or to accumulate them.

use super::normalization::along_axis;
use super::prelude::*;
use super::shape::sizes;
use super::slicing::resized;

pub const RULES: &[Rule] = &[
    rule(Onnx::ArgMax, 1, |node| arg_extreme(node, true))
        .limits("The first NaN wins. An empty axis is an error."),
    rule(Onnx::ArgMin, 1, |node| arg_extreme(node, false))
        .limits("The first NaN wins. An empty axis is an error."),
    rule(Onnx::CumProd, 26, |node| cumulative(node, true)),
    rule(Onnx::CumSum, 11, |node| cumulative(node, false)),
    rule(Onnx::Hardmax, 1, |node| along_axis(node, Call::Hardmax)),
    rule(Onnx::LogCumSumExp, 29, log_cum_sum_exp),
    rule(Onnx::NonZero, 9, non_zero),
    rule(Onnx::TopK, 1, top_k)
        .limits("The result is always sorted, and NaN counts as the greatest."),
    rule(Onnx::Unique, 11, unique).limits("All NaNs count as one value."),
];

fn arg_extreme(node: &mut Reader, largest: bool) -> Result<Lowered> {
    let (x, axis, keep_dims) = (node.input(0)?, node.int("axis", 0)?, node.flag("keepdims", true)?);
    let last = node.opset >= 12 && node.flag("select_last_index", false)?;
    let shape = node.fact(x).shape.and_then(|mut shape| {
        let axis = axis_index(axis, shape.len())?;
        shape.splice(axis..=axis, keep_dims.then(|| 1i64.into()));
        Some(shape)
    });
    ArgExtreme { x, axis, largest, last, keep_dims }.returns(Fact::new(Element::I64, shape))
}

fn cumulative(node: &mut Reader, multiplies: bool) -> Result<Lowered> {
    let [x, axis] = node.inputs()?;
    let (exclusive, reverse) = (node.flag("exclusive", false)?, node.flag("reverse", false)?);
    Cumulative { x, axis, multiplies, exclusive, reverse }.returns(node.fact(x).like())
}

fn log_cum_sum_exp(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    LogCumSumExp { x, axis: node.int("axis", 0)? }.returns(node.fact(x).like())
}

fn non_zero(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    let rank = node.fact(x).rank().map_or(Dim::UNKNOWN, Dim::from);
    Call::NonZero(x).returns(Fact::new(Element::I64, vec![rank, Dim::UNKNOWN]))
}

fn top_k(node: &mut Reader) -> Result<Lowered> {
    let (x, k, axis) =
        (node.input(0)?, node.required_moved_input("k", 10, 1)?, node.int("axis", -1)?);
    let largest = node.opset < 11 || node.flag("largest", true)?;
    if node.opset >= 11 {
        // Without it any order will do, the sorted one too.
        node.flag("sorted", true)?;
    }
    let size = sizes(&node.fact(k)).and_then(|sizes| sizes.first().copied());
    let values = resized(&node.fact(x), axis, size.unwrap_or(Dim::UNKNOWN));
    TopK { x, k, axis, largest }.returns_all([values.like(), values.with_element(Element::I64)])
}

fn unique(node: &mut Reader) -> Result<Lowered> {
    let (x, axis, sorted) = (node.input(0)?, node.get::<i64>("axis")?, node.flag("sorted", true)?);
    let list = Fact::new(Element::I64, vec![Dim::UNKNOWN]);
    let values = match axis {
        Some(axis) => resized(&node.fact(x), axis, Dim::UNKNOWN),
        None => list.with_element(node.fact(x).element),
    };
    Unique { x, axis, sorted }.returns_all([values, list.like(), list.like(), list])
}
