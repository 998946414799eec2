//! Winograd's F(2×2, 3×3) in integers: 16 products for four outputs, where the direct method has 36.
//!
//! It serves CPUs that have to widen bytes anyway, since both transformed operands fit 16 bits. The
//! filters' transform is doubled along each axis to stay whole, so the sums come out exactly four
//! times too large.
#![expect(clippy::redundant_closure, reason = "only a closure is sure to be inlined")]

use alloc::vec::Vec;
use core::array::from_fn;
use core::ops::Range;

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::dot::Multiplier;
use super::finish::{Block, Finisher, per_channel};
use super::operands::{ByteImage, CHANNEL_UNIT, STRIPE};
use super::tile::{ShortProduct, Strip, short_product};
use super::transforms::{Sum, filter_points, input_points, on_both_axes, outputs, sub};
use crate::ConvGeometry;
use crate::context::Context;
use crate::gemm::TILE_ROWS;
use crate::memory::Buffer;
use crate::parallel::{MEMORY_COST, aligned_piece, piece};
use crate::shape::volume;
use crate::simd::{Level, vectorized};

const POINTS: usize = 16;
/// With fewer channels on either side, the transforms cost what the products save.
const LEAST_CHANNELS: usize = 32;
/// The most squares of 2×2 outputs whose points stay in the cache.
const BLOCK_SQUARES: usize = 5 * TILE_ROWS;

/// The transformed filters, less their zero points.
pub(crate) struct Points {
    level: Level,
    product: ShortProduct,
    inputs: usize,
    outputs: usize,
    /// `i16` by stripe, point, panel, pair of inputs, filter, and input of the pair.
    panels: Buffer,
}

impl Points {
    pub(super) fn suit(geometry: ConvGeometry) -> bool {
        let ConvGeometry { in_channels, out_channels, groups, window } = geometry;
        (window.kernel, window.stride, window.dilation) == ([3; 2], [1; 2], [1; 2])
            && groups == 1
            && in_channels.min(out_channels) >= LEAST_CHANNELS
            && in_channels.is_multiple_of(CHANNEL_UNIT)
    }

    /// From the panels of the direct method, if the method suits the layer and the CPU.
    pub(super) fn new(
        multiplier: Multiplier,
        geometry: ConvGeometry,
        direct: &[i8],
        zero_points: Option<&[i32]>,
        context: &Context,
    ) -> Option<Self> {
        let ConvGeometry { in_channels: inputs, out_channels: outputs, .. } = geometry;
        let greatest_weight = if zero_points.is_some() { 255 } else { 128 };
        let suits =
            Self::suit(geometry) && inputs <= i32::MAX as usize / (4 * 9 * 255 * greatest_weight);
        let product = short_product(multiplier).filter(|_| suits)?;

        let (level, filled) = (multiplier.level, outputs.next_multiple_of(CHANNEL_UNIT));
        let mut panels = context.buffer(volume(&[POINTS, filled, inputs]) / 2);
        let (shorts, length) = (cast_slice_mut::<f32, i16>(&mut panels), POINTS * STRIPE * inputs);
        context.for_rows(shorts, length, shorts.len() * MEMORY_COST, &|stripes, out, _| {
            for (first, out) in stripes.map(|it| it * STRIPE).zip(out.chunks_mut(length)) {
                let end = filled.min(first + STRIPE);
                for left in (first..end).step_by(multiplier.panel()) {
                    let width = multiplier.panel().min(end - left);
                    let zero = |at: usize| zero_points.map_or(0, |all| all[left + at / 2] as i16);
                    let zeros = Vec::from_iter((0..2 * width).map(zero));
                    let taps = &direct[left * 9 * inputs..][..9 * width * inputs];
                    let (out, step) = (&mut out[(left - first) * inputs..], (end - first) * inputs);
                    vectorized!(level, |S| transform_panel(taps, &zeros, out, step));
                }
            }
        });
        Some(Self { level, product, inputs, outputs, panels })
    }

    /// Whether enough of the squares lies in outputs of this size, and enough of them share each
    /// weight that is read.
    pub(super) fn pay(batch: usize, [height, width]: [usize; 2]) -> bool {
        let squares = height.div_ceil(2) * width.div_ceil(2);
        batch * squares >= TILE_ROWS && 3 * POINTS * squares <= 2 * 9 * height * width
    }

