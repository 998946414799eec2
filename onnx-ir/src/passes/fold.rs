//! Puts what inference knows to use: shape arithmetic becomes constants, an If whose condition is known
//! becomes its branch, and nodes that do nothing go.

use std::collections::HashMap;
use std::mem;

use onnx_model_ops::{Cast, Concat, Expand, Flatten, If, Reshape};

use crate::{Call, Graph, Node, Tensor, ValueId, Values};

pub fn fold(graph: &mut Graph, values: &mut Values) {
    let mut aliases = HashMap::new();
    graph.for_each_graph(&mut |graph| {
        take_known_branches(graph, values, &mut aliases);
        graph.nodes.retain_mut(|node| {
            let &[Some(output)] = &node.outputs[..] else { return true };
            if let Some(input) = passed_through(node, output, values) {
                aliases.insert(output, aliases.get(&input).copied().unwrap_or(input));
            } else if let Some(tensor) = values[output].fact.to_tensor() {
                values.set_constant(output, tensor, false);
            } else {
                fix_reshape_target(node, values);
                return true;
            }
            false
        });
    });
    graph.rename(&|mut id| {
        // A subgraph was folded before the graph around it, so its aliases may have aliases.
        while let Some(&original) = aliases.get(&id) {
            id = original;
        }
        id
    });
}

fn take_known_branches(
    graph: &mut Graph,
    values: &Values,
    aliases: &mut HashMap<ValueId, ValueId>,
) {
    for mut node in mem::take(&mut graph.nodes) {
        if let Call::If(If { condition, then, otherwise }) = &mut node.call
            && let Some(holds) = values[*condition].fact.truth()
        {
            let branch = mem::take(if holds { then } else { otherwise });
            let pairs = node.outputs.iter().zip(branch.outputs);
            aliases.extend(pairs.filter_map(|(&own, inner)| Some((own?, inner))));
            graph.nodes.extend(branch.nodes);
        } else {
            graph.nodes.push(node);
        }
    }
}

/// The input that the node returns as it is.
fn passed_through(node: &Node, output: ValueId, values: &Values) -> Option<ValueId> {
    match node.call {
        Call::Identity(x) => Some(x),
        // The narrowing concerns only the 8-bit floats, which it changes even in a cast to their
        // own type.
        Call::Cast(Cast { x, to, narrowing: _ }) => {
            (values[x].fact.element == Some(to) && (to.bits() > 8 || !to.is_float())).then_some(x)
        }
        // Their other fields only say which shape to give.
        Call::Reshape(Reshape { x, target: _, allow_zero: _ })
        | Call::Flatten(Flatten { x, axis: _ })
        | Call::Expand(Expand { x, shape: _ }) => {
            values[x].fact.same_shape(&values[output].fact).then_some(x)
        }
        Call::Concat(Concat { ref inputs, axis: _ }) if inputs.len() == 1 => {
            inputs.first().copied()
        }
        _ => None,
    }
}

/// Exporters compute `[batch, length, 12, 64]` from a shape, where the constant `[0, 0, 12, 64]`
/// says the same.
fn fix_reshape_target(node: &mut Node, values: &mut Values) -> Option<()> {
    let Call::Reshape(Reshape { x, target, allow_zero }) = &mut node.call else {
        return None;
    };
    let dims = values[*target].fact.values().filter(|_| values[*target].fact.ints().is_none())?;
    let entry = |(axis, dim): (i64, crate::fact::Dim)| match dim.known() {
        Some(0) if *allow_zero => None,
        None => dim.same(values[*x].fact.dim(axis)).then_some(0),
        size => size,
    };
    let entries = (0..).zip(dims).map(entry).collect::<Option<_>>()?;
    (*target, *allow_zero) = (values.add_constant(Tensor::ints(entries)), false);
    Some(())
}
