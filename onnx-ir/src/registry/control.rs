//! Operators that run subgraphs.

use std::iter::zip;

use super::prelude::*;
use crate::Graph;
use crate::onnx_graph::OnnxGraph;
use crate::signature::TensorHint;

pub const RULES: &[Rule] = &[
    rule(Onnx::If, 1, if_),
    rule(Onnx::Loop, 1, loop_)
        .limits("After zero iterations, the unknown sizes of a scan output are zero."),
    rule(Onnx::Scan, 8, |node| if node.opset < 9 { batched_scan(node) } else { scan(node) })
        .limits("After zero iterations, the unknown sizes of a scan output are zero."),
    rule(Onnx::SequenceMap, 17, sequence_map),
];

fn if_(node: &mut Reader) -> Result<Lowered> {
    let (then, otherwise) =
        (node.subgraph("then_branch", vec![])?, node.subgraph("else_branch", vec![])?);
    ensure!(
        then.outputs.len() == otherwise.outputs.len(),
        "its branches have different numbers of outputs"
    );
    let pairs = then.outputs.iter().zip(&otherwise.outputs);
    let condition = node.input(0)?;
    let known = node.fact(condition).truth();
    let output = |(&a, &b)| match known {
        Some(holds) => node.fact(if holds { a } else { b }),
        None => node.fact(a).either(&node.fact(b)),
    };
    let outputs: Vec<_> = pairs.map(output).collect();
    If { condition, then, otherwise }.returns_all(outputs)
}

fn loop_(node: &mut Reader) -> Result<Lowered> {
    let (limit, condition, initial) =
        (node.optional_input(0), node.optional_input(1), node.inputs_from(2)?);
    // As in ONNX Runtime, a body that declares the iteration number or the condition as a vector
    // gets one.
    let declared = &node.required::<&OnnxGraph>("body")?.input_types;
    let ranks =
        [0, 1].map(|at| matches!(declared.get(at), Some(Some(hint)) if hint.sizes.len() == 1));
    let ranks = ranks.map(usize::from);
    let lone = |element, rank| Fact::new(element, vec![Dim::from(1i64); rank]);
    let leading = [lone(Element::I64, ranks[0]), lone(Element::Bool, ranks[1])];

    let body = Repeated::lower(node, &leading, facts(node, &initial), &[], 1)?;
    let outputs = body
        .carried
        .into_iter()
        .chain(body.collected.iter().map(|item| item.stacked(0, Dim::UNKNOWN)));
    let stacks = body.collected.iter().map(|item| item.stack(0, false)).collect();
    Loop {
        limit,
        condition,
        initial,
        body: body.graph,
        number_rank: ranks[0],
        condition_rank: ranks[1],
        outputs: stacks,
    }
    .returns_all(Vec::from_iter(outputs))
}

fn scan(node: &mut Reader) -> Result<Lowered> {
    let (initial, inputs) = scan_operands(node, 0)?;
    let axes = one_each(node, "scan_input_axes", inputs.len())?;
    let reversed = directions(node, "scan_input_directions", inputs.len())?;
    let slices: Vec<_> =
        zip(&inputs, &axes).map(|(&id, &axis)| without_axis(&node.fact(id), axis)).collect();
    let body = Repeated::lower(node, &[], facts(node, &initial), &slices, 0)?;

    let output_axes = one_each(node, "scan_output_axes", body.collected.len())?;
    let prepends = directions(node, "scan_output_directions", body.collected.len())?;
    let (placed, len) = (zip(&body.collected, output_axes), node.fact(inputs[0]).dim(axes[0]));
    let outputs =
        body.carried.into_iter().chain(placed.clone().map(|(item, axis)| item.stacked(axis, len)));
    let stacks = zip(placed, &*prepends)
        .map(|((item, axis), &prepends)| item.stack(axis, prepends))
        .collect();
    Scan { initial, inputs, axes: axes.into(), reversed, body: body.graph, outputs: stacks }
        .returns_all(Vec::from_iter(outputs))
}

/// In opset 8 every operand has a batch axis first, and the scanned axis comes second.
fn batched_scan(node: &mut Reader) -> Result<Lowered> {
    let (lengths, (initial, inputs)) = (node.optional_input(0), scan_operands(node, 1)?);
    let reversed = directions(node, "directions", inputs.len())?;
    let states = initial.iter().map(|&id| without_axis(&node.fact(id), 0)).collect();
    let slices: Vec<_> =
        inputs.iter().map(|&id| without_axis(&without_axis(&node.fact(id), 0), 0)).collect();
    let body = Repeated::lower(node, &[], states, &slices, 0)?;

    let rows = body
        .carried
        .into_iter()
        .chain(body.collected.iter().map(|item| item.stacked(0, Dim::UNKNOWN)));
    let outputs: Vec<_> = rows.map(|row| with_axis(&row, 0, node.fact(inputs[0]).dim(0))).collect();
    let stacks = body.collected.iter().map(|item| item.stack(0, false)).collect();
    BatchedScan { lengths, initial, inputs, reversed, body: body.graph, outputs: stacks }
        .returns_all(outputs)
}

fn sequence_map(node: &mut Reader) -> Result<Lowered> {
    let inputs = node.variadic()?;
    let body = node.subgraph("body", facts(node, &inputs))?;
    let count = body.outputs.len();
    SequenceMap { inputs, body, outputs: count }.returns_all(vec![Fact::default(); count])
}

