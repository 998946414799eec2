//! Pools over regions of interest. The regions are read on the host, so gradients reach only the
//! image.

use crate::ops::prelude::*;

/// What a tap takes on the host, in elements.
const TAP_ROOM: usize = 12;

/// A `sampling_ratio` of zero takes about one sample for each pixel.
pub fn roi_align(call: RoiAlign<Value>, run: &Run) -> Result<Value> {
    let RoiAlign { x, rois, images, output, scale, takes_max, half_pixel, sampling_ratio } = call;
    let sampler = BinSampler { takes_max, sampling_ratio };
    let [count] = images.dims()?;
    ensure!(
        rois.shape() == [count, 4],
        "expected regions of shape [{count}, 4], found {:?}",
        rois.shape()
    );
    let (corners, precision) = (rois.floats(run)?, x.element().widened());
    pool_regions(x, &images.ints(run)?, &output, takes_max, run, |region, axis, size| {
        let shift = if half_pixel { 0.5 } else { 0.0 };
        let corner = |at: usize| {
            precision.round(precision.round(corners[4 * region + at - axis] * scale) - shift)
        };
        let (start, length) = (corner(1), precision.round(corner(3) - corner(1)));
        let length = if half_pixel { length } else { length.max(1.0) };
        sampler.bins(start, precision.round(length / output[axis] as f64), output[axis], size)
    })
}

struct BinSampler {
    takes_max: bool,
    sampling_ratio: usize,
}

impl BinSampler {
    fn bins(&self, start: f64, width: f64, count: usize, size: usize) -> Result<Bins> {
        let samples =
            if self.sampling_ratio > 0 { self.sampling_ratio } else { libm::ceil(width) as usize };
        if checked_count(&[count, samples.max(1), TAP_ROOM])? == 0 || samples == 0 {
            return Ok(vec![vec![None]; count]);
        }
        let share = if self.takes_max { 1.0 } else { 1.0 / samples as f64 };
        let neighbours = |bin: usize, sample: usize| {
            let at = start + (bin as f64 + (sample as f64 + 0.5) / samples as f64) * width;
            let is_inside = (-1.0..=size as f64).contains(&at);
            let at = at.max(0.0).min(size as f64 - 1.0);
            let (low, past) = (at as usize, at - libm::floor(at));
            [(low, share * (1.0 - past)), ((low + 1).min(size - 1), share * past)]
                .map(|tap| is_inside.then_some(tap))
        };
        Ok((0..count)
            .map(|bin| (0..samples).flat_map(|sample| neighbours(bin, sample)).collect())
            .collect())
    }
}

/// A region is `[image, x1, y1, x2, y2]`, with both corners inside it. An empty bin gives zero.
pub fn max_roi_pool(
    MaxRoiPool { x, rois, output, scale }: MaxRoiPool<Value>,
    run: &Run,
) -> Result<Value> {
    ensure!(
        matches!(rois.shape(), [_, 5]),
        "expected regions of shape [n, 5], found {:?}",
        rois.shape()
    );
    let rois = rois.floats(run)?;
    let images: Vec<_> = rois.iter().step_by(5).map(|&image| image as i64).collect();
    pool_regions(x, &images, &output, true, run, |region, axis, size| {
        let corner = |at: usize| libm::roundf((rois[5 * region + at - axis] * scale) as f32);
        let width = (corner(4) - corner(2) + 1.0).max(1.0) / output[axis] as f32;
        let edge = |bin: usize, round: fn(f32) -> f32| {
            ((corner(2) + round(bin as f32 * width)) as usize).min(size)
        };
        let ranges =
            (0..output[axis]).map(|bin| edge(bin, libm::floorf)..edge(bin + 1, libm::ceilf));
        let longest = ranges.clone().map(|range| range.len()).fold(1, usize::max);
        checked_count(&[output[axis], longest, TAP_ROOM])?;
        let pixels = |range: core::ops::Range<usize>| match range.is_empty() {
            true => vec![None; longest],
            false => range.cycle().take(longest).map(|index| Some((index, 1.0))).collect(),
        };
        Ok(ranges.map(pixels).collect())
    })
}

