//! Operators that repeat, mask, reorder or reinterpret elements.

use crate::ops::prelude::*;

pub fn tile(Tile { x, repeats }: Tile<Value>, run: &Run) -> Result<Value> {
    let repeats = repeats.sizes(run)?;
    ensure!(repeats.len() == x.rank(), "expected {} repeats, found {repeats:?}", x.rank());
    let shape: Vec<_> =
        x.shape().iter().zip(&repeats).map(|(size, &times)| size.saturating_mul(times)).collect();
    if checked_count(&shape)? == 0 {
        return x.empty(&shape, run);
    }
    x.tile(&repeats, &shape, run)
}

/// Tile before opset 6, where the count and the axis had the type of `x`.
pub fn tile_one_axis(
    TileOneAxis { x, times, axis }: TileOneAxis<Value>,
    run: &Run,
) -> Result<Value> {
    let (mut repeats, axis) = (vec![1; x.rank()], x.axis(axis.cast(Element::I64, run)?.int(run)?)?);
    repeats[axis] = times.cast(Element::I64, run)?.int(run)?;
    let repeats = x.new_tensor(Element::I64, &[x.rank()], repeats, run)?;
    tile(Tile { x, repeats }, run)
}

/// Compares the column of diagonal `k` in each row of the matrices `x` with every column.
fn compare_diagonal(x: &Value, k: i64, comparison: Binary, run: &Run) -> Result<Value> {
    let &[.., rows, columns] = x.shape() else {
        bail!("expected matrices, found shape {:?}", x.shape())
    };
    if x.count() == 0 {
        return x.new_tensor(Element::Bool, x.shape(), Host::empty(Element::Bool), run);
    }
    let diagonal =
        x.vector(0..rows, run)?.add(k.clamp(-(rows as i64), columns as i64) as f64, run)?;
    diagonal.along(0, 2, run)?.binary(comparison, x.vector(0..columns, run)?, run)
}

pub fn trilu(Trilu { x, k, upper }: Trilu<Value>, run: &Run) -> Result<Value> {
    let k = k.map_or(Ok(0), |k| k.int(run))?;
    let width = x.shape().last().map_or(0, |&width| width as i64);
    let edge =
        |row: usize| k.saturating_add(row as i64 + i64::from(!upper)).clamp(0, width) as usize;
    let kept = |row| if upper { edge(row)..width as usize } else { 0..edge(row) };
    if let Some(y) = offer!(fused::keep_columns(&x, &kept), run) {
        return Ok(y);
    }
    let zero = if x.kind() == Kind::String {
        x.new_tensor(x.element(), &[], vec![String::new()], run)?
    } else {
        x.scalar(0.0, run)?
    };
    match upper {
        true => compare_diagonal(&x, k, Binary::LessOrEqual, run)?.choose(x, zero, run),
        false => compare_diagonal(&x, k, Binary::Less, run)?.choose(zero, x, run),
    }
}

pub fn eye_like(EyeLike { x, element, k }: EyeLike<Value>, run: &Run) -> Result<Value> {
    let ([rows, columns], element) = (x.dims()?, element.unwrap_or(x.element()));
    let on_diagonal = |row: usize| {
        let column = usize::try_from(k.checked_add(row as i64)?).ok()?;
        (column < columns).then_some(row * columns + column)
    };
    let places = Vec::from_iter((0..rows.min(x.count())).filter_map(on_diagonal));
    let ones = x.new_tensor(element, &[], vec![1], run)?.expand(&[places.len()], run)?;
    among_zeros(ones, &places, x.shape(), run)
}

/// The input's channels are blocks of output channels (DCR) or, if `channels_lead`, channels of
/// blocks (CRD).
pub fn depth_to_space(call: DepthToSpace<Value>, run: &Run) -> Result<Value> {
    let DepthToSpace { x, block, channels_lead } = call;
    let (shape, order) = depth_as_blocks(x.dims()?, block, channels_lead)?;
    let layout = x.axes_in_memory(run);
    merged_in(&layout, x.reshape(&shape, run)?.permute(&order, run)?, [0..1, 1..2, 2..4, 4..6], run)
}

/// Merges each of these ranges of axes into one, and lays the new axes out in this order. Keeping the layout of
/// the operand spares a transpose here, and another before the next convolution.
fn merged_in(
    layout: &[usize],
    x: Value,
    groups: [core::ops::Range<usize>; 4],
    run: &Run,
) -> Result<Value> {
    let order = Dims::from_iter(layout.iter().flat_map(|&axis| groups[axis].clone()));
    let shape = Dims::from_iter(
        layout.iter().map(|&axis| x.shape()[groups[axis].clone()].iter().product()),
    );
    let mut back = all_axes(layout.len());
    back.sort_unstable_by_key(|&at| layout[at]);
    x.permute(&order, run)?.reshape(&shape, run)?.permute(&back, run)
}

