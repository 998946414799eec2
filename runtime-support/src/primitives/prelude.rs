//! What the files of this layer import.

pub use crate::axes::*;
pub use crate::prelude::*;
pub use crate::run::Run;
pub use crate::storage::{Held, Host, Storage, Value, is_flex};
pub use crate::work::*;
pub(super) use crate::{cpu, device};

/// Whether `cpu` must take work on these operands. In a program with no other device this is a
/// constant, so nothing of what `device` would do is linked.
#[inline(always)]
pub fn are_on_cpu<'a>(operands: impl IntoIterator<Item = &'a Value>) -> bool {
    crate::storage::ONLY_PLAIN_FLEX || operands.into_iter().all(Value::is_on_plain_flex)
}
