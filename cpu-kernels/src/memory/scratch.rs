//! Space that a kernel needs for the length of one call.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::ops::{Deref, DerefMut};

use super::arena::Arena;
use super::buffer::Buffer;

/// A thread keeps space of up to this many floats for its next call, which finds it in the cache
/// and takes no lock.
const MAX_KEPT: usize = if cfg!(feature = "std") { 1 << 20 } else { 0 };

/// The space that one thread keeps. It is a stack, so that each depth of nesting gets its own buffer
/// back.
#[derive(Default)]
pub(crate) struct ScratchStack(RefCell<Vec<Buffer>>);

impl ScratchStack {
    /// New space comes from `for_kept`, or from `for_large` if it is too large to keep.
    pub(crate) fn take(
        &self,
        length: usize,
        for_kept: Option<&Arc<Arena>>,
        for_large: Option<&Arc<Arena>>,
    ) -> Scratch<'_> {
        if length > MAX_KEPT {
            return Scratch { buffer: Buffer::new(for_large, length), length, stack: None };
        }
        let kept = self.0.borrow_mut().pop().filter(|buffer| buffer.len() >= length);
        // The headroom spares a cache that grows by one row a step from reallocating at every step.
        let buffer = kept.unwrap_or_else(|| Buffer::new(for_kept, length + length / 4));
        Scratch { buffer, length, stack: Some(self) }
    }
}

/// Floats with arbitrary old values that start on a cache line.
pub(crate) struct Scratch<'a> {
    buffer: Buffer,
    length: usize,
    stack: Option<&'a ScratchStack>,
}

// SAFETY: a shared reference reaches only the floats. The stack is touched by `drop` alone, which runs
// on the stack's own thread, since this type is not `Send`.
unsafe impl Sync for Scratch<'_> {}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if let Some(stack) = self.stack {
            stack.0.borrow_mut().push(core::mem::take(&mut self.buffer));
        }
    }
}

impl Deref for Scratch<'_> {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.buffer[..self.length]
    }
}

impl DerefMut for Scratch<'_> {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.buffer[..self.length]
    }
}
