//! Folds a fixed factor or addend for each channel, such as a frozen batch norm, into the
//! convolution before it.
//!
//! The new weights depend on weights alone, so `hoist` caches them.

use std::collections::{HashMap, HashSet};

use super::fuse::Index;
use super::plain_conv::PlainConv;
use super::{dead_code, hoist};
use crate::fact::Fact;
use crate::{Arg, Call, Element, Graph, Node, ValueId, Values};

pub fn fold(graph: &mut Graph, values: &mut Values) {
    if graph.nodes.iter().all(|node| node.call.function != "conv") {
        return;
    }
    let (index, fixed) = (Index::new(graph), hoist::fixed_values(graph, values));
    let mut folder = Folder {
        values,
        fixed,
        plain_weights: HashSet::new(),
        convs: HashMap::new(),
        nodes: vec![],
    };
    for node in std::mem::take(&mut graph.nodes) {
        let node = folder.folded(&node).unwrap_or(node);
        if let &[Some(result)] = &node.outputs[..]
            && index.producer_for_sole_reader(result).is_some()
            && folder.can_take_more(&node)
        {
            folder.convs.insert(result, node.clone());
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
    plain_weights: HashSet<ValueId>,
    /// By their results, the convolutions that the one reader of the result may be folded into.
    convs: HashMap<ValueId, Node>,
    nodes: Vec<Node>,
}

impl Folder<'_> {
    fn is_fixed(&self, id: ValueId) -> bool {
        self.values.constant(id).is_some() || self.fixed.contains(&id)
    }

    fn can_take_more(&self, node: &Node) -> bool {
        let Some(PlainConv { weight, bias, .. }) = PlainConv::of(&node.call) else { return false };
        let is_plain =
            self.values.constant(weight).is_some() || self.plain_weights.contains(&weight);
        is_plain && bias.is_none_or(|bias| self.is_fixed(bias))
    }

    fn push(&mut self, node: Node) {
        if matches!(node.call.function, "batch_norm_into_filters" | "scale_filters") {
            self.plain_weights.extend(node.writes());
        }
        self.nodes.push(node);
    }

    /// The convolution that takes the place of `node`.
    fn folded(&mut self, node: &Node) -> Option<Node> {
        let (function @ ("add" | "mul"), &[Arg::Value(a), Arg::Value(b)]) =
            (node.call.function, &node.call.args[..])
        else {
            return None;
        };
        let (result, operand) = if self.convs.contains_key(&a) { (a, b) } else { (b, a) };
        let fits = self.is_fixed(operand)
            && is_per_channel(&self.values[operand].fact, &self.values[result].fact);
        let Node { name, operator, call, .. } = self.convs.remove(&result).filter(|_| fits)?;
        let mut conv @ PlainConv { weight, bias, .. } = PlainConv::of(&call)?;
        let numbers = self.emit(node, call!(per_filter(operand, weight)));
        let combined = |bias: ValueId| Call {
            function,
            args: vec![bias.into(), numbers.into()],
            returns_list: false,
        };
        let bias = bias.map(|bias| self.emit(node, combined(bias)));
        if function == "mul" {
            let scaled = self.emit(node, call!(scale_filters(weight, numbers)));
            self.values[scaled].fact = self.values[weight].fact.like();
            (conv.weight, conv.bias) = (scaled, bias);
        } else {
            conv.bias = bias.or(Some(numbers));
        }
        let operator = format!("{operator} + {}", node.operator);
        Some(Node { name, operator, call: conv.into_call(), outputs: node.outputs.clone() })
    }

    /// Adds a part of `node` that works on weights alone.
    fn emit(&mut self, node: &Node, call: Call) -> ValueId {
        let id = self.values.add("");
        self.fixed.insert(id);
        self.push(Node { call, outputs: vec![Some(id)], ..node.clone() });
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
