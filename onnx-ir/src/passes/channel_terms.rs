//! Splits a norm over channels into a node that finds its terms, and the plain arithmetic that
//! applies them.
//!
//! The arithmetic can then join a formula with whatever follows it, such as an activation.

use crate::{Arg, Call, Element, Graph, Node, Values};

pub fn split(graph: &mut Graph, values: &mut Values) {
    let nodes = graph
        .nodes
        .iter()
        .flat_map(|node| parts(node, values).unwrap_or_else(|| vec![node.clone()]));
    graph.nodes = nodes.collect();
}

fn parts(node: &Node, values: &mut Values) -> Option<Vec<Node>> {
    let x = node
        .call
        .args
        .first()?
        .value()
        .filter(|&x| values[x].fact.element == Some(Element::F32))?;
    let (call, functions): (_, &[_]) = match (node.call.function, &node.call.args[..]) {
        ("scale_channels", _) => {
            (Call { function: "scale_channels_terms", ..node.call.clone() }, &["mul", "add"])
        }
        ("instance_norm", _) => {
            (Call { function: "instance_norm_terms", ..node.call.clone() }, &["sub", "mul", "add"])
        }
        ("group_normalization", [args @ .., stash]) if is_single_precision(stash) => (
            Call { function: "group_norm_terms", args: args.into(), returns_list: true },
            &["sub", "mul", "add"],
        ),
        _ => return None,
    };
    let mut new_value = || {
        let id = values.add("");
        values[id].fact.element = Some(Element::F32);
        id
    };
    let terms = Vec::from_iter(functions.iter().map(|_| new_value()));
    let outputs = terms.iter().copied().map(Some).collect();
    let mut parts =
        vec![Node { call: Call { returns_list: true, ..call }, outputs, ..node.clone() }];
    let mut so_far = x;
    for (&function, term) in functions.iter().zip(terms) {
        let call = Call { function, args: vec![so_far.into(), term.into()], returns_list: false };
        so_far = new_value();
        parts.push(Node { call, outputs: vec![Some(so_far)], ..node.clone() });
    }
    parts.last_mut()?.outputs.clone_from(&node.outputs);
    Some(parts)
}

fn is_single_precision(stash: &Arg) -> bool {
    [None, Some(Element::F32)].map(Arg::from).contains(stash)
}