    /// `pads` are those at the top and the left.
    pub(super) fn convolve(
        &self,
        input: ByteImage,
        pads: [usize; 2],
        out_size: [usize; 2],
        bias: Option<&[i32]>,
        finisher: &Finisher,
        context: &Context,
    ) {
        let grid = out_size.map(|size| size.div_ceil(2));
        let padded =
            input.padded::<u16>(self.level, pads, grid.map(|squares| 2 * squares + 2), context);
        let job = Job {
            weights: self,
            pixels: cast_slice(&padded),
            zero_point: input.byte_type.to_unsigned(input.zero_point).into(),
            grid,
            out_size,
            bias: &per_channel(bias.unwrap_or_default(), self.outputs),
            finisher,
        };
        let (squares, stripes) =
            (input.shape[0] * grid[0] * grid[1], self.outputs.div_ceil(STRIPE));
        let work = volume(&[squares, self.outputs]).saturating_mul(POINTS / 2 * self.inputs);
        // Cuts between stripes repeat the input's transform, and others the reading of the weights.
        let (blocks, threads) = (squares.div_ceil(BLOCK_SQUARES), context.threads_for(work));
        let across = if blocks >= 4 * threads { 1 } else { threads.min(stripes) };
        context.for_each(blocks * across, work, &|task, context| {
            let squares = aligned_piece(squares, 2, blocks, task / across);
            // SAFETY: the tasks' parts are disjoint, and lie in the output.
            unsafe { job.run(squares, piece(stripes, across, task % across), context) }
        });
    }
}

/// Writes each point of one panel, `step` apart. `zeros` are those of a pair of inputs.
#[inline(always)]
fn transform_panel(taps: &[i8], zeros: &[i16], out: &mut [i16], step: usize) {
    let (taps, out) = (taps.as_chunks::<CHANNEL_UNIT>().0, out.as_chunks_mut().0);
    let (units, step) = (taps.len() / 9, step / CHANNEL_UNIT);
    for (at, &zero) in (0..units).zip(zeros.as_chunks().0.iter().cycle()) {
        let points = on_both_axes(
            #[inline(always)]
            |taps| filter_points(taps),
            #[inline(always)]
            |y, x| sub(taps[(3 * y + x) * units + at].map(i16::from), zero),
        );
        for (point, &unit) in points.as_flattened().iter().enumerate() {
            out[point * step + at] = unit;
        }
    }
}

struct Job<'a> {
    weights: &'a Points,
    /// Unsigned and padded, so that every square has its 4×4.
    pixels: &'a [i16],
    zero_point: i16,
    /// The squares down and across an image.
    grid: [usize; 2],
    out_size: [usize; 2],
    bias: &'a [i32],
    finisher: &'a Finisher<'a>,
}

