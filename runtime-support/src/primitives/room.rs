//! The memory that many values take together, such as a graph's results or those of a Loop's turns. Operators check each tensor by itself, and a
//! small file could otherwise make so many that the process ends.

use crate::axes::{VALUE_OVERHEAD, has_room_for, limit_of, room_of_strings};
use crate::prelude::*;
use crate::storage::{Value, is_flex};

/// In elements.
#[derive(Default)]
pub struct Room {
    taken: usize,
    /// The allocator has promised this much, so it is asked only now and then.
    promised: usize,
}

impl Room {
    /// Gives what the value takes.
    pub fn take(&mut self, value: &Value) -> Result<usize> {
        let size = size_on_host(value).saturating_add(VALUE_OVERHEAD);
        self.taken = self.taken.saturating_add(size);
        if self.taken > self.promised {
            self.promised = self.taken.saturating_add(self.taken / 8);
            ensure!(
                has_room_for(self.promised),
                "its results and those before it are too large for the memory; {}",
                limit_of(self.promised)
            );
        }
        Ok(size)
    }

    #[cfg(feature = "dynamic")]
    pub fn give_back(&mut self, size: usize) {
        self.taken -= size;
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
