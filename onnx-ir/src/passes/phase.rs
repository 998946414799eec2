//! Gives the phase of a spectrum its true value, with or without the optimisations.
//!
//! ONNX has no atan2, and PyTorch's exporters spell one out that gives -π for an imaginary part of
//! zero, where PyTorch gives π. The first and the last bin of a real signal always have that part,
//! so a model would hear what it was never trained on. Other arctangents keep the meaning that the
//! file gives them.

use std::collections::HashSet;
use std::f64::consts::PI;

use onnx_model_ops::{Cast, CastLike, Pair, Phase};

use super::dead_code;
use super::index::Index;
use super::pattern::{Pattern, Search, add, any, choice, div, either, greater, less, number, sub};
use crate::{Call, Graph, Node, ValueId, Values};

pub fn correct_phases(graph: &mut Graph, values: &Values) {
    let mut spectra = HashSet::new();
    find_spectra(graph, &mut spectra);
    if !spectra.is_empty() {
        graph.for_each_graph(&mut |graph| correct(graph, values, &spectra));
    }
}

/// Adds the results of Fourier transforms, and what is only cut out of them or scaled. Whatever
/// their other fields say, these calls leave a zero of that operand a zero.
fn find_spectra(graph: &Graph, spectra: &mut HashSet<ValueId>) {
    for node in &graph.nodes {
        let is_spectrum = match &node.call {
            Call::Dft(_) | Call::Stft(_) => true,
            Call::Mul(Pair { a, b }) => spectra.contains(a) || spectra.contains(b),
            Call::Div(Pair { a: x, b: _ }) | Call::Identity(x) | Call::Neg(x) => {
                spectra.contains(x)
            }
            Call::Cast(call) => spectra.contains(&call.x),
            Call::CastLike(call) => spectra.contains(&call.x),
            Call::Flatten(call) => spectra.contains(&call.x),
            Call::Gather(call) => spectra.contains(&call.x),
            Call::Reshape(call) => spectra.contains(&call.x),
            Call::Slice(call) => spectra.contains(&call.x),
            Call::Split(call) => spectra.contains(&call.x),
            Call::Squeeze(call) => spectra.contains(&call.x),
            Call::Transpose(call) => spectra.contains(&call.x),
            Call::Unsqueeze(call) => spectra.contains(&call.x),
            _ => false,
        };
        spectra.extend(node.writes().filter(|_| is_spectrum));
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
        adds_no_axis.then(|| Node { call: Phase { real, imaginary }.into(), ..node.clone() })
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
    // A cast of what meets `x` or `y` can only be to their type.
    let constant = |value| {
        either([
            number(value),
            call!(Call::Cast(Cast { x, to: _, narrowing: _ }), x = number(value)),
            call!(Call::CastLike(CastLike { x, like: _, narrowing: _ }), x = number(value)),
        ])
    };
    let angle = || call!(Call::Atan(x), x = div(any("y"), any("x")));
    let is_above = greater(any("y"), constant(0.0));
    let on_the_left = choice(is_above, add(angle(), constant(PI)), sub(angle(), constant(PI)));
    choice(less(any("x"), constant(0.0)), on_the_left, angle())
}
