//! Replaces keys by their ranks among the thresholds that top_levels have, in bytes.

use alloc::vec;
use alloc::vec::Vec;
use core::iter::zip;

use super::keys::BLOCK;
use crate::simd::Isa;

/// The most thresholds that a column of bytes ranks.
const BYTE: usize = u8::MAX as usize;
/// Bytes compare as signed, so ranks start here.
const LEAST_RANK: u8 = 0x80;
/// How many thresholds one step of a search compares.
const FAN: usize = 16;

/// The thresholds of one column of keys.
pub(super) struct Scale {
    /// The last has them all in order, and each other the greatest of every part of the next. Each
    /// ends with a number that no key is above.
    levels: Vec<Vec<[i32; FAN]>>,
    len: usize,
}

impl Scale {
    pub fn new(mut thresholds: Vec<i32>) -> Self {
        thresholds.sort_unstable();
        thresholds.dedup();
        let mut level = Vec::from_iter(thresholds.iter().copied().chain([i32::MAX]));
        let mut levels = vec![];
        while level.len() > 1 {
            level.resize(level.len().next_multiple_of(FAN), i32::MAX);
            levels.insert(0, level.as_chunks().0.to_vec());
            level = levels[0].iter().map(|part| part[FAN - 1]).collect();
        }
        Self { levels, len: thresholds.len() }
    }

    pub fn byte_columns(&self) -> usize {
        self.len.div_ceil(BYTE)
    }

    /// Which of its byte columns tells the keys above a threshold, and the bound there.
    pub fn rank_of(&self, threshold: i32) -> (usize, u8) {
        let all = self.levels.last().map_or(&[][..], |level| level.as_flattened());
        let rank = all.partition_point(|&other| other < threshold);
        (rank / BYTE, (rank % BYTE) as u8 ^ LEAST_RANK)
    }
}

/// From rows with a key for each scale, columns of `BLOCK` ranks.
#[inline(always)]
pub(super) fn write<S: Isa>(scales: &[Scale], keys: &[i32], ranks: &mut [u8]) {
    let mut byte_columns = ranks.chunks_mut(BLOCK);
    for (column, Scale { levels, len }) in scales.iter().enumerate() {
        let mut counts = [0; BLOCK];
        for level in levels {
            for (count, keys) in zip(&mut counts, keys.chunks_exact(scales.len())) {
                let below = S::count_below(&level[*count as usize], keys[column]);
                *count = *count * FAN as i32 + below as i32;
            }
        }
        for (first, ranks) in zip((0..*len as i32).step_by(BYTE), &mut byte_columns) {
            for (rank, count) in zip(ranks, &counts) {
                *rank = (count - first).clamp(0, BYTE as i32) as u8 ^ LEAST_RANK;
            }
        }
    }
}
