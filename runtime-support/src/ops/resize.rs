//! Resizing, one axis after another: each result is a weighted sum of a few slices.

use crate::ops::prelude::*;

/// From this many channels on, a pixel is long enough to be worth copying as a row.
const MANY_CHANNELS: usize = 8;

/// The room that the taps of one result take, in floats.
const TAPS_COST: usize = 16;

pub fn resize(
    Resize { x, roi, scales, sizes, options }: Resize<Value>,
    run: &Run,
) -> Result<Value> {
    // Opset 11 could not leave an input out, so an empty one means the same.
    let [roi, scales, sizes] =
        [roi, scales, sizes].map(|input| input.filter(|input| input.count() > 0));
    let roi = roi.filter(|_| options.coordinates == ResizeCoordinates::TfCropAndResize);
    let [roi, scales] = [roi, scales].map(|list| list.map(|list| list.floats(run)).transpose());
    let sizes = sizes.map(|sizes| sizes.sizes(run)).transpose()?;
    let mut stretches = options.stretches(x.element(), x.shape(), roi?, scales?, sizes)?;
    if stretches.is_empty() {
        return Ok(x);
    }
    let mut shape = x.shape().to_vec();
    stretches.iter().for_each(|stretch| shape[stretch.axis] = stretch.output);
    if checked_count(&shape)? == 0 {
        return x.empty(&shape, run);
    }
    ensure!(x.count() > 0, "cannot resize the empty shape {:?} to {shape:?}", x.shape());

    let aligns_corners = options.coordinates == ResizeCoordinates::AlignCorners;
    let is_plain = |it: &Stretch| {
        it.scale == it.precision.round(it.output as f64 / it.input as f64) && it.output > 1
    };
    if (aligns_corners || options.coordinates == ResizeCoordinates::HalfPixel)
        && options.mode == ResizeMode::Linear
        && !options.antialias
        && stretches.len() == 2
        && stretches.iter().all(is_plain)
        && let Some(y) = offer!(fused::bilinear(&x, &shape, aligns_corners), run)
    {
        return Ok(y);
    }
    let moves_channels = x.rank() > 2
        && options.mode != ResizeMode::Nearest
        && shape[1] >= MANY_CHANNELS
        && stretches.iter().all(|stretch| stretch.axis > 1);
    let (element, x) = (x.element(), if moves_channels { channels_to_back(x, run)? } else { x });
    let working = match options.mode {
        ResizeMode::Nearest => element,
        _ if element.is_float() => element.widened(),
        _ => Element::F64,
    };
    // As in Pillow and ONNX Runtime, antialiased bytes are rounded after each axis, innermost first.
    let rounds_each_axis = options.antialias && element == Element::U8 && working != element;
    // Otherwise inner axes, which are the slower to pick from, go when the tensor is at its smallest.
    stretches.sort_unstable_by_key(|it| {
        if it.output < it.input && !rounds_each_axis { it.axis } else { usize::MAX - it.axis }
    });
    let axis = |stretch: &Stretch| stretch.axis - usize::from(moves_channels);
    let longest = stretches.iter().max_by_key(|stretch| stretch.output).unwrap_or(&stretches[0]);
    // `f64` takes many times the memory of the result.
    let in_f64 = if working == Element::F64 {
        x.count().max(shape.iter().product()) / longest.output
    } else {
        0
    };
    let y =
        x.in_pieces(axis(longest), [longest.output, in_f64.max(TAPS_COST)], run, &|results| {
            let taps = |stretch: &Stretch| {
                options.taps(
                    stretch,
                    if stretch.axis == longest.axis { results.clone() } else { 0..stretch.output },
                )
            };
            let all =
                Vec::from_iter(stretches.iter().map(|stretch| (axis(stretch), taps(stretch))));
            let part = all
                .iter()
                .try_fold(x.clone(), |x, (axis, taps)| x.part(*axis, taps.inputs.clone(), run))?;
            if let ResizeMode::Nearest = options.mode
                && let [(inner, columns), (outer, rows)] = &all[..]
                && outer + 1 == *inner
                && let Some(y) =
                    offer!(fused::take_grid(&part, *outer, [&rows.indices, &columns.indices]), run)
            {
                return Ok(y);
            }
            let y = all.iter().try_fold(part.cast(working, run)?, |y, (axis, taps)| {
                match rounds_each_axis {
                    true => {
                        floor(blended(&taps.in_fixed_point(), y, *axis, run)?.add(0.5, run)?, run)?
                            .max(0.0, run)?
                            .min(255.0, run)
                    }
                    false => blended(taps, y, *axis, run),
                }
            })?;
            narrowed(&options, y, element, run)
        })?;
    let y = if moves_channels { with_channels_second(y, run)? } else { y };
    stretches.iter().try_fold(y, |y, stretch| extrapolate(&options, y, stretch, run))
}

/// Integers saturate. As in ONNX Runtime, plain linear interpolation drops their fraction, and
/// the others round.
fn narrowed(options: &Resizing, y: Value, element: Element, run: &Run) -> Result<Value> {
    if element.is_float() || y.element() == element {
        return y.cast(element, run);
    }
    let y =
        if options.mode == ResizeMode::Linear && !options.antialias { y } else { round(y, run)? };
    // Only cubic weights can be negative, and so overshoot.
    if options.mode != ResizeMode::Cubic {
        return y.cast(element, run);
    }
    let range = element.int_range();
    y.max(*range.start() as f64, run)?.min(*range.end() as f64, run)?.cast(element, run)
}

fn extrapolate(options: &Resizing, y: Value, stretch: &Stretch, run: &Run) -> Result<Value> {
    if stretch.roi.iter().all(|bound| (0.0..=1.0).contains(bound)) {
        return Ok(y);
    }
    let inside = 0.0..=stretch.input as f64 - 1.0;
    let sources = options.sources(stretch, 0..stretch.output);
    let outside = Vec::from_iter(sources.iter().map(|source| i64::from(!inside.contains(source))));
    let outside = y.new_tensor(Element::Bool, &[stretch.output], outside, run)?.along(
        stretch.axis,
        y.rank(),
        run,
    )?;
    outside.choose(options.extrapolation, y, run)
}

fn blended(taps: &Taps, x: Value, axis: usize, run: &Run) -> Result<Value> {
    let Taps { count, ref indices, ref weights, .. } = *taps;
    if weights.is_empty() {
        return x.take(axis, indices, run);
    }
    if let Some(y) = offer!(fused::blend(&x, axis, count, indices, weights), run) {
        return Ok(y);
    }
    let term = |tap: usize| {
        let indices = Vec::from_iter(indices.iter().skip(tap).step_by(count).copied());
        let weights = Vec::from_iter(weights.iter().skip(tap).step_by(count).copied());
        let weights = x.new_tensor(x.element(), &[indices.len()], weights, run)?;
        x.clone().take(axis, &indices, run)?.mul(weights.along(axis, x.rank(), run)?, run)
    };
    (1..count).try_fold(term(0)?, |sum, tap| sum.add(term(tap)?, run))
}
