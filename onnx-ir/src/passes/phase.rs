//! Gives the phase of a spectrum its true value, with or without the optimisations.
//!
//! ONNX has no atan2, and PyTorch's exporters spell one out that gives -π for an imaginary part of
//! zero, where PyTorch gives π. The first and the last bin of a real signal always have that part,
//! so a model would hear what it was never trained on. Other arctangents keep the meaning that the
//! file gives them.

use std::collections::HashSet;
use std::f64::consts::PI;

use super::dead_code;
use super::fuse::pattern::{Index, Pattern, Search, any, number, op, op_where};
use crate::{Graph, Node, ValueId, Values};

/// The functions through which a zero of the first operand stays one.
const KEEP_ZEROS: [&str; 14] = [
    "cast",
    "cast_like",
    "div",
    "flatten",
    "gather",
    "identity",
    "mul",
    "neg",
    "reshape",
    "slice",
    "split",
    "squeeze",
    "transpose",
    "unsqueeze",
];

pub fn correct_phases(graph: &mut Graph, values: &Values) {
    let mut spectra = HashSet::new();
    find_spectra(graph, &mut spectra);
    if !spectra.is_empty() {
        graph.for_each_graph(&mut |graph| correct(graph, values, &spectra));
    }
}

/// Adds the results of Fourier transforms, and what is only cut out of them or scaled.
fn find_spectra(graph: &Graph, spectra: &mut HashSet<ValueId>) {
    for node in &graph.nodes {
        let function = node.call.function;
        let reads_spectrum = |arg: &crate::Arg| arg.value().is_some_and(|id| spectra.contains(&id));
        let mut operands = node.call.args.iter().take(if function == "mul" { 2 } else { 1 });
        if matches!(function, "dft" | "stft")
            || operands.any(reads_spectrum) && KEEP_ZEROS.contains(&function)
        {
            spectra.extend(node.writes());
        }
        node.subgraphs().into_iter().for_each(|graph| find_spectra(graph, spectra));
    }
}

fn correct(graph: &mut Graph, values: &Values, spectra: &HashSet<ValueId>) {
    let (index, pattern) = (Index::new(graph), spelled_out_atan2());
    let search = Search { nodes: &graph.nodes, index: &index, values };
    let corrected = |node: &Node| {
        let found = search.all_matches(&pattern, node.writes().next()?).pop()?;
        let (imaginary, real) = (found.get("y").filter(|y| spectra.contains(y))?, found.get("x")?);
        let adds_no_axis = found
            .numbers
            .iter()
            .all(|&id| values[id].fact.rank() <= values[real].fact.rank().or(Some(0)));
        adds_no_axis.then(|| Node { call: call!(phase(real, imaginary)), ..node.clone() })
    };
    let corrections = Vec::from_iter(graph.nodes.iter().map(corrected));
    if corrections.iter().any(Option::is_some) {
        for (node, correction) in graph.nodes.iter_mut().zip(corrections) {
            correction.into_iter().for_each(|correction| *node = correction);
        }
        dead_code::remove(graph);
    }
}

/// `where(x < 0, where(y > 0, atan(y / x) + π, atan(y / x) - π), atan(y / x))`
fn spelled_out_atan2() -> Pattern {
    // A cast beside `x` or `y` can only be to their type.
    let cast = |function, value| op_where(function, [number(value)], |_, _| true);
    let constant =
        |value| Pattern::Either(vec![number(value), cast("cast", value), cast("cast_like", value)]);
    let angle = || op("atan", [op("div", [any("y"), any("x")])]);
    let turned = |function| op(function, [angle(), constant(PI)]);
    let on_the_left =
        op("where_", [op("greater", [any("y"), constant(0.0)]), turned("add"), turned("sub")]);
    op("where_", [op("less", [any("x"), constant(0.0)]), on_the_left, angle()])
}
