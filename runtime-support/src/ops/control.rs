//! Operators that run subgraphs.

use core::iter::{repeat_n, zip};
use core::mem;

use burn::tensor::Device;

use crate::ops::prelude::*;
use crate::primitives::room::Room;

pub fn if_(If { condition, then, otherwise }: If<Value, Body>, run: &Run) -> Result<Vec<Value>> {
    if holds(&condition, run)? { then } else { otherwise }.run(vec![], run)
}

fn holds(condition: &Value, run: &Run) -> Result<bool> {
    condition.expect_element(Element::Bool)?;
    Ok(condition.int(run)? != 0)
}

/// Work on weights alone: it runs once, except under autodiff.
pub fn cached(call: Cached<Body>, context: &dyn Context, run: &Run) -> Result<Vec<Value>> {
    context.cached(call.slot, &call.body, run)
}

fn stack(output: &ScanOutput, mut items: Vec<Value>, device: &Device, run: &Run) -> Result<Value> {
    if output.prepends {
        items.reverse();
    }
    if !items.is_empty() {
        return stack_items(items, output.axis, run);
    }
    let (element, mut shape) = (assumed_element(output)?, output.shape.to_vec());
    shape.insert(axis_of(output.axis, shape.len() + 1)?, 0);
    Value::from_host(element, &shape, device, Host::empty(element), run)
}

fn assumed_element(output: &ScanOutput) -> Result<Element> {
    output
        .element
        .ok_or_else(|| error!("its body never ran, and declares no type for a scan output"))
}

/// What the iterations so far have left.
struct Progress {
    carried: Vec<Value>,
    /// For each scan output, its value in each iteration.
    collected: Vec<Vec<Value>>,
    /// What those take. The number of iterations comes from the data, and may be any.
    room: Room,
}

impl Progress {
    fn new(carried: Vec<Value>, outputs: usize) -> Self {
        Self { carried, collected: vec![vec![]; outputs], room: Room::default() }
    }

    /// Hands the carried values over to `run`, which may thus work in place, and takes in its
    /// results.
    fn advance(
        &mut self,
        run: &Run,
        body: impl FnOnce(Vec<Value>) -> Result<Vec<Value>>,
    ) -> Result<()> {
        // A body may have no node that would look.
        run.expect_not_cancelled()?;
        let element = |value: &Value| value.is_tensor().then(|| value.element());
        let before: Vec<_> = self.carried.iter().map(element).collect();
        let mut results = body(mem::take(&mut self.carried))?.into_iter();
        self.carried.extend(results.by_ref().take(before.len()));
        for (before, after) in
            zip(before, &self.carried).filter_map(|(before, after)| before.zip(element(after)))
        {
            ensure!(before == after, "a carried value changes from {before} to {after}");
        }
        for (items, item) in zip(&mut self.collected, results) {
            self.room.take(&item)?;
            items.push(item.compacted(run));
        }
        Ok(())
    }

    fn finish(self, outputs: &[ScanOutput], device: &Device, run: &Run) -> Result<Vec<Value>> {
        let stacks =
            zip(outputs, self.collected).map(|(output, items)| stack(output, items, device, run));
        self.carried.into_iter().map(Ok).chain(stacks).collect()
    }
}

/// The body gets the iteration number and the condition as tensors of one element and the given
/// ranks. As in ONNX Runtime, its condition counts even where the node has none as an input, which
/// is how onnxscript writes a `for` loop with a `break`.
pub fn loop_(call: Loop<Value, Body>, context: &dyn Context, run: &Run) -> Result<Vec<Value>> {
    let Loop { limit, condition, initial, body, number_rank, condition_rank, outputs } = call;
    let device = context.device();
    let limit = limit.map_or(Ok(i64::MAX), |limit| limit.int(run))?;
    let mut goes_on = condition.as_ref().map_or(Ok(true), |x| holds(x, run))?;
    let lone =
        |element, rank, int: i64| Value::from_host(element, &vec![1; rank], device, vec![int], run);
    let mut progress = Progress::new(initial, outputs.len());
    for number in 0..limit {
        if !goes_on {
            break;
        }
        progress.advance(run, |carried| {
            let mut inputs = vec![
                lone(Element::I64, number_rank, number)?,
                lone(Element::Bool, condition_rank, goes_on.into())?,
            ];
            inputs.extend(carried);
            let mut results = body.run(inputs, run)?;
            goes_on = holds(&results.remove(0), run)?;
            Ok(results)
        })?;
    }
    progress.finish(&outputs, device, run)
}

/// Each input is read along its axis, from the end where it is `reversed`.
pub fn scan(call: Scan<Value, Body>, context: &dyn Context, run: &Run) -> Result<Vec<Value>> {
    let Scan { initial, inputs, axes, reversed, body, outputs } = call;
    let device = context.device();
    scan_steps(initial, &inputs, &axes, &reversed, &body, outputs.len(), run)?
        .finish(&outputs, device, run)
}

