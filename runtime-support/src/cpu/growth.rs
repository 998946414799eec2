//! Concatenation in place, for a cache that grows at every step.

use super::layout::{join, views_of};
use super::prelude::*;
use crate::storage::{CpuTensor, Memory, Prefix};

pub fn append(parts: &[Value], axis: usize, shape: &[usize], run: &Run) -> Option<Value> {
    let past = &parts[0];
    let prefix = match past.storage() {
        Storage::Cpu(tensor) => tensor.grown_prefix(past.shape()),
        _ => None,
    };
    // With fewer axes it is no cache of keys or values, and its readers would not welcome this
    // layout.
    if shape.len() < 3 || prefix.is_none() && !run.carries(past.address()) {
        return None;
    }
    let views = views_of(parts, run).ok()?;
    let size = views[0].element_size;
    let len = shape.iter().product::<usize>() * size;
    let strides = strides_in_order(shape, &with_axis_first(axis, shape.len()));
    let write = |views: &[View], out: &mut [u8]| join(views, axis, out, &strides, run);
    let extended =
        prefix.and_then(|prefix| prefix.extended(axis, len, |out| write(&views[1..], out)));
    run.note(if extended.is_some() { "append_in_place" } else { "append" }, None);
    let grown = extended.or_else(|| Prefix::new(axis, len, run, |out| write(&views, out)).ok())?;
    let tensor = CpuTensor::new(Memory::Growing(grown), size, strides);
    Some(Value::new(past.element(), shape, past.device(), Storage::Cpu(tensor)))
}
