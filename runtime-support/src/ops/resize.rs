//! Resizing, one axis after another: each result is a weighted sum of a few slices.

use core::ops::Range;

use crate::ops::prelude::*;

/// What happens to one axis.
struct Stretch {
    axis: usize,
    input: usize,
    output: usize,
    scale: f64,
    roi: [f64; 2],
    /// The type that coordinates round to. ONNX Runtime's `f32` decides which pixel is the nearest.
    precision: Element,
}

/// The options, with the methods that follow from them.
struct Resizer<'a>(&'a Resizing);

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
    let resizer = Resizer(&options);
    let mut stretches = resizer.stretches(&x, roi, scales, sizes, run)?;
    let keeps_size = |it: &Stretch| it.input == it.output && it.roi == [0.0, 1.0];
    // As in ONNX Runtime, a scale that adds no pixel moves none either, unless another axis is
    // resized without antialiasing.
    let ignores_scales = options.antialias || stretches.iter().all(keeps_size);
    stretches.retain(|it| !(keeps_size(it) && (it.scale == 1.0 || ignores_scales)));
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
                resizer.taps(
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
                    true => floor(taps.in_fixed_point().apply(y, *axis, run)?.add(0.5, run)?, run)?
                        .max(0.0, run)?
                        .min(255.0, run),
                    false => taps.apply(y, *axis, run),
                }
            })?;
            resizer.narrowed(y, element, run)
        })?;
    let y = if moves_channels { with_channels_second(y, run)? } else { y };
    stretches.iter().try_fold(y, |y, stretch| resizer.extrapolate(y, stretch, run))
}