/// A box is `[y1, x1, y2, x2]` as shares of the image, and its corners are those of the result.
pub fn crop_and_resize(call: CropAndResize<Value>, run: &Run) -> Result<Value> {
    let CropAndResize { x, boxes, images, size, is_nearest, extrapolation } = call;
    let ([count], output) = (images.dims()?, size.sizes(run)?);
    let fits = boxes.shape() == [count, 4] && output.len() == 2;
    ensure!(fits, "expected {count} boxes and two sizes, found {:?} and {output:?}", boxes.shape());
    let (corners, images) = (boxes.floats(run)?, images.ints(run)?);
    let bins = |region: usize, axis: usize, size: usize| {
        let [start, end] = [0, 2].map(|at| corners[4 * region + at + axis] as f32);
        let (last, steps) = (size as f32 - 1.0, output[axis] as f32 - 1.0);
        let taps = |index: usize| {
            let at = match steps {
                0.0 => (start + end) / 2.0 * last,
                _ if index as f32 == steps => end * last,
                _ => start * last + index as f32 * ((end - start) * last / steps),
            };
            let at = if is_nearest && (0.0..=last).contains(&at) { libm::roundf(at) } else { at };
            let past = f64::from(at - libm::floorf(at));
            let taps = [(at as usize, 1.0 - past), (libm::ceilf(at) as usize, past)];
            taps.map(|tap| (0.0..=last).contains(&at).then_some(tap)).to_vec()
        };
        checked_count(&[output[axis], 2, TAP_ROOM])?;
        Ok((0..output[axis]).map(taps).collect())
    };
    let y = pool_regions(x.clone(), &images, &output, false, run, bins)?;
    if extrapolation == 0.0 {
        return Ok(y);
    }
    let ones = x.full(&resized(x.shape(), 1, 1), 1.0, run)?;
    pool_regions(ones, &images, &output, false, run, bins)?.equal(0.0, run)?.choose(
        extrapolation,
        y,
        run,
    )
}

/// Takes the sum or the maximum of each bin's weighted pixels. `bins` gets a region, a spatial axis
/// and its size.
fn pool_regions(
    x: Value,
    images: &[i64],
    output: &[usize],
    takes_max: bool,
    run: &Run,
    bins: impl Fn(usize, usize, usize) -> Result<Bins> + Sync,
) -> Result<Value> {
    x.expect_float()?;
    let (element, [batch, channels, height, width]) = (x.element(), x.dims()?);
    let shape = [&[images.len(), channels], output].concat();
    if checked_count(&shape)? == 0 {
        return x.empty(&shape, run);
    }
    ensure!(x.count() > 0, "cannot pool the empty shape {:?}", x.shape());
    let bins_of = |region: usize| {
        let image = images[region];
        ensure!(
            (0..batch as i64).contains(&image),
            "region {region} is in image {image}, but there are {batch}"
        );
        let [down, across] = [bins(region, 0, height)?, bins(region, 1, width)?];
        checked_count(&[
            down.len(),
            down[0].len(),
            across.len(),
            across[0].len(),
            channels + TAP_ROOM,
        ])?;
        Ok((image as usize, [down, across]))
    };
    let x = x.widened(run)?;
    if let Some(y) = offer!(fused::pool_regions(&x, &shape, takes_max, &bins_of), run) {
        return y.cast(element, run);
    }
    let pixels = channels_to_back(x, run)?.reshape(&[batch * height * width, channels], run)?;
    let pool = |region: usize| {
        let (image, [down, across]) = bins_of(region)?;
        let (count, taps) = (down.len() * across.len(), down[0].len() * across[0].len());
        let pixel = |(down, across): (&BinTap, &BinTap)| {
            let ((row, a), (column, b)) = down.zip(*across)?;
            Some(((image * height + row) * width + column, a * b))
        };
        let samples = Vec::from_iter(
            pairs(&down, &across).flat_map(|(rows, columns)| pairs(rows, columns)).map(pixel),
        );
        let (indices, weights): (Vec<_>, Vec<_>) =
            samples.iter().map(|sample| sample.unwrap_or_default()).unzip();
        let mut picked =
            pixels.clone().take(0, &indices, run)?.reshape(&[count, taps, channels], run)?;
        if samples.contains(&None) {
            // A weight of zero would not hide a NaN.
            let is_outside =
                Vec::from_iter(samples.iter().map(|sample| i64::from(sample.is_none())));
            picked = pixels
                .new_tensor(Element::Bool, &[count, taps, 1], is_outside, run)?
                .choose(0.0, picked, run)?;
        }
        let weights = pixels.new_tensor(pixels.element(), &[count, 1, taps], weights, run)?;
        match takes_max {
            true => picked.mul(weights.swap_axes(1, 2, run)?, run)?.fold(Fold::Max, &[1], run),
            false => product(weights, picked, run),
        }
    };
    let pooled = Value::concat((0..images.len()).map(pool).collect::<Result<_>>()?, 0, run)?;
    with_channels_second(
        pooled
            .reshape(&[&[images.len()], output, &[channels]].concat(), run)?
            .cast(element, run)?,
        run,
    )
}

fn pairs<'a, T>(outer: &'a [T], inner: &'a [T]) -> impl Iterator<Item = (&'a T, &'a T)> {
    outer.iter().flat_map(move |a| inner.iter().map(move |b| (a, b)))
}
