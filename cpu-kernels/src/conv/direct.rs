//! Convolution as a matrix product whose left rows are the windows, read where they lie in the image.

use alloc::vec::Vec;

use super::{ConvGeometry, Job};
use crate::buffer::{Buffer, Scratch};
use crate::gemm::{Left, Product, Source, packed_length};
use crate::parallel::{self, MEMORY_COST, Shared};
use crate::shape::volume;
use crate::simd::Level;
use crate::{Image, Window};

/// Packs one matrix for each group.
pub(super) fn pack(level: Level, bytes: &[u8], geometry: &ConvGeometry) -> Buffer {
    let (taps, columns) = (geometry.window.taps(), geometry.group_outputs());
    let depth = taps * geometry.group_inputs();
    let length = packed_length(level, depth, columns);
    let mut weights = Buffer::new(volume(&[geometry.groups, length]));
    if length > 0 {
        for (bytes, panels) in bytes.chunks(bytes.len() / geometry.groups).zip(weights.chunks_mut(length)) {
            Source::new(bytes, [depth, columns], [1, depth]).with_taps(taps).pack(level, panels);
        }
    }
    weights
}

pub(super) fn run(job: &Job, out: &mut [f32]) {
    let input = job.input;
    let [height, width] = [0, 1].map(|axis| job.geometry.window.reach(axis, job.out_size[axis]));
    if job.pads == [0, 0] && height <= input.height && width <= input.width {
        return run_unpadded(job, input, out);
    }
    // One copy costs little beside the products, and frees the tiles from all borders.
    let mut padded = Scratch::new(volume(&[input.batch, height, width, input.channels]));
    let (row_length, work) = (width * input.channels, padded.len().saturating_mul(MEMORY_COST));
    parallel::for_rows(&mut padded, row_length, work, &|rows, padded| {
        for (row, padded) in rows.zip(padded.chunks_exact_mut(row_length)) {
            input.copy_padded_row(row / height, row % height, job.pads, padded);
        }
    });
    run_unpadded(job, Image { data: &padded, height, width, ..input }, out);
}

/// Convolves an input that holds every window whole.
fn run_unpadded(job: &Job, input: Image, out: &mut [f32]) {
    let ConvGeometry { groups, out_channels, window: Window { kernel, stride, dilation }, .. } = job.geometry;
    let (inputs, columns) = (job.geometry.group_inputs(), job.geometry.group_outputs());
    let (pixel, row) = (input.channels, input.width * input.channels);
    let joined = job.geometry.joined_taps();
    let tap_row = |y| (0..kernel[1] / joined).map(move |x| y * dilation[0] * row + x * dilation[1] * pixel);
    let taps: Vec<usize> = (0..kernel[0]).flat_map(tap_row).collect();

    let (out, group_length) = (Shared::new(out), job.weights.len() / groups);
    let product = |group: usize| Product {
        level: job.level,
        left: Left {
            data: &input.data[group * inputs..],
            shape: [input.batch, job.out_size[0], job.out_size[1]],
            // A stride that is large enough to wrap is never taken.
            strides: [input.height * row, stride[0].wrapping_mul(row), stride[1].wrapping_mul(pixel)],
            taps: &taps,
            run: joined * inputs,
        },
        panels: &job.weights[group * group_length..][..group_length],
        columns,
        epilogue: job.epilogue.skip(group * columns, group * columns),
        out: out.skip(group * columns),
        out_stride: out_channels,
    };
    let work = product(0).work().saturating_mul(groups);
    if groups >= 2 * parallel::threads_for(work) {
        // SAFETY: the job was checked, the input holds every window, and each group has its own output channels.
        parallel::for_ranges(groups, work, &|groups| groups.for_each(|group| unsafe { product(group).run_here() }));
    } else {
        // SAFETY: as above.
        (0..groups).for_each(|group| unsafe { product(group).run() });
    }
}
