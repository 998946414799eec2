//! Splits a batch norm into work on weights alone, which `hoist` caches, and what little is left for each run.

use super::fuse::Index;
use super::{dead_code, hoist};
use crate::{Arg, Call, Element, Graph, Node, ValueId, Values};

pub fn split(graph: &mut Graph, values: &mut Values) {
    if graph.nodes.iter().all(|node| node.call.function != "batch_norm") {
        return;
    }
    let (index, fixed) = (Index::new(graph), hoist::fixed_values(graph, values));
    let mut replacement = |node: &Node| {
        let ("batch_norm", &[Arg::Value(x), ref norm, Arg::Bool(spatial)]) = (node.call.function, &node.call.args[..])
        else {
            return None;
        };
        let is_fixed = |id: &ValueId| values.constant(*id).is_some() || fixed.contains(id);
        let has_fixed_weights = |node: &Node| node.reads()[1..].iter().all(is_fixed);
        let element = values[x].fact.element.filter(|_| has_fixed_weights(node))?;
        // Scaled weights of 16 bits could overflow or vanish.
        let can_fold = spatial && matches!(element, Element::F32 | Element::F64);
        let producer = index.producer_for_sole_reader(x).map(|position| &graph.nodes[position]);
        if let Some(conv) = producer.filter(|conv| can_fold && conv.call.function == "conv" && has_fixed_weights(conv))
        {
            return Some(folded(conv, node, norm, values));
        }
        let (terms, [factor, shift]) = pair(node, call!(batch_norm_terms(norm.clone(), element)), values);
        Some([terms, Node { call: call!(scale_channels(x, factor, shift, spatial)), ..node.clone() }])
    };
    let nodes = graph.nodes.iter().flat_map(|node| replacement(node).map_or_else(|| vec![node.clone()], Vec::from));
    graph.nodes = nodes.collect();
    dead_code::remove(graph);
}

/// A convolution whose weights and bias take in the norm. It has no epilogue yet, since fusion comes later.
fn folded(conv: &Node, node: &Node, norm: &Arg, values: &mut Values) -> [Node; 2] {
    let mut call = conv.call.clone();
    let folding = call!(batch_norm_into_filters(call.args[1].clone(), call.args[2].clone(), norm.clone()));
    let (folding, [weight, bias]) = pair(node, folding, values);
    if let Some(original) = call.args[1].value() {
        values[weight].fact = values[original].fact.like();
    }
    (call.args[1], call.args[2]) = (weight.into(), Some(bias).into());
    let operator = format!("{} + {}", conv.operator, node.operator);
    [folding, Node { name: conv.name.clone(), operator, call, outputs: node.outputs.clone() }]
}

/// A part of `node` that gives two new values.
fn pair(node: &Node, call: Call, values: &mut Values) -> (Node, [ValueId; 2]) {
    let ids = [values.add(""), values.add("")];
    (Node { call: Call { returns_list: true, ..call }, outputs: ids.map(Some).into(), ..node.clone() }, ids)
}
