//! Scaled dot-product attention, a block of query rows at a time.
//!
//! A block's scores are whole rows that stay in the cache, so the softmax is the plain one and no mask needs care.

use core::ops::Range;

use crate::buffer::{LINE, Scratch};
use crate::gemm::{Left, Product, TILE_ROWS, packed_length};
use crate::parallel::{self, Shared, aligned_piece};
use crate::rows::{exponentiate, scale_and_mask};
use crate::shape::{assert_disjoint, assert_in_bounds, volume};
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};
use crate::{Epilogue, Matrix, Strided};

/// The query rows whose scores exist at one time.
const BLOCK_ROWS: usize = 4 * TILE_ROWS;
/// Up to this many query rows, packing the keys and values would take longer than using them where they lie.
const FEW_ROWS: usize = 2;
/// The work of a softmax for each score.
const SOFTMAX_COST: usize = 32;

/// The operands of [`attention`]. Every view has the four axes batch, head, row and column, at any strides.
#[derive(Clone, Copy, Debug)]
pub struct Attention<'a> {
    /// The size of the batch.
    pub batch: usize,
    /// The heads of the query, the mask and the output.
    pub heads: usize,
    /// The heads of the key and the value. Each serves `heads / key_heads` neighbouring query heads.
    pub key_heads: usize,
    /// The rows of the query.
    pub queries: usize,
    /// The rows of the key and the value.
    pub keys: usize,
    /// The columns of the query and the key.
    pub key_size: usize,
    /// The columns of the value.
    pub value_size: usize,
    /// `[batch, heads, queries, key_size]`.
    pub query: Strided<'a>,
    /// `[batch, key_heads, keys, key_size]`.
    pub key: Strided<'a>,
    /// `[batch, key_heads, keys, value_size]`.
    pub value: Strided<'a>,
    /// `[batch, heads, queries, keys]`, added to the scaled scores.
    pub mask: Option<Strided<'a>>,
    /// The factor of the scores.
    pub scale: f32,
    /// Whether a row whose softmax is NaN, as that of a fully masked row is, gives every value a weight of zero.
    pub nan_rows_to_zero: bool,
}

/// Writes softmax(scale·Q·Kᵀ + mask)·V to `out`, a view of shape `[batch, heads, queries, value_size]`.
pub fn attention(operands: &Attention, out: &mut [f32], out_strides: &[usize]) {
    let Attention { batch, heads, key_heads, queries, keys, key_size, value_size, query, key, value, mask, .. } =
        *operands;
    assert!(heads.is_multiple_of(key_heads), "the key's heads must divide the query's");
    assert_in_bounds("the query", query.data.len(), &[batch, heads, queries, key_size], query.strides);
    assert_in_bounds("the key", key.data.len(), &[batch, key_heads, keys, key_size], key.strides);
    assert_in_bounds("the value", value.data.len(), &[batch, key_heads, keys, value_size], value.strides);
    if let Some(mask) = mask {
        assert_in_bounds("the mask", mask.data.len(), &[batch, heads, queries, keys], mask.strides);
    }
    let shape = [batch, heads, queries, value_size];
    assert_in_bounds("the output", out.len(), &shape, out_strides);
    assert_disjoint("the output", &shape, out_strides);
    if shape.contains(&0) {
        return;
    }

    let (level, out, pairs) = (Level::current(), Shared::new(out), batch * heads);
    let work =
        volume(&[pairs, queries + parallel::MEMORY_COST, keys]).saturating_mul(key_size + value_size + SOFTMAX_COST);
    // Each part of a head packs the keys and values anew, so heads are cut only if they do not share out evenly.
    let even = pairs.is_multiple_of(parallel::threads_for(work));
    let parts = if even { 1 } else { parallel::tasks_for(work).div_ceil(pairs).min(queries.div_ceil(BLOCK_ROWS)) };
    parallel::for_ranges(pairs * parts, work, &|tasks| {
        for task in tasks {
            let (item, head) = (task / parts / heads, task / parts % heads);
            let key_head = head / (heads / key_heads);
            let head = Head {
                level,
                operands,
                query: matrix(query, [item, head, queries, key_size]),
                key: matrix(key, [item, key_head, keys, key_size]),
                value: matrix(value, [item, key_head, keys, value_size]),
                mask: mask.map(|mask| matrix(mask, [item, head, queries, keys])),
                out: out.skip(item * out_strides[0] + head * out_strides[1]),
                out_strides: [out_strides[2], out_strides[3]],
            };
            // SAFETY: the output was checked, and no other task has these rows of this head.
            unsafe { head.attend(aligned_piece(queries, TILE_ROWS, parts, task % parts)) }
        }
    });
}

