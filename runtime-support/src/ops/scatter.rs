//! Operators that write at given indices. Each comes down to updating the rows of a matrix.

use crate::ops::prelude::*;

fn combine(reduction: ScatterReduction, old: Value, new: Value, run: &Run) -> Result<Value> {
    match (reduction, old.kind()) {
        (ScatterReduction::None, _) => Ok(new),
        (ScatterReduction::Add | ScatterReduction::Max, Kind::Bool) => old.or(new, run),
        (ScatterReduction::Mul | ScatterReduction::Min, Kind::Bool) => {
            old.binary(Binary::And, new, run)
        }
        (ScatterReduction::Add | ScatterReduction::Mean, _) => old.add(new, run),
        (ScatterReduction::Mul, _) => old.mul(new, run),
        (ScatterReduction::Max, _) => old.max(new, run),
        (ScatterReduction::Min, _) => old.min(new, run),
    }
}

/// What a kernel has to do, if that is one step. Narrow floats would have to round after it.
fn kernel_fold(reduction: ScatterReduction, x: &Value) -> Option<Option<Fold>> {
    Some(Some(match reduction {
        ScatterReduction::None => return Some(None),
        _ if x.is_narrow_float() => return None,
        ScatterReduction::Add => Fold::Sum,
        ScatterReduction::Mul => Fold::Prod,
        ScatterReduction::Max => Fold::Max,
        ScatterReduction::Min => Fold::Min,
        ScatterReduction::Mean => return None,
    }))
}

/// Whether the reduction adds or replaces, if it does either. A GPU's maxima would drop NaN.
fn adds(reduction: ScatterReduction) -> Option<bool> {
    let is_plain = matches!(reduction, ScatterReduction::None | ScatterReduction::Add);
    is_plain.then_some(reduction == ScatterReduction::Add)
}

pub fn scatter_elements(call: ScatterElements<Value>, run: &Run) -> Result<Value> {
    let ScatterElements { mut x, indices, updates, axis, reduction } = call;
    let (axis, shape) = (x.axis(axis)?, x.shape().to_vec());
    x.expect_within(&indices, axis)?;
    expect_updates(&updates, indices.shape())?;
    updates.expect_element(x.element())?;
    if let Some(adds) = adds(reduction)
        && let Some(y) =
            offer!(fused::scatter_elements_on_gpu(&mut x, &indices, &updates, axis, adds), run)
    {
        return Ok(y);
    }
    // PyTorch writes whole rows by expanding a vector of indices.
    let repeats =
        |axis: usize| indices.shape()[axis] == 1 || fused::repeats_along(&indices, axis, run);
    if axis == 0
        && shape.len() > 1
        && indices.count() > 0
        && indices.shape()[1..] == shape[1..]
        && (1..shape.len()).all(repeats)
    {
        let firsts = (1..shape.len()).try_fold(indices, |all, axis| all.narrow(axis, 0, 1, run))?;
        let targets = firsts.checked_indices(shape[0], run)?;
        return scatter_rows(as_rows(x, 1, run)?, &targets, updates, reduction, run)?
            .reshape(&shape, run);
    }
    if let Some(fold) = kernel_fold(reduction, &x)
        && let Some(y) = offer!(fused::scatter_elements(&x, &indices, &updates, axis, fold), run)
    {
        return Ok(y);
    }
    let targets = x.element_offsets(&indices, axis, run)?;
    scatter_rows(as_rows(x, shape.len(), run)?, &targets, updates, reduction, run)?
        .reshape(&shape, run)
}

pub fn scatter_nd(
    ScatterNd { mut x, indices, updates, reduction }: ScatterNd<Value>,
    run: &Run,
) -> Result<Value> {
    let shape = x.shape().to_vec();
    let slices = Slices::of(&x, indices, 0, run)?;
    expect_updates(&updates, &slices.shape)?;
    if let Some(adds) = adds(reduction)
        && let Some(y) = offer!(
            fused::scatter_rows_on_gpu(&mut x, slices.axes, &slices.rows, &updates, adds),
            run
        )
    {
        return Ok(y);
    }
    scatter_rows(as_rows(x, slices.axes, run)?, &slices.rows.sizes(run)?, updates, reduction, run)?
        .reshape(&shape, run)
}

/// Writes `update` into `cache` along `axis`, from a start of its own for each item of the batch.
pub fn tensor_scatter(call: TensorScatter<Value>, run: &Run) -> Result<Value> {
    let TensorScatter { cache, update, starts, axis, is_circular } = call;
    let (axis, shape) = (cache.axis(axis)?, cache.shape().to_vec());
    ensure!(axis > 0, "the axis of the sequence cannot be that of the batch");
    let (size, len) =
        (shape[axis], update.shape().get(axis).map_or(0, |&len| len.min(shape[axis])));
    expect_updates(&update, &resized(&shape, axis, len))?;
    if update.count() == 0 {
        return Ok(cache);
    }
    let starts = starts.map_or_else(|| Ok(vec![0; shape[0]]), |starts| starts.ints(run))?;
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
    scatter_rows(as_rows(cache, axis + 1, run)?, &targets, update, ScatterReduction::None, run)?
        .reshape(&shape, run)
}

