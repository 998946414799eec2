//! Reads and writes the elements or the rows that indices name.

use core::hint::select_unpredictable as select;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::prelude::*;

/// So many offsets stay in the first-level cache.
const RUN: usize = 1024;

const BAD_INDEX: &str = "an index is out of range";
const NO_JOIN: &str = "no kernel has this reduction for this type";

/// A run of `i64` or `i32` indices, each into a lane of its own.
struct Picks<'a> {
    bytes: &'a [u8],
    are_wide: bool,
    /// The offset of the first lane, and the distance between lanes.
    lanes: [usize; 2],
    /// The size and the stride of a lane.
    along: [usize; 2],
}

impl Picks<'_> {
    /// Writes what `read` gives for the offset that each index names. It stops at a bad one.
    fn fill<U>(&self, out: &mut [U], read: impl Fn(usize) -> U) -> Option<()> {
        match self.are_wide {
            true => self.fill_by::<i64, U>(out, read),
            false => self.fill_by::<i32, U>(out, read),
        }
    }

    fn fill_by<T: Pod + Into<i64>, U>(
        &self,
        out: &mut [U],
        read: impl Fn(usize) -> U,
    ) -> Option<()> {
        let [mut lane, step] = self.lanes;
        let [size, stride] = self.along;
        for (out, &pick) in out.iter_mut().zip(cast_slice::<_, T>(self.bytes)) {
            let mut index = pick.into() as u64;
            if index >= size as u64 {
                core::hint::cold_path();
                index = wrapped(pick.into(), size)? as u64;
            }
            *out = read(lane + index as usize * stride);
            lane += step;
        }
        Some(())
    }
}

/// Calls `visit` with each run in some `rows` of `indices`, and its positions among them. They
/// point along an axis of `size`, among elements of `strides`.
fn for_picks(
    (indices, rows): (&View, Range<usize>),
    strides: &[usize],
    [axis, size]: [usize; 2],
    visit: &mut dyn FnMut(Range<usize>, Picks) -> Option<()>,
) -> Option<()> {
    let shape = indices.shape;
    let (lane_strides, steps, last) =
        (resized(strides, axis, 0), strides_of(shape), shape.len() - 1);
    let (step, along) = (lane_strides[last], [size, strides[axis]]);
    for first in rows.map(|row| row * shape[last]) {
        let start_among = |strides: &[usize]| -> usize {
            (0..last).map(|at| first / steps[at] % shape[at] * strides[at]).sum()
        };
        let (row, first_pick) = (start_among(&lane_strides), start_among(&indices.strides));
        for column in (0..shape[last]).step_by(RUN) {
            let bytes = &indices.bytes[(first_pick + column) * indices.element_size..];
            let (are_wide, lanes) =
                (indices.element_size == size_of::<i64>(), [row + column * step, step]);
            let positions = first + column..first + shape[last].min(column + RUN);
            visit(positions, Picks { bytes, are_wide, lanes, along })?;
        }
    }
    Some(())
}

/// With their last axis contiguous, and the number of such rows. Indices that are expanded over
/// other axes stay where they lie.
fn in_rows(indices: &Value, run: &Run) -> Offer<(Value, usize)> {
    require(matches!(indices.element(), Element::I64 | Element::I32), MISFIT)?;
    let view = View::of(indices, run)?;
    let rows = view.count() / view.shape.last().or_decline(MISFIT)?;
    if view.strides.last() == Some(&1) {
        return Ok((indices.clone(), rows));
    }
    let copy = view.copy_in(&all_axes(indices.rank()), run)?;
    Ok((copy.into_dense(indices, indices.element(), view.shape), rows))
}

/// For `indices` whose other axes lie within those of `x`.
pub fn gather_elements(x: &Value, indices: &Value, axis: usize, run: &Run) -> Offer<Value> {
    fn pick<const SIZE: usize>(from: &[u8], picks: Picks, out: &mut [u8]) -> Option<()> {
        let from = from.as_chunks::<SIZE>().0;
        picks.fill(out.as_chunks_mut().0, |at| from[at])
    }
    require_off_host(x)?;
    let view = View::of(x, run)?;
    let size = view.element_size;
    let pick = match size {
        8 => pick::<8>,
        4 => pick::<4>,
        2 => pick::<2>,
        _ => pick::<1>,
    };
    let (indices, count) = in_rows(indices, run)?;
    let index_view = View::of(&indices, run)?;
    let length = indices.count() / count;
    let has_failed = AtomicBool::new(false);
    let mut out = Buffer::new(indices.count() * size, run)?;
    fill_rows(out.as_mut::<u8>(), length * size, 4 * length, run, &|rows, out| {
        let first = rows.start * length;
        let along = [axis, view.shape[axis]];
        let done = for_picks((&index_view, rows), &view.strides, along, &mut |span, picks| {
            let place = (span.start - first) * size..(span.end - first) * size;
            pick(view.bytes, picks, &mut out[place])
        });
        has_failed.fetch_or(done.is_none(), Ordering::Relaxed);
    });
    require(!has_failed.into_inner(), BAD_INDEX)?;
    Ok(out.into_dense(x, x.element(), indices.shape()))
}

