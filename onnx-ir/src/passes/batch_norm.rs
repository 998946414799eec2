//! Splits a batch norm into work on weights alone, which `hoist` caches, and what little is left
//! for each run.

use onnx_model_ops::*;

use super::index::Index;
use super::{dead_code, hoist};
use crate::{Call, Graph, Node, ValueId, Values};

pub fn split(graph: &mut Graph, values: &mut Values) {
    if !graph.nodes.iter().any(|node| matches!(node.call, Call::BatchNorm(_))) {
        return;
    }
    let (index, fixed) = (Index::new(graph), hoist::fixed_values(graph, values));
    let mut replacement = |node: &Node| {
        let Call::BatchNorm(BatchNorm { x, ref norm, spatial }) = node.call else { return None };
        let is_fixed = |id: &ValueId| values.constant(*id).is_some() || fixed.contains(id);
        let NormWeights { scale, bias, mean, variance, epsilon: _ } = norm;
        let has_fixed_weights = [scale, bias, mean, variance].into_iter().all(is_fixed);
        let element = values[x].fact.element.filter(|_| has_fixed_weights)?;
        let norm = norm.clone();
        // Scaled weights of 16 bits could overflow or vanish.
        if spatial
            && matches!(element, Element::F32 | Element::F64)
            && let Some(producer) = index.producer_for_sole_reader(x).map(|at| &graph.nodes[at])
            && let Call::Conv(Conv { x, layer }) = producer.call.clone()
            && let ConvLayer { weight, bias, window, groups, epilogue } = layer
            // An addend or an activation would come between the weights and the norm.
            && epilogue.is_none()
            && bias.iter().chain([&weight]).all(is_fixed)
        {
            let folded = [values.add(""), values.add("")];
            values[folded[0]].fact = values[weight].fact.like();
            let folding = node.part(BatchNormIntoFilters { weight, bias, norm }, &folded);
            let layer =
                ConvLayer { weight: folded[0], bias: Some(folded[1]), window, groups, epilogue };
            return Some(vec![folding, producer.followed_by(node, Conv { x, layer }.into())]);
        }
        let terms @ [factor, shift] = [values.add(""), values.add("")];
        let call = ScaleChannels { x, factor, shift, spatial }.into();
        Some(vec![
            node.part(BatchNormTerms { norm, element }, &terms),
            Node { call, ..node.clone() },
        ])
    };
    let nodes = graph.nodes.iter().flat_map(|node| replacement(node).unwrap_or(vec![node.clone()]));
    graph.nodes = nodes.collect();
    dead_code::remove(graph);
}