fn matrix<'a>(view: Strided<'a>, [item, head, rows, cols]: [usize; 4]) -> Matrix<'a> {
    let first = Matrix { data: view.data, rows, cols, row_stride: view.strides[2], col_stride: view.strides[3] };
    first.skip(item * view.strides[0] + head * view.strides[1])
}

/// One head of one item of the batch.
struct Head<'a> {
    level: Level,
    operands: &'a Attention<'a>,
    query: Matrix<'a>,
    key: Matrix<'a>,
    value: Matrix<'a>,
    mask: Option<Matrix<'a>>,
    out: Shared<f32>,
    out_strides: [usize; 2],
}

impl Head<'_> {
    /// # Safety
    /// The caller may write these rows of the output.
    unsafe fn attend(&self, rows: Range<usize>) {
        let Self { level, query, key, value, .. } = *self;
        // An odd number of lines keeps the rows of scores in different sets of the cache.
        let (keys, stride) = (key.rows, key.rows.next_multiple_of(LINE) | LINE);
        let key = Matrix { rows: key.cols, cols: keys, row_stride: key.col_stride, col_stride: key.row_stride, ..key };
        let (key, value) = (Right::new(level, key, query.rows), Right::new(level, value, query.rows));
        let (size, height) = (self.value.cols, rows.len().min(BLOCK_ROWS));
        let mut scratch = Scratch::new(height * (stride + size) + keys);
        let (scores, rest) = scratch.split_at_mut(height * stride);
        let (sums, mask_row) = rest.split_at_mut(height * size);

        let blocks = rows.len().div_ceil(BLOCK_ROWS);
        for block in (0..blocks).map(|block| aligned_piece(rows.len(), TILE_ROWS, blocks, block)) {
            let (top, count) = (rows.start + block.start, block.len());
            let query = Matrix { rows: count, ..query.skip(top * query.row_stride) };
            query.with_left(|query| key.multiply(query, scores, stride));
            let mut factors = [0.0; BLOCK_ROWS];
            vectorized!(level, |S| {
                for (row, factor) in factors[..count].iter_mut().enumerate() {
                    *factor = self.weigh::<S>(top + row, &mut scores[row * stride..][..keys], mask_row);
                }
            });
            value.multiply(Left::matrix(scores, [count, keys], stride), sums, size);
            vectorized!(level, |S| {
                for (row, (sums, factor)) in sums.chunks_exact(size).zip(&factors[..count]).enumerate() {
                    // SAFETY: the caller vouches for the row.
                    unsafe {
                        store_row::<S>(
                            sums,
                            *factor,
                            self.out.at((top + row) * self.out_strides[0]),
                            self.out_strides[1],
                        )
                    }
                }
            });
        }
    }

    /// Turns a row's scores into weights, and returns the factor that would make them sum to one.
    #[inline(always)]
    fn weigh<S: Isa>(&self, row: usize, scores: &mut [f32], spare: &mut [f32]) -> f32 {
        if scores.is_empty() {
            return 0.0;
        }
        let mask = self.mask.map(|mask| match (&mask.data[row * mask.row_stride..], mask.col_stride) {
            (values, 1) => &values[..scores.len()],
            (values, step) => {
                spare.iter_mut().enumerate().for_each(|(column, value)| *value = values[column * step]);
                &*spare
            }
        });
        let greatest = scale_and_mask::<S>(scores, self.operands.scale, mask);
        let total = exponentiate::<S>(scores, greatest);
        if total.is_nan() && self.operands.nan_rows_to_zero {
            scores.fill(0.0);
            return 1.0;
        }
        1.0 / total
    }
}

