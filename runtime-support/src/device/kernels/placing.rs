//! Writes a step's rows into a cache, at positions that only the device knows.
//!
//! They may lie among the rows of the past, which a state must keep until its step has succeeded.
//! So a state's rows are written when they are next needed, and in place if nothing else has the
//! past by then.

use alloc::sync::Arc;

use burn_std::sync::Mutex;

use super::growth::{is_in_whole_words, prefix};
use super::lengths::latest_span;
use super::prelude::*;
use crate::device::transfer::upload_stored;
use crate::storage::{Recipe, Storage};
use crate::work::Lengths;

/// The rows of each item of `past` up to its `new` ones, these, and then zeros. It has the
/// `lengths`' total of rows, or as many as the past. The two agree but for their rows.
pub fn place_rows(past: &Value, new: &Value, lengths: &Lengths, run: &Run) -> Offer<Value> {
    let shape = resized(new.shape(), 2, past.shape()[2].max(lengths.total));
    let is_state = run.carries(past.address());
    let past = past.loaded_by(upload_stored, run)?;
    let rows = Rows { new: new.clone(), lengths: lengths.clone(), shape: shape.to_vec(), is_state };
    if !is_state {
        return rows.written_to(past, run);
    }
    let pending = Pending(Mutex::new((Some(past), Some(rows))));
    Ok(Value::new(new.element(), &shape, new.device(), Storage::Deferred(Arc::new(pending))))
}

/// A cache, and the rows that it lacks so far.
struct Pending(Mutex<(Option<Value>, Option<Rows>)>);

impl Recipe for Pending {
    fn whole(&self, run: &Run) -> crate::prelude::Result<Value> {
        let (cache, rows) = &mut *self.0.lock();
        if let Some(rows) = rows.take() {
            *cache = cache.take().and_then(|past| rows.written_to(past, run).ok());
        }
        cache.clone().ok_or_else(|| error!("the cache is too large for the device"))
    }
}

struct Rows {
    new: Value,
    lengths: Lengths,
    /// Of the cache with them in it.
    shape: Vec<usize>,
    is_state: bool,
}

impl Rows {
    fn written_to(self, past: Value, run: &Run) -> Offer<Value> {
        let Self { new, lengths: Lengths { last_positions, total, .. }, shape, is_state } = self;
        let (result, sizes) = ((new.element(), &shape[..]), shape.clone());
        let (count, new_count) = (shape.iter().product::<usize>(), new.count());
        let grows = is_state && is_in_whole_words(&shape, 2);
        let strides = strides_in_order(&shape, if grows { &[2, 0, 1, 3] } else { &[0, 1, 2, 3] });
        let capacity = if grows && past.shape() != shape { 2 * count } else { count };
        queued(
            "place",
            [past, new, last_positions],
            result,
            run,
            move |[past, new, last], dtype| {
                let [new, last] = [new, last].map(|it| with_four_axes(it).into_tensor_arg());
                let has_room = past.handle.offset_start.unwrap_or(0) == 0
                    && past.meta.strides()[..] == *strides
                    && past.handle.size() >= (count * dtype.size()) as u64;
                let (client, element) = (past.client.clone(), type_of(&past));
                if grows && has_room && past.can_mut() {
                    let out = prefix(past, &sizes, &strides);
                    let (cubes, cache) = (cubes_for(new_count), out.clone().into_tensor_arg());
                    write_rows::launch(
                        &client,
                        cubes,
                        cube_dim(),
                        new,
                        last,
                        cache,
                        total,
                        element,
                    );
                    return out;
                }
                let out = prefix(blank(&past, &[capacity], dtype), &sizes, &strides);
                copy_with_rows::launch(
                    &client,
                    cubes_for(count),
                    cube_dim(),
                    past.into_tensor_arg(),
                    new,
                    last,
                    out.clone().into_tensor_arg(),
                    total,
                    element,
                );
                out
            },
        )
    }
}

/// The index of this thread's element in a tensor of this shape. It is beyond the first axis for a
/// thread that has none.
#[cube]
fn own_index<F: Float>(x: &Tensor<F>) -> (usize, usize, usize, usize) {
    let rows = ABSOLUTE_POS / x.shape(3);
    let heads = rows / x.shape(2);
    (heads / x.shape(1), heads % x.shape(1), rows % x.shape(2), ABSOLUTE_POS % x.shape(3))
}

#[cube(launch)]
fn write_rows<F: Float>(
    new: &Tensor<F>,
    last_positions: &Tensor<i32>,
    cache: &mut Tensor<F>,
    total: usize,
    #[define(F)] _type: ElemType,
) {
    let (item, head, row, column) = own_index(new);
    if item >= new.shape(0) {
        terminate!();
    }
    let (start, _) = latest_span(last_positions, item, new.shape(2), total);
    let (lane, step) = (item * cache.stride(0) + head * cache.stride(1) + column, cache.stride(2));
    cache[lane + (start + row) * step] = F::cast_from(at(new, item, head, row, column));
    for unused in range_stepped(start + row + new.shape(2), cache.shape(2), new.shape(2)) {
        cache[lane + unused * step] = F::cast_from(0.0f32);
    }
}

#[cube(launch)]
fn copy_with_rows<F: Float>(
    past: &Tensor<F>,
    new: &Tensor<F>,
    last_positions: &Tensor<i32>,
    cache: &mut Tensor<F>,
    total: usize,
    #[define(F)] _type: ElemType,
) {
    let (item, head, row, column) = own_index(&*cache);
    if item >= cache.shape(0) {
        terminate!();
    }
    let (start, _) = latest_span(last_positions, item, new.shape(2), total);
    let mut number = 0.0f32;
    if row < start {
        number = at(past, item, head, row, column);
    } else if row < start + new.shape(2) {
        number = at(new, item, head, row - start, column);
    }
    let place = item * cache.stride(0) + head * cache.stride(1) + row * cache.stride(2) + column;
    cache[place] = F::cast_from(number);
}
