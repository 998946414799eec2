//! Where the tokens of a step lie in a sequence whose length only the device knows.

use super::prelude::*;

/// The positions of the first of an item's `new` tokens, and behind its last. A length that is out
/// of range fails the run only at its end, so until then it is kept within the `total`.
#[cube]
pub fn latest_span(
    last_positions: &Tensor<i32>,
    item: usize,
    new: usize,
    total: usize,
) -> (usize, usize) {
    let last = last_positions[item * last_positions.stride(3)];
    let end = (clamp(last, -1i32, total as i32 - 1i32) + 1i32) as usize;
    (max(end, new) - new, end)
}
