//! Rearranging filters of bytes into panels for the integer tiles.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;
use core::slice::from_raw_parts_mut;

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::dot::Multiplier;
use super::finish::per_channel;
use super::saturation::SaturatingPairs;
use super::winograd::Points;
use super::{ByteFilters, ByteType, CHANNEL_UNIT, STRIPE, depthwise};
use crate::ConvGeometry;
use crate::context::Context;
use crate::memory::{Buffer, Scratch};
use crate::parallel::{MEMORY_COST, Shared};
use crate::shape::{assert_in_bounds, volume};
use crate::simd::{Level, vectorized};

/// Filters of bytes, rearranged once for this CPU.
pub struct PackedByteConv {
    pub(crate) multiplier: Multiplier,
    pub(super) geometry: ConvGeometry,
    byte_type: ByteType,
    /// The bytes of a packed filter.
    filter_length: usize,
    /// Signed bytes by group, panel, step, filter, and element of the word, all filled up with
    /// zeros. Depthwise filters have an order of their own.
    panels: Buffer,
    /// The sum of each filter's packed weights.
    sums: Vec<i32>,
    /// Each filter's zero point, unless the packed weights are centred on zero.
    pub(super) zero_points: Option<Vec<i32>>,
    /// What the panels lack, if the multiplier adds pairs.
    pub(super) saturating: Option<SaturatingPairs>,
    /// The filters once more, where Winograd's method may pay.
    points: Option<Points>,
}

/// The filters that are summed and finished at one go.
pub(super) struct Stripe<'a> {
    pub first_input: usize,
    pub channels: Range<usize>,
    /// Among the columns of all panels.
    pub first_column: usize,
    /// From its own on.
    pub panels: &'a [i8],
}

impl PackedByteConv {
    /// Packs filters that need not be aligned.
    pub fn new(filters: ByteFilters, geometry: ConvGeometry, context: &Context) -> Self {
        geometry.assert_valid();
        let (count, inputs, taps) =
            (geometry.out_channels, geometry.group_inputs(), geometry.window.taps());
        assert_in_bounds(
            "the filters",
            filters.data.len(),
            &[count, inputs, taps],
            &filters.strides,
        );
        assert!(
            [0, 1, count].contains(&filters.zero_points.len()),
            "there must be 0, 1 or {count} zero points"
        );
        if geometry.is_depthwise() {
            let plain = Multiplier { takes_bytes: false, ..Multiplier::best(Level::current()) };
            let mut packed = Self::blank(
                plain,
                geometry,
                filters.byte_type,
                volume(&[taps, size_of::<i16>()]),
                context,
            );
            packed.panels.fill(0.0);
            depthwise::pack(filters, taps, cast_slice_mut(&mut packed.panels), &mut packed.sums);
            return packed;
        }
        let best = Multiplier::best(Level::current());
        let by_pairs = Multiplier { adds_pairs: true, ..best };
        // Winograd's method saves more, and reads the panels of the widened one.
        let may_add_pairs = by_pairs.depth() > best.depth() && !Points::suit(geometry);
        let mut packed = may_add_pairs
            .then(|| Self::filled(by_pairs, geometry, filters, context).with_excess_apart())
            .flatten()
            .unwrap_or_else(|| Self::filled(best, geometry, filters, context));
        let zero_points =
            Vec::from_iter((0..count).map(|filter| i32::from(filters.zero_point(filter))));
        packed.zero_points =
            zero_points.iter().any(|&zero| zero != 0).then(|| per_channel(&zero_points, count));
        let (panels, zero_points) = (cast_slice(&packed.panels), packed.zero_points.as_deref());
        packed.points = Points::new(packed.multiplier, geometry, panels, zero_points, context);
        packed
    }

    /// The filters for Winograd's method, if it pays for so many outputs of this size.
    pub(crate) fn points_for(&self, batch: usize, out_size: [usize; 2]) -> Option<&Points> {
        self.points.as_ref().filter(|_| Points::pay(batch, out_size))
    }

