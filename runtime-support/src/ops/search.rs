//! Operators that walk along an axis, to find elements or to accumulate them.

use core::hash::Hash;

use hashbrown::HashMap;

use crate::ops::prelude::*;
use crate::primitives::search::{accumulated, by_doubling, first_extreme, indices_along};

/// A loop over elements looks for a `Cancel` after so many.
const BETWEEN_CHECKS: usize = 1 << 16;

pub(crate) fn flipped(x: Value, axis: usize, run: &Run) -> Result<Value> {
    let len = x.shape()[axis];
    x.slice_axis(axis, Stride { start: len.saturating_sub(1), len, step: -1 }, run)
}

/// ArgMax or ArgMin. A tie goes to the first index, or to the `last`.
pub fn arg_extreme(call: ArgExtreme<Value>, run: &Run) -> Result<Value> {
    let ArgExtreme { x, axis, largest, last, keep_dims } = call;
    let axis = x.axis(axis)?;
    let size = x.shape()[axis];
    let found = first_extreme(if last { flipped(x, axis, run)? } else { x }, axis, largest, run)?;
    let found = if last { found.scalar(size as f64 - 1.0, run)?.sub(found, run)? } else { found };
    if keep_dims { Ok(found) } else { without_axes(found, &[axis], run) }
}

pub fn hardmax(call: AlongAxis<Value>, run: &Run) -> Result<Value> {
    along_axis(call, run, |x, axis, run| {
        if x.count() == 0 {
            return Ok(x);
        }
        let element = x.element();
        // Narrower integers compare faster.
        let narrow =
            if i32::try_from(x.shape()[axis]).is_ok() { Element::I32 } else { Element::I64 };
        let indices = indices_along(&x, axis, run)?.cast(narrow, run)?;
        indices
            .equal(first_extreme(x, axis, true, run)?.cast(narrow, run)?, run)?
            .cast(element, run)
    })
}

/// An integer in the order of the floats, and the same for both zeros.
pub(super) fn float_key(float: f64) -> i64 {
    let magnitude = float.abs().to_bits() as i64;
    if float.is_sign_negative() { -magnitude } else { magnitude }
}

/// For each element an integer that sorts as it does. The two zeros are equal, and NaN comes after
/// infinity.
fn sort_keys(x: &Value, run: &Run) -> Result<Vec<i64>> {
    let of_float = |float: f64| if float.is_nan() { i64::MAX } else { float_key(float) };
    if let Some(strings) = x.as_strings() {
        // Strings are slow to compare and often repeat, so only the distinct ones are sorted.
        let (groups, inverse) = grouped(strings.iter().map(String::as_str), run)?;
        let mut sorted =
            Vec::from_iter(groups.iter().map(|&(first, _)| strings[first].as_str()).zip(0..));
        sorted.sort_unstable();
        let mut ranks = vec![0; groups.len()];
        sorted
            .iter()
            .zip(0..)
            .for_each(|(&(_, group), rank): (&(_, usize), _)| ranks[group] = rank);
        return Ok(inverse.into_iter().map(|group| ranks[group]).collect());
    }
    Ok(match x.element() {
        element if element.is_float() => x.floats(run)?.into_iter().map(of_float).collect(),
        Element::U64 => x.ints(run)?.into_iter().map(|int| int ^ i64::MIN).collect(),
        _ => x.ints(run)?,
    })
}

/// The values and their indices, sorted. Burn's own does not give a tie to the lower index.
pub fn top_k(TopK { x, k, axis, largest }: TopK<Value>, run: &Run) -> Result<Vec<Value>> {
    let (size, k) = (x.shape()[x.axis(axis)?], k.int(run)?);
    ensure!((0..=size as i64).contains(&k), "expected a k from 0 to {size}, found {k}");
    ensure!(x.element() != Element::String, "expected numbers, found strings");
    let best = |lanes: Value| best_indices(&lanes, k as usize, largest, run);
    let indices = x
        .clone()
        .swap_axes(axis, -1, run)?
        .by_lanes(&[x.rank() - 1], run, &best)?
        .swap_axes(axis, -1, run)?;
    Ok(vec![x.clone().gather_in_range(indices.clone(), x.axis(axis)?, run)?, indices])
}

/// Along the last axis. Of a long lane, only the best so far are kept.
fn best_indices(lanes: &Value, k: usize, largest: bool, run: &Run) -> Result<Value> {
    if let Some(indices) = offer!(fused::top_k(&lanes.clone().widened(run)?, k, largest), run) {
        return Ok(indices);
    }
    let (last, size) = (lanes.rank() - 1, lanes.shape()[lanes.rank() - 1]);
    // Each lane's candidates, and the key that a new one must be below once there have been enough.
    let mut ranked = vec![(Vec::new(), None); lanes.count() / size.max(1)];
    let keep_best = |ranked: &mut Vec<(i64, i64)>| {
        let first_loser = ranked.select_nth_unstable(k).1.0;
        ranked.truncate(k);
        Some(first_loser)
    };
    for columns in lanes.pieces(size, 1) {
        let keys = sort_keys(&lanes.part(last, columns.clone(), run)?, run)?;
        for ((ranked, bar), keys) in ranked.iter_mut().zip(keys.chunks(columns.len().max(1))) {
            let keys = keys.iter().map(|&key| if largest { !key } else { key });
            for (key, index) in keys.zip(columns.start as i64..) {
                if bar.is_none_or(|bar| key < bar) {
                    ranked.push((key, index));
                    if ranked.len() > 3 * k {
                        *bar = keep_best(ranked);
                    }
                }
            }
        }
    }
    ranked.iter_mut().for_each(|(ranked, _)| ranked.sort_unstable());
    let best = ranked.iter().flat_map(|(ranked, _)| &ranked[..k]);
    let indices = Vec::from_iter(best.map(|&(_, index)| index));
    lanes.new_tensor(Element::I64, &resized(lanes.shape(), last, k), indices, run)
}

