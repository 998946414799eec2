//! The operators that write. Each comes down to updating the rows of a matrix.

use burn::tensor::IndexingUpdateOp;

use super::{Slices, as_rows, element_offsets, expect_within};
use crate::axes::resized;
use crate::element::Kind;
use crate::prelude::*;
use crate::value::Binary;
use crate::value::backend::*;

/// How an update joins the element that it lands on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScatterReduction {
    /// It replaces it. Of several updates the last one stays, as in ONNX Runtime.
    None,
    Add,
    Mul,
    Max,
    Min,
}

impl ScatterReduction {
    fn combine(self, old: Value, new: Value) -> Result<Value> {
        match (self, old.kind()) {
            (Self::None, _) => Ok(new),
            (Self::Add | Self::Max, Kind::Bool) => old.or(new),
            (Self::Mul | Self::Min, Kind::Bool) => old.binary(Binary::And, new),
            (Self::Add, _) => old.add(new),
            (Self::Mul, _) => old.mul(new),
            (Self::Max, _) => old.max(new),
            (Self::Min, _) => old.min(new),
        }
    }
}

pub fn scatter_elements(
    x: Value,
    indices: Value,
    updates: Value,
    axis: i64,
    reduction: ScatterReduction,
) -> Result<Value> {
    let (axis, shape) = (x.axis(axis)?, x.shape().to_vec());
    expect_within(&x, &indices, axis)?;
    expect_updates(&updates, indices.shape())?;
    let targets = element_offsets(&x, &indices, axis)?;
    scatter_rows(as_rows(x, shape.len())?, &targets, updates, reduction)?.reshape(&shape)
}

pub fn scatter_nd(
    x: Value,
    indices: Value,
    updates: Value,
    reduction: ScatterReduction,
) -> Result<Value> {
    let shape = x.shape().to_vec();
    let slices = Slices::of(&x, indices, 0)?;
    expect_updates(&updates, &slices.shape)?;
    scatter_rows(as_rows(x, slices.axes)?, &slices.rows.sizes()?, updates, reduction)?
        .reshape(&shape)
}

/// Writes `update` into `cache` along `axis`, from a start of its own for each item of the batch.
pub fn tensor_scatter(
    cache: Value,
    update: Value,
    starts: Option<Value>,
    axis: i64,
    is_circular: bool,
) -> Result<Value> {
    let (axis, shape) = (cache.axis(axis)?, cache.shape().to_vec());
    ensure!(axis > 0, "the axis of the sequence cannot be that of the batch");
    let (size, len) =
        (shape[axis], update.shape().get(axis).map_or(0, |&len| len.min(shape[axis])));
    expect_updates(&update, &resized(&shape, axis, len))?;
    if update.count() == 0 {
        return Ok(cache);
    }
    let starts = starts.map_or_else(|| Ok(vec![0; shape[0]]), |starts| starts.ints())?;
    ensure!(
        starts.len() == shape[0],
        "expected {} write indices, found {}",
        shape[0],
        starts.len()
    );

    let (lanes, mut targets) = (shape[1..axis].iter().product::<usize>(), Vec::new());
    for (item, start) in starts.into_iter().enumerate() {
        let fits = is_circular || (0..=(size - len) as i64).contains(&start);
        ensure!(fits, "cannot write {len} from index {start} along an axis of size {size}");
        let start = start.rem_euclid(size as i64) as usize;
        for lane in item * lanes..(item + 1) * lanes {
            targets.extend((start..start + len).map(|at| lane * size + at % size));
        }
    }
    scatter_rows(as_rows(cache, axis + 1)?, &targets, update, ScatterReduction::None)?
        .reshape(&shape)
}

fn expect_updates(updates: &Value, shape: &[usize]) -> Result<()> {
    ensure!(
        updates.shape() == shape,
        "expected updates of shape {shape:?}, found {:?}",
        updates.shape()
    );
    Ok(())
}

