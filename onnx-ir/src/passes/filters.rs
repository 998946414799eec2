//! Folds a fixed factor or addend for each channel, such as a frozen batch norm, into the
//! convolution before it.
//!
//! The new weights depend on weights alone, so `hoist` caches them.

use std::collections::{HashMap, HashSet};

use onnx_model_ops::{Conv, ConvLayer, Pair, PerFilter, ScaleFilters};

use super::index::Index;
use super::{dead_code, hoist};
use crate::fact::Fact;
use crate::{Call, Element, Graph, Node, ValueId, Values};

/// Each fold lengthens the convolution's label and may scale a copy of its weights, so a long chain
/// of them would take quadratic memory.
const MAX_FOLDS: usize = 8;

pub fn fold(graph: &mut Graph, values: &mut Values) {
    if !graph.nodes.iter().any(|node| matches!(node.call, Call::Conv(_))) {
        return;
    }
    let (index, fixed) = (Index::new(graph), hoist::fixed_values(graph, values));
    let mut folder = Folder {
        values,
        fixed,
        float_weights: HashSet::new(),
        convs: HashMap::new(),
        nodes: vec![],
    };
    for node in std::mem::take(&mut graph.nodes) {
        let (node, folds) = folder.folded(&node).unwrap_or((node, 0));
        if let &[Some(result)] = &node.outputs[..]
            && folds < MAX_FOLDS
            && index.producer_for_sole_reader(result).is_some()
            && folder.can_take_more(&node)
        {
            folder.convs.insert(result, (node.clone(), folds));
        }
        folder.push(node);
    }
    graph.nodes = folder.nodes;
    dead_code::remove(graph);
}

struct Folder<'a> {
    values: &'a mut Values,
    fixed: HashSet<ValueId>,
    /// Computed weights that are plain floats. Dequantised ones are not, and have fusions of their
    /// own.
    float_weights: HashSet<ValueId>,
    /// By their results, the convolutions that the one reader of the result may be folded into,
    /// and how many nodes each has taken in.
    convs: HashMap<ValueId, (Node, usize)>,
    nodes: Vec<Node>,
}

impl Folder<'_> {
    fn is_fixed(&self, id: ValueId) -> bool {
        self.values.constant(id).is_some() || self.fixed.contains(&id)
    }

    fn can_take_more(&self, node: &Node) -> bool {
        let Call::Conv(Conv { x: _, ref layer }) = node.call else { return false };
        let &ConvLayer { weight, bias, window: _, groups: _, ref epilogue } = layer;
        let is_plain =
            self.values.constant(weight).is_some() || self.float_weights.contains(&weight);
        // An addend or an activation would come between the weights and the next node.
        is_plain && epilogue.is_none() && bias.is_none_or(|bias| self.is_fixed(bias))
    }

    fn push(&mut self, node: Node) {
        if matches!(node.call, Call::BatchNormIntoFilters(_) | Call::ScaleFilters(_)) {
            self.float_weights.extend(node.writes());
        }
        self.nodes.push(node);
    }

    /// The convolution that takes the place of `node`, and how many nodes it has then taken in.
    fn folded(&mut self, node: &Node) -> Option<(Node, usize)> {
        let (Call::Add(Pair { a, b }) | Call::Mul(Pair { a, b })) = node.call else { return None };
        let (result, operand) = if self.convs.contains_key(&a) { (a, b) } else { (b, a) };
        let fits = self.is_fixed(operand)
            && is_per_channel(&self.values[operand].fact, &self.values[result].fact);
        let (producer, folds) = self.convs.remove(&result).filter(|_| fits)?;
        let Call::Conv(Conv { x, mut layer }) = producer.call.clone() else { return None };
        let weight = layer.weight;
        let numbers = self.emit(node, PerFilter { operand, weight });
        let bias = layer.bias.map(|bias| Pair { a: bias, b: numbers });
        if let Call::Mul(_) = node.call {
            layer.bias = bias.map(|bias| self.emit(node, Call::Mul(bias)));
            layer.weight = self.emit(node, ScaleFilters { weight, factors: numbers });
            self.values[layer.weight].fact = self.values[weight].fact.like();
        } else {
            layer.bias = Some(bias.map_or(numbers, |bias| self.emit(node, Call::Add(bias))));
        }
        Some((producer.followed_by(node, Conv { x, layer }.into()), folds + 1))
    }

    /// Adds a part of `node` that works on weights alone.
    fn emit(&mut self, node: &Node, call: impl Into<Call>) -> ValueId {
        let id = self.values.add("");
        self.fixed.insert(id);
        self.push(node.part(call, &[id]));
        id
    }
}

/// Whether the operand has one number in all, or one for each channel of the images. Scaled weights
/// of 16 bits could overflow or vanish, so only `f32` counts.
fn is_per_channel(operand: &Fact, images: &Fact) -> bool {
    let (Some(shape), Some(rank)) = (&operand.shape, images.rank()) else { return false };
    let Some(first_axis) = rank.checked_sub(shape.len()) else { return false };
    [operand.element, images.element] == [Some(Element::F32); 2]
        && (first_axis..)
            .zip(shape)
            .all(|(axis, size)| size.known() == Some(1) || axis == 1 && size.same(images.dim(1)))
}
