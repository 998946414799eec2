//! The direct method for windows so dilated that many taps fall on the padding. The output is cut
//! into patches whose pixels have the same taps on the image, and the others are left out.

use alloc::vec::Vec;
use core::ops::Range;

use super::direct::multiply;
use super::job::{Job, Method};
use crate::context::Context;
use crate::gemm::{Left, SKIPPED};
use crate::shape::volume;

/// The least dilation across, and the fewest channels, for which patches repay their copy.
const LEAST_DILATION: usize = 4;
const LEAST_CHANNELS: usize = 32;
/// The greatest share of the taps that may be left.
const MOST_LEFT: f64 = 0.8;

/// Neighbouring outputs along one axis, and their taps on the image.
struct Stretch {
    outputs: Range<usize>,
    taps: Range<usize>,
}

fn stretches(job: &Job, axis: usize) -> Vec<Stretch> {
    let pixels = job.pads[axis]..job.pads[axis] + [job.input.height, job.input.width][axis];
    let mut all = Vec::<Stretch>::new();
    for index in 0..job.out_size[axis] {
        let taps = job.geometry.window.taps_on(axis, index, pixels.clone());
        match all.last_mut() {
            Some(last) if last.taps == taps => last.outputs.end += 1,
            _ => all.push(Stretch { outputs: index..index + 1, taps }),
        }
    }
    all
}

/// Gives whether it was worth it, and else has done nothing.
pub(super) fn run(job: &Job, out: &mut [f32], context: &Context) -> bool {
    let (window, input) = (job.geometry.window, job.input);
    let applies = job.method == Method::Direct
        && window.dilation[1] >= LEAST_DILATION
        && job.geometry.group_inputs() >= LEAST_CHANNELS
        && job.epilogue.residual.is_none();
    if !applies {
        return false;
    }
    let [down, across] = [0, 1].map(|axis| stretches(job, axis));
    let taps_of = |all: &[Stretch]| -> f64 {
        all.iter().map(|it| it.outputs.len() as f64 * it.taps.len() as f64).sum()
    };
    let all_taps = volume(&job.out_size) as f64 * window.taps() as f64;
    let has_blind_pixels = down.iter().chain(&across).any(|stretch| stretch.taps.is_empty());
    if has_blind_pixels || taps_of(&down) * taps_of(&across) > MOST_LEFT * all_taps {
        return false;
    }

    let (steps, channels) =
        ([input.width * input.channels, input.channels], job.geometry.out_channels);
    for patch @ [rows, columns] in
        down.iter().flat_map(|it| across.iter().map(move |other| [it, other]))
    {
        let offset = |axis: usize, tap: usize| {
            let padded =
                patch[axis].outputs.start * window.stride[axis] + tap * window.dilation[axis];
            patch[axis].taps.contains(&tap).then(|| (padded - job.pads[axis]) * steps[axis])
        };
        let tap =
            |at: usize| Some(offset(0, at / window.kernel[1])? + offset(1, at % window.kernel[1])?);
        let taps = Vec::from_iter((0..window.taps()).map(|at| tap(at).unwrap_or(SKIPPED)));
        let shape = [input.batch, rows.outputs.len(), columns.outputs.len()];
        // A stride that is large enough to wrap is never taken.
        let [below, beside] = [0, 1].map(|axis| window.stride[axis].wrapping_mul(steps[axis]));
        let (strides, run) =
            ([input.height * steps[0], below, beside], job.geometry.group_inputs());
        let mut sums = context.scratch(volume(&shape) * channels);
        multiply(
            job,
            Left { data: input.data, shape, strides, taps: &taps, run },
            &mut sums,
            context,
        );
        for (row, sums) in sums.chunks(shape[2] * channels).enumerate() {
            let row = row / shape[1] * job.out_size[0] + rows.outputs.start + row % shape[1];
            let first = row * job.out_size[1] + columns.outputs.start;
            out[first * channels..][..sums.len()].copy_from_slice(sums);
        }
    }
    true
}
