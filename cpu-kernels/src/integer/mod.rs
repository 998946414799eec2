//! Exact convolutions of quantised images. A matrix product is the convolution of a batch of single
//! pixels.
//!
//! The tiles multiply the bytes as they are. The zero points a₀ and b₀ come in beside them, by
//! Σ(a - a₀)(b - b₀) = Σab - a₀·Σb - b₀·Σ(a - a₀).

mod depthwise;
pub(crate) mod dot;
mod finish;
mod operands;
mod pack;
mod quantize;
mod saturation;
mod tile;
mod transforms;
mod windows;
mod winograd;

use core::ops::Range;

use finish::{Block, Finisher};
pub use finish::{IntegerOutput, Rescale};
pub use operands::{ByteFilters, ByteImage};
use operands::{CHANNEL_UNIT, STRIPE};
pub use pack::PackedByteConv;
use pack::Stripe;
pub use quantize::{
    ByteType, Codes, Combine, Quantization, dequantize, dynamic_quantize, quantize, requantize,
};
use tile::Strip;
use windows::Windows;

use crate::Pads;
use crate::context::Context;
use crate::gemm::TILE_ROWS;
use crate::memory::Scratch;
use crate::parallel::{MEMORY_COST, aligned_piece, piece};
use crate::shape::volume;

/// The most output pixels that stay in the cache while the weights pass by.
const BLOCK_ROWS: usize = 12 * TILE_ROWS;

/// Convolves the input and the weights, each less its zero points, and adds a `bias` to each
/// channel's sums.
///
/// The output has its channels last, and the size that [`crate::Window::output_size`] gives. Sums
/// beyond `i32` wrap.
pub fn conv_int8(
    input: ByteImage,
    weights: &PackedByteConv,
    pads: Pads,
    bias: Option<&[i32]>,
    out: IntegerOutput,
    context: &Context,
) {
    let (geometry, [batch, height, width, channels]) = (weights.geometry, input.shape);
    assert_eq!(input.data.len(), volume(&input.shape), "the image has the wrong length");
    assert_eq!(channels, geometry.in_channels, "the input has the wrong number of channels");
    let out_size = geometry.window.output_size([height, width], pads);
    let rows = volume(&[batch, out_size[0], out_size[1]]);
    let finisher = Finisher::new(weights.multiplier.level, out, [rows, geometry.out_channels]);
    if rows == 0 || geometry.out_channels == 0 {
        return;
    }
    let count = geometry.out_channels;
    assert!(bias.is_none_or(|bias| bias.len() == count), "the bias needs {count} elements");
    if let Some(points) = weights.points_for(batch, out_size) {
        return points.convolve(input, pads.begin, out_size, bias, &finisher, context);
    }
    let windows = Windows::new(input, weights, pads.begin, out_size, context);
    let job = Job {
        starts: weights.starts(windows.zero_point, bias, context),
        windows,
        weights,
        finisher,
    };

    // Every cut between rows reads the weights once more, so cut there only as often as the cache
    // does anyway.
    let (stripes, steps) = (weights.stripes(), job.windows.taps.len() * job.windows.steps);
    let work = volume(&[rows + MEMORY_COST / 2, geometry.out_channels])
        .saturating_mul(steps + MEMORY_COST);
    let tasks = context.tasks_for(work);
    let across = if rows.div_ceil(BLOCK_ROWS) >= tasks { 1 } else { tasks.min(stripes) };
    let down = tasks.div_ceil(across).min(rows.div_ceil(TILE_ROWS));
    context.for_each(down * across, work, &|task, context| {
        // SAFETY: the tasks' parts are disjoint, and lie in the output.
        unsafe {
            job.run(
                aligned_piece(rows, TILE_ROWS, down, task / across),
                piece(stripes, across, task % across),
                context,
            )
        }
    });
}

struct Job<'a> {
    windows: Windows<'a>,
    weights: &'a PackedByteConv,
    /// What each channel's sums start from.
    starts: Scratch<'a>,
    finisher: Finisher<'a>,
}

impl Job<'_> {
    /// # Safety
    /// These rows and stripes of the output exist, and no other thread writes them.
    unsafe fn run(&self, rows: Range<usize>, stripes: Range<usize>, context: &Context) {
        let Self { windows, weights, starts, finisher } = self;
        let starts: &[i32] = pulp::bytemuck::cast_slice(starts);
        let mut scratch = context.scratch(BLOCK_ROWS * STRIPE);
        let (mut offsets, mut row_sums) = ([0; BLOCK_ROWS], [0; BLOCK_ROWS]);
        let blocks = rows.len().div_ceil(BLOCK_ROWS);
        for block in (0..blocks).map(|block| aligned_piece(rows.len(), TILE_ROWS, blocks, block)) {
            let (top, height) = (rows.start + block.start, block.len());
            windows.locate(top, &mut offsets[..height]);
            // Tiles have an even height, so an odd last row is computed twice.
            let last = offsets[height - 1];
            offsets[height..height.next_multiple_of(2)].fill(last);
            let mut summed_input = None;
            for Stripe { first_input, channels, first_column, panels } in
                stripes.clone().map(|stripe| weights.stripe(stripe))
            {
                let (left, width) = (
                    windows.elements_from(first_input),
                    channels.len().next_multiple_of(CHANNEL_UNIT),
                );
                let sums: &mut [i32] = pulp::bytemuck::cast_slice_mut(&mut scratch);
                let strip = Strip {
                    left,
                    rows: &offsets[..height.next_multiple_of(2)],
                    taps: &windows.taps,
                    steps: windows.steps,
                    panels,
                    starts: &starts[channels.start..][..width],
                };
                // SAFETY: the windows were made for these weights, and the scratch holds any block.
                unsafe {
                    if weights.geometry.is_depthwise() {
                        strip.multiply_channels(weights.multiplier.level, sums);
                    } else {
                        strip.multiply(weights.multiplier, sums);
                    }
                    if let Some(saturating) = &weights.saturating {
                        saturating.add_to(&strip, first_column, weights.multiplier, sums);
                    }
                }

                let mut block = Block { sums: &mut sums[..height * width], top, channels };
                if let Some(zero_points) = &weights.zero_points {
                    if summed_input.replace(first_input) != Some(first_input) {
                        windows.add_up(
                            weights.multiplier.level,
                            left,
                            &offsets[..height],
                            &mut row_sums,
                        );
                    }
                    block.subtract_products(weights.multiplier.level, &row_sums, zero_points);
                }
                // SAFETY: the block lies in the part that the caller vouches for.
                unsafe { finisher.finish(block) };
            }
        }
    }
}