    /// Whether [`unpack_filter`](Self::unpack_filter) can give the filters back.
    pub fn can_unpack(&self) -> bool {
        !self.geometry.is_depthwise()
    }

    /// Writes one filter as it was given, channel by channel.
    pub fn unpack_filter(&self, filter: usize, out: &mut [u8]) {
        let Self { multiplier, geometry, byte_type, filter_length, .. } = *self;
        let (inputs, taps, outputs) =
            (geometry.group_inputs(), geometry.window.taps(), geometry.group_outputs());
        assert!(self.can_unpack() && filter < geometry.out_channels, "there is no such filter");
        assert_eq!(out.len(), inputs * taps, "the filter has another length");
        let (group, column, depth) = (filter / outputs, filter % outputs, multiplier.depth());
        let (left, filled) =
            (column - column % multiplier.panel(), outputs.next_multiple_of(CHANNEL_UNIT));
        let (width, joined) = (multiplier.panel().min(filled - left), geometry.joined_taps());
        let panel = &cast_slice::<f32, u8>(&self.panels)[(group * filled + left) * filter_length..];
        let filled_run = (joined * inputs).next_multiple_of(depth);
        for (index, out) in out.iter_mut().enumerate() {
            let (input, tap) = (index / taps, index % taps);
            let row = tap / joined * filled_run + tap % joined * inputs + input;
            // Changing a byte's kind of sign a second time undoes it.
            *out = byte_type
                .to_signed(panel[(row / depth * width + column - left) * depth + row % depth])
                as u8;
        }
        for ([run, step], word) in
            self.saturating.iter().flat_map(|it| it.of_column(group * filled + column))
        {
            for (index, weight) in (step as usize * depth..).zip(word).filter(|it| it.1 != 0) {
                let (input, tap) = (index % inputs, run as usize * joined + index / inputs);
                out[input * taps + tap] = byte_type.to_signed(weight as u8) as u8;
            }
        }
    }

    fn blank(
        multiplier: Multiplier,
        geometry: ConvGeometry,
        byte_type: ByteType,
        filter_length: usize,
        context: &Context,
    ) -> Self {
        let [groups, outputs] = matrices(geometry);
        let length = volume(&[groups, outputs.next_multiple_of(CHANNEL_UNIT), filter_length]);
        let (panels, sums) =
            (context.buffer(length / size_of::<f32>()), vec![0; geometry.out_channels]);
        Self {
            multiplier,
            geometry,
            byte_type,
            filter_length,
            panels,
            sums,
            zero_points: None,
            saturating: None,
            points: None,
        }
    }

    fn filled(
        multiplier: Multiplier,
        geometry: ConvGeometry,
        filters: ByteFilters,
        context: &Context,
    ) -> Self {
        let (joined, inputs) = (geometry.joined_taps(), geometry.group_inputs());
        let filled_run = (joined * inputs).next_multiple_of(multiplier.depth());
        let source = Source::new(filters, [geometry.window.taps(), joined, inputs], filled_run);
        let mut packed =
            Self::blank(multiplier, geometry, filters.byte_type, source.offsets.len(), context);
        packed.fill(&source, context);
        packed
    }

    fn with_excess_apart(mut self) -> Option<Self> {
        let Self { multiplier, geometry, filter_length, .. } = self;
        let ([groups, outputs], runs) =
            (matrices(geometry), geometry.window.taps() / geometry.joined_taps());
        let (filled, widest) = (outputs.next_multiple_of(CHANNEL_UNIT), multiplier.panel());
        let widths = (0..groups)
            .flat_map(|_| (0..filled).step_by(widest).map(|left| widest.min(filled - left)));
        let sizes = [runs, filter_length / runs / multiplier.depth()];
        self.saturating = Some(SaturatingPairs::take_from(
            cast_slice_mut(&mut self.panels),
            widths,
            sizes,
            multiplier,
        )?);
        Some(self)
    }