/// Joins a row of `updates` to each of the rows `targets` of a matrix. They must be in range, and
/// may repeat.
fn scatter_rows(
    x: Value,
    targets: &[usize],
    updates: Value,
    reduction: ScatterReduction,
) -> Result<Value> {
    let element = x.element();
    updates.expect_element(element)?;
    if updates.count() == 0 {
        return Ok(x);
    }
    let updates = updates.reshape(&[targets.len(), x.shape()[1]])?;
    if reduction == ScatterReduction::None {
        let (targets, updates) = last_of_each(targets, updates)?;
        return replace_rows(x, &targets, updates);
    }
    let (x, updates) = (x.widened()?, updates.widened()?);
    if reduction == ScatterReduction::Add && element.is_float() && x.host().is_none() {
        return update_on_device(x, targets, updates, IndexingUpdateOp::Add)?.cast(element);
    }
    // Burn's other reductions have no gradient where an index repeats.
    let (targets, updates) = merged(targets.to_vec(), updates, reduction)?;
    let joined = reduction.combine(x.clone().take(0, &targets)?, updates)?;
    replace_rows(x, &targets, joined)?.cast(element)
}

/// Each target beside the row of its update, sorted.
fn by_target(targets: &[usize]) -> Vec<(usize, usize)> {
    let mut pairs: Vec<_> = targets.iter().copied().zip(0..).collect();
    pairs.sort_unstable();
    pairs
}

/// Each target once, with the last of its updates.
fn last_of_each(targets: &[usize], updates: Value) -> Result<(Vec<usize>, Value)> {
    let pairs = by_target(targets);
    let (distinct, rows): (Vec<_>, Vec<_>) =
        pairs.chunk_by(|a, b| a.0 == b.0).map(|run| run[run.len() - 1]).unzip();
    Ok(if distinct.len() == targets.len() {
        (targets.to_vec(), updates)
    } else {
        (distinct, updates.take(0, &rows)?)
    })
}

/// Each target once, with all its updates combined. Each round halves their number, however uneven
/// the targets are.
fn merged(
    targets: Vec<usize>,
    updates: Value,
    reduction: ScatterReduction,
) -> Result<(Vec<usize>, Value)> {
    let sorted = by_target(&targets);
    let (pairs, singles): (Vec<_>, Vec<_>) = sorted
        .chunk_by(|a, b| a.0 == b.0)
        .flat_map(|run| run.chunks(2))
        .partition(|group| group.len() == 2);
    if pairs.is_empty() {
        return Ok((targets, updates));
    }
    let members = |groups: &[&[(usize, usize)]], member: usize| {
        updates.clone().take(0, &Vec::from_iter(groups.iter().map(|group| group[member].1)))
    };
    let combined = reduction.combine(members(&pairs, 0)?, members(&pairs, 1)?)?;
    let targets = pairs.iter().chain(&singles).map(|group| group[0].0).collect();
    merged(targets, Value::concat(vec![combined, members(&singles, 0)?], 0)?, reduction)
}

/// The `targets` must differ.
fn replace_rows(x: Value, targets: &[usize], updates: Value) -> Result<Value> {
    if x.host().is_some() || !updates.fits_device() {
        let mut sources = Vec::from_iter(0..x.shape()[0]);
        (x.shape()[0]..).zip(targets).for_each(|(source, &target)| sources[target] = source);
        return Value::concat(vec![x, updates], 0)?.take(0, &sources);
    }
    if x.kind() == Kind::Bool {
        return replace_rows(x.cast(Element::I32)?, targets, updates.cast(Element::I32)?)?
            .cast(Element::Bool);
    }
    update_on_device(x, targets, updates, IndexingUpdateOp::Assign)
}

fn update_on_device(
    x: Value,
    targets: &[usize],
    updates: Value,
    update: IndexingUpdateOp,
) -> Result<Value> {
    always_tuned!([&x, &updates] => update_rows(x, targets, &updates, matches!(update, IndexingUpdateOp::Add)));
    let assign = if x.element().is_float() {
        Dispatch::float_select_assign
    } else {
        Dispatch::int_select_assign
    };
    let (targets, updates) =
        (x.vector(targets.iter().copied())?.into_tensor()?, updates.into_tensor()?);
    let shape = x.shape().to_vec();
    x.apply(&shape, |x| assign(x, 0, targets, updates, update))
}
