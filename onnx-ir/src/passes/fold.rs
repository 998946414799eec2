//! Puts what inference knows to use: shape arithmetic becomes constants, and nodes that do nothing
//! go.

use std::collections::HashMap;

use crate::{Arg, Graph, Node, Tensor, ValueId, Values};

pub fn fold(graph: &mut Graph, values: &mut Values) {
    let mut aliases = HashMap::new();
    graph.for_each_graph(&mut |graph| {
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

/// The input that the node returns as it is.
fn passed_through(node: &Node, output: ValueId, values: &Values) -> Option<ValueId> {
    match (node.call.function, &node.call.args[..]) {
        ("identity", &[Arg::Value(x)]) => Some(x),
        // The narrowing concerns only the 8-bit floats, which it changes even in a cast to their
        // own type.
        ("cast", &[Arg::Value(x), Arg::Element(to), _]) => {
            (values[x].fact.element == Some(to) && (to.bits() > 8 || !to.is_float())).then_some(x)
        }
        // Their other arguments only say which shape to give.
        ("reshape", &[Arg::Value(x), _, _]) | ("flatten" | "expand", &[Arg::Value(x), _]) => {
            values[x].fact.same_shape(&values[output].fact).then_some(x)
        }
        ("concat", [Arg::Values(parts), _axis]) if parts.len() == 1 => Some(parts[0]),
        _ => None,
    }
}

/// Exporters compute `[batch, length, 12, 64]` from a shape, where the constant `[0, 0, 12, 64]`
/// says the same.
fn fix_reshape_target(node: &mut Node, values: &mut Values) -> Option<()> {
    let ("reshape", [Arg::Value(x), Arg::Value(target), Arg::Bool(allow_zero)]) =
        (node.call.function, &mut node.call.args[..])
    else {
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