/// Undoes [`depth_to_space`].
pub fn space_to_depth(call: SpaceToDepth<Value>, run: &Run) -> Result<Value> {
    let SpaceToDepth { x, block, channels_lead } = call;
    let (shape, order) = space_as_blocks(x.dims()?, block, channels_lead)?;
    let layout = x.axes_in_memory(run);
    merged_in(&layout, x.reshape(&shape, run)?.permute(&order, run)?, [0..1, 1..4, 4..5, 5..6], run)
}

/// The windows along `axis`, each on a new last axis.
pub fn unfold(Unfold { x, axis, size, step }: Unfold<Value>, run: &Run) -> Result<Value> {
    let axis = x.axis(axis)?;
    let spare = x.shape()[axis].checked_sub(size);
    let count =
        spare.ok_or_else(|| error!("a window of {size} does not fit {:?}", x.shape()))? / step + 1;
    checked_host_count(&[count, size.max(1)])?;
    let shape = [&x.shape()[..axis], &[count, size], &x.shape()[axis + 1..]].concat();
    let mut order = Vec::from_iter(0..shape.len());
    order[axis + 1..].rotate_left(1);
    x.take(axis, &offsets(0, [(count, step as isize), (size, 1)]), run)?
        .reshape(&shape, run)?
        .permute(&order, run)
}

pub fn center_crop_pad(
    CenterCropPad { x, shape, axes }: CenterCropPad<Value>,
    run: &Run,
) -> Result<Value> {
    let axes = axes.map_or_else(|| Ok((0..x.rank()).collect()), |axes| axes_of(&axes, x.rank()))?;
    let sizes = shape.sizes(run)?;
    ensure!(sizes.len() == axes.len(), "expected {} sizes, found {sizes:?}", axes.len());
    let mut pads = vec![0; 2 * x.rank()];
    for (axis, size) in axes.into_iter().zip(sizes) {
        // Rounding towards zero leaves the odd element at the end, whether it is added or cut.
        let growth = size as i64 - x.shape()[axis] as i64;
        (pads[axis], pads[x.rank() + axis]) = (growth / 2, growth - growth / 2);
    }
    let pads = x.new_tensor(Element::I64, &[pads.len()], pads, run)?;
    pad(Pad { x, pads, value: None, axes: None, mode: PadMode::Constant }, run)
}

pub fn reverse_sequence(call: ReverseSequence<Value>, run: &Run) -> Result<Value> {
    let ReverseSequence { x, lengths, batch_leads } = call;
    let (shape, lengths) = (x.shape().to_vec(), lengths.sizes(run)?);
    let &[outer, inner, ..] = x.shape() else {
        bail!("expected rank 2 or more, found shape {shape:?}")
    };
    let (batch, steps) = if batch_leads { (outer, inner) } else { (inner, outer) };
    let fits = lengths.len() == batch && lengths.iter().all(|&len| len <= steps);
    ensure!(fits, "expected {batch} lengths of at most {steps}, found {lengths:?}");
    if x.count() == 0 {
        return Ok(x);
    }
    let mirrored = |step: usize, item: usize| {
        if step < lengths[item] { lengths[item] - 1 - step } else { step }
    };
    let source = |row: usize| match (row / inner, row % inner) {
        (item, step) if batch_leads => item * inner + mirrored(step, item),
        (step, item) => mirrored(step, item) * inner + item,
    };
    flatten(Flatten { x, axis: 2 }, run)?
        .take(0, &Vec::from_iter((0..outer * inner).map(source)), run)?
        .reshape(&shape, run)
}

pub fn bit_cast(BitCast { x, to }: BitCast<Value>, run: &Run) -> Result<Value> {
    let (from, bits) = (x.element(), to.bits());
    ensure!(from.bits() == bits && bits > 0, "cannot take the bits of {from} for those of {to}");
    if from == to {
        return Ok(x);
    }
    if bits > 8 {
        return x.reinterpreted(to, run);
    }
    if [from, to].map(Element::kind) == [Kind::Int; 2] {
        return x.cast(to, run);
    }
    let table = Host::from_codes((0..1 << bits).collect(), from);
    x.by_lanes(&[], run, &|x| {
        let codes = match (&*x.read(run)?, &table) {
            (Host::Floats(floats), Host::Floats(table)) => {
                floats.iter().map(|&float| code_of(float, table)).collect()
            }
            _ => x.ints(run)?.into_iter().map(|int| int as u64 % (1 << bits)).collect(),
        };
        x.new_tensor(to, x.shape(), Host::from_codes(codes, to), run)
    })
}

/// The index of `float` among all numbers of its type. Of several NaNs, it is the last with that
/// sign.
fn code_of(float: f64, table: &[f64]) -> u64 {
    let likeness = |other: f64| {
        (
            other == float || other.is_nan() && float.is_nan(),
            other.is_sign_negative() == float.is_sign_negative(),
        )
    };
    (0..).zip(table).max_by_key(|&(_, &other)| likeness(other)).map_or(0, |(code, _)| code)
}