    fn fill(&mut self, source: &Source, context: &Context) {
        let Self { multiplier, geometry, filter_length, .. } = *self;
        let ([groups, outputs], width) = (matrices(geometry), multiplier.panel());
        let (filled, per_group) = (outputs.next_multiple_of(CHANNEL_UNIT), outputs.div_ceil(width));
        let panels = cast_slice_mut::<f32, i8>(&mut self.panels);
        let (work, panels, sums) = (
            panels.len().saturating_mul(MEMORY_COST),
            Shared::new(panels),
            Shared::new(&mut self.sums),
        );
        context.for_ranges(groups * per_group, work, &|indices, _| {
            for (group, left) in indices.map(|index| (index / per_group, index % per_group * width))
            {
                let (first, start) =
                    (group * outputs + left, (group * filled + left) * filter_length);
                // SAFETY: the panel and its sums exist, and belong to this index alone.
                let (panel, sums) = unsafe {
                    let panel = from_raw_parts_mut(
                        panels.at(start),
                        width.min(filled - left) * filter_length,
                    );
                    (panel, from_raw_parts_mut(sums.at(first), width.min(outputs - left)))
                };
                panel.fill(0);
                vectorized!(multiplier.level, |S| match multiplier.depth() {
                    2 => source.pack::<2>(first, panel, sums),
                    _ => source.pack::<4>(first, panel, sums),
                });
            }
        });
    }

    pub(super) fn stripes(&self) -> usize {
        let [groups, outputs] = matrices(self.geometry);
        groups * outputs.div_ceil(STRIPE)
    }

    pub(super) fn stripe(&self, index: usize) -> Stripe<'_> {
        let [_, outputs] = matrices(self.geometry);
        let (group, left) =
            (index / outputs.div_ceil(STRIPE), index % outputs.div_ceil(STRIPE) * STRIPE);
        let first_column = group * outputs.next_multiple_of(CHANNEL_UNIT) + left;
        let channels = group * outputs + left..group * outputs + outputs.min(left + STRIPE);
        let first_input =
            if self.geometry.is_depthwise() { left } else { group * self.geometry.group_inputs() };
        let panels = &cast_slice(&self.panels)[first_column * self.filter_length..];
        Stripe { first_input, channels, first_column, panels }
    }

    /// `bias` - a₀·Σb for each filter, and a spare unit.
    pub(super) fn starts<'a>(
        &self,
        input_zero: u8,
        bias: Option<&[i32]>,
        context: &Context<'a>,
    ) -> Scratch<'a> {
        let zero = i32::from(input_zero) - self.multiplier.left_offset();
        let mut room = context.scratch(self.sums.len() + CHANNEL_UNIT);
        let starts: &mut [i32] = cast_slice_mut(&mut room);
        vectorized!(self.multiplier.level, |S| {
            let (own, spare) = starts.split_at_mut(self.sums.len());
            spare.fill(0);
            own.iter_mut()
                .zip(&self.sums)
                .for_each(|(start, sum)| *start = sum.wrapping_mul(-zero));
            own.iter_mut()
                .zip(bias.unwrap_or_default())
                .for_each(|(start, bias)| *start = start.wrapping_add(*bias));
        });
        room
    }
}

/// How many matrices the filters are packed as, and the columns of each. Depthwise ones share a
/// single matrix.
fn matrices(geometry: ConvGeometry) -> [usize; 2] {
    if geometry.is_depthwise() {
        [1, geometry.out_channels]
    } else {
        [geometry.groups, geometry.group_outputs()]
    }
}

struct Source<'a> {
    filters: ByteFilters<'a>,
    /// Where each weight lies within a filter, in the order of a window. `None` fills up a run.
    offsets: Vec<Option<usize>>,
    /// Whether a filter lies in that order already.
    is_contiguous: bool,
}

