//! Rounds the right operand into panels, which the tiles read from start to end.
//!
//! For each block, a panel has a row of steps, a row of corrections to the sums, and then the words.

use alloc::vec;
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering};

use super::method::{Format, Method};
use super::mixing::{MIXED, is_mixed, mix};
use super::steps::{Blocks, MOST_IN_SHORT, ROUNDER, short_step, steps_in_one, with_field};
use crate::context::Context;
use crate::gemm::Columns;
use crate::memory::Buffer;
use crate::parallel::{MEMORY_COST, Shared, piece};
use crate::simd::{Isa, Level, Vector, for_vectors};

/// The panels from which the sizes of the rows are judged.
const SAMPLED_PANELS: usize = 6;
/// The two operands share a row's difference from the usual size equally, but no row stays smaller than this.
const LEAST_SIZE: f32 = 1.0 / 3.0;
/// No row is enlarged by more than the inverse of this, in case the sample has missed its weights.
const LEAST_FACTOR: f32 = 1.0 / 1024.0;

pub(super) struct Panels<M> {
    pub level: Level,
    pub blocks: Blocks,
    pub columns: usize,
    /// Each row of the matrix has been divided by its factor, and each column of the left operand is to be
    /// multiplied by it. Models often have a few channels of huge activations and tiny weights, which would
    /// otherwise make the steps of whole blocks coarse. Compare SmoothQuant, <https://arxiv.org/abs/2211.10438>.
    pub factors: Vec<f32>,
    /// The floats that a panel has for each column.
    column_size: usize,
    data: Buffer,
    method: PhantomData<M>,
}

impl<M: Method> Panels<M> {
    const LANES: usize = M::Isa::LANES;

    /// `None` if a weight is not finite.
    pub fn new(level: Level, source: &Columns, context: &Context) -> Option<Self> {
        let [depth, columns] = source.shape;
        let blocks = Blocks::new(depth, M::FORMAT);
        let block_size = |block| 2 + blocks.words(block, M::FORMAT);
        let mut panels = Self {
            level,
            blocks,
            columns,
            factors: Vec::new(),
            column_size: (0..blocks.count).map(block_size).sum(),
            data: Buffer::default(),
            method: PhantomData,
        };
        panels.factors = panels.balance(source, context);
        let mut data = context.buffer(panels.column_size * columns.next_multiple_of(Self::LANES));
        let out = Shared::<f32>::new(&mut data);
        let is_finite = AtomicBool::new(true);
        let work = (depth * columns).saturating_mul(2 * MEMORY_COST);
        context.for_ranges(panels.count(), work, &|part, context| {
            let mut floats = context.scratch(depth * M::VECTORS * Self::LANES);
            for columns in part.map(|panel| panels.columns_of(panel)) {
                let width = columns.len().next_multiple_of(Self::LANES);
                let floats = &mut floats[..depth * width];
                (source.read)(columns.clone(), floats);
                // SAFETY: each panel has its own part of the data.
                let out = unsafe {
                    core::slice::from_raw_parts_mut(
                        out.at(columns.start * panels.column_size),
                        width * panels.column_size,
                    )
                };
                M::enter(
                    #[inline(always)]
                    || {
                        _ = is_finite
                            .fetch_and(panels.round_panel(floats, width, out), Ordering::Relaxed)
                    },
                );
            }
        });
        panels.data = data;
        is_finite.into_inner().then_some(panels)
    }

    pub fn count(&self) -> usize {
        self.columns.div_ceil(Self::LANES).div_ceil(M::VECTORS)
    }

    /// The vectors are spread evenly, since a panel of one would wait for its loads.
    pub fn columns_of(&self, panel: usize) -> Range<usize> {
        let vectors = piece(self.columns.div_ceil(Self::LANES), self.count(), panel);
        vectors.start * Self::LANES..self.columns.min(vectors.end * Self::LANES)
    }

    /// The panel that has these columns.
    pub fn panel(&self, columns: &Range<usize>) -> &[f32] {
        &self.data[columns.start * self.column_size
            ..columns.end.next_multiple_of(Self::LANES) * self.column_size]
    }

