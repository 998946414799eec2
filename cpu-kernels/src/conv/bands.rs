//! Convolution of a large image in bands of rows, each of which is made just before it is used.
//!
//! A network's first layers do little arithmetic on much data, and wait for memory. This way their
//! padded, transposed or widened input never exists as a whole, and a band of it stays in the
//! second-level cache.

use core::ops::Range;

use super::PackedConv;
use super::job::Job;
use crate::context::Context;
use crate::copy::copy_floats;
use crate::parallel::{MEMORY_COST, Shared, piece};
use crate::shape::{assert_in_bounds, volume};
use crate::{Epilogue, Image, Strided, Window};

/// The floats of the input that a band aims at.
const BAND_FLOATS: usize = 24 * 1024;
/// Images of fewer floats stay in the cache as a whole.
const MIN_IMAGE_FLOATS: usize = 128 * 1024;
const MIN_ROWS: usize = 16;
/// Every band reads all weights, so they must stay in the cache too.
const MAX_WEIGHTS: usize = 48 * 1024;

/// What a convolution reads.
#[derive(Clone, Copy)]
pub enum ConvInput<'a> {
    /// Contiguous images.
    Image(Image<'a>),
    /// Any view of the shape `[batch, height, width, channels]`, which is copied band by band.
    Strided([usize; 4], Strided<'a>),
    /// The result of a convolution with [`Window::POINT`] and no padding, which is computed band by
    /// band.
    Pointwise(Image<'a>, &'a PackedConv, Epilogue<'a>),
}

impl ConvInput<'_> {
    /// Whether an image of this height, width and number of channels is large enough to gain from
    /// bands.
    pub fn is_large([height, width, channels]: [usize; 3]) -> bool {
        height >= MIN_ROWS
            && height.saturating_mul(width).saturating_mul(channels) >= MIN_IMAGE_FLOATS
    }

    /// Checks the input, and gives its batch, height, width and channels.
    pub(super) fn checked_shape(&self) -> [usize; 4] {
        match *self {
            Self::Image(image) => {
                image.assert_valid();
                [image.batch, image.height, image.width, image.channels]
            }
            Self::Strided(shape, view) => {
                assert_in_bounds("the input", view.data.len(), &shape, view.strides);
                shape
            }
            Self::Pointwise(image, PackedConv { geometry, method, .. }, epilogue) => {
                let [batch, height, width, channels] = Self::Image(image).checked_shape();
                assert!(
                    geometry.window == Window::POINT && !method.is_winograd(),
                    "the first is not pointwise"
                );
                assert_eq!(
                    channels, geometry.in_channels,
                    "the first input has the wrong number of channels"
                );
                let shape = [batch, height, width, geometry.out_channels];
                epilogue.assert_fits(geometry.out_channels, volume(&shape));
                shape
            }
        }
    }

    /// The work of making one float.
    fn work(&self) -> usize {
        MEMORY_COST + if let Self::Pointwise(image, ..) = self { image.channels } else { 0 }
    }

    /// Writes some rows of one image to `out`, which is not empty.
    fn write_rows(&self, image: usize, rows: Range<usize>, out: &mut [f32], context: &Context) {
        match *self {
            Self::Image(input) => out.copy_from_slice(input.rows(image, rows).data),
            Self::Strided([_, _, width, channels], Strided { data, strides }) => {
                let (shape, data) = (
                    [rows.len(), width, channels],
                    &data[image * strides[0] + rows.start * strides[1]..],
                );
                copy_floats(
                    &shape,
                    data,
                    &strides[1..],
                    out,
                    &[width * channels, channels, 1],
                    context,
                );
            }
            Self::Pointwise(input, weights, epilogue) => {
                let epilogue = epilogue
                    .skip((image * input.height + rows.start) * (out.len() / rows.len()), 0);
                let (out_size, input) = ([rows.len(), input.width], input.rows(image, rows));
                Job { is_band: true, ..weights.job(input, [0, 0], out_size, epilogue) }
                    .run(out, context);
            }
        }
    }
}

impl PackedConv {
    /// Whether the weights are as fast on bands as on a whole image.
    pub fn suits_bands(&self) -> bool {
        let geometry = self.geometry;
        let rounded = geometry.window.taps() * geometry.group_inputs() * geometry.out_channels / 2;
        !self.method.is_winograd()
            && if self.is_rounded() { rounded } else { self.weights.len() } <= MAX_WEIGHTS
    }
}

/// One call of [`conv`](super::conv) whose sizes have been checked and whose output is not empty.
pub(super) struct Bands<'a> {
    pub input: ConvInput<'a>,
    pub shape: [usize; 4],
    pub weights: &'a PackedConv,
    /// The padding at the top and left.
    pub pads: [usize; 2],
    pub out_size: [usize; 2],
    pub epilogue: Epilogue<'a>,
}

