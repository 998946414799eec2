//! The optimisations, in their order. None may change a result beyond rounding.
//!
//! A pass that takes a call apart names each of its fields, so a new field stops the build here.

#[macro_use]
mod pattern;

mod batch_norm;
mod channel_terms;
mod codes;
mod dead_code;
mod distances;
mod filters;
mod fold;
mod formulas;
mod fuse;
mod hoist;
mod index;
mod phase;
mod skipping;
#[cfg(test)]
mod tests;

pub use phase::correct_phases;

use crate::{Model, Options, Result};

pub fn optimize(model: &mut Model, options: &Options) -> Result<()> {
    let Model { graph, values, cached_graphs, skipping, .. } = model;
    fold::fold(graph, values);
    graph.for_each_graph(&mut dead_code::remove);
    graph.for_each_graph(&mut |graph| codes::rearrange_first(graph, values));
    graph.for_each_graph(&mut |graph| distances::replace_scans(graph, values));
    // Some exporters put a bias ahead of a batch norm, and others a scale behind it.
    graph.for_each_graph(&mut |graph| filters::fold(graph, values));
    graph.for_each_graph(&mut |graph| batch_norm::split(graph, values));
    graph.for_each_graph(&mut |graph| filters::fold(graph, values));
    graph.for_each_graph(&mut |graph| fuse::fuse(&fuse::FUSIONS, graph, values));
    graph.for_each_graph(&mut |graph| codes::keep_blocks(graph, values));
    if !options.computes_all_tokens {
        *skipping = skipping::skip_tokens(graph, values);
    }
    graph.for_each_graph(&mut |graph| hoist::hoist(graph, values, cached_graphs));
    graph.for_each_graph(&mut |graph| channel_terms::split(graph, values));
    graph.for_each_graph(&mut |graph| formulas::join(graph, values));
    hoist::check_sizes(graph, values)
}

/// What the planner for fixed sizes wants done beforehand.
pub fn simplify(Model { graph, values, .. }: &mut Model) {
    fold::fold(graph, values);
    graph.for_each_graph(&mut dead_code::remove);
    let fusions = fuse::for_fixed_sizes();
    graph.for_each_graph(&mut |graph| fuse::fuse(&fusions, graph, values));
}
