//! Joins neighbouring elementwise nodes into formulas, which take one pass over memory.
//!
//! A node joins a group if that group alone reads its result, so the group can run in the place of
//! its last node.

use std::collections::HashMap;

use crate::{Arg, Element, Graph, Node, ValueId, Values};

/// The kernel takes eleven inputs, as many as ten steps of two operands can have.
const MAX_STEPS: usize = 10;

/// The functions that take their operands and nothing else, with their names in the runtime's
/// `Operation`.
const PLAIN: [(&str, &str); 23] = [
    ("abs", "Abs"),
    ("add", "Add"),
    ("ceil", "Ceil"),
    ("cos", "Cos"),
    ("div", "Div"),
    ("equal", "Equal"),
    ("erf", "Erf"),
    ("exp", "Exp"),
    ("floor", "Floor"),
    ("less", "Less"),
    ("less_or_equal", "LessOrEqual"),
    ("log", "Log"),
    ("max", "Max"),
    ("min", "Min"),
    ("mul", "Mul"),
    ("neg", "Neg"),
    ("prelu", "Prelu"),
    ("reciprocal", "Reciprocal"),
    ("round", "Round"),
    ("sin", "Sin"),
    ("sqrt", "Sqrt"),
    ("sub", "Sub"),
    ("where_", "Where"),
];

/// An elementwise node on floats.
struct Step {
    position: usize,
    operation: Arg,
    operands: Vec<ValueId>,
    result: ValueId,
}

pub fn join(graph: &mut Graph, values: &Values) {
    // A group is known by the position of its last node. Values that several groups or the graph's
    // caller read have none.
    let mut reading_group: HashMap<ValueId, Option<usize>> =
        graph.outputs.iter().map(|&id| (id, None)).collect();
    let mut groups: HashMap<usize, Vec<Step>> = HashMap::new();
    for (position, node) in graph.nodes.iter().enumerate().rev() {
        let group = step(position, node, values).and_then(|step| {
            let reader = reading_group.get(&step.result).copied().flatten();
            let with_room = reader.filter(|last| groups[last].len() < MAX_STEPS);
            // The kernel's results are floats, so a comparison cannot end a group.
            let last = with_room.or(holds_floats(step.result, values).then_some(position))?;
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

fn holds_floats(id: ValueId, values: &Values) -> bool {
    values[id].fact.element.is_some_and(Element::is_float)
}

fn step(position: usize, node: &Node, values: &Values) -> Option<Step> {
    let &[Some(result)] = &node.outputs[..] else { return None };
    let (operation, operands) = match (node.call.function, &node.call.args[..]) {
        ("activate", &[Arg::Value(x), ref activation]) => {
            (record!(Operation::Activate { activation: activation.clone() }), vec![x])
        }
        ("pow", &[Arg::Value(x), Arg::Value(exponent)]) => {
            let adds_no_axis = values[exponent].fact.rank()? <= values[x].fact.rank().unwrap_or(0);
            (
                record!(Operation::Pow {
                    exponent: values.number(exponent).filter(|_| adds_no_axis)?
                }),
                vec![x],
            )
        }
        ("greater", &[Arg::Value(a), Arg::Value(b)]) => (record!(Operation::Less), vec![b, a]),
        ("greater_or_equal", &[Arg::Value(a), Arg::Value(b)]) => {
            (record!(Operation::LessOrEqual), vec![b, a])
        }
        (_, [Arg::Values(operands)]) if operands.len() != 2 => return None,
        (_, args) if !args.iter().all(|arg| matches!(arg, Arg::Value(_) | Arg::Values(_))) => {
            return None;
        }
        (function, _) => {
            let (_, name) = PLAIN.iter().find(|(known, _)| *known == function)?;
            (Arg::Struct(format!("Operation::{name}"), vec![]), node.reads())
        }
    };
    // The kernel takes booleans for numbers, so operands of the wrong type must stay out and meet
    // their error.
    let (conditions, numbers) = operands.split_at(usize::from(node.call.function == "where_"));
    let element = |id: &ValueId| values[*id].fact.element;
    let is_well_typed = conditions.iter().all(|id| element(id) == Some(Element::Bool))
        && numbers
            .iter()
            .all(|id| holds_floats(*id, values) && element(id) == element(&numbers[0]));
    is_well_typed.then_some(Step { position, operation, operands, result })
}

fn formula(members: &[Node], steps: &[Step], values: &Values) -> Node {
    let results: Vec<_> = steps.iter().map(|step| step.result).collect();
    let mut inputs = Vec::new();
    for id in steps.iter().flat_map(|step| &step.operands) {
        if !results.contains(id) && !inputs.contains(id) {
            inputs.push(*id);
        }
    }
    let position = |id: &ValueId| inputs.iter().chain(&results).position(|known| known == id);
    let printed = |step: &Step| {
        let operands = Vec::from_iter(step.operands.iter().filter_map(position));
        record!(Step { operation: step.operation.clone(), operands })
    };
    let steps = Vec::from_iter(steps.iter().map(printed));
    // Steps that were split off one ONNX node stand for it once.
    let mut labels =
        Vec::from_iter(members.iter().map(|node| (&node.name, node.operator.as_str())));
    labels.dedup();
    let operator = Vec::from_iter(labels.into_iter().map(|(_, operator)| operator)).join(" + ");
    let result = results[results.len() - 1];
    let element = values[result].fact.element.expect("a group ends with floats");
    Node {
        name: members[0].name.clone(),
        operator,
        call: call!(formula(inputs, steps, element)),
        outputs: vec![Some(result)],
    }
}
