//! A few rounded rows times a panel: from the bias, block by block, to the output.
#![expect(clippy::needless_range_loop, reason = "the indices are also offsets")]

use core::hint::black_box;
use core::mem::MaybeUninit;

use super::block::{Block, Sums, Upcoming};
use super::method::Method;
use super::record::Record;
use super::steps::Blocks;
use crate::epilogue::Finisher;
use crate::gemm::{TILE_ROWS, Target};
use crate::memory::LINE;
use crate::simd::{Isa, Vector, prefetch};

/// How many floats ahead a lone tile asks for its panel. The hardware's own prefetching stops at the end of
/// each page.
const AHEAD: usize = 1024;
const HALF: usize = TILE_ROWS / 2;

/// Rounded rows, one tile below the other, over one panel.
pub(super) struct Strip<'a> {
    pub records: *const f32,
    pub rows: usize,
    pub blocks: Blocks,
    pub panel: &'a [f32],
    pub columns: usize,
    /// It starts at the strip's first row and column.
    pub target: Target<'a>,
}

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
        let passes = if M::FORMAT.halves_tiles() { self.rows.div_ceil(HALF) } else { tiles };
        let stride = (M::FORMAT.turn() * VECTORS * M::Isa::LANES).div_ceil(passes);
        let next =
            self.panel.as_ptr().wrapping_add(if tiles == 1 { AHEAD } else { self.panel.len() });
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

                for vector in 0..VECTORS {
                    totals.add(vector).write(match self.target.epilogue.bias {
                        Some(bias) => Vector::read(&bias[vector * lanes..self.columns]),
                        None => Vector::splat(0.0),
                    });
                }
                let top = tile * TILE_ROWS;
                let is_whole = top + ROWS <= self.rows && self.columns == VECTORS * lanes;
                let mut block = Block::<M> {
                    record: self.records.add(tile * self.blocks.count * Record::<M>::LENGTH),
                    panel: self.panel.as_ptr(),
                    words: 0,
                    totals,
                    totals_stride: 0,
                };
                for index in 0..self.blocks.count {
                    block.words = self.blocks.words(index, M::FORMAT);
                    if const { M::FORMAT.halves_tiles() && ROWS > HALF } {
                        // The upper half overwrites the bias, so it comes last. As a true loop, this keeps
                        // one half's sums out of the other's registers.
                        for first in (0..black_box(2)).rev().map(|half| half * HALF) {
                            let sums = block.totals::<HALF, VECTORS>(first, upcoming);
                            totals
                                .add(first * VECTORS)
                                .cast::<Sums<M, HALF, VECTORS>>()
                                .write(sums);
                        }
                    } else {
                        let sums = block.totals::<ROWS, VECTORS>(0, upcoming);
                        if is_whole && index + 1 == self.blocks.count {
                            return self.store_whole::<M::Isa, ROWS, VECTORS>(sums, top);
                        }
                        for row in 0..ROWS {
                            for vector in 0..VECTORS {
                                totals.add(row * VECTORS + vector).write(sums[row][vector]);
                            }
                        }
                    }
                    block.totals_stride = VECTORS;
                    block.record = block.record.add(Record::<M>::LENGTH);
                    block.panel = block.panel.add((2 + block.words) * VECTORS * lanes);
                }
                if M::FORMAT.halves_tiles() && is_whole {
                    return self.store_whole::<M::Isa, ROWS, VECTORS>(*totals.cast(), top);
                }
                self.store_part::<M::Isa, ROWS, VECTORS>(&*totals.cast(), top);
            },
        );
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