    /// Finds the [`factors`](Self::factors) from the root mean square of each row, with all columns counting alike.
    fn balance(&self, source: &Columns, context: &Context) -> Vec<f32> {
        let depth = self.blocks.depth;
        let mut squares = vec![0.0; depth];
        let mut floats = context.scratch(depth * M::VECTORS * Self::LANES);
        for panel in (0..self.count()).step_by(self.count().div_ceil(SAMPLED_PANELS)) {
            let columns = self.columns_of(panel);
            let width = columns.len().next_multiple_of(Self::LANES);
            (source.read)(columns, &mut floats[..depth * width]);
            M::enter(
                #[inline(always)]
                || add_squares::<M::Isa>(&floats[..depth * width], width, &mut squares),
            );
        }
        let mean = squares.iter().sum::<f32>() / depth as f32;
        let inverse = 1.0 / mean.max(f32::MIN_POSITIVE);
        M::enter(
            #[inline(always)]
            || {
                for_vectors!(M::Isa, depth, |rows| {
                    let size = (Vector::<M::Isa>::read(&squares[rows.clone()]) * inverse).sqrt();
                    size.sqrt()
                        .at_most(size * (1.0 / LEAST_SIZE))
                        .at_least(LEAST_FACTOR)
                        .write(&mut squares[rows]);
                })
            },
        );
        squares
    }

    /// Says whether all of the `floats` are finite. They are rows of `width`.
    #[inline(always)]
    fn round_panel(&self, floats: &mut [f32], width: usize, mut out: &mut [f32]) -> bool {
        for (row, factor) in floats.chunks_exact_mut(width).zip(&self.factors) {
            let inverse = 1.0 / factor;
            row.iter_mut().for_each(|weight| *weight *= inverse);
        }
        let mut poison = Vector::<M::Isa>::splat(0.0);
        for block in 0..self.blocks.count {
            let rows = self.blocks.range(block);
            let floats = &mut floats[rows.start * width..rows.end * width];
            if is_mixed(M::FORMAT, rows.len()) {
                mix_rows::<M::Isa>(floats);
            }
            let words = self.blocks.words(block, M::FORMAT);
            let own = out.split_off_mut(..(2 + words) * width).expect("the panel has this block");
            let (head, body) = own.split_at_mut(2 * width);
            let (steps, corrections) = head.split_at_mut(width);
            for column in (0..width).step_by(Self::LANES) {
                let block = Block::<M> { floats, width, column, words, method: PhantomData };
                let step = block.step();
                poison = step.mul_add(0.0, poison);
                step.write(&mut steps[column..]);
                block.write_words(steps_in_one(step), body).write(&mut corrections[column..]);
            }
        }
        poison.sum() == 0.0
    }
}

/// Adds the squares of each row of a panel to `squares`, with each column scaled to a greatest magnitude of one.
#[inline(always)]
fn add_squares<S: Isa>(floats: &[f32], width: usize, squares: &mut [f32]) {
    let mut scales = [Vector::<S>::splat(0.0); 4];
    let scales = &mut scales[..width / S::LANES];
    for row in floats.chunks_exact(width) {
        for (greatest, lanes) in scales.iter_mut().zip(row.chunks_exact(S::LANES)) {
            *greatest = greatest.at_least(Vector::<S>::read(lanes).abs());
        }
    }
    for scale in scales.iter_mut() {
        *scale = steps_in_one(*scale);
    }
    for (row, square) in floats.chunks_exact(width).zip(squares) {
        let mut sum = Vector::<S>::splat(0.0);
        for (&scale, lanes) in scales.iter().zip(row.chunks_exact(S::LANES)) {
            let scaled = Vector::<S>::read(lanes) * scale;
            sum = scaled.mul_add(scaled, sum);
        }
        *square += sum.sum();
    }
}

/// Mixes the rows of a block, and divides them by what that makes a product too large.
#[inline(always)]
fn mix_rows<S: Isa>(floats: &mut [f32]) {
    let distance = floats.len() / MIXED;
    for start in (0..distance).step_by(S::LANES) {
        let mut vectors = [Vector::<S>::splat(0.0); MIXED];
        for (at, vector) in vectors.iter_mut().enumerate() {
            *vector = Vector::<S>::read(&floats[start + at * distance..][..S::LANES])
                * (1.0 / MIXED as f32);
        }
        mix(&mut vectors);
        for (at, vector) in vectors.iter().enumerate() {
            vector.write(&mut floats[start + at * distance..][..S::LANES]);
        }
    }
}

