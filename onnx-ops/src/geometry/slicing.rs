//! The indices that Slice, Split, Pad and Range take along an axis.

use smallvec::SmallVec;

use super::axes::{Dims, axes_of, axis_of, clamped};
use crate::ensure::{Misfit, Result};
use crate::{Element, PadMode, Slide};

/// The indices `start`, `start + step`, … along an axis. All `len` of them must be in range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stride {
    pub start: usize,
    pub len: usize,
    pub step: isize,
}

impl Stride {
    #[inline]
    pub fn run(start: usize, len: usize) -> Self {
        Self { start, len, step: 1 }
    }

    /// Every index of each axis.
    #[inline]
    pub fn all_of(shape: &[usize]) -> SmallVec<[Self; 6]> {
        shape.iter().map(|&size| Self::run(0, size)).collect()
    }

    /// The indices in the padded input that one tap of a window meets as it slides.
    #[inline]
    pub fn of_tap(slide: &Slide, tap: usize) -> Self {
        Self { start: tap * slide.dilation, len: slide.output, step: slide.stride as isize }
    }
}

/// What a Slice takes of each axis of `shape`.
pub fn sliced(
    shape: &[usize],
    [starts, ends]: [&[i64]; 2],
    axes: Option<&[i64]>,
    steps: Option<&[i64]>,
) -> Result<SmallVec<[Stride; 6]>> {
    let axes = match axes {
        Some(axes) => axes_of(axes, shape.len())?,
        None => (0..starts.len() as i64)
            .map(|axis| axis_of(axis, shape.len()))
            .collect::<Result<_>>()?,
    };
    ensure!(
        [ends.len(), axes.len(), steps.map_or(starts.len(), <[_]>::len)] == [starts.len(); 3],
        "starts, ends, axes and steps differ in length"
    );
    let mut strides = Stride::all_of(shape);
    for (index, axis) in axes.into_iter().enumerate() {
        let step = steps.map_or(1, |steps| steps[index]);
        strides[axis] = stride(starts[index], ends[index], step, shape[axis])?;
    }
    Ok(strides)
}

fn stride(start: i64, end: i64, step: i64, size: usize) -> Result<Stride> {
    ensure!(step != 0, "a step is zero");
    let (start, distance) = if step > 0 {
        (clamped(start, size), clamped(end, size).saturating_sub(clamped(start, size)))
    } else {
        // Going backwards, the start is an element and the end may be the place before the first.
        let after_start = (clamped(start, size) + 1).min(size);
        // ONNX Runtime takes the greatest integer of either type for "to the end" in both directions.
        let is_open = end == i64::MAX || end == i64::from(i32::MAX);
        let after_end = if is_open || end < -(size as i64) { 0 } else { clamped(end, size) + 1 };
        (after_start.saturating_sub(1), after_start.saturating_sub(after_end))
    };
    let len = (distance as u64).div_ceil(step.unsigned_abs()) as usize;
    Ok(Stride { start, len, step: if len > 1 { step as isize } else { 1 } })
}

/// The lengths of parts that are equal but for a smaller last one.
pub fn even_parts(size: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count)
        .map(move |part| size.saturating_sub(part * size.div_ceil(count)).min(size.div_ceil(count)))
}

/// The index that padding repeats at `index`, which may be beyond either end.
pub fn padding_source(index: i64, size: usize, mode: PadMode) -> usize {
    let last = size as i64 - 1;
    let source = match mode {
        PadMode::Wrap => index.rem_euclid(size as i64),
        PadMode::Reflect if last > 0 => last - (index.rem_euclid(2 * last) - last).abs(),
        _ => index.clamp(0, last),
    };
    source as usize
}

/// `pads` holds all beginnings, then all ends. A negative one crops.
pub fn shape_after_pads(shape: &[usize], axes: &[usize], pads: &[i64]) -> Result<Dims> {
    ensure!(pads.len() == 2 * axes.len(), "expected {} pads, found {pads:?}", 2 * axes.len());
    let mut padded = Dims::from_slice(shape);
    for (index, &axis) in axes.iter().enumerate() {
        let amounts = [pads[index], pads[axes.len() + index], shape[axis] as i64].map(i128::from);
        padded[axis] = usize::try_from(amounts.iter().sum::<i128>())
            .map_err(|_| error!("the pads {pads:?} do not fit {shape:?}"))?;
    }
    Ok(padded)
}

/// What Pad does to one axis: it keeps some elements from `start` on, and puts new ones before and after them.
pub struct Padding {
    pub start: usize,
    pub kept: usize,
    pub before: usize,
}

impl Padding {
    /// From `size` elements to `total`.
    pub fn new(size: usize, pads: [i64; 2], total: usize) -> Self {
        let [begin, end] = pads.map(i128::from);
        let size = size as i128;
        Self {
            start: (-begin).clamp(0, size) as usize,
            kept: (size + begin.min(0) + end.min(0)).max(0) as usize,
            before: begin.clamp(0, total as i128) as usize,
        }
    }
}

/// The length of a Range, from its start, its limit and a delta other than zero.
pub fn int_range_len(operands: [i64; 3]) -> usize {
    let [first, limit, delta] = operands.map(i128::from);
    ((limit - first + delta - delta.signum()) / delta).max(0) as usize
}

/// The same for floats that count in the type `working`.
pub fn float_range_len(working: Element, [first, limit, delta]: [f64; 3]) -> usize {
    libm::ceil(working.round(limit - first) / delta) as usize
}
