//! Sorts nodes so that each comes after those that it reads. The spec asks files for that, but not
//! all comply.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::iter::successors;

use crate::onnx_graph::OnnxNode;
use crate::{Result, ValueId};

/// Keeps the file's order wherever it is possible.
pub fn sorted(nodes: Vec<OnnxNode>) -> Result<Vec<OnnxNode>> {
    let producers: HashMap<ValueId, usize> = (nodes.iter().enumerate())
        .flat_map(|(index, node)| node.outputs.iter().flatten().map(move |&id| (id, index)))
        .collect();
    let mut consumers = vec![Vec::new(); nodes.len()];
    let mut awaited = vec![0usize; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        for &producer in reads(node).iter().filter_map(|id| producers.get(id)) {
            consumers[producer].push(index);
            awaited[index] += 1;
        }
    }

    let mut ready: BinaryHeap<_> =
        (0..nodes.len()).filter(|&index| awaited[index] == 0).map(Reverse).collect();
    let mut left: Vec<_> = nodes.into_iter().map(Some).collect();
    let mut sorted = Vec::with_capacity(left.len());
    while let Some(Reverse(index)) = ready.pop() {
        sorted.extend(left[index].take());
        for &consumer in &consumers[index] {
            awaited[consumer] -= 1;
            if awaited[consumer] == 0 {
                ready.push(Reverse(consumer));
            }
        }
    }
    // Each node that is left waits for another one, so going back from any of them ends up in a
    // cycle.
    let waiting = |index: usize| Some((index, left[index].as_ref()?));
    let awaited = |&(_, node): &(_, &OnnxNode)| {
        reads(node).iter().find_map(|id| waiting(*producers.get(id)?))
    };
    let mut seen = HashSet::new();
    match successors((0..left.len()).find_map(waiting), awaited)
        .find(|(index, _)| !seen.insert(*index))
    {
        Some((_, node)) => {
            bail!("the graph has a cycle: node {:?} depends on its own result", node.name)
        }
        None => Ok(sorted),
    }
}

fn reads(node: &OnnxNode) -> Vec<ValueId> {
    let mut ids: Vec<_> = node.inputs.iter().flatten().copied().collect();
    for graph in node.subgraphs() {
        ids.extend(graph.nodes.iter().flat_map(reads).chain(graph.outputs.iter().copied()));
    }
    ids
}