/// One vector of columns in one block.
struct Block<'a, M> {
    floats: &'a [f32],
    width: usize,
    column: usize,
    words: usize,
    method: PhantomData<M>,
}

impl<M: Method> Block<'_, M> {
    /// Zeros beyond the last.
    #[inline(always)]
    fn row(&self, index: usize) -> Vector<M::Isa> {
        match self.floats.get(index * self.width + self.column..) {
            Some(lanes) if lanes.len() >= M::Isa::LANES => Vector::read(lanes),
            _ => Vector::splat(0.0),
        }
    }

    /// NaN for a column that is not finite.
    #[inline(always)]
    fn step(&self) -> Vector<M::Isa> {
        let rows = self.floats.len() / self.width;
        let mut greatest = Vector::<M::Isa>::splat(0.0);
        let mut poison = greatest;
        for index in 0..rows {
            greatest = greatest.at_least(self.row(index).abs());
            poison = self.row(index).mul_add(0.0, poison);
        }
        if M::FORMAT.has_bytes() {
            let step = greatest * (1.0 / 127.0);
            let is_small = M::FORMAT == Format::SmallBytes;
            return poison
                + if is_small { step.at_least(self.least_step_for_shorts()) } else { step };
        }
        // Scaling first keeps the squares in range.
        let scale = steps_in_one(greatest);
        let mut squares = poison;
        for index in 0..rows {
            let scaled = self.row(index) * scale;
            squares = scaled.mul_add(scaled, squares);
        }
        short_step(greatest, squares.sqrt() * greatest)
    }

    /// A row's codes have no sign, so the greatest sum in a short is that of the weights of one sign.
    #[inline(always)]
    fn least_step_for_shorts(&self) -> Vector<M::Isa> {
        let mut step = Vector::<M::Isa>::splat(0.0);
        for index in (0..self.words).step_by(2) {
            for half in [0, 2] {
                let mut positive = Vector::<M::Isa>::splat(0.0);
                let mut negative = positive;
                for index in index..self.words.min(index + 2) {
                    for field in [half, half + 1] {
                        let weight = self.row(field * self.words + index) * (1.0 / MOST_IN_SHORT);
                        positive = positive + weight.at_least(0.0);
                        negative = negative - weight.at_most(0.0);
                    }
                }
                step = step.at_least(positive).at_least(negative);
            }
        }
        step
    }

    #[inline(always)]
    fn word(&self, index: usize, inverse: Vector<M::Isa>) -> Vector<M::Isa> {
        let bits = 32 / M::FORMAT.fields();
        let mut word = Vector::splat(0.0);
        for field in 0..M::FORMAT.fields() {
            word = with_field(
                word,
                field,
                bits,
                self.row(field * self.words + index).mul_add(inverse, ROUNDER),
            );
        }
        word
    }

    #[inline(always)]
    fn store(&self, word: Vector<M::Isa>, place: usize, out: &mut [f32]) {
        word.write(&mut out[place * self.width + self.column..]);
    }

    /// Writes them in the order in which a tile takes them, and gives the correction to its sums.
    #[inline(always)]
    fn write_words(&self, inverse: Vector<M::Isa>, out: &mut [f32]) -> Vector<M::Isa> {
        let mut sums = Vector::splat(0.0);
        let third = if M::FORMAT == Format::PairedShorts { self.words / 3 } else { 0 };
        for index in 0..third {
            let first = self.word(index, inverse);
            let second = self.word(third + index, inverse);
            sums = M::accumulate(sums, first, second);
            self.store(first, 3 * index, out);
            self.store(second, 3 * index + 1, out);
            self.store(self.word(2 * third + index, inverse), 3 * index + 2, out);
        }
        for index in 3 * third..self.words {
            let word = self.word(index, inverse);
            if M::FORMAT.has_bytes() {
                sums = M::accumulate(sums, Vector::splat(f32::from_ne_bytes([1; 4])), word);
            }
            self.store(word, index, out);
        }
        match M::FORMAT {
            // A row's zero point is to be multiplied by this.
            Format::Bytes | Format::SmallBytes => -M::Isa::from_integers(sums),
            _ => sums.negated_integers(),
        }
    }
}