impl Resizer<'_> {
    fn stretches(
        &self,
        x: &Value,
        roi: Option<Value>,
        scales: Option<Value>,
        sizes: Option<Value>,
        run: &Run,
    ) -> Result<Vec<Stretch>> {
        let axes = self.0.axes.as_ref();
        let axes =
            axes.map_or_else(|| Ok((0..x.rank()).collect()), |axes| axes_of(axes, x.rank()))?;
        let (count, inputs) =
            (axes.len(), Vec::from_iter(axes.iter().map(|&axis| x.shape()[axis])));
        let precision = if x.element() == Element::F64 { Element::F64 } else { Element::F32 };
        let targets = match (scales, sizes) {
            (Some(scales), None) => by_scales(&inputs, &scales.floats(run)?)?,
            (None, Some(sizes)) => self.by_sizes(&inputs, &sizes.sizes(run)?, precision)?,
            _ => bail!("expected either scales or sizes"),
        };
        let roi = match roi.filter(|_| self.0.coordinates == ResizeCoordinates::TfCropAndResize) {
            Some(roi) => roi.floats(run)?,
            None => [vec![0.0; count], vec![1.0; count]].concat(),
        };
        ensure!(roi.len() == 2 * count, "expected {} numbers in roi, found {roi:?}", 2 * count);
        let stretch = |(at, (output, scale)): (usize, _)| Stretch {
            axis: axes[at],
            input: inputs[at],
            output,
            scale,
            roi: [roi[at], roi[count + at]],
            precision,
        };
        Ok(targets.into_iter().enumerate().map(stretch).collect())
    }

    /// The output size and the scale of each axis.
    fn by_sizes(
        &self,
        inputs: &[usize],
        sizes: &[usize],
        precision: Element,
    ) -> Result<Vec<(usize, f64)>> {
        ensure!(sizes.len() == inputs.len(), "expected {} sizes, found {sizes:?}", inputs.len());
        let scale = |(&input, &size)| {
            if input == size { 1.0 } else { precision.round(size as f64 / input as f64) }
        };
        let scales = inputs.iter().zip(sizes).map(scale);
        let common = match self.0.aspect {
            ResizeAspect::Stretch => return Ok(sizes.iter().copied().zip(scales).collect()),
            ResizeAspect::NotLarger => scales.fold(f64::INFINITY, f64::min),
            ResizeAspect::NotSmaller => scales.fold(0.0, f64::max),
        };
        Ok(inputs
            .iter()
            .map(|&input| (libm::round(precision.round(common * input as f64)) as usize, common))
            .collect())
    }

    /// Where in the input some results lie.
    fn sources(&self, stretch: &Stretch, results: Range<usize>) -> Vec<f64> {
        use ResizeCoordinates::*;
        let &Stretch { input, output, scale, roi: [start, end], precision, .. } = stretch;
        let (size, last, steps) = (input as f64, input as f64 - 1.0, output as f64 - 1.0);
        let round = |x: f64| if precision == Element::F64 { x } else { (x as f32).into() };
        let source = |at: f64| match self.0.coordinates {
            PytorchHalfPixel | AlignCorners if output == 1 => 0.0,
            HalfPixel | PytorchHalfPixel => round((at + 0.5) / scale) - 0.5,
            HalfPixelSymmetric => {
                let adjustment = round(output as f64 / round(scale * size));
                round(size / 2.0 * (1.0 - adjustment)) + (at + 0.5) / scale - 0.5
            }
            AlignCorners => at * last / steps,
            Asymmetric => at / scale,
            TfHalfPixelForNn => (at + 0.5) / scale,
            TfCropAndResize if output == 1 => (start + end) / 2.0 * last,
            TfCropAndResize => start * last + at * (end - start) * last / steps,
        };
        results.map(|at| round(source(at as i64 as f64))).collect()
    }

    fn taps(&self, stretch: &Stretch, results: Range<usize>) -> Taps {
        let (sources, last) = (self.sources(stretch, results), stretch.input - 1);
        let clamped = |index: f64| (index as usize).min(last);
        if self.0.mode == ResizeMode::Nearest {
            let nearest = sources
                .iter()
                .map(|&source| clamped(nearest_pixel(self.0.nearest, source, stretch.scale)));
            return Taps::new(stretch, 1, nearest.collect(), vec![]);
        }
        let squeeze = if self.0.antialias { stretch.scale.min(1.0) } else { 1.0 };
        let radius = if self.0.mode == ResizeMode::Cubic { 2.0 } else { 1.0 } / squeeze;
        let count = libm::ceil(2.0 * radius) as usize;
        let weight = |source: f64, index: f64| match index {
            index if self.0.exclude_outside && !(0.0..=last as f64).contains(&index) => 0.0,
            index => self.filter((index - source).abs() * squeeze),
        };
        let len = sources.len() * count;
        let (mut indices, mut weights) = (vec![0; len], vec![0.0; len]);
        let sums = indices.chunks_exact_mut(count).zip(weights.chunks_exact_mut(count));
        for ((indices, weights), source) in sums.zip(sources) {
            // Plain linear interpolation inside the axis, as nearly all results of a long one are.
            if radius == 1.0 && (0.0..last as f64).contains(&source) {
                let below = source as i64;
                indices[..2].copy_from_slice(&[below as usize, below as usize + 1]);
                let past = source - below as f64;
                weights[..2].copy_from_slice(&[1.0 - past, past]);
                continue;
            }
            let first = libm::floor(source - radius) + 1.0;
            let index = |tap: usize| first + tap as f64;
            for tap in 0..count {
                (indices[tap], weights[tap]) = (clamped(index(tap)), weight(source, index(tap)));
            }
            let total: f64 = weights.iter().sum();
            if total != 0.0 && total != 1.0 {
                weights.iter_mut().for_each(|weight| *weight /= total);
            }
            if index(count - 1) > stretch.precision.round(source + radius) {
                // A weight of zero would let a NaN in from beyond the filter, so the tap shares its
                // neighbour's.
                indices[count - 1] = indices[count - 2];
                let half = weights[count - 2] / 2.0;
                weights[count - 2..].fill(half);
            }
        }
        Taps::new(stretch, count, indices, weights)
    }

    /// The weight of a pixel at some distance.
    fn filter(&self, distance: f64) -> f64 {
        let a = self.0.cubic_a;
        match (self.0.mode, distance) {
            (ResizeMode::Cubic, ..=1.0) => {
                ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0
            }
            (ResizeMode::Cubic, ..2.0) => {
                a * (distance - 1.0) * (distance - 2.0) * (distance - 2.0)
            }
            _ => (1.0 - distance).max(0.0),
        }
    }

    /// Integers saturate. As in ONNX Runtime, plain linear interpolation drops their fraction, and
    /// the others round.
    fn narrowed(&self, y: Value, element: Element, run: &Run) -> Result<Value> {
        if element.is_float() || y.element() == element {
            return y.cast(element, run);
        }
        let y =
            if self.0.mode == ResizeMode::Linear && !self.0.antialias { y } else { round(y, run)? };
        // Only cubic weights can be negative, and so overshoot.
        if self.0.mode != ResizeMode::Cubic {
            return y.cast(element, run);
        }
        let range = element.int_range();
        y.max(*range.start() as f64, run)?.min(*range.end() as f64, run)?.cast(element, run)
    }

    fn extrapolate(&self, y: Value, stretch: &Stretch, run: &Run) -> Result<Value> {
        if stretch.roi.iter().all(|bound| (0.0..=1.0).contains(bound)) {
            return Ok(y);
        }
        let inside = 0.0..=stretch.input as f64 - 1.0;
        let sources = self.sources(stretch, 0..stretch.output);
        let outside =
            Vec::from_iter(sources.iter().map(|source| i64::from(!inside.contains(source))));
        let outside = y.new_tensor(Element::Bool, &[stretch.output], outside, run)?.along(
            stretch.axis,
            y.rank(),
            run,
        )?;
        outside.choose(self.0.extrapolation, y, run)
    }
}

