//! Gathers the work that depends on weights alone into a subgraph, whose results the runtime keeps.

use std::collections::HashSet;
use std::mem;

use crate::{Call, Graph, Node, ValueId, Values};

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
    let call = Call {
        returns_list: true,
        ..call!(cached(*cached_graphs, Graph { inputs: vec![], nodes, outputs }))
    };
    let node = Node {
        name: String::new(),
        operator: "work on weights alone".to_owned(),
        call,
        outputs: results,
    };
    graph.nodes.insert(0, node);
    *cached_graphs += 1;
}

/// The values that a graph computes from constants alone.
pub fn fixed_values(graph: &Graph, values: &Values) -> HashSet<ValueId> {
    let mut fixed = HashSet::new();
    for node in graph.nodes.iter().filter(|node| is_repeatable(node)) {
        if node.reads().iter().all(|&id| values.constant(id).is_some() || fixed.contains(&id)) {
            fixed.extend(node.writes());
        }
    }
    fixed
}

/// Functions that draw random numbers say so in their names, and the user's own may do anything.
fn is_repeatable(node: &Node) -> bool {
    !node.call.function.starts_with("random")
        && node.call.function != "supplied"
        && node.subgraphs().is_empty()
}