impl Bands<'_> {
    pub(super) fn run(&self, out: &mut [f32], context: &Context) {
        assert!(!self.weights.method.is_winograd(), "Winograd's method needs whole images");
        let (geometry, rows) = (self.weights.geometry, self.shape[0] * self.out_size[0]);
        let per_output = geometry.window.taps() * geometry.group_inputs() + MEMORY_COST;
        let work = out
            .len()
            .saturating_mul(per_output)
            .saturating_add(volume(&self.shape).saturating_mul(self.input.work()));
        // One task a thread, since each task makes the rows that it shares with its neighbour
        // again.
        let tasks = context.threads_for(work).max(context.tasks_to_stop_in_time(work)).min(rows);
        let row_length = out.len() / rows;
        let out = Shared::new(out);
        context.for_each(tasks, work, &|task, context| {
            let rows = piece(rows, tasks, task);
            // SAFETY: the tasks' rows are disjoint parts of the output.
            let out = unsafe {
                core::slice::from_raw_parts_mut(
                    out.at(rows.start * row_length),
                    rows.len() * row_length,
                )
            };
            self.run_rows(rows, out, context);
        });
    }

    /// Computes some rows of the output, which are counted through the whole batch.
    fn run_rows(&self, mut rows: Range<usize>, mut out: &mut [f32], context: &Context) {
        let ([_, height, width, channels], [pad_top, pad_left]) = (self.shape, self.pads);
        let (window, [out_height, out_width]) = (self.weights.geometry.window, self.out_size);
        let (row_length, out_row_length, band_rows) =
            (width * channels, out.len() / rows.len(), self.band_rows());
        let mut band = context.scratch(window.reach(0, band_rows).min(height) * row_length);
        let mut held = 0..0;
        while !rows.is_empty() {
            let (image, y) = (rows.start / out_height, rows.start % out_height);
            let (count, top) =
                (band_rows.min(rows.len()).min(out_height - y), y * window.stride[0]);
            let [first, end] = [top, top + window.reach(0, count)]
                .map(|row| row.saturating_sub(pad_top).min(height));
            // The rows that this band shares with the last one move to the front.
            let kept = if y > 0 && held.contains(&first) { held.end - first } else { 0 };
            if kept > 0 {
                band.copy_within((first - held.start) * row_length..held.len() * row_length, 0);
            }
            held = first..end;
            let (data, own) =
                (&mut band[..held.len() * row_length], out.split_off_mut(..count * out_row_length));
            if kept * row_length < data.len() {
                self.input.write_rows(
                    image,
                    first + kept..end,
                    &mut data[kept * row_length..],
                    context,
                );
            }
            let input = Image { data, batch: 1, height: held.len(), width, channels };
            let epilogue = self.epilogue.skip(rows.start * out_row_length, 0);
            let job = self.weights.job(
                input,
                [pad_top.saturating_sub(top), pad_left],
                [count, out_width],
                epilogue,
            );
            Job { is_band: true, ..job }.run(own.expect("the output has these rows"), context);
            rows.start += count;
        }
    }

    /// The rows of the output in a band: enough that moving the shared rows of the input costs
    /// little.
    fn band_rows(&self) -> usize {
        let (window, [_, _, width, channels]) = (self.weights.geometry.window, self.shape);
        let shared = window.reach(0, 1).saturating_sub(window.stride[0]);
        let fresh = (BAND_FLOATS / (width * channels).max(1)).max(shared.saturating_mul(3));
        (fresh / window.stride[0]).clamp(1, self.out_size[0])
    }
}
