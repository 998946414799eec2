//! The memory that many values take together. Operators check each tensor by itself, and a small file
//! could otherwise make so many that the process ends.
//!
//! The kernels' buffers look after that themselves. This is for what lies on the heap.

use onnx_model_kernels::has_room_now;

use crate::axes::{VALUE_OVERHEAD, has_room_for, limit_of, room_of_strings};
use crate::prelude::*;
use crate::run::Run;
use crate::storage::{CpuTensor, Host, Memory, Storage, Value, is_flex};

/// The system is asked each time a run's results have taken this many more bytes of the heap.
const UNCHECKED_BYTES: usize = 32 << 20;

/// Fails if the memory has no room for another node's results like these.
#[inline]
pub fn expect_more(results: &[Value], run: &Run) -> Result<()> {
    let bytes = results.iter().map(bytes_on_heap).fold(0, usize::saturating_add);
    let unchecked = run.unchecked_bytes();
    unchecked.set(unchecked.get().saturating_add(bytes));
    if unchecked.get() >= UNCHECKED_BYTES {
        ensure!(has_room_now(unchecked.take().saturating_mul(2)), "{EXHAUSTED}");
    }
    Ok(())
}

const EXHAUSTED: &str = "its results and those before it are too large for the memory";

/// Less the items of a sequence, which were results themselves.
fn bytes_on_heap(value: &Value) -> usize {
    match value.storage() {
        Storage::Host(Host::Strings(strings)) => {
            room_of_strings(strings.iter().map(String::len)).saturating_mul(size_of::<u64>())
        }
        Storage::Host(numbers) => numbers.len() * size_of::<u64>(),
        // A view may show more elements than its memory has.
        Storage::Cpu(CpuTensor { memory: Memory::Foreign(bytes), element_size, .. }) => {
            bytes.len().min(value.count().saturating_mul(*element_size))
        }
        Storage::Sequence(items) => size_of_val(&items[..]),
        _ => 0,
    }
}

/// What the turns of a Loop have collected, which is to be stacked and so needs its room twice.
/// It counts elements.
#[derive(Default)]
pub struct Room {
    taken: usize,
    /// The allocator has promised this much, so it is asked only now and then.
    promised: usize,
}

impl Room {
    pub fn take(&mut self, value: &Value) -> Result<()> {
        let size = size_on_host(value).saturating_add(VALUE_OVERHEAD);
        self.taken = self.taken.saturating_add(size);
        if self.taken > self.promised {
            self.promised = self.taken.saturating_add(self.taken / 8);
            ensure!(has_room_for(self.promised), "{EXHAUSTED}; {}", limit_of(self.promised));
        }
        Ok(())
    }
}

fn size_on_host(value: &Value) -> usize {
    if let Some(items) = value.as_sequence() {
        return items.iter().map(size_on_host).fold(0, usize::saturating_add);
    }
    // Maps share their keys.
    let value = value.as_map().map_or(value, |(_, values)| values);
    match value.as_strings() {
        Some(strings) => room_of_strings(strings.iter().map(String::len)),
        // A weight that is yet to be computed takes nothing.
        None if is_flex(value.device()) && !value.is_unloaded() => value.count(),
        None => 0,
    }
}
