//! Sequences and optionals. An optional that is present is the value itself.

use crate::ops::prelude::*;
use crate::primitives::room::Room;

pub(crate) fn sequence_items(sequence: &Value) -> Result<&[Value]> {
    sequence.as_sequence().ok_or_else(|| error!("expected a sequence, found {sequence:?}"))
}

/// The slice at one index of an axis, without that axis.
pub(crate) fn item_along(x: &Value, axis: usize, index: usize, run: &Run) -> Result<Value> {
    without_axes(x.clone().narrow(axis, index, 1, run)?, &[axis], run)
}

/// Joins tensors of one shape along a new axis.
pub(crate) fn stack_items(items: Vec<Value>, axis: i64, run: &Run) -> Result<Value> {
    let shape = items.first().ok_or_else(|| error!("there is nothing to stack"))?.shape().to_vec();
    let axis = axis_of(axis, shape.len() + 1)?;
    let part_shape = [&shape[..axis], &[1], &shape[axis..]].concat();
    // Along the first axis, one reshape does for all.
    let (joins_plainly, stacked) =
        (axis == 0 && !shape.is_empty(), resized(&part_shape, axis, items.len()));
    let part = |item: Value| {
        ensure!(item.shape() == shape, "cannot stack the shapes {shape:?} and {:?}", item.shape());
        if joins_plainly { Ok(item) } else { item.reshape(&part_shape, run) }
    };
    Value::concat(items.into_iter().map(part).collect::<Result<_>>()?, axis, run)?
        .reshape(&stacked, run)
}

fn position_among(position: i64, len: usize) -> Result<usize> {
    wrapped(position, len)
        .ok_or_else(|| error!("position {position} is out of range for a sequence of {len}"))
}

/// No operator makes a sequence of sequences, which could nest without end.
fn expect_item(item: &Value, first: Option<&Value>) -> Result<()> {
    ensure!(item.is_tensor(), "expected a tensor, found {item:?}");
    first.map_or(Ok(()), |first| item.expect_element(first.element()))
}

pub fn sequence_construct(items: Vec<Value>, context: &dyn Context, _: &Run) -> Result<Value> {
    items.iter().try_for_each(|item| expect_item(item, items.first()))?;
    Ok(Value::from_sequence(items, context.device()))
}

pub fn sequence_length(sequence: Value, run: &Run) -> Result<Value> {
    sequence.new_tensor(Element::I64, &[], vec![sequence_items(&sequence)?.len() as i64], run)
}

pub fn sequence_at(
    SequenceAt { sequence, position }: SequenceAt<Value>,
    run: &Run,
) -> Result<Value> {
    let items = sequence_items(&sequence)?;
    Ok(items[position_among(position.int(run)?, items.len())?].clone())
}

/// By default at the end.
pub fn sequence_insert(call: SequenceInsert<Value>, run: &Run) -> Result<Value> {
    let SequenceInsert { sequence, item, position } = call;
    let items = sequence_items(&sequence)?;
    expect_item(&item, items.first())?;
    let at = match position.map(|position| position.int(run)).transpose()? {
        Some(position) if position != items.len() as i64 => position_among(position, items.len())?,
        _ => items.len(),
    };
    let items = [&items[..at], &[item.compacted(run)], &items[at..]].concat();
    let longer = Value::from_sequence(items, sequence.device());
    // A Loop may add an item in each of any number of turns.
    Room::default().take(&longer)?;
    Ok(longer)
}

/// By default the last item.
pub fn sequence_erase(
    SequenceErase { sequence, position }: SequenceErase<Value>,
    run: &Run,
) -> Result<Value> {
    let mut items = sequence_items(&sequence)?.to_vec();
    items.remove(position_among(
        position.map_or(Ok(-1), |position| position.int(run))?,
        items.len(),
    )?);
    Ok(Value::from_sequence(items, sequence.device()))
}

pub fn concat_from_sequence(call: ConcatFromSequence<Value>, run: &Run) -> Result<Value> {
    let ConcatFromSequence { sequence, axis, new_axis } = call;
    let items = sequence_items(&sequence)?.to_vec();
    ensure!(!items.is_empty(), "the sequence is empty");
    if new_axis {
        stack_items(items, axis, run)
    } else {
        concat(Concat { inputs: items, axis }, run)
    }
}

/// `split` lists the lengths or, as a scalar, gives that of all parts but the last. With it,
/// `keep_dims` has no say.
pub fn split_to_sequence(call: SplitToSequence<Value>, run: &Run) -> Result<Value> {
    let SplitToSequence { x, split, axis, keep_dims } = call;
    let (axis, device) = (x.axis(axis)?, x.device().clone());
    let size = x.shape()[axis];
    let chunks = |len: usize| {
        ensure!(len > 0, "expected a positive length, found 0");
        checked_items(size.div_ceil(len))?;
        Ok(Vec::from_iter((0..size).step_by(len).map(|start| len.min(size - start))))
    };
    let items = match split {
        Some(split) if split.rank() == 0 => {
            split_into(x, axis, &chunks(split.sizes(run)?[0])?, run)
        }
        Some(split) => split.dims::<1>().and_then(|_| split_into(x, axis, &split.sizes(run)?, run)),
        None if keep_dims => split_into(x, axis, &chunks(1)?, run),
        None => (0..checked_items(size)?).map(|index| item_along(&x, axis, index, run)).collect(),
    };
    Ok(Value::from_sequence(items?, &device))
}

pub fn optional(x: Option<Value>, context: &dyn Context, _: &Run) -> Result<Value> {
    Ok(x.unwrap_or_else(|| Value::absent(context.device())))
}

pub fn optional_has_element(x: Option<Value>, context: &dyn Context, run: &Run) -> Result<Value> {
    let is_present = x.is_some_and(|x| !x.is_absent());
    Value::from_host(Element::Bool, &[], context.device(), vec![i64::from(is_present)], run)
}

pub fn optional_get_element(x: Value, _: &Run) -> Result<Value> {
    ensure!(!x.is_absent(), "the optional is absent");
    Ok(x)
}
