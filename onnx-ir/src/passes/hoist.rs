//! Gathers the work that depends on weights alone into a subgraph, whose results the runtime keeps.

use std::collections::HashSet;
use std::mem;

use onnx_model_ops::Cached;

use crate::{Call, Graph, Node, Result, ValueId, Values, limits};

/// Each graph gets a subgraph of its own, since the work of a branch that is never taken may fail.
pub fn hoist(graph: &mut Graph, values: &Values, cached_graphs: &mut usize) {
    let mut fixed = fixed_values(graph, values);
    let is_fixed = |node: &Node| node.writes().any(|id| fixed.contains(&id));
    let (nodes, rest): (Vec<_>, Vec<_>) =
        mem::take(&mut graph.nodes).into_iter().partition(is_fixed);
    graph.nodes = rest;
    let outputs: Vec<_> = graph.reads().filter(|id| fixed.remove(id)).collect();
    if nodes.is_empty() {
        return;
    }

    let results = outputs.iter().copied().map(Some).collect();
    let call =
        Cached { slot: *cached_graphs, body: Graph { inputs: vec![], nodes, outputs } }.into();
    let operator = "work on weights alone".to_owned();
    graph.nodes.insert(0, Node { name: String::new(), operator, call, outputs: results });
    *cached_graphs += 1;
}

/// The values that a graph computes from constants alone.
pub fn fixed_values(graph: &Graph, values: &Values) -> HashSet<ValueId> {
    let mut fixed = HashSet::new();
    let is_repeatable =
        |node: &&Node| !node.call.signature().is_impure && node.subgraphs().is_empty();
    for node in graph.nodes.iter().filter(is_repeatable) {
        if node.reads().iter().all(|&id| values.constant(id).is_some() || fixed.contains(&id)) {
            fixed.extend(node.writes());
        }
    }
    fixed
}

/// The import computes no large constant. But if the main graph needs one that is too large, every
/// run would fail.
pub fn check_sizes(graph: &Graph, values: &Values) -> Result<()> {
    let cached = graph.nodes.iter().filter(|node| matches!(node.call, Call::Cached(_)));
    for node in cached.flat_map(Node::subgraphs).flat_map(|graph| &graph.nodes) {
        let mut shapes = node.writes().filter_map(|id| values[id].fact.sizes());
        let checked = shapes.try_for_each(|shape| limits::check_computed_constant(&shape));
        checked
            .map_err(|error| error.within(format!("node {:?} ({})", node.name, node.operator)))?;
    }
    Ok(())
}
