//! Removes the nodes that no output depends on.

use std::collections::HashSet;

use crate::Graph;

pub fn remove(graph: &mut Graph) {
    let mut live: HashSet<_> = graph.outputs.iter().copied().collect();
    graph.nodes.reverse();
    graph.nodes.retain(|node| {
        let is_live = node.writes().any(|id| live.contains(&id));
        if is_live {
            live.extend(node.reads());
        }
        is_live
    });
    graph.nodes.reverse();
}
