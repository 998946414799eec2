//! The inner loops: a few rounded rows times a panel, block by block.
#![expect(clippy::needless_range_loop, reason = "the indices are also offsets")]

use super::left::{HEAD, Records};
use super::method::{Format, Method};
use super::steps::Blocks;
use crate::epilogue::Finisher;
use crate::gemm::{TILE_ROWS, Target};
use crate::memory::LINE;
use crate::simd::{Isa, Vector, prefetch};

/// How many bytes ahead a lone tile asks for its panel. The hardware's own prefetching stops at the end of
/// each page.
const AHEAD: usize = 4096;

/// Rounded rows, one tile below the other, over one panel.
pub(super) struct Strip<'a> {
    pub records: *const f32,
    pub rows: usize,
    pub blocks: Blocks,
    pub panel: *const u8,
    pub panel_size: usize,
    pub columns: usize,
    /// It starts at the strip's first row and column.
    pub target: Target<'a>,
}

/// The next panel, whose prefetching the tiles share out, which hides the latency of main memory.
struct Upcoming {
    next: *const u8,
    /// For each three steps.
    stride: usize,
}

type Sums<M, const ROWS: usize, const VECTORS: usize> =
    [[Vector<<M as Method>::Isa>; VECTORS]; ROWS];

impl Strip<'_> {
    /// # Safety
    /// The fields describe valid memory, both operands were rounded for `M`, and the caller may write the
    /// output.
    pub(super) unsafe fn multiply<M: Method>(&self) {
        // SAFETY: the width is the panel's. The constant conditions keep unused shapes from being compiled.
        unsafe {
            match self.columns.div_ceil(M::Isa::LANES) {
                4 if const { M::VECTORS >= 4 } => self.tiles::<M, 4>(),
                3 if const { M::VECTORS >= 3 } => self.tiles::<M, 3>(),
                2 => self.tiles::<M, 2>(),
                _ => self.tiles::<M, 1>(),
            }
        }
    }

    unsafe fn tiles<M: Method, const VECTORS: usize>(&self) {
        let tiles = self.rows.div_ceil(TILE_ROWS);
        let stride =
            (3 * Self::step_size::<M, VECTORS>()).div_ceil(tiles).min(2 * size_of::<[f32; LINE]>());
        let mut upcoming = Upcoming { next: self.panel.wrapping_add(self.panel_size), stride };
        for tile in 0..tiles {
            // SAFETY: a record has room for a whole tile, and only the rows that exist are stored.
            unsafe {
                match self.rows - tile * TILE_ROWS {
                    1 => self.tile::<M, 1, VECTORS>(tile, &mut upcoming),
                    2 | 3 => self.tile::<M, 3, VECTORS>(tile, &mut upcoming),
                    _ => self.tile::<M, TILE_ROWS, VECTORS>(tile, &mut upcoming),
                }
            }
        }
    }

    /// The bytes of the panel that a step takes.
    const fn step_size<M: Method, const VECTORS: usize>() -> usize {
        VECTORS * M::Isa::LANES * M::FORMAT.word_size()
    }

    #[inline(always)]
    unsafe fn tile<M: Method, const ROWS: usize, const VECTORS: usize>(
        &self,
        tile: usize,
        upcoming: &mut Upcoming,
    ) {
        let lanes = M::Isa::LANES;
        M::enter(
            #[inline(always)]
            // SAFETY: the pointers walk once through the panel and the tile's records, which have the same
            // blocks.
            || unsafe {
                self.prefetch_outputs::<M, VECTORS>(tile);
                let mut totals = [[Vector::<M::Isa>::splat(0.0); VECTORS]; ROWS];
                if let Some(bias) = self.target.epilogue.bias {
                    for vector in 0..VECTORS {
                        totals[0][vector] = Vector::read(&bias[vector * lanes..self.columns]);
                    }
                    totals = [totals[0]; ROWS];
                }
                // Left to itself, the compiler would give the totals the registers that the sums need.
                let totals = core::hint::black_box(&mut totals);
                let mut record = self.records.add(tile * self.blocks.count * Records::<M>::LENGTH);
                let mut panel = self.panel;
                for block in 0..self.blocks.count {
                    let steps = panel.cast::<f32>();
                    let corrections = steps.add(VECTORS * lanes);
                    let row_correction = |row: usize| record.add(HEAD / 2 + row).read();
                    let mut sums: Sums<M, ROWS, VECTORS> = [[Vector::splat(0.0); VECTORS]; ROWS];
                    if M::FORMAT == Format::PairedShorts {
                        for row in 0..ROWS {
                            for vector in 0..VECTORS {
                                sums[row][vector] = Vector::load(corrections.add(vector * lanes))
                                    .add_integers(Vector::splat(row_correction(row)));
                            }
                        }
                    }
                    panel = corrections.add(VECTORS * lanes).cast();
                    let words = self.blocks.words(block, M::FORMAT);
                    Self::add_block::<M, ROWS, VECTORS>(
                        &mut sums,
                        record.add(HEAD),
                        words,
                        &mut panel,
                        upcoming,
                    );
                    for row in 0..ROWS {
                        let row_step = Vector::<M::Isa>::splat(record.add(row).read());
                        for vector in 0..VECTORS {
                            let mut sum = M::Isa::from_integers(sums[row][vector]);
                            if M::FORMAT == Format::Bytes {
                                sum = Vector::load(corrections.add(vector * lanes))
                                    .mul_add(row_correction(row), sum);
                            }
                            let step = Vector::load(steps.add(vector * lanes));
                            totals[row][vector] =
                                (sum * step).mul_add(row_step, totals[row][vector]);
                        }
                    }
                    record = record.add(Records::<M>::LENGTH);
                }
                self.store::<M::Isa, VECTORS>(totals, tile * TILE_ROWS);
            },
        );
    }

    /// Adds the products of one block. `left` has its first row's `words`.
    #[inline(always)]
    unsafe fn add_block<M: Method, const ROWS: usize, const VECTORS: usize>(
        sums: &mut Sums<M, ROWS, VECTORS>,
        left: *const f32,
        words: usize,
        panel: &mut *const u8,
        upcoming: &mut Upcoming,
    ) {
        let third = words / 3;
        let mut next = upcoming.next;
        let stride = upcoming.stride;
        // SAFETY: the contract is that of `multiply`.
        unsafe {
            for index in 0..third {
                if ROWS < TILE_ROWS {
                    for line in
                        (0..3 * Self::step_size::<M, VECTORS>()).step_by(size_of::<[f32; LINE]>())
                    {
                        prefetch(panel.wrapping_add(AHEAD + line));
                    }
                } else {
                    prefetch(next);
                    prefetch(next.wrapping_add(size_of::<[f32; LINE]>()));
                    next = next.wrapping_add(stride);
                }
                if M::FORMAT == Format::PairedShorts {
                    add_two_steps::<M, ROWS, VECTORS>(
                        sums,
                        [left.add(index), left.add(third).add(index)],
                        panel,
                    );
                    add_step::<M, ROWS, VECTORS>(
                        sums,
                        left.add(third).add(third).add(index),
                        panel,
                    );
                } else {
                    for ahead in 0..3 {
                        add_step::<M, ROWS, VECTORS>(
                            sums,
                            left.add(index.wrapping_mul(3)).add(ahead),
                            panel,
                        );
                    }
                }
            }
            for index in 3 * third..words {
                add_step::<M, ROWS, VECTORS>(sums, left.add(index), panel);
            }
        }
        upcoming.next = next;
    }

    /// The hardware does not foresee a walk down the columns of the output and the residual.
    #[inline(always)]
    fn prefetch_outputs<M: Method, const VECTORS: usize>(&self, tile: usize) {
        let Target { epilogue, out, stride } = &self.target;
        for row in (tile + 1) * TILE_ROWS..self.rows.min((tile + 2) * TILE_ROWS) {
            for column in (0..VECTORS * M::Isa::LANES).step_by(LINE) {
                prefetch(out.at(row * stride + column));
                if let Some(residual) = epilogue.residual {
                    prefetch(residual.as_ptr().wrapping_add(row * stride + column));
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn store<S: Isa, const VECTORS: usize>(
        &self,
        totals: &[[Vector<S>; VECTORS]],
        top: usize,
    ) {
        let Target { epilogue, out, stride } = &self.target;
        let finisher = Finisher::<S>::new(epilogue);
        for (row, totals) in (top..self.rows).zip(totals) {
            for vector in 0..VECTORS {
                let column = vector * S::LANES;
                let count = if vector + 1 < VECTORS { S::LANES } else { self.columns - column };
                // SAFETY: the contract is that of `multiply`.
                unsafe { finisher.store(totals[vector], out.at(0), row * stride + column, count) }
            }
        }
    }
}

/// The next row of a panel's words.
#[inline(always)]
unsafe fn take_words<M: Method, const VECTORS: usize>(
    panel: &mut *const u8,
) -> [Vector<M::Isa>; VECTORS] {
    let mut words = [Vector::splat(0.0); VECTORS];
    for vector in 0..VECTORS {
        // SAFETY: the caller vouches for the row.
        unsafe {
            words[vector] = M::load(*panel);
            *panel = panel.add(M::Isa::LANES * M::FORMAT.word_size());
        }
    }
    words
}

/// `left` is the word of the first row.
#[inline(always)]
unsafe fn add_step<M: Method, const ROWS: usize, const VECTORS: usize>(
    sums: &mut Sums<M, ROWS, VECTORS>,
    left: *const f32,
    panel: &mut *const u8,
) {
    // SAFETY: the caller vouches for the words.
    unsafe {
        let right = take_words::<M, VECTORS>(panel);
        for row in 0..ROWS {
            let word = Vector::splat(left.add(row * Records::<M>::ROW).read());
            for vector in 0..VECTORS {
                sums[row][vector] = M::accumulate(sums[row][vector], word, right[vector]);
            }
        }
    }
}

/// Two steps in one multiplication, as [`Format::PairedShorts`] has it.
#[inline(always)]
unsafe fn add_two_steps<M: Method, const ROWS: usize, const VECTORS: usize>(
    sums: &mut Sums<M, ROWS, VECTORS>,
    left: [*const f32; 2],
    panel: &mut *const u8,
) {
    // SAFETY: the caller vouches for the words.
    unsafe {
        let b0 = take_words::<M, VECTORS>(panel);
        let b1 = take_words::<M, VECTORS>(panel);
        for row in 0..ROWS {
            let a0 = Vector::<M::Isa>::splat(left[0].add(row * Records::<M>::ROW).read());
            let a1 = Vector::<M::Isa>::splat(left[1].add(row * Records::<M>::ROW).read());
            for vector in 0..VECTORS {
                sums[row][vector] = M::accumulate(
                    sums[row][vector],
                    a0.add_shorts(b1[vector]),
                    a1.add_shorts(b0[vector]),
                );
            }
        }
    }
}