impl Job<'_> {
    /// # Safety
    /// These squares and stripes of the output exist, and no other thread writes them.
    unsafe fn run(&self, squares: Range<usize>, stripes: Range<usize>, context: &Context) {
        let &Points { level, product, inputs, outputs, ref panels } = self.weights;
        // Tiles have an even height, so an odd last square is multiplied twice.
        let (count, height) = (squares.len(), squares.len().next_multiple_of(2));
        let rows: [_; BLOCK_SQUARES] =
            from_fn(|row| row.min(count - 1) * inputs * size_of::<i16>());
        // Planes a whole number of pages apart would all meet in one set of the cache.
        let (left_step, sums_step) = (count * inputs + 32, height * STRIPE + CHANNEL_UNIT);
        let mut scratch =
            [POINTS * left_step / 2, POINTS * sums_step].map(|length| context.scratch(length));
        let [left, sums] = &mut scratch;
        let (left, sums) = (cast_slice_mut(left), cast_slice_mut::<f32, i32>(sums));
        vectorized!(level, |S| self.transform_inputs(squares.clone(), left, left_step));

        for first in stripes.map(|stripe| stripe * STRIPE) {
            let channels = first..outputs.min(first + STRIPE);
            let width = channels.len().next_multiple_of(CHANNEL_UNIT);
            let stripe = &cast_slice::<f32, i16>(panels)[first * POINTS * inputs..];
            for (point, sums) in sums.chunks_mut(sums_step).enumerate() {
                let strip = Strip {
                    left: cast_slice(&left[point * left_step..]),
                    rows: &rows[..height],
                    taps: &[0],
                    steps: inputs / 2,
                    panels: cast_slice(&stripe[point * width * inputs..]),
                    starts: &[0; STRIPE][..width],
                };
                // SAFETY: the rows lie in `left`, the panels are this product's, and `sums` holds
                // any block.
                unsafe { product(&strip, sums.as_mut_ptr()) };
            }
            // SAFETY: the contract is the same.
            unsafe { self.finish(squares.clone(), channels, cast_slice(sums), sums_step, context) };
        }
    }

    /// Writes a plane for each point, `step` apart, with a row of channels for each square.
    #[inline(always)]
    fn transform_inputs(&self, squares: Range<usize>, out: &mut [i16], step: usize) {
        let ([down, across], units) = (self.grid, self.weights.inputs / CHANNEL_UNIT);
        let (pixels, out) = (self.pixels.as_chunks::<CHANNEL_UNIT>().0, out.as_chunks_mut().0);
        let (row, step) = ((2 * across + 2) * units, step / CHANNEL_UNIT);
        for (index, square) in squares.enumerate() {
            let (image, y, x) = (square / (down * across), square / across % down, square % across);
            let corner = &pixels[(image * (2 * down + 2) + 2 * y) * row + 2 * x * units..];
            for unit in 0..units {
                let mut points = on_both_axes(
                    #[inline(always)]
                    |pixels| input_points(pixels),
                    #[inline(always)]
                    |y, x| corner[y * row + x * units + unit],
                );
                // The zero point cancels in every point but the one without a difference.
                points[1][1] = sub(points[1][1], [4 * self.zero_point; CHANNEL_UNIT]);
                for (point, &value) in points.as_flattened().iter().enumerate() {
                    out[point * step + index * units + unit] = value;
                }
            }
        }
    }

    /// Turns the sums of the points into those of the outputs, and hands them on row by row.
    ///
    /// # Safety
    /// As for [`Self::run`].
    unsafe fn finish(
        &self,
        squares: Range<usize>,
        channels: Range<usize>,
        points: &[Sum],
        step: usize,
        context: &Context,
    ) {
        let ([down, across], [height, width]) = (self.grid, self.out_size);
        let units = channels.len().div_ceil(CHANNEL_UNIT);
        let (points, step) = (points.as_chunks::<CHANNEL_UNIT>().0, step / CHANNEL_UNIT);
        let bias = self.bias[channels.start..].as_chunks::<CHANNEL_UNIT>().0;
        let mut scratch = context.scratch(4 * BLOCK_SQUARES * STRIPE);
        let rows = cast_slice_mut::<f32, i32>(&mut scratch).as_chunks_mut::<CHANNEL_UNIT>().0;
        let mut first = squares.start;
        while first < squares.end {
            let (image, y, x) = (first / (down * across), first / across % down, first % across);
            let count = (across - x).min(squares.end - first);
            let (points, row) = (&points[(first - squares.start) * units..], 2 * count * units);
            vectorized!(self.weights.level, |S| for square in 0..count {
                for (unit, bias) in bias[..units].iter().enumerate() {
                    let sums = on_both_axes(
                        #[inline(always)]
                        |points| outputs(points),
                        #[inline(always)]
                        |y, x| points[(4 * x + y) * step + square * units + unit],
                    );
                    for (at, sum) in sums.as_flattened().iter().enumerate() {
                        rows[at % 2 * row + (2 * square + at / 2) * units + unit] =
                            from_fn(|lane| (sum[lane].0 >> 2).wrapping_add(bias[lane]));
                    }
                }
            });
            for (y, sums) in (2 * y..height.min(2 * y + 2)).zip(rows.chunks_mut(row)) {
                let sums = sums[..(2 * count).min(width - 2 * x) * units].as_flattened_mut();
                let top = (image * height + y) * width + 2 * x;
                // SAFETY: the pixels are those of the caller's squares.
                unsafe { self.finisher.finish(Block { sums, top, channels: channels.clone() }) };
            }
            first += count;
        }
    }
}
