//! Splits a batch norm into work on weights alone, which `hoist` caches, and what little is left
//! for each run.

use super::fuse::Index;
use super::plain_conv::PlainConv;
use super::{dead_code, hoist};
use crate::{Arg, Call, Element, Graph, Node, ValueId, Values};

pub fn split(graph: &mut Graph, values: &mut Values) {
    if graph.nodes.iter().all(|node| node.call.function != "batch_norm") {
        return;
    }
    let (index, fixed) = (Index::new(graph), hoist::fixed_values(graph, values));
    let mut replacement = |node: &Node| {
        let ("batch_norm", &[Arg::Value(x), ref norm, Arg::Bool(spatial)]) =
            (node.call.function, &node.call.args[..])
        else {
            return None;
        };
        let is_fixed = |id: &ValueId| values.constant(*id).is_some() || fixed.contains(id);
        let has_fixed_weights = |node: &Node| node.reads()[1..].iter().all(is_fixed);
        let element = values[x].fact.element.filter(|_| has_fixed_weights(node))?;
        // Scaled weights of 16 bits could overflow or vanish.
        let can_fold = spatial && matches!(element, Element::F32 | Element::F64);
        let producer = index.producer_for_sole_reader(x).map(|position| &graph.nodes[position]);
        if let Some(producer) = producer
            && let Some(conv) = PlainConv::of(&producer.call)
            && can_fold
            && has_fixed_weights(producer)
        {
            return Some(folded(producer, conv, node, norm, values));
        }
        let (terms, [factor, shift]) =
            pair(node, call!(batch_norm_terms(norm.clone(), element)), values);
        Some([
            terms,
            Node { call: call!(scale_channels(x, factor, shift, spatial)), ..node.clone() },
        ])
    };
    let nodes = graph
        .nodes
        .iter()
        .flat_map(|node| replacement(node).map_or_else(|| vec![node.clone()], Vec::from));
    graph.nodes = nodes.collect();
    dead_code::remove(graph);
}

/// A convolution whose weights and bias take in the norm.
fn folded(
    producer: &Node,
    mut conv: PlainConv,
    node: &Node,
    norm: &Arg,
    values: &mut Values,
) -> [Node; 2] {
    let folding = call!(batch_norm_into_filters(conv.weight, conv.bias, norm.clone()));
    let (folding, [weight, bias]) = pair(node, folding, values);
    values[weight].fact = values[conv.weight].fact.like();
    (conv.weight, conv.bias) = (weight, Some(bias));
    let (name, operator) =
        (producer.name.clone(), format!("{} + {}", producer.operator, node.operator));
    [folding, Node { name, operator, call: conv.into_call(), outputs: node.outputs.clone() }]
}

/// A part of `node` that gives two new values.
fn pair(node: &Node, call: Call, values: &mut Values) -> (Node, [ValueId; 2]) {
    let ids = [values.add(""), values.add("")];
    (
        Node {
            call: Call { returns_list: true, ..call },
            outputs: ids.map(Some).into(),
            ..node.clone()
        },
        ids,
    )
}