/// Joins rows of `len` bytes to the rows `targets` of a matrix, in order.
type Join = fn(matrix: &mut [u8], len: usize, targets: &[usize], rows: &[u8]);

/// Without a fold, the last update stays.
fn join_for(element: Element, fold: Option<Fold>) -> Option<Join> {
    #[inline(always)]
    fn join<T: Pod>(
        matrix: &mut [u8],
        len: usize,
        targets: &[usize],
        rows: &[u8],
        combine: impl Fn(T, T) -> T,
    ) {
        let (matrix, rows, len) =
            (cast_slice_mut::<_, T>(matrix), cast_slice(rows), len / size_of::<T>());
        if len == 1 {
            return targets
                .iter()
                .zip(rows)
                .for_each(|(&at, &new)| matrix[at] = combine(matrix[at], new));
        }
        for (target, row) in targets.iter().zip(rows.chunks_exact(len)) {
            matrix[target * len..]
                .iter_mut()
                .zip(row)
                .for_each(|(old, &new)| *old = combine(*old, new));
        }
    }
    macro_rules! by {
        ($combine:expr) => {
            Some(|matrix, len, targets, rows| join(matrix, len, targets, rows, $combine))
        };
    }
    match (fold, element.widened()) {
        (None, held) => match held.size_on_cpu() {
            8 => by!(|_, new: u64| new),
            4 => by!(|_, new: u32| new),
            2 => by!(|_, new: u16| new),
            _ => by!(|_, new: u8| new),
        },
        (Some(Fold::Sum), Element::F64) => by!(|old: f64, new| old + new),
        (Some(Fold::Sum), Element::F32) => by!(|old: f32, new| old + new),
        (Some(Fold::Prod), Element::F32) => by!(|old: f32, new| old * new),
        (Some(Fold::Max), Element::F32) => {
            by!(|old: f32, new| select(new.is_nan() | (old < new), new, old))
        }
        (Some(Fold::Min), Element::F32) => {
            by!(|old: f32, new| select(new.is_nan() | (old > new), new, old))
        }
        _ => None,
    }
}

/// For checked operands that are not empty.
pub fn scatter_elements(
    x: &Value,
    indices: &Value,
    updates: &Value,
    axis: usize,
    fold: Option<Fold>,
    run: &Run,
) -> Offer<Value> {
    require_off_host(x)?;
    let view = View::of(x, run)?;
    let join = join_for(x.element(), fold).or_decline(NO_JOIN)?;
    let order = view.order();
    let size = view.element_size;
    let rows = Dense::of(updates, run)?;
    let strides = strides_in_order(view.shape, &order);
    let mut out = view.copy_in(&order, run)?;
    let (indices, count) = in_rows(indices, run)?;
    let mut offsets = [0; RUN];
    let mut write = |span: Range<usize>, picks: Picks| {
        let offsets = &mut offsets[..span.len()];
        picks.fill(offsets, |at| at)?;
        join(out.as_mut(), size, offsets, &rows.bytes()[span.start * size..]);
        Some(())
    };
    let all_rows = (&View::of(&indices, run)?, 0..count);
    for_picks(all_rows, &strides, [axis, view.shape[axis]], &mut write).or_decline(BAD_INDEX)?;
    Ok(out.into_strided(x, x.element(), view.shape, strides))
}

/// Joins a row of `updates` to each of the rows `targets` of the matrix `x`, in place if it can.
pub fn scatter_rows(
    x: &mut Value,
    targets: &[usize],
    updates: &Value,
    fold: Option<Fold>,
    run: &Run,
) -> Offer<Value> {
    let join = join_for(x.element(), fold).or_decline(NO_JOIN)?;
    let rows = Dense::of(updates, run)?;
    let len = rows.bytes().len() / targets.len();
    let is_dense = View::of(x, run)?.is_dense_in(&[0, 1]);
    if is_dense && let Some(floats) = floats_mut(x) {
        join(cast_slice_mut(floats), len, targets, rows.bytes());
        return Ok(x.clone());
    }
    let mut copy = View::of(x, run)?.copy_in(&[0, 1], run)?;
    join(copy.as_mut(), len, targets, rows.bytes());
    Ok(copy.into_dense(x, x.element(), x.shape()))
}

/// Adds each row of the matrix `x` into a row of `width` zeros. It consists of runs of `length`
/// floats, which go `step` apart from one of the `starts` on.
pub fn sum_runs(
    x: &Value,
    starts: &[usize],
    [length, step]: [usize; 2],
    width: usize,
    run: &Run,
) -> Offer<Value> {
    let floats = Dense::floats(x, run)?;
    let [rows, columns] = x.dims()?;
    let mut out = Buffer::for_floats(&[rows, width], run)?;
    fill_rows(out.as_mut::<f32>(), width, columns, run, &|rows, out| {
        out.fill(0.0);
        for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
            for (terms, &start) in floats.data()[row * columns..].chunks_exact(length).zip(starts) {
                let add = |(sum, term): (&mut f32, &f32)| *sum += term;
                match step {
                    1 => out[start..].iter_mut().zip(terms).for_each(add),
                    _ => out[start..].iter_mut().step_by(step).zip(terms).for_each(add),
                }
            }
        }
    });
    Ok(out.into_dense(x, Element::F32, &[rows, width]))
}
