//! Who writes each value of a graph, and how often it is read.

use std::collections::HashMap;

use crate::{Graph, ValueId};

pub struct Index {
    /// The position of the node that writes each value.
    pub producers: HashMap<ValueId, usize>,
    pub reads: HashMap<ValueId, usize>,
}

impl Index {
    pub fn new(graph: &Graph) -> Self {
        let (mut producers, mut reads) = (HashMap::new(), HashMap::new());
        for (position, node) in graph.nodes.iter().enumerate() {
            producers.extend(node.writes().map(|id| (id, position)));
        }
        graph.reads().for_each(|id| *reads.entry(id).or_default() += 1);
        Self { producers, reads }
    }

    /// The position of the node that writes a value, if the value is read just once.
    pub fn producer_for_sole_reader(&self, id: ValueId) -> Option<usize> {
        self.producers.get(&id).copied().filter(|_| self.reads.get(&id) == Some(&1))
    }
}