/// Each slice of a result is the sum of the next `count` slices at `indices`, times their
/// `weights`.
struct Taps {
    /// The part of the axis that the indices count in.
    inputs: Range<usize>,
    count: usize,
    indices: Vec<usize>,
    /// None where slices are only picked.
    weights: Vec<f64>,
}

impl Taps {
    fn new(stretch: &Stretch, count: usize, mut indices: Vec<usize>, weights: Vec<f64>) -> Self {
        let inputs = match indices.iter().min().zip(indices.iter().max()) {
            Some((&first, &last)) if indices.len() < count * stretch.output => first..last + 1,
            // A whole axis stays dense in memory.
            _ => 0..stretch.input,
        };
        indices.iter_mut().for_each(|index| *index -= inputs.start);
        Self { inputs, count, indices, weights }
    }

    /// With the weights that Pillow multiplies bytes by, whose last bits decide a tie.
    fn in_fixed_point(&self) -> Self {
        const ONE: f64 = (1 << 22) as f64;
        let weights = self.weights.iter().map(|weight| libm::round(weight * ONE) / ONE).collect();
        Self {
            inputs: self.inputs.clone(),
            count: self.count,
            indices: self.indices.clone(),
            weights,
        }
    }

    fn apply(&self, x: Value, axis: usize, run: &Run) -> Result<Value> {
        let Self { count, ref indices, ref weights, .. } = *self;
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
}

/// The output size and the scale of each axis.
fn by_scales(inputs: &[usize], scales: &[f64]) -> Result<Vec<(usize, f64)>> {
    let fits = scales.len() == inputs.len()
        && scales.iter().all(|&scale| scale > 0.0 && scale.is_finite());
    ensure!(fits, "expected {} positive scales, found {scales:?}", inputs.len());
    // The product rounds to `f32`, so that 10 × 0.7 is 7.
    let size = |input: usize, scale: f64| {
        if scale == 1.0 { input } else { (input as f32 * scale as f32) as usize }
    };
    Ok(inputs.iter().zip(scales).map(|(&input, &scale)| (size(input, scale), scale)).collect())
}

fn nearest_pixel(rounding: ResizeRounding, source: f64, scale: f64) -> f64 {
    // As in ONNX Runtime, a coordinate this close to halfway is a tie.
    const TIE: f64 = 1e-6;
    match rounding {
        ResizeRounding::RoundPreferFloor => libm::ceil(source - 0.5 - TIE),
        ResizeRounding::RoundPreferCeil => libm::floor(source + 0.5 + TIE),
        ResizeRounding::Ceil => libm::ceil(source),
        ResizeRounding::CeilIfShrinking if scale < 1.0 => libm::ceil(source),
        ResizeRounding::Floor | ResizeRounding::CeilIfShrinking => libm::floor(source),
    }
}