fn scan_steps(
    initial: Vec<Value>,
    inputs: &[Value],
    axes: &[i64],
    reversed: &[bool],
    body: &Body,
    outputs: usize,
    run: &Run,
) -> Result<Progress> {
    let axes = zip(inputs, axes).map(|(x, &axis)| x.axis(axis)).collect::<Result<Vec<_>>>()?;
    let len = common_size("lengths", zip(inputs, &axes).map(|(x, &axis)| x.shape()[axis]))?;
    let mut progress = Progress::new(initial, outputs);
    for step in 0..checked_items(len)? {
        progress.advance(run, |mut operands| {
            for ((x, &axis), &reversed) in zip(zip(inputs, &axes), reversed) {
                operands.push(item_along(
                    x,
                    axis,
                    if reversed { len - 1 - step } else { step },
                    run,
                )?);
            }
            body.run(operands, run)
        })?;
    }
    Ok(progress)
}

/// Opset 8's Scan: each row of a batch is scanned by itself, up to its length. Zeros fill the rest
/// of its outputs.
pub fn batched_scan(call: BatchedScan<Value, Body>, run: &Run) -> Result<Vec<Value>> {
    let BatchedScan { lengths, initial, inputs, reversed, body, outputs } = call;
    let size = |x: &Value, axis| Ok(x.shape()[x.axis(axis)?]);
    let rows = initial.iter().chain(&inputs).map(|x| size(x, 0)).collect::<Result<Vec<_>>>()?;
    let steps = inputs.iter().map(|x| size(x, 1)).collect::<Result<Vec<_>>>()?;
    let (batch, longest) =
        (checked_items(common_size("batch sizes", rows)?)?, common_size("lengths", steps)?);
    let lengths = lengths.map_or_else(|| Ok(vec![longest; batch]), |lengths| lengths.sizes(run))?;
    let fits = lengths.len() == batch && lengths.iter().all(|&len| len <= longest);
    ensure!(fits, "expected {batch} lengths of at most {longest}, found {lengths:?}");

    let scan_row = |(row, &len): (usize, &usize)| {
        let states = initial.iter().map(|x| item_along(x, 0, row, run)).collect::<Result<_>>()?;
        let inputs = inputs
            .iter()
            .map(|x| item_along(x, 0, row, run)?.narrow(0, 0, len, run))
            .collect::<Result<Vec<_>>>()?;
        scan_steps(states, &inputs, &vec![0; inputs.len()], &reversed, &body, outputs.len(), run)
    };
    let rows = lengths.iter().enumerate().map(scan_row).collect::<Result<Vec<_>>>()?;
    let state = |(at, initial): (usize, &Value)| match batch {
        0 => Ok(initial.clone()),
        _ => stack_items(rows.iter().map(|row| row.carried[at].clone()).collect(), 0, run),
    };
    let output = |(at, output): (usize, &ScanOutput)| {
        let rows: Vec<_> = rows.iter().map(|row| &row.collected[at][..]).collect();
        padded_rows(&rows, longest, output, inputs[0].device(), run)
    };
    initial.iter().enumerate().map(state).chain(outputs.iter().enumerate().map(output)).collect()
}

/// Stacks the items along two new axes, with `len` places in each row.
fn padded_rows(
    rows: &[&[Value]],
    len: usize,
    output: &ScanOutput,
    device: &Device,
    run: &Run,
) -> Result<Value> {
    let sample = rows.iter().find_map(|row| row.first());
    let element = sample.map_or_else(|| assumed_element(output), |sample| Ok(sample.element()))?;
    let item_shape = sample.map_or(&*output.shape, Value::shape);
    let shape = [&[rows.len(), len], item_shape].concat();
    let zero = if element == Element::String {
        Host::from(vec![String::new()])
    } else {
        Host::from(vec![0i64])
    };
    let zero = Value::from_host(element, &[], device, zero, run)?;
    if sample.is_none() {
        return zero.expand(&shape, run);
    }
    checked_items(rows.len().saturating_mul(len))?;
    let filler = zero.expand(item_shape, run)?;
    let items = rows.iter().flat_map(|row| row.iter().chain(repeat_n(&filler, len - row.len())));
    stack_items(items.cloned().collect(), 0, run)?.reshape(&shape, run)
}

/// The body gets one item of each input that is a sequence, and the whole of each tensor.
pub fn sequence_map(
    call: SequenceMap<Value, Body>,
    context: &dyn Context,
    run: &Run,
) -> Result<Vec<Value>> {
    let SequenceMap { inputs, body, outputs } = call;
    sequence_items(&inputs[0])?;
    let len = common_size("lengths", inputs.iter().filter_map(Value::as_sequence).map(<[_]>::len))?;
    let mut progress = Progress::new(vec![], outputs);
    for at in 0..len {
        let operands = inputs.iter().map(|x| x.as_sequence().map_or(x, |items| &items[at]).clone());
        progress.advance(run, |_| body.run(operands.collect(), run))?;
    }
    progress.collected.into_iter().map(|items| sequence_construct(items, context, run)).collect()
}

fn common_size(what: &str, sizes: impl IntoIterator<Item = usize>) -> Result<usize> {
    let sizes = Vec::from_iter(sizes);
    let common = sizes.first().copied().filter(|first| sizes.iter().all(|size| size == first));
    common.ok_or_else(|| error!("expected inputs of equal {what}, found {sizes:?}"))
}