impl<'a> Source<'a> {
    fn new(
        filters: ByteFilters<'a>,
        [taps, joined, inputs]: [usize; 3],
        filled_run: usize,
    ) -> Self {
        let [_, channel_stride, tap_stride] = filters.strides;
        let offset = |first: usize, index: usize| {
            (first + index / inputs) * tap_stride + index % inputs * channel_stride
        };
        let run = |first| {
            (0..filled_run)
                .map(move |index| (index < joined * inputs).then(|| offset(first, index)))
        };
        let offsets = Vec::from_iter((0..taps).step_by(joined).flat_map(run));
        let is_contiguous =
            offsets.iter().enumerate().all(|(index, &offset)| offset == Some(index));
        Self { filters, offsets, is_contiguous }
    }

    /// Fills a panel of zeros with as many filters from `first` on as there are `sums`, and adds
    /// each of them up.
    #[inline(always)]
    fn pack<const DEPTH: usize>(&self, first: usize, panel: &mut [i8], sums: &mut [i32]) {
        if panel.is_empty() {
            return;
        }
        let (stride, width) = (self.filters.strides[0], panel.len() / self.offsets.len());
        let (bytes, words) =
            (&self.filters.data[first * stride..], panel.as_chunks_mut::<DEPTH>().0);
        if stride == 1 && sums.len() == width {
            self.interleave(bytes, words, sums);
        } else {
            let mut filter = vec![0; self.offsets.len()];
            for (column, sum) in sums.iter_mut().enumerate() {
                self.gather(&bytes[column * stride..], &mut filter);
                *sum = filter.iter().fold(0, |sum: i32, &byte| sum.wrapping_add(byte.into()));
                words
                    .chunks_exact_mut(width)
                    .zip(filter.as_chunks().0)
                    .for_each(|(step, &word)| step[column] = word);
            }
        }
    }

    /// Writes the filter at the start of `bytes` in the order of a window.
    #[inline(always)]
    fn gather(&self, bytes: &[u8], filter: &mut [i8]) {
        let byte_type = self.filters.byte_type;
        if self.is_contiguous {
            filter.iter_mut().zip(bytes).for_each(|(out, &byte)| *out = byte_type.to_signed(byte));
        } else {
            let weight = |offset: Option<usize>| {
                offset.map_or(0, |offset| byte_type.to_signed(bytes[offset]))
            };
            filter.iter_mut().zip(&self.offsets).for_each(|(out, &offset)| *out = weight(offset));
        }
    }

    /// Packs filters that are the columns of a row-major matrix.
    #[inline(always)]
    fn interleave<const DEPTH: usize>(
        &self,
        bytes: &[u8],
        words: &mut [[i8; DEPTH]],
        sums: &mut [i32],
    ) {
        // Eight columns at a time give the compiler loops of a known length to vectorise.
        const GROUP: usize = 8;
        let byte_type = self.filters.byte_type;
        for (offsets, words) in
            self.offsets.as_chunks::<DEPTH>().0.iter().zip(words.chunks_exact_mut(sums.len()))
        {
            let groups =
                words.as_chunks_mut::<GROUP>().0.iter_mut().zip(sums.as_chunks_mut::<GROUP>().0);
            for (group, (words, sums)) in groups.enumerate() {
                let mut rows = [[0; GROUP]; DEPTH];
                for (row, offset) in rows.iter_mut().zip(offsets) {
                    let Some(offset) = offset else { continue };
                    let from = &bytes[offset + group * GROUP..][..GROUP];
                    *row = core::array::from_fn(|column| byte_type.to_signed(from[column]));
                }
                *words = core::array::from_fn(|column| rows.map(|row| row[column]));
                *sums = core::array::from_fn(|column| {
                    rows.iter().fold(sums[column], |sum, row| sum.wrapping_add(row[column].into()))
                });
            }
        }
    }
}
