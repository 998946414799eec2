//! Splits a norm over channels into a node that finds its terms, and the plain arithmetic that
//! applies them.
//!
//! The arithmetic can then join a formula with whatever follows it, such as an activation.

use onnx_model_ops::Pair;

use crate::{Call, Element, Graph, Node, ValueId, Values};

pub fn split(graph: &mut Graph, values: &mut Values) {
    let nodes = std::mem::take(&mut graph.nodes).into_iter();
    graph.nodes = nodes.flat_map(|node| parts(&node, values).unwrap_or(vec![node])).collect();
}

fn parts(node: &Node, values: &mut Values) -> Option<Vec<Node>> {
    const STEPS: [fn(Pair<ValueId>) -> Call; 3] = [Call::Sub, Call::Mul, Call::Add];
    let (x, call, steps) = match &node.call {
        Call::ScaleChannels(norm) => (norm.x, Call::ScaleChannelsTerms(norm.clone()), &STEPS[1..]),
        Call::InstanceNorm(norm) => (norm.x, Call::InstanceNormTerms(norm.clone()), &STEPS[..]),
        Call::GroupNorm(norm) if matches!(norm.stash, None | Some(Element::F32)) => {
            (norm.x, Call::GroupNormTerms(norm.clone()), &STEPS[..])
        }
        _ => return None,
    };
    values[x].fact.element.filter(|&element| element == Element::F32)?;
    let mut new_value = || {
        let id = values.add("");
        values[id].fact.element = Some(Element::F32);
        id
    };
    let terms = Vec::from_iter(steps.iter().map(|_| new_value()));
    let (mut parts, mut so_far) = (vec![node.part(call, &terms)], x);
    for (step, term) in steps.iter().zip(terms) {
        let call = step(Pair { a: so_far, b: term });
        so_far = new_value();
        parts.push(node.part(call, &[so_far]));
    }
    parts.last_mut()?.outputs.clone_from(&node.outputs);
    Some(parts)
}