/// A tensor of `shape` with `numbers` at these offsets. Of equal offsets, the last wins.
pub(crate) fn among_zeros(
    numbers: Value,
    offsets: &[usize],
    shape: &[usize],
    run: &Run,
) -> Result<Value> {
    let zeros = numbers.full(&[checked_count(shape)?, 1], 0.0, run)?;
    scatter_rows(zeros, offsets, numbers, ScatterReduction::None, run)?.reshape(shape, run)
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
pub(crate) fn scatter_rows(
    mut x: Value,
    targets: &[usize],
    updates: Value,
    reduction: ScatterReduction,
    run: &Run,
) -> Result<Value> {
    let element = x.element();
    updates.expect_element(element)?;
    if updates.count() == 0 {
        return Ok(x);
    }
    let updates = updates.reshape(&[targets.len(), x.shape()[1]], run)?;
    if let Some(fold) = kernel_fold(reduction, &x).filter(|_| x.host().is_none())
        && let Some(y) = offer!(fused::scatter_rows(&mut x, targets, &updates, fold), run)
    {
        return Ok(y);
    }
    if reduction == ScatterReduction::None {
        let (targets, updates) = last_of_each(targets, updates, run)?;
        return replace_rows(x, &targets, updates, run);
    }
    let (x, updates) = (x.widened(run)?, updates.widened(run)?);
    if reduction == ScatterReduction::Mean {
        return scatter_means(x, targets, updates, run)?.cast(element, run);
    }
    if reduction == ScatterReduction::Add && element.is_float() && x.host().is_none() {
        return x.update_rows(targets, updates, true, run)?.cast(element, run);
    }
    // Burn's other reductions have no gradient where an index repeats.
    let (targets, updates) = merged(targets.to_vec(), updates, reduction, run)?;
    let joined = combine(reduction, x.clone().take(0, &targets, run)?, updates, run)?;
    replace_rows(x, &targets, joined, run)?.cast(element, run)
}

/// The terms are divided before they are added, since their sum may overflow. Integers round down.
fn scatter_means(x: Value, targets: &[usize], updates: Value, run: &Run) -> Result<Value> {
    let working = match x.kind() {
        Kind::Float => x.element(),
        Kind::Int if x.element() == Element::U64 => Element::U64,
        Kind::Int => Element::I64,
        _ => bail!("expected numbers, found {}", x.element()),
    };
    let mut counts = vec![1; x.shape()[0]];
    targets.iter().for_each(|&target| counts[target] += 1);
    let counts = x.vector(counts, run)?.cast(working, run)?.along(0, 2, run)?;
    let (x, updates) = (x.cast(working, run)?, updates.cast(working, run)?);
    let sum_of = |op| {
        let terms = updates.clone().binary(op, counts.clone().take(0, targets, run)?, run)?;
        scatter_rows(
            x.clone().binary(op, counts.clone(), run)?,
            targets,
            terms,
            ScatterReduction::Add,
            run,
        )
    };
    if working.is_float() {
        return sum_of(Binary::Div);
    }
    let rest = sum_of(Binary::Fmod)?;
    let whole = rest.clone().sub(rest.binary(Binary::Modulo, counts.clone(), run)?, run)?;
    sum_of(Binary::Div)?.add(whole.div(&counts, run)?, run)
}

/// Each target beside the row of its update, sorted.
fn by_target(targets: &[usize]) -> Vec<(usize, usize)> {
    let mut pairs: Vec<_> = targets.iter().copied().zip(0..).collect();
    pairs.sort_unstable();
    pairs
}

/// Each target once, with the last of its updates.
fn last_of_each(targets: &[usize], updates: Value, run: &Run) -> Result<(Vec<usize>, Value)> {
    let pairs = by_target(targets);
    let (distinct, rows): (Vec<_>, Vec<_>) =
        pairs.chunk_by(|a, b| a.0 == b.0).map(|run| run[run.len() - 1]).unzip();
    Ok(if distinct.len() == targets.len() {
        (targets.to_vec(), updates)
    } else {
        (distinct, updates.take(0, &rows, run)?)
    })
}

/// Each target once, with all its updates combined. Each round halves their number, however uneven
/// the targets are.
fn merged(
    targets: Vec<usize>,
    updates: Value,
    reduction: ScatterReduction,
    run: &Run,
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
        updates.clone().take(0, &Vec::from_iter(groups.iter().map(|group| group[member].1)), run)
    };
    let combined = combine(reduction, members(&pairs, 0)?, members(&pairs, 1)?, run)?;
    let targets = pairs.iter().chain(&singles).map(|group| group[0].0).collect();
    merged(targets, Value::concat(vec![combined, members(&singles, 0)?], 0, run)?, reduction, run)
}

/// The `targets` must differ.
fn replace_rows(x: Value, targets: &[usize], updates: Value, run: &Run) -> Result<Value> {
    if x.host().is_some() || !updates.fits_device() {
        let mut sources = Vec::from_iter(0..x.shape()[0]);
        (x.shape()[0]..).zip(targets).for_each(|(source, &target)| sources[target] = source);
        return Value::concat(vec![x, updates], 0, run)?.take(0, &sources, run);
    }
    if x.kind() == Kind::Bool {
        return replace_rows(
            x.cast(Element::I32, run)?,
            targets,
            updates.cast(Element::I32, run)?,
            run,
        )?
        .cast(Element::Bool, run);
    }
    x.update_rows(targets, updates, false, run)
}
