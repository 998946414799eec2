//! A Scan that takes the squared distance to one row after another, as skl2onnx writes it for nearest
//! neighbours and for kernels, becomes one call.

use onnx_model_ops::{Pair, Reduce, Reduction, Scan, ScanOutput};

use super::dead_code;
use crate::{Call, Graph, Node, Values};

pub fn replace_scans(graph: &mut Graph, values: &Values) {
    let replaced = |node: Node| as_distances(&node, values).unwrap_or_else(|| vec![node]);
    graph.nodes = graph.nodes.drain(..).flat_map(replaced).collect();
    dead_code::remove(graph);
}

fn as_distances(node: &Node, values: &Values) -> Option<Vec<Node>> {
    let Call::Scan(Scan { initial, inputs, axes, reversed, body, outputs }) = &node.call else {
        return None;
    };
    let ([points], [rows], [0], [false]) = (&initial[..], &inputs[..], &axes[..], &reversed[..])
    else {
        return None;
    };
    let [ScanOutput { axis: 0, prepends: false, element: _, shape: _ }] = outputs[..] else {
        return None;
    };
    let ([carried, row], [subtraction, sum]) = (&body.inputs[..], &body.nodes[..]) else {
        return None;
    };
    let Call::Sub(Pair { a, b }) = &subtraction.call else { return None };
    let Call::Reduce(Reduce {
        x,
        reduction: Reduction::SumSquare,
        axes: Some(summed),
        keep_dims: false,
        none_means_none: _,
    }) = sum.call
    else {
        return None;
    };
    let [Some(same_points), Some(distances)] = node.outputs[..] else { return None };
    let [of_points, of_rows] = [points, rows].map(|&id| &values[id].fact);
    let [(1..), width] = of_rows.sizes()?[..] else { return None };
    let fits = ([a, b] == [carried, row] || [b, a] == [carried, row])
        && subtraction.outputs == [Some(x)]
        && body.outputs == [*carried, sum.outputs[0]?]
        && matches!(values[summed].fact.ints()?[..], [1 | -1])
        && (of_points.rank(), of_points.dim(1)) == (Some(2), width.into())
        && of_points.element == of_rows.element
        && of_rows.holds_floats();
    fits.then(|| {
        let all_at_once = Call::SquaredDistances(Pair { a: *rows, b: *points });
        vec![
            node.part(Call::Identity(*points), &[same_points]),
            node.part(all_at_once, &[distances]),
        ]
    })
}
