//! The inner loops: one block of a few rounded rows times one block of a panel.
#![expect(clippy::needless_range_loop, reason = "the indices are also offsets")]

use super::method::{Format, Method};
use super::record::{HAS_WORDS, HEAD, Record};
use crate::memory::LINE;
use crate::simd::{Isa, Vector, prefetch};

/// The next panel, whose prefetching the tiles share out, which hides the latency of main memory.
pub(super) struct Upcoming {
    pub next: *const f32,
    /// For each turn of the inner loop.
    pub stride: usize,
}

pub(super) type Sums<M, const ROWS: usize, const VECTORS: usize> =
    [[Vector<<M as Method>::Isa>; VECTORS]; ROWS];

pub(super) struct Block<M: Method> {
    pub record: *const f32,
    pub panel: *const f32,
    pub words: usize,
    /// Those of the blocks before.
    pub totals: *const Vector<M::Isa>,
    pub totals_stride: usize,
}

impl<M: Method> Block<M> {
    /// The totals of the rows from the `first` on, with this block added.
    ///
    /// # Safety
    /// The record and the panel were rounded for `M`, and have this many words. The panel and the totals
    /// are `VECTORS` wide, and a record and the totals have these rows.
    #[inline(always)]
    pub unsafe fn totals<const ROWS: usize, const VECTORS: usize>(
        &self,
        first: usize,
        upcoming: &mut Upcoming,
    ) -> Sums<M, ROWS, VECTORS> {
        let lanes = M::Isa::LANES;
        let mut sums: Sums<M, ROWS, VECTORS> = [[Vector::splat(0.0); VECTORS]; ROWS];
        // SAFETY: all reads lie in what the caller vouches for.
        unsafe {
            let steps = self.panel;
            let corrections = steps.add(VECTORS * lanes);
            let row_steps = self.record.add(first);
            let row_corrections = row_steps.add(HEAD / 2);
            if M::FORMAT == Format::PairedShorts {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        sums[row][vector] = Vector::load(corrections.add(vector * lanes))
                            .add_integers(Vector::splat(row_corrections.add(row).read()));
                    }
                }
            }
            let left = self.record.add(HEAD + first * Record::<M>::ROW);
            let words = if self.record.add(HAS_WORDS).read() == 0.0 { 0 } else { self.words };
            add_words::<M, ROWS, VECTORS>(
                &mut sums,
                left,
                words,
                corrections.add(VECTORS * lanes),
                upcoming,
            );
            for row in 0..ROWS {
                let row_step = Vector::<M::Isa>::splat(row_steps.add(row).read());
                for vector in 0..VECTORS {
                    let mut sum = M::Isa::from_integers(sums[row][vector]);
                    if M::FORMAT.has_bytes() {
                        sum = Vector::load(corrections.add(vector * lanes))
                            .mul_add(row_corrections.add(row).read(), sum);
                    }
                    let step = Vector::load(steps.add(vector * lanes));
                    let total = self.totals.add((first + row) * self.totals_stride + vector).read();
                    sums[row][vector] = (sum * step).mul_add(row_step, total);
                }
            }
        }
        sums
    }
}

/// Adds the products of one block. `left` has its first row's `words`.
#[inline(always)]
unsafe fn add_words<M: Method, const ROWS: usize, const VECTORS: usize>(
    sums: &mut Sums<M, ROWS, VECTORS>,
    left: *const f32,
    words: usize,
    mut panel: *const f32,
    upcoming: &mut Upcoming,
) {
    let panel = &mut panel;
    let turns = words / M::FORMAT.turn();
    let mut next = upcoming.next;
    let stride = upcoming.stride;
    // SAFETY: the caller vouches for the words.
    unsafe {
        for index in 0..turns {
            prefetch(next);
            let mut line = LINE;
            while line < stride {
                prefetch(next.wrapping_add(line));
                line += LINE;
            }
            next = next.wrapping_add(stride);
            let first = left.add(index.wrapping_mul(M::FORMAT.turn()));
            match M::FORMAT {
                Format::PairedShorts => {
                    let second = left.add(turns).add(index);
                    add_two_steps::<M, ROWS, VECTORS>(sums, [left.add(index), second], panel);
                    add_step::<M, ROWS, VECTORS>(sums, second.add(turns), panel);
                }
                Format::SmallBytes => {
                    add_two_steps::<M, ROWS, VECTORS>(sums, [first, first.add(1)], panel);
                    add_two_steps::<M, ROWS, VECTORS>(sums, [first.add(2), first.add(3)], panel);
                }
                Format::Shorts | Format::Bytes => {
                    for ahead in 0..3 {
                        add_step::<M, ROWS, VECTORS>(sums, first.add(ahead), panel);
                    }
                }
            }
        }
        for index in M::FORMAT.turn() * turns..words {
            add_step::<M, ROWS, VECTORS>(sums, left.add(index), panel);
        }
    }
    upcoming.next = next;
}

/// The next row of a panel's words.
#[inline(always)]
unsafe fn take_words<M: Method, const VECTORS: usize>(
    panel: &mut *const f32,
) -> [Vector<M::Isa>; VECTORS] {
    let mut words = [Vector::splat(0.0); VECTORS];
    for vector in 0..VECTORS {
        // SAFETY: the caller vouches for the row.
        unsafe {
            words[vector] = Vector::load(*panel);
            *panel = panel.add(M::Isa::LANES);
        }
    }
    words
}

/// `left` is the word of the first row.
#[inline(always)]
unsafe fn add_step<M: Method, const ROWS: usize, const VECTORS: usize>(
    sums: &mut Sums<M, ROWS, VECTORS>,
    left: *const f32,
    panel: &mut *const f32,
) {
    // SAFETY: the caller vouches for the words.
    unsafe {
        let right = take_words::<M, VECTORS>(panel);
        for row in 0..ROWS {
            let word = Vector::splat(left.add(row * Record::<M>::ROW).read());
            for vector in 0..VECTORS {
                sums[row][vector] = M::accumulate(sums[row][vector], word, right[vector]);
            }
        }
    }
}

/// Two steps with fewer multiplications, as [`Format::PairedShorts`] and [`Format::SmallBytes`] have them.
#[inline(always)]
unsafe fn add_two_steps<M: Method, const ROWS: usize, const VECTORS: usize>(
    sums: &mut Sums<M, ROWS, VECTORS>,
    left: [*const f32; 2],
    panel: &mut *const f32,
) {
    // SAFETY: the caller vouches for the words.
    unsafe {
        let b0 = take_words::<M, VECTORS>(panel);
        let b1 = take_words::<M, VECTORS>(panel);
        for row in 0..ROWS {
            let a0 = Vector::<M::Isa>::splat(left[0].add(row * Record::<M>::ROW).read());
            let a1 = Vector::<M::Isa>::splat(left[1].add(row * Record::<M>::ROW).read());
            for vector in 0..VECTORS {
                let sum = sums[row][vector];
                sums[row][vector] = match M::FORMAT {
                    Format::PairedShorts => {
                        M::accumulate(sum, a0.add_shorts(b1[vector]), a1.add_shorts(b0[vector]))
                    }
                    _ => M::accumulate_two(sum, [a0, a1], [b0[vector], b1[vector]]),
                };
            }
        }
    }
}