/// How often a body is lowered in search of the shapes that it keeps.
const MAX_ROUNDS: usize = 4;

/// A body that runs many times.
struct Repeated {
    graph: Graph,
    /// What holds of the carried values before and after every iteration.
    carried: Vec<Fact>,
    collected: Vec<Collected>,
}

impl Repeated {
    /// The body takes `leading`, the carried values and `trailing`. It gives `skipped` outputs, the
    /// carried values, and those to collect.
    fn lower(
        node: &mut Reader,
        leading: &[Fact],
        initial: Vec<Fact>,
        trailing: &[Fact],
        skipped: usize,
    ) -> Result<Self> {
        let onnx: &OnnxGraph = node.required("body")?;
        let (least, found) = (skipped + initial.len(), onnx.outputs.len());
        ensure!(found >= least, "body should have at least {least} outputs, but has {found}");
        // Shapes are assumed to stay until the body disproves it. Nested retries would take
        // exponential time.
        let is_innermost = onnx.nodes.iter().all(|inner| inner.subgraphs().next().is_none());
        let assumed = |fact: &Fact| if is_innermost { fact.like() } else { fact.with_shape(None) };
        let mut carried: Vec<_> = initial.iter().map(assumed).collect();
        let mut round = 0;
        loop {
            round += 1;
            let graph = node.subgraph("body", [leading, &carried, trailing].concat())?;
            let results = facts(node, &graph.outputs);
            // The runtime sees to it that element types stay.
            let weakened =
                |(before, after): (&Fact, _)| before.with_shape(before.either(after).shape);
            let next: Vec<_> = zip(&carried, &results[skipped..]).map(weakened).collect();
            if zip(&carried, &next).all(|(before, after)| before.shape == after.shape) {
                let items = zip(results, &onnx.output_types).skip(least);
                let collected = items
                    .map(|(fact, declared)| Collected { fact, declared: declared.clone() })
                    .collect();
                return Ok(Self { graph, carried, collected });
            }
            // A long ring of carried values would give up one size in each round.
            carried = if round < MAX_ROUNDS {
                next
            } else {
                next.iter().map(|fact| fact.with_shape(None)).collect()
            };
        }
    }
}

/// An output of a body whose values from all iterations are stacked.
struct Collected {
    fact: Fact,
    declared: Option<TensorHint>,
}

impl Collected {
    /// Symbols do not carry over, since without any iteration the sizes that are not known become
    /// zero.
    fn stacked(&self, axis: i64, len: Dim) -> Fact {
        let known =
            self.fact.shape.as_ref().map(|shape| shape.iter().map(|dim| dim.map(Some)).collect());
        with_axis(&self.fact.with_shape(known), axis, len)
    }

    /// Where inference leaves a gap, the declaration is all there is to go by.
    fn stack(&self, axis: i64, prepends: bool) -> ScanOutput {
        let element = self.declared.as_ref().map(|hint| hint.element);
        let extents = self.declared.as_ref().map_or(&[][..], |hint| &hint.sizes);
        let size = |axis: usize| match (self.fact.dim(axis as i64).known(), extents.get(axis)) {
            (Some(size), _) => usize::try_from(size).unwrap_or(0),
            (None, Some(&Some(size))) => size,
            (None, _) => 0,
        };
        let shape = (0..self.fact.rank().unwrap_or(extents.len())).map(size).collect();
        ScanOutput { axis, prepends, element: self.fact.element.or(element), shape }
    }
}

/// The initial states, and the inputs to scan, of which there is at least one.
fn scan_operands(node: &mut Reader, first: usize) -> Result<(Vec<ValueId>, Vec<ValueId>)> {
    let (mut initial, count) =
        (node.inputs_from(first)?, node.required::<usize>("num_scan_inputs")?);
    let most = initial.len();
    ensure!(
        (1..=most).contains(&count),
        "attribute \"num_scan_inputs\": expected 1 to {most}, found {count}"
    );
    let inputs = initial.split_off(most - count);
    Ok((initial, inputs))
}

/// A list of `count` integers, which are zero by default.
fn one_each(node: &mut Reader, name: &str, count: usize) -> Result<Vec<i64>> {
    let list = node.get_or(name, vec![0i64; count])?;
    ensure!(list.len() == count, "attribute {name:?}: expected {count} numbers, found {list:?}");
    Ok(list)
}

/// Which of `count` tensors go backwards.
fn directions(node: &mut Reader, name: &str, count: usize) -> Result<List<bool>> {
    let list = one_each(node, name, count)?;
    ensure!(
        list.iter().all(|flag| matches!(flag, 0 | 1)),
        "attribute {name:?}: expected 0 or 1, found {list:?}"
    );
    Ok(list.into_iter().map(|flag| flag == 1).collect())
}

fn facts(node: &Reader, ids: &[ValueId]) -> Vec<Fact> {
    ids.iter().map(|&id| node.fact(id)).collect()
}

fn with_axis(x: &Fact, axis: i64, size: Dim) -> Fact {
    x.with_shape(x.shape.clone().and_then(|mut shape| {
        shape.insert(axis_index(axis, shape.len() + 1)?, size);
        Some(shape)
    }))
}

fn without_axis(x: &Fact, axis: i64) -> Fact {
    x.with_shape(x.shape.clone().and_then(|mut shape| {
        shape.remove(axis_index(axis, shape.len())?);
        Some(shape)
    }))
}
