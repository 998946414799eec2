//! Joins neighbouring elementwise nodes into formulas, which take one pass over memory.
//!
//! A node joins a group if that group alone reads its result, so the group can run in the place of
//! its last node.

use std::collections::HashMap;

use onnx_model_ops::{Activate, Formula, Operation, Pair, Step, Where};

use crate::{Call, Element, Graph, Node, ValueId, Values};

/// The kernel takes eleven inputs, as many as ten steps of two operands can have.
const MAX_STEPS: usize = 10;

/// An elementwise node on floats.
struct Member {
    position: usize,
    operation: Operation,
    operands: Vec<ValueId>,
    result: ValueId,
}

pub fn join(graph: &mut Graph, values: &Values) {
    // A group is known by the position of its last node. Values that several groups or the graph's
    // caller read have none.
    let mut reading_group: HashMap<ValueId, Option<usize>> =
        graph.outputs.iter().map(|&id| (id, None)).collect();
    let mut groups: HashMap<usize, Vec<Member>> = HashMap::new();
    for (position, node) in graph.nodes.iter().enumerate().rev() {
        let group = step(position, node, values).and_then(|step| {
            let reader = reading_group.get(&step.result).copied().flatten();
            let with_room = reader.filter(|last| groups[last].len() < MAX_STEPS);
            // The kernel's results are floats, so a comparison cannot end a group.
            let last = with_room.or(values[step.result].fact.holds_floats().then_some(position))?;
            groups.entry(last).or_default().insert(0, step);
            Some(last)
        });
        for id in node.reads() {
            reading_group
                .entry(id)
                .and_modify(|known| *known = known.filter(|_| *known == group))
                .or_insert(group);
        }
    }

    let mut nodes: Vec<_> = graph.nodes.drain(..).map(Some).collect();
    for (last, steps) in groups.into_iter().filter(|(_, steps)| steps.len() > 1) {
        let members: Vec<_> = steps.iter().filter_map(|step| nodes[step.position].take()).collect();
        nodes[last] = Some(formula(&members, &steps, values));
    }
    graph.nodes = nodes.into_iter().flatten().collect();
}

/// What an elementwise call does, and to which operands.
fn operation(call: &Call, values: &Values) -> Option<(Operation, Vec<ValueId>)> {
    Some(match *call {
        Call::Abs(x) => (Operation::Abs, vec![x]),
        Call::Ceil(x) => (Operation::Ceil, vec![x]),
        Call::Cos(x) => (Operation::Cos, vec![x]),
        Call::Erf(x) => (Operation::Erf, vec![x]),
        Call::Exp(x) => (Operation::Exp, vec![x]),
        Call::Floor(x) => (Operation::Floor, vec![x]),
        Call::Log(x) => (Operation::Log, vec![x]),
        Call::Neg(x) => (Operation::Neg, vec![x]),
        Call::Reciprocal(x) => (Operation::Reciprocal, vec![x]),
        Call::Round(x) => (Operation::Round, vec![x]),
        Call::Sin(x) => (Operation::Sin, vec![x]),
        Call::Sqrt(x) => (Operation::Sqrt, vec![x]),
        Call::Add(Pair { a, b }) => (Operation::Add, vec![a, b]),
        Call::Div(Pair { a, b }) => (Operation::Div, vec![a, b]),
        Call::Equal(Pair { a, b }) => (Operation::Equal, vec![a, b]),
        Call::Less(Pair { a, b }) => (Operation::Less, vec![a, b]),
        Call::LessOrEqual(Pair { a, b }) => (Operation::LessOrEqual, vec![a, b]),
        Call::Mul(Pair { a, b }) => (Operation::Mul, vec![a, b]),
        Call::Prelu(Pair { a, b }) => (Operation::Prelu, vec![a, b]),
        Call::Sub(Pair { a, b }) => (Operation::Sub, vec![a, b]),

        Call::Greater(Pair { a, b }) => (Operation::Less, vec![b, a]),
        Call::GreaterOrEqual(Pair { a, b }) => (Operation::LessOrEqual, vec![b, a]),
        Call::Max(ref inputs) if inputs.len() == 2 => (Operation::Max, inputs.clone()),
        Call::Min(ref inputs) if inputs.len() == 2 => (Operation::Min, inputs.clone()),
        Call::Where(Where { condition, x, y }) => (Operation::Where, vec![condition, x, y]),
        Call::Activate(Activate { x, activation }) => (Operation::Activate { activation }, vec![x]),
        Call::Pow(Pair { a, b })
            if values[b].fact.rank()? <= values[a].fact.rank().unwrap_or(0) =>
        {
            (Operation::Pow { exponent: values.number(b)? }, vec![a])
        }
        _ => return None,
    })
}

fn step(position: usize, node: &Node, values: &Values) -> Option<Member> {
    let &[Some(result)] = &node.outputs[..] else { return None };
    let (operation, operands) = operation(&node.call, values)?;
    // The kernel takes booleans for numbers, so operands of the wrong type must stay out and meet
    // their error.
    let (conditions, numbers) = operands.split_at(usize::from(operation == Operation::Where));
    let element = |id: &ValueId| values[*id].fact.element;
    let common = numbers.first().and_then(element).filter(|common| common.is_float())?;
    let is_well_typed = conditions.iter().all(|id| element(id) == Some(Element::Bool))
        && numbers.iter().all(|id| element(id) == Some(common));
    is_well_typed.then_some(Member { position, operation, operands, result })
}

fn formula(members: &[Node], steps: &[Member], values: &Values) -> Node {
    let results: Vec<_> = steps.iter().map(|step| step.result).collect();
    let mut inputs = Vec::new();
    for id in steps.iter().flat_map(|step| &step.operands) {
        if !results.contains(id) && !inputs.contains(id) {
            inputs.push(*id);
        }
    }
    let position = |id: &ValueId| inputs.iter().chain(&results).position(|known| known == id);
    let renumbered = |step: &Member| Step {
        operation: step.operation,
        operands: step.operands.iter().filter_map(position).collect(),
    };
    let steps = steps.iter().map(renumbered).collect();
    // Steps that were split off one ONNX node stand for it once.
    let mut labels =
        Vec::from_iter(members.iter().map(|node| (&node.name, node.operator.as_str())));
    labels.dedup();
    let operator = Vec::from_iter(labels.into_iter().map(|(_, operator)| operator)).join(" + ");
    let result = results[results.len() - 1];
    let element = values[result].fact.element.expect("a group ends with floats");
    Node { operator, ..members[0].part(Formula { inputs, steps, element }, &[result]) }
}
