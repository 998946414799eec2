//! Direct convolution with filters that are short or few, as in a network's first layers.
//!
//! A tile then has so little to do that the blocking and prefetching of a general product would take longer than its
//! arithmetic. Here strips of pixels meet one narrow panel after another, all in the first-level cache.

use alloc::vec::Vec;

use super::{ConvGeometry, Job, direct};
use crate::buffer::Buffer;
use crate::epilogue::{Epilogue, Finisher};
use crate::gemm::{Left, accumulate, packed_length};
use crate::parallel::{self, MEMORY_COST};
use crate::simd::{Isa, Level, MAX_LANES, Vector, dispatch};

/// The vectors across a panel.
const PANEL_VECTORS: usize = 2;
/// The pixels of a strip, which tiles of six and of eight divide.
const STRIP: usize = 48;
/// The most weights of a group with several panels, and the longest filter of a group with one.
const MAX_WEIGHTS: usize = 10 * 1024;
const MAX_DEPTH: usize = 1024;

pub(super) fn suits(geometry: &ConvGeometry, [height, width]: [usize; 2]) -> bool {
    let (depth, columns) = (geometry.window.taps().saturating_mul(geometry.group_inputs()), geometry.group_outputs());
    let is_narrow = columns <= panel_width(Level::current()) && depth <= MAX_DEPTH;
    height.saturating_mul(width) >= STRIP && (is_narrow || depth.saturating_mul(columns) <= MAX_WEIGHTS)
}

fn panel_width(level: Level) -> usize {
    PANEL_VECTORS * level.lanes()
}

pub(super) fn pack(level: Level, bytes: &[u8], geometry: &ConvGeometry) -> Buffer {
    let width = panel_width(level);
    direct::pack_groups(level, bytes, geometry, |source, panels| {
        for (left, panel) in (0..).step_by(width).zip(panels.chunks_mut(width * source.depth)) {
            source.pack_columns(level, left..source.columns.min(left + width), panel);
        }
    })
}

pub(super) fn run(job: &Job, out: &mut [f32]) {
    direct::with_windows(job, |windows| {
        let steps: Vec<usize> = windows.taps.iter().flat_map(|&tap| tap..tap + windows.run).collect();
        let (channels, pixels) = (job.geometry.out_channels, out.len() / job.geometry.out_channels);
        let work = pixels.saturating_mul(job.weights.len() + channels * MEMORY_COST);
        parallel::for_rows(out, STRIP * channels, work, &|strips, out| {
            for (strip, out) in strips.zip(out.chunks_mut(STRIP * channels)) {
                // SAFETY: the job was checked, and the input holds every window.
                unsafe { run_strip(job, &windows, &steps, strip * STRIP, out) }
            }
        });
    });
}

/// Computes the pixels from `first` on that `out` has room for.
///
/// # Safety
/// `steps` are the offsets within one of the job's `windows`, which all lie in their data.
unsafe fn run_strip(job: &Job, windows: &Left, steps: &[usize], first: usize, out: &mut [f32]) {
    let ConvGeometry { groups, out_channels: channels, .. } = job.geometry;
    let (inputs, columns, width) = (job.geometry.group_inputs(), job.geometry.group_outputs(), panel_width(job.level));
    // A last tile that is not full computes the first window again, and stores nothing of it.
    let (mut starts, pixels) = ([0; STRIP], out.len() / channels);
    windows.locate(first, &mut starts[..pixels]);
    let group_length = packed_length(job.level, steps.len(), columns);
    for group in 0..groups {
        for left in (0..columns).step_by(width) {
            let channel = group * columns + left;
            let panel = Panel {
                input: &windows.data[group * inputs..],
                starts: &starts,
                steps,
                weights: &job.weights[group * group_length + left * steps.len()..],
                size: [pixels, width.min(columns - left)],
                epilogue: job.epilogue.skip(first * channels + channel, channel),
                out: out[channel..].as_mut_ptr(),
                out_stride: channels,
            };
            // SAFETY: the fields are parts of the job, and of the strip in `out`.
            unsafe { dispatch!(job.level, |S| panel.multiply::<S>()) }
        }
    }
    // SAFETY: `out` is these pixels.
    unsafe { job.epilogue.activation.finish(job.level, out.as_mut_ptr(), [pixels, channels], channels) }
}

/// One panel's channels of one strip.
struct Panel<'a> {
    /// A pixel's window is the floats at its start plus each step.
    input: &'a [f32],
    starts: &'a [usize; STRIP],
    steps: &'a [usize],
    weights: &'a [f32],
    /// The pixels and the channels.
    size: [usize; 2],
    /// It starts at the same element as `out`.
    epilogue: Epilogue<'a>,
    out: *mut f32,
    out_stride: usize,
}

impl Panel<'_> {
    /// # Safety
    /// The fields describe valid memory, and the weights were packed for `S`.
    #[inline(always)]
    unsafe fn multiply<S: Isa>(&self) {
        // SAFETY: the contract is the same. Eight sums hide the latency of a multiply-add, where registers allow.
        unsafe {
            if self.size[1] <= S::LANES {
                self.tiles::<S, 8, 1>();
            } else if const { S::TILE_VECTORS > PANEL_VECTORS } {
                self.tiles::<S, 8, PANEL_VECTORS>();
            } else {
                self.tiles::<S, 6, PANEL_VECTORS>();
            }
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are also offsets")]
    unsafe fn tiles<S: Isa, const ROWS: usize, const VECTORS: usize>(&self) {
        let Self { input, starts, steps, weights, size: [pixels, columns], ref epilogue, out, out_stride } = *self;
        S::enter(
            #[inline(always)]
            || {
                let (finisher, mut bias) = (Finisher::<S>::new(epilogue), [Vector::<S>::splat(0.0); VECTORS]);
                for vector in 0..VECTORS {
                    bias[vector] =
                        Vector::read(epilogue.bias.map_or(&[0.0; MAX_LANES], |all| &all[vector * S::LANES..]));
                }
                for (tile, starts) in starts.as_chunks::<ROWS>().0[..pixels.div_ceil(ROWS)].iter().enumerate() {
                    let (mut sums, mut panel, top) = ([bias; ROWS], weights.as_ptr(), tile * ROWS);
                    let windows = starts.map(|start| input.as_ptr().wrapping_add(start));
                    // SAFETY: every window is readable, and only the strip's pixels and the panel's channels are stored.
                    unsafe {
                        for &step in steps {
                            accumulate(&mut sums, &windows, step, &mut panel, 0);
                        }
                        for row in 0..ROWS {
                            if top + row < pixels {
                                for vector in 0..VECTORS {
                                    let count =
                                        if vector + 1 < VECTORS { S::LANES } else { columns - vector * S::LANES };
                                    let offset = (top + row) * out_stride + vector * S::LANES;
                                    finisher.store(sums[row][vector], out, offset, count);
                                }
                            }
                        }
                    }
                }
            },
        );
    }
}
