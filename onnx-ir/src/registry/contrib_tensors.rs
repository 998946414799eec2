//! Plain operators of the domain `com.microsoft`, which exporters used before ONNX had them or
//! where it still has not.

use super::arrange::trilu;
use super::elementwise::unary;
use super::gather_scatter::gather_nd;
use super::linear::product;
use super::prelude::*;
use super::slicing::any_sizes;

pub const RULES: &[Rule] = &[
    rule(Onnx::MsCDist, 1, distances)
        .limits("As on ONNX Runtime's CPU, the two Euclidean metrics."),
    rule(Onnx::MsExpandDims, 1, |node| {
        let [x, axes] = node.inputs()?;
        Unsqueeze { x, axes }.returns(with_one_more_axis(&node.fact(x)))
    }),
    rule(Onnx::MsGatherND, 1, gather_nd),
    rule(Onnx::MsInverse, 1, |node| unary(node, Call::MatrixInverse)),
    rule(Onnx::MsMatMulInteger16, 1, |node| {
        let [a, b] = node.inputs()?.map(|input| node.cast(input, Element::I32));
        MatMul { a, b, epilogue: Epilogue::NONE }.returns(product(&node.fact(a), &node.fact(b)))
    }),
    rule(Onnx::MsPad, 1, |node| {
        let ([x, pads], value, mode) =
            (node.inputs()?, node.optional_input(2), node.variant("mode")?);
        Pad { x, pads, value, axes: None, mode }.returns(any_sizes(&node.fact(x)))
    }),
    rule(Onnx::MsRange, 1, range),
    rule(Onnx::MsTrilu, 1, trilu),
    rule(Onnx::MsUnfoldTensor, 1, unfold),
    rule(Onnx::MsUnique, 1, unique),
];

fn with_one_more_axis(x: &Fact) -> Fact {
    x.with_shape(x.rank().map(|rank| vec![Dim::UNKNOWN; rank + 1]))
}

fn distances(node: &mut Reader) -> Result<Lowered> {
    let [a, b] = node.inputs()?;
    let is_squared = node.choice("metric", &["sqeuclidean", "euclidean"])? == "sqeuclidean";
    let output = node.fact(a).with_shape(vec![node.fact(a).dim(0), node.fact(b).dim(0)]);
    let squares = node.first_call(Call::SquaredDistances(Pair { a, b }), output.like());
    if is_squared { node.gives(squares) } else { Call::Sqrt(squares).returns(output) }
}

fn range(node: &mut Reader) -> Result<Lowered> {
    let [start, limit] = node.inputs()?;
    let delta = node.optional_input(2).unwrap_or_else(|| {
        let one = node.constant(Tensor::int(1));
        node.cast_like(one, start)
    });
    Range { start, limit, delta, stash: Element::F32 }
        .returns(node.fact(start).with_shape(vec![Dim::UNKNOWN]))
}

fn unfold(node: &mut Reader) -> Result<Lowered> {
    let (x, axis) = (node.input(0)?, node.int("dim", -1)?);
    let (size, step) = (node.required("size")?, node.positive("step", Some(1))?);
    Unfold { x, axis, size, step }.returns(with_one_more_axis(&node.fact(x)))
}

fn unique(node: &mut Reader) -> Result<Lowered> {
    let (x, list) = (node.input(0)?, Fact::new(Element::I64, vec![Dim::UNKNOWN]));
    Call::UniqueInOrder(x).returns_all([list.with_element(node.fact(x).element), list.like(), list])
}
