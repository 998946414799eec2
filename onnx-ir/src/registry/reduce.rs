//! Reductions along axes.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::ReduceL1, 1, |node| reduce(node, Reduction::L1, 18)),
    rule(Onnx::ReduceL2, 1, |node| reduce(node, Reduction::L2, 18)),
    rule(Onnx::ReduceLogSum, 1, |node| reduce(node, Reduction::LogSum, 18)),
    rule(Onnx::ReduceLogSumExp, 1, |node| reduce(node, Reduction::LogSumExp, 18)),
    rule(Onnx::ReduceMax, 1, |node| reduce(node, Reduction::Max, 18)),
    rule(Onnx::ReduceMean, 1, |node| reduce(node, Reduction::Mean, 18)),
    rule(Onnx::ReduceMin, 1, |node| reduce(node, Reduction::Min, 18)),
    rule(Onnx::ReduceProd, 1, |node| reduce(node, Reduction::Prod, 18)),
    rule(Onnx::ReduceSum, 1, |node| reduce(node, Reduction::Sum, 13)),
    rule(Onnx::ReduceSumSquare, 1, |node| reduce(node, Reduction::SumSquare, 18)),
];

/// `axes` has been an input since the opset `axes_moved`.
fn reduce(node: &mut Reader, reduction: Reduction, axes_moved: i64) -> Result<Lowered> {
    let (x, axes) = (node.input(0)?, node.moved_input("axes", axes_moved, 1)?);
    let keep_dims = node.flag("keepdims", true)?;
    let none_means_none = node.opset >= axes_moved && node.flag("noop_with_empty_axes", false)?;
    let shape = || {
        let shape = node.fact(x).shape?;
        let listed = axes.map_or(Some(vec![]), |axes| node.fact(axes).ints())?;
        let listed =
            listed.iter().map(|&axis| axis_index(axis, shape.len())).collect::<Option<Vec<_>>>()?;
        let is_reduced = |axis| listed.contains(&axis) || listed.is_empty() && !none_means_none;
        let dim =
            |(axis, dim)| if is_reduced(axis) { keep_dims.then(|| 1i64.into()) } else { Some(dim) };
        Some(shape.into_iter().enumerate().filter_map(dim).collect())
    };
    Reduce { x, reduction, axes, keep_dims, none_means_none }
        .returns(node.fact(x).with_shape(shape()))
}