/// A row of indices for each axis, so none for a scalar.
pub fn non_zero(x: Value, run: &Run) -> Result<Value> {
    let found = match x.as_strings() {
        Some(strings) => (0..strings.len()).filter(|&offset| !strings[offset].is_empty()).collect(),
        None => x.nonzero_offsets(run)?,
    };
    let (count, shape) = (found.len(), [x.rank(), found.len()]);
    let (mut indices, mut position) = (vec![0; checked_host_count(&shape)?], vec![0; x.rank()]);
    let mut previous = 0;
    for (at, offset) in found.into_iter().enumerate() {
        if at % BETWEEN_CHECKS == 0 {
            run.expect_not_cancelled()?;
        }
        // Most steps stay within the last axis, and need no division.
        let mut carry = offset - core::mem::replace(&mut previous, offset);
        for (axis, (index, &size)) in position.iter_mut().zip(x.shape()).enumerate().rev() {
            let sum = *index + carry;
            (*index, carry) = if sum < size { (sum, 0) } else { (sum % size, sum / size) };
            indices[axis * count + at] = *index as i64;
        }
    }
    x.new_tensor(Element::I64, &shape, indices, run)
}

/// The distinct slices, where each first occurs, which of them each slice of `x` is, and how often
/// each occurs.
pub fn unique(Unique { x, axis, sorted }: Unique<Value>, run: &Run) -> Result<Vec<Value>> {
    let (x, axis) = axis_or_flattened(x, axis, run)?;
    let size = checked_count(&[x.shape()[axis]])?;
    let axis_first: Vec<_> =
        [axis].into_iter().chain((0..x.rank()).filter(|&other| other != axis)).collect();
    let (keys, width) =
        (sort_keys(&x.clone().permute(&axis_first, run)?, run)?, x.count() / size.max(1));
    let slice = |index: usize| &keys[index * width..][..width];
    let (mut groups, mut inverse) = if width == 1 {
        grouped(keys.iter().copied(), run)
    } else {
        grouped((0..size).map(slice), run)
    }?;
    if sorted {
        groups.sort_unstable_by_key(|&(first, _)| slice(first));
        let mut ranks = vec![0; groups.len()];
        groups.iter().enumerate().for_each(|(rank, &(first, _))| ranks[inverse[first]] = rank);
        inverse.iter_mut().for_each(|number| *number = ranks[*number]);
    }
    let (firsts, counts): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
    let slices = x.clone().take(axis, &firsts, run)?;
    Ok(vec![slices, x.vector(firsts, run)?, x.vector(inverse, run)?, x.vector(counts, run)?])
}

/// The first index and the count of each distinct key.
type Groups = Vec<(usize, usize)>;

/// The groups, and which of them each key is in.
fn grouped<K: Hash + Eq>(
    keys: impl ExactSizeIterator<Item = K>,
    run: &Run,
) -> Result<(Groups, Vec<usize>)> {
    let mut groups = Vec::new();
    let mut numbers = HashMap::new();
    let mut inverse = Vec::with_capacity(keys.len());
    for (index, key) in keys.enumerate() {
        if index % BETWEEN_CHECKS == 0 {
            run.expect_not_cancelled()?;
        }
        // Most keys are there already, and `entry` is slower.
        let number = numbers.get(&key).copied().unwrap_or_else(|| {
            numbers.insert(key, groups.len());
            groups.push((index, 0));
            groups.len() - 1
        });
        groups[number].1 += 1;
        inverse.push(number);
    }
    Ok((groups, inverse))
}

/// The distinct elements, which of them each element is, and how often each occurs.
pub fn unique_in_order(x: Value, run: &Run) -> Result<Vec<Value>> {
    let mut outputs = unique(Unique { x, axis: None, sorted: false }, run)?;
    outputs.remove(1);
    Ok(outputs)
}

pub fn log_cum_sum_exp(LogCumSumExp { x, axis }: LogCumSumExp<Value>, run: &Run) -> Result<Value> {
    x.expect_float()?;
    let (element, axis) = (x.element(), x.axis(axis)?);
    if x.count() == 0 {
        return Ok(x);
    }
    let log_of_sum = |a: Value, b: Value| {
        // Equal infinities are no distance apart.
        let distance =
            a.clone().equal(&b, run)?.choose(0.0, abs(a.clone().sub(&b, run)?, run)?, run)?;
        a.max(b, run)?.add(log1p(exp(neg(distance, run)?, run)?, run)?, run)
    };
    x.by_lanes(&[axis], run, &|x| {
        by_doubling(x.widened(run)?, axis, run, &log_of_sum)?.cast(element, run)
    })
}

/// CumSum or CumProd. An `exclusive` one leaves out each element's own share.
pub fn cumulative(call: Cumulative<Value>, run: &Run) -> Result<Value> {
    let Cumulative { x, axis, multiplies, exclusive, reverse } = call;
    let (element, axis) = (x.element(), x.axis(axis.int(run)?)?);
    if x.count() == 0 {
        return Ok(x);
    }
    let turned = |x| if reverse { flipped(x, axis, run) } else { Ok(x) };
    let mut x = turned(x.widened(run)?)?;
    if exclusive {
        let (identity, size) = (x.scalar(multiplies.into(), run)?, x.shape()[axis]);
        x = x.narrow(axis, 0, size - 1, run)?.pad_axis(axis, 1, 0, &identity, run)?;
    }
    turned(accumulated(x, axis, multiplies, run)?)?.cast(element, run)
}
