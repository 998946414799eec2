//! The blocks of memory that wait for another result, so that a steady run takes no page faults.

use std::sync::{Mutex, MutexGuard, PoisonError};

use onnx_model_kernels::Buffer;

use crate::prelude::*;

/// The allocator reuses smaller blocks well by itself.
const MIN_FLOATS: usize = 4 << 10;
/// Together these bound the memory that waits. A decoder returns two blocks for each of its layers.
const MAX_BLOCKS: usize = 512;
const MAX_FLOATS: usize = 1 << 28;
/// Blocks come in this many sizes from one power of two to the next, so that a cache which grows by a row at each
/// step seldom needs a new one.
const SIZES_PER_DOUBLING: usize = 8;

/// The latest comes last, and is the likeliest to be in the cache still.
fn blocks() -> MutexGuard<'static, Vec<Buffer>> {
    static BLOCKS: Mutex<Vec<Buffer>> = Mutex::new(Vec::new());
    BLOCKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// At least `len` floats with arbitrary values.
pub fn take(len: usize) -> Buffer {
    if len < MIN_FLOATS {
        return Buffer::new(len);
    }
    let step = (1 << len.ilog2()) / SIZES_PER_DOUBLING;
    let size = len.next_multiple_of(step);
    let mut blocks = blocks();
    if let Some(position) = blocks.iter().rposition(|block| (size..=size.saturating_mul(2)).contains(&block.len())) {
        return blocks.remove(position);
    }
    // A block of the size just below has most likely been outgrown.
    let outgrown = blocks.iter().position(|block| block.len() == size - step).map(|position| blocks.remove(position));
    drop((blocks, outgrown));
    Buffer::new(size)
}

pub fn keep(block: Buffer) {
    if block.len() >= MIN_FLOATS {
        let mut blocks = blocks();
        blocks.push(block);
        while blocks.len() > MAX_BLOCKS || blocks.iter().map(|block| block.len()).sum::<usize>() > MAX_FLOATS {
            blocks.remove(0);
        }
    }
}
