//! Replaces groups of nodes with one call.

mod activations;
mod attention;
mod epilogue;
mod fusion;
mod images;
mod norms;
mod qdq;
mod rotary;

use fusion::Fusion::{self, Chain};
use once_cell::sync::Lazy;

use super::dead_code;
use super::index::Index;
use super::pattern::Search;
use crate::{Graph, Values};

/// Larger patterns come before those that would take a part of them.
pub static FUSIONS: Lazy<Vec<Fusion>> = Lazy::new(|| {
    let norms = [norms::layer_norm(), norms::rms_norm()];
    let layers = [
        Chain(images::group_norm),
        Chain(images::padded_conv),
        rotary::rotate_halves(),
        attention::transposed_keys(),
        attention::scaled_dot_product(),
        Chain(attention::repeated_heads),
        Chain(epilogue::scaled_integer_product),
        Chain(epilogue::addend),
        Chain(epilogue::activation),
        Chain(qdq::conv),
        Chain(qdq::mat_mul),
        Chain(qdq::output),
        Chain(qdq::elementwise),
        Chain(qdq::max_pool),
        Chain(images::conv_pair),
    ];
    norms.into_iter().chain(of_activations()).chain(layers).collect()
});

/// Those that save the planner a buffer, or let it sum integers.
pub fn for_fixed_sizes() -> Vec<Fusion> {
    let layers = [Chain(images::padded_conv), Chain(qdq::conv), Chain(qdq::mat_mul)];
    of_activations().into_iter().chain(layers).collect()
}

fn of_activations() -> [Fusion; 7] {
    [
        activations::gelu(),
        activations::gelu_tanh(),
        activations::swish(),
        activations::mish(),
        activations::hard_swish(),
        Chain(activations::clip),
        activations::hard_swish_by_clip(),
    ]
}

pub fn fuse(fusions: &[Fusion], graph: &mut Graph, values: &Values) {
    let mut index = Index::new(graph);
    for fusion in fusions {
        // The index is not updated in between. A fusion only removes reads, so the counts err on
        // the safe side.
        let mut changed = false;
        for position in 0..graph.nodes.len() {
            let search = Search { nodes: &graph.nodes, index: &index, values };
            if let Some(node) = fusion.apply(search, position) {
                graph.nodes[position] = node;
                changed = true;
            }
        }
        if changed {
            dead_code::remove(graph);
            index = Index::new(graph);
        }
    }
}
