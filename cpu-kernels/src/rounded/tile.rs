//! The inner loops: a few rounded rows times a panel, block by block.
#![expect(clippy::needless_range_loop, reason = "the indices are also offsets")]

use core::hint::black_box;
use core::mem::MaybeUninit;

use super::method::{Format, Method};
use super::record::{HAS_WORDS, HEAD, Record};
use super::steps::Blocks;
use crate::epilogue::Finisher;
use crate::gemm::{TILE_ROWS, Target};
use crate::memory::LINE;
use crate::simd::{Isa, Vector, prefetch};

/// How many bytes ahead a lone tile asks for its panel. The hardware's own prefetching stops at the end of
/// each page.
const AHEAD: usize = 4096;
const LINE_SIZE: usize = size_of::<[f32; LINE]>();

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

/// A vector that straddles two cache lines takes twice the time to load.
#[repr(align(64))]
struct OnLines<T>(T);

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
        let stride = (3 * Self::step_size::<M, VECTORS>()).div_ceil(tiles);
        let next = self.panel.wrapping_add(if tiles == 1 { AHEAD } else { self.panel_size });
        let mut upcoming = Upcoming { next, stride };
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
        M::enter(
            #[inline(always)]
            // SAFETY: the pointers walk once through the panel and the tile's records, which have the same
            // blocks.
            || unsafe {
                let lanes = M::Isa::LANES;
                self.prefetch_outputs::<M, VECTORS>(tile);
                // The totals of earlier blocks wait in memory, since the sums need the registers. Before
                // the first block, one row stands for all and holds the bias.
                let mut waiting = MaybeUninit::<OnLines<Sums<M, ROWS, VECTORS>>>::uninit();
                let totals = black_box(waiting.as_mut_ptr()).cast::<Vector<M::Isa>>();
                let mut totals_stride = 0;
                for vector in 0..VECTORS {
                    totals.add(vector).write(match self.target.epilogue.bias {
                        Some(bias) => Vector::read(&bias[vector * lanes..self.columns]),
                        None => Vector::splat(0.0),
                    });
                }
                let mut record = self.records.add(tile * self.blocks.count * Record::<M>::LENGTH);
                let mut panel = self.panel;
                for block in 0.. {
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
                    let has_words = record.add(HAS_WORDS).read() != 0.0;
                    let skipped = if has_words { 0 } else { words };
                    Self::add_block::<M, ROWS, VECTORS>(
                        &mut sums,
                        record.add(HEAD),
                        words - skipped,
                        &mut panel,
                        upcoming,
                    );
                    panel = panel.add(skipped * Self::step_size::<M, VECTORS>());
                    for row in 0..ROWS {
                        let row_step = Vector::<M::Isa>::splat(record.add(row).read());
                        for vector in 0..VECTORS {
                            let mut sum = M::Isa::from_integers(sums[row][vector]);
                            if M::FORMAT == Format::Bytes {
                                sum = Vector::load(corrections.add(vector * lanes))
                                    .mul_add(row_correction(row), sum);
                            }
                            let step = Vector::load(steps.add(vector * lanes));
                            let total = totals.add(row * totals_stride + vector).read();
                            sums[row][vector] = (sum * step).mul_add(row_step, total);
                        }
                    }
                    let is_last = block + 1 == self.blocks.count;
                    let top = tile * TILE_ROWS;
                    if is_last && top + ROWS <= self.rows && self.columns == VECTORS * lanes {
                        return self.store_whole::<M::Isa, ROWS, VECTORS>(sums, top);
                    }
                    for row in 0..ROWS {
                        for vector in 0..VECTORS {
                            totals.add(row * VECTORS + vector).write(sums[row][vector]);
                        }
                    }
                    if is_last {
                        return self.store_part::<M::Isa, ROWS, VECTORS>(&*totals.cast(), top);
                    }
                    totals_stride = VECTORS;
                    record = record.add(Record::<M>::LENGTH);
                }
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
                prefetch(next);
                let mut line = LINE_SIZE;
                while line < stride {
                    prefetch(next.wrapping_add(line));
                    line += LINE_SIZE;
                }
                next = next.wrapping_add(stride);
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

    /// Its loops are short enough to be unrolled, which keeps the totals in registers.
    #[inline(always)]
    unsafe fn store_whole<S: Isa, const ROWS: usize, const VECTORS: usize>(
        &self,
        mut totals: [[Vector<S>; VECTORS]; ROWS],
        top: usize,
    ) {
        let Target { ref epilogue, out, stride } = self.target;
        macro_rules! each {
            (|$total:ident, $offset:pat_param| $body:expr) => {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        let $total = &mut totals[row][vector];
                        let $offset = (top + row) * stride + vector * S::LANES;
                        $body;
                    }
                }
            };
        }
        // SAFETY: the contract is that of `multiply`, and the tile lies in the strip.
        unsafe {
            if let Some(residual) = epilogue.residual {
                each!(|total, offset| *total = *total + Vector::load(residual.as_ptr().add(offset)));
            }
            if let Some([min, max]) = epilogue.activation.bounds() {
                each!(|total, _| *total = total.at_least(min).at_most(max));
            }
            each!(|total, offset| total.store(out.at(offset)));
        }
    }

    #[inline(always)]
    unsafe fn store_part<S: Isa, const ROWS: usize, const VECTORS: usize>(
        &self,
        totals: &[[Vector<S>; VECTORS]; ROWS],
        top: usize,
    ) {
        let Self { rows, columns, target: Target { ref epilogue, out, stride }, .. } = *self;
        let finisher = Finisher::<S>::new(epilogue);
        for row in 0..ROWS {
            if top + row == rows {
                break;
            }
            for vector in 0..VECTORS {
                let column = vector * S::LANES;
                let count = if vector + 1 < VECTORS { S::LANES } else { columns - column };
                // SAFETY: the contract is that of `multiply`.
                unsafe {
                    finisher.store(
                        totals[row][vector],
                        out.at(0),
                        (top + row) * stride + column,
                        count,
                    )
                }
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
            let word = Vector::splat(left.add(row * Record::<M>::ROW).read());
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
            let a0 = Vector::<M::Isa>::splat(left[0].add(row * Record::<M>::ROW).read());
            let a1 = Vector::<M::Isa>::splat(left[1].add(row * Record::<M>::ROW).read());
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