/// # Safety
/// `out` is writable at as many multiples of `step` as there are sums.
#[inline(always)]
unsafe fn store_row<S: Isa>(sums: &[f32], factor: f32, out: *mut f32, step: usize) {
    // SAFETY: the caller vouches for the row.
    unsafe {
        if step == 1 {
            for_vectors!(S, sums.len(), |lanes| {
                (Vector::<S>::read(&sums[lanes.clone()]) * factor).store_up_to(out.add(lanes.start), lanes.len());
            });
        } else {
            sums.iter().enumerate().for_each(|(column, sum)| *out.add(column * step) = sum * factor);
        }
    }
}

/// The right operand of one of attention's two products.
struct Right<'a> {
    level: Level,
    matrix: Matrix<'a>,
    /// `None` if the matrix is used where it lies, and then its rows or its columns are contiguous.
    panels: Option<Scratch>,
}

impl<'a> Right<'a> {
    fn new(level: Level, matrix: Matrix<'a>, left_rows: usize) -> Self {
        let in_place = left_rows <= FEW_ROWS && matrix.rows > 0 && (matrix.row_stride == 1 || matrix.col_stride == 1);
        let panels = (!in_place).then(|| {
            let mut panels = Scratch::new(packed_length(level, matrix.rows, matrix.cols));
            matrix.source().pack_columns(level, 0..matrix.cols, &mut panels);
            panels
        });
        Self { level, matrix, panels }
    }

    /// `left` is a plain matrix that lies in its data and is as deep as this one.
    fn multiply(&self, left: Left, out: &mut [f32], out_stride: usize) {
        let (level, columns, rows) = (self.level, self.matrix.cols, left.shape[2]);
        assert_in_bounds("the product", out.len(), &[rows, columns], &[out_stride, 1]);
        if let Some(panels) = &self.panels {
            let (epilogue, out) = (Epilogue::default(), Shared::new(out));
            // SAFETY: the output is checked above, and the panels were packed for this depth.
            return unsafe { Product { level, left, panels, columns, epilogue, out, out_stride }.run_here() };
        }
        for row in 0..rows {
            let (vector, out) =
                (&left.data[row * left.strides[2]..][..left.run], &mut out[row * out_stride..][..columns]);
            match self.matrix.col_stride {
                1 => vectorized!(level, |S| combine_rows::<S>(vector, &self.matrix, out)),
                _ => vectorized!(level, |S| dot_columns::<S>(vector, &self.matrix, out)),
            }
        }
    }
}

/// `out = vector · matrix`, for contiguous rows.
#[inline(always)]
fn combine_rows<S: Isa>(vector: &[f32], matrix: &Matrix, out: &mut [f32]) {
    const VECTORS: usize = 4;
    let whole = out.len() / (VECTORS * S::LANES) * (VECTORS * S::LANES);
    for left in (0..whole).step_by(VECTORS * S::LANES) {
        let mut sums = [Vector::<S>::splat(0.0); VECTORS];
        for (row, &weight) in vector.iter().enumerate() {
            let values = &matrix.data[row * matrix.row_stride + left..][..VECTORS * S::LANES];
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = Vector::<S>::read(&values[index * S::LANES..]).mul_add(weight, *sum);
            }
        }
        for (index, sum) in sums.iter().enumerate() {
            sum.write(&mut out[left + index * S::LANES..]);
        }
    }
    for (index, out) in out[whole..].chunks_mut(S::LANES).enumerate() {
        let mut sum = Vector::<S>::splat(0.0);
        for (row, &weight) in vector.iter().enumerate() {
            let values = &matrix.data[row * matrix.row_stride + whole + index * S::LANES..][..out.len()];
            sum = Vector::<S>::read(values).mul_add(weight, sum);
        }
        sum.write(out);
    }
}

/// `out = vector · matrix`, for contiguous columns.
#[inline(always)]
fn dot_columns<S: Isa>(vector: &[f32], matrix: &Matrix, out: &mut [f32]) {
    for (column, out) in out.iter_mut().enumerate() {
        let values = &matrix.data[column * matrix.col_stride..][..vector.len()];
        let mut sum = Vector::<S>::splat(0.0);
        for_vectors!(S, vector.len(), |lanes| {
            sum = Vector::<S>::read(&values[lanes.clone()]).mul_add(Vector::<S>::read(&vector[lanes]), sum);
        });
        *out = sum.sum();
    }
}
