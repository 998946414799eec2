//! Puts what inference knows to use: shape arithmetic becomes constants, and nodes that do nothing go.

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
    let input = match node.call.args.first()? {
        Arg::Values(ids) if ids.len() == 1 => ids[0],
        arg => arg.value()?,
    };
    let (before, after) = (&values[input].fact, &values[output].fact);
    let changes_nothing = match node.call.function {
        "identity" => true,
        // A cast of an 8-bit float to its own type still saturates.
        "cast" => before.element == after.element && after.element.is_some_and(|to| to.bits() > 8 || !to.is_float()),
        "reshape" | "flatten" | "expand" => before.same_shape(after),
        "concat" => matches!(&node.call.args[0], Arg::Values(ids) if ids.len() == 1),
        _ => false,
    };
    changes_nothing.then_some(input)
}

/// Exporters compute `[batch, length, 12, 64]` from a shape, where the constant `[0, 0, 12, 64]` says the same.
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
