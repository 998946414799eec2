//! Convolution as a matrix product whose left rows are the windows, read where they lie in the
//! image.

use smallvec::SmallVec;

use super::job::Job;
use crate::ConvGeometry;
use crate::context::Context;
use crate::gemm::{Left, Product, Source, Target, packed_column, packed_length};
use crate::memory::{Buffer, Scratch};
use crate::parallel::{MEMORY_COST, Shared};
use crate::shape::volume;
use crate::simd::Level;
use crate::{Image, Window};

/// Packs one matrix for each group.
pub(super) fn pack(
    level: Level,
    bytes: &[u8],
    geometry: &ConvGeometry,
    context: &Context,
) -> Buffer {
    let (taps, columns) = (geometry.window.taps(), geometry.group_outputs());
    let depth = taps * geometry.group_inputs();
    let length = packed_length(level, depth, columns);
    let mut weights = context.buffer(volume(&[geometry.groups, length]));
    if length > 0 {
        for (bytes, panels) in
            bytes.chunks(bytes.len() / geometry.groups).zip(weights.chunks_mut(length))
        {
            Source::new(bytes, [depth, columns], [1, depth])
                .with_taps(taps)
                .pack(level, panels, context);
        }
    }
    weights
}

/// The reverse of [`pack`], for one filter.
pub(super) fn unpack_filter(
    level: Level,
    weights: &[f32],
    geometry: &ConvGeometry,
    filter: usize,
    out: &mut [f32],
) {
    let (taps, inputs, columns) =
        (geometry.window.taps(), geometry.group_inputs(), geometry.group_outputs());
    assert!(
        filter < geometry.out_channels && out.len() == taps * inputs,
        "there is no such filter"
    );
    let panels = &weights[filter / columns * packed_length(level, out.len(), columns)..];
    for (row, weight) in
        packed_column(level, panels, [out.len(), columns], filter % columns).enumerate()
    {
        out[row % inputs * taps + row / inputs] = weight;
    }
}

pub(super) fn run(job: &Job, out: &mut [f32], context: &Context) {
    let window @ Window { kernel, stride, dilation } = job.geometry.window;
    let [height, width] = [0, 1].map(|axis| window.reach(axis, job.out_size[axis]));
    let is_whole = job.pads == [0, 0] && height <= job.input.height && width <= job.input.width;
    // One copy costs little beside the products, and frees the tiles from all borders.
    let copy = (!is_whole).then(|| padded(job, [height, width], context));
    let input =
        copy.as_deref().map_or(job.input, |data| Image { data, height, width, ..job.input });

    let (pixel, row) = (input.channels, input.width * input.channels);
    let joined = job.geometry.joined_taps();
    let tap_row =
        |y| (0..kernel[1] / joined).map(move |x| y * dilation[0] * row + x * dilation[1] * pixel);
    let taps: SmallVec<[usize; 49]> = (0..kernel[0]).flat_map(tap_row).collect();
    let windows = Left {
        data: input.data,
        shape: [input.batch, job.out_size[0], job.out_size[1]],
        // A stride that is large enough to wrap is never taken.
        strides: [input.height * row, stride[0].wrapping_mul(row), stride[1].wrapping_mul(pixel)],
        taps: &taps,
        run: joined * job.geometry.group_inputs(),
    };
    multiply(job, windows, out, context);
}

fn padded<'a>(job: &Job, [height, width]: [usize; 2], context: &Context<'a>) -> Scratch<'a> {
    let input = job.input;
    let mut padded = context.scratch(volume(&[input.batch, height, width, input.channels]));
    let work = job.shareable(padded.len().saturating_mul(MEMORY_COST));
    // Cut between pixels, since a signal is one long row.
    context.for_rows(&mut padded, input.channels, work, &|pixels, mut rest, _| {
        let (mut row, mut x) = (pixels.start / width, pixels.start % width);
        while !rest.is_empty() {
            let (part, others) = rest.split_at_mut(rest.len().min((width - x) * input.channels));
            input.copy_padded_row(row / height, [row % height, x], job.pads, part);
            (row, x, rest) = (row + 1, 0, others);
        }
    });
    padded
}

/// `windows` are the first group's, in an input that holds every window whole.
pub(super) fn multiply(job: &Job, windows: Left, out: &mut [f32], context: &Context) {
    let ConvGeometry { groups, out_channels, .. } = job.geometry;
    let inputs = job.geometry.group_inputs();
    let columns = job.geometry.group_outputs();
    let group_length = job.weights.len() / groups;
    let out = Shared::new(out);
    let product = |group: usize| Product {
        level: job.level,
        left: Left { data: &windows.data[group * inputs..], ..windows },
        panels: &job.weights[group * group_length..][..group_length],
        finiteness: (groups == 1).then_some(job.finiteness),
        columns,
        epilogue: job.epilogue.skip(group * columns, group * columns),
        out: out.skip(group * columns),
        out_stride: out_channels,
    };
    let run = |group: usize, is_shared: bool, context: &Context| {
        let product = product(group);
        let target = Target { epilogue: product.epilogue, out: product.out, stride: out_channels };
        // SAFETY: the job was checked, the input holds every window, and each group has its own output
        // channels.
        unsafe {
            match (job.rounded.get(group), is_shared) {
                (Some(rounded), true) => rounded.run(product.left, target, context),
                (Some(rounded), false) => rounded.run_here(product.left, [1, 0], target, context),
                (None, true) => product.run(context),
                (None, false) => product.run_here(context),
            }
        }
    };
    let work = job.shareable(product(0).work().saturating_mul(groups));
    if job.is_band || groups >= 2 * context.threads_for(work) {
        context.for_ranges(groups, work, &|groups, context| {
            groups.for_each(|group| run(group, false, context))
        });
    } else {
        (0..groups).for_each(|group| run(group, true, context));
    }
}
