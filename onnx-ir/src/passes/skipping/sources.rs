//! What each value is computed from.

use std::collections::{HashMap, HashSet};

use onnx_model_ops::AttentionRole;

use super::attention::Attention;
use crate::passes::hoist::fixed_values;
use crate::{Call, Graph, ValueId, Values};

pub struct Sources {
    /// Those that follow from constants alone.
    fixed: HashSet<ValueId>,
    /// A bit for each input whose numbers reach the value. Its sizes do not count.
    inputs: HashMap<ValueId, u64>,
    /// Those of the first attention whose masks follow from an input.
    pub masks: Option<Vec<(ValueId, AttentionRole)>>,
    mask_inputs: u64,
    /// The values that the numbers of that attention's result reach.
    attended: HashSet<ValueId>,
    /// The positions of the nodes that its masks need.
    pub before_masks: HashSet<usize>,
}

impl Sources {
    pub fn new(graph: &Graph, values: &Values) -> Self {
        let bits = graph.inputs.iter().enumerate().map(|(at, &id)| (id, 1 << at.min(63)));
        let mut sources = Self {
            fixed: fixed_values(graph, values),
            inputs: bits.collect(),
            masks: None,
            mask_inputs: 0,
            attended: HashSet::new(),
            before_masks: HashSet::new(),
        };
        for node in
            graph.nodes.iter().filter(|node| !matches!(node.call, Call::Shape(_) | Call::Size(_)))
        {
            let reads = node.reads();
            let bits = sources.inputs_of(reads.iter().copied());
            sources.inputs.extend(node.writes().map(|id| (id, bits)));
            let mut is_attended = reads.iter().any(|id| sources.attended.contains(id));
            if sources.masks.is_none()
                && let Some(attention) = Attention::of(node, values)
            {
                sources.mask_inputs = sources.inputs_of(attention.masks().map(|(id, _)| id));
                is_attended = sources.mask_inputs != 0;
                sources.masks = is_attended.then(|| attention.masks().collect());
            }
            sources.attended.extend(node.writes().filter(|_| is_attended));
        }
        let mut needed: HashSet<_> = sources.masks.iter().flatten().map(|&(id, _)| id).collect();
        for (position, node) in graph.nodes.iter().enumerate().rev() {
            if node.writes().any(|id| needed.contains(&id)) {
                needed.extend(node.reads());
                sources.before_masks.insert(position);
            }
        }
        sources
    }

    fn inputs_of(&self, ids: impl Iterator<Item = ValueId>) -> u64 {
        ids.filter_map(|id| self.inputs.get(&id)).fold(0, |all, bits| all | bits)
    }

    pub fn is_fixed(&self, id: ValueId, values: &Values) -> bool {
        values.constant(id).is_some() || self.fixed.contains(&id)
    }

    pub fn is_attended(&self, id: ValueId) -> bool {
        self.attended.contains(&id)
    }

    /// Whether a value may say what the first masks say.
    pub fn follows_masks(&self, id: ValueId) -> bool {
        self.inputs_of([id].into_iter()) & self.mask_inputs != 0 && !self.is_attended(id)
    }
}
