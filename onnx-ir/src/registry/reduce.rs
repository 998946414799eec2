//! Reductions along axes.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(ReduceL1, 1, |node| reduce(node, record!(Reduction::L1), 18)),
    rule(ReduceL2, 1, |node| reduce(node, record!(Reduction::L2), 18)),
    rule(ReduceLogSum, 1, |node| reduce(node, record!(Reduction::LogSum), 18)),
    rule(ReduceLogSumExp, 1, |node| reduce(node, record!(Reduction::LogSumExp), 18)),
    rule(ReduceMax, 1, |node| reduce(node, record!(Reduction::Max), 18)),
    rule(ReduceMean, 1, |node| reduce(node, record!(Reduction::Mean), 18)),
    rule(ReduceMin, 1, |node| reduce(node, record!(Reduction::Min), 18)),
    rule(ReduceProd, 1, |node| reduce(node, record!(Reduction::Prod), 18)),
    rule(ReduceSum, 1, |node| reduce(node, record!(Reduction::Sum), 13)),
    rule(ReduceSumSquare, 1, |node| reduce(node, record!(Reduction::SumSquare), 18)),
];

/// `axes` has been an input since the opset `axes_moved`.
fn reduce(node: &mut Reader, reduction: Arg, axes_moved: i64) -> Result<Lowered> {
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
    call!(reduce(x, reduction, axes, keep_dims, none_means_none))
        .returns(node.fact(x).with_shape(shape()))
}
