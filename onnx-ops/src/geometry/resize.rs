//! Which slices of its input a Resize mixes, and with which weights.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::axes::axes_of;
use crate::ensure::{Misfit, Result};
use crate::{Element, ResizeAspect, ResizeCoordinates, ResizeMode, ResizeRounding, Resizing};

/// What happens to one axis.
pub struct Stretch {
    pub axis: usize,
    pub input: usize,
    pub output: usize,
    pub scale: f64,
    pub roi: [f64; 2],
    /// The type that coordinates round to. ONNX Runtime's `f32` decides which pixel is the nearest.
    pub precision: Element,
}

impl Resizing {
    /// For the axes that change, of a tensor of this type and shape.
    pub fn stretches(
        &self,
        element: Element,
        shape: &[usize],
        roi: Option<Vec<f64>>,
        scales: Option<Vec<f64>>,
        sizes: Option<Vec<usize>>,
    ) -> Result<Vec<Stretch>> {
        let axes = self.axes.as_ref();
        let axes =
            axes.map_or_else(|| Ok((0..shape.len()).collect()), |axes| axes_of(axes, shape.len()))?;
        let count = axes.len();
        let inputs = Vec::from_iter(axes.iter().map(|&axis| shape[axis]));
        let precision = if element == Element::F64 { Element::F64 } else { Element::F32 };
        let targets = match (scales, sizes) {
            (Some(scales), None) => by_scales(&inputs, &scales)?,
            (None, Some(sizes)) => self.by_sizes(&inputs, &sizes, precision)?,
            _ => bail!("expected either scales or sizes"),
        };
        let roi = roi.unwrap_or_else(|| [vec![0.0; count], vec![1.0; count]].concat());
        ensure!(roi.len() == 2 * count, "expected {} numbers in roi, found {roi:?}", 2 * count);
        let stretch = |(at, (output, scale)): (usize, _)| Stretch {
            axis: axes[at],
            input: inputs[at],
            output,
            scale,
            roi: [roi[at], roi[count + at]],
            precision,
        };
        let mut stretches = Vec::from_iter(targets.into_iter().enumerate().map(stretch));
        let keeps_size = |it: &Stretch| it.input == it.output && it.roi == [0.0, 1.0];
        // As in ONNX Runtime, a scale that adds no pixel moves none either, unless another axis is
        // resized without antialiasing.
        let ignores_scales = self.antialias || stretches.iter().all(keeps_size);
        stretches.retain(|it| !(keeps_size(it) && (it.scale == 1.0 || ignores_scales)));
        Ok(stretches)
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
        let common = match self.aspect {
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
    pub fn sources(&self, stretch: &Stretch, results: Range<usize>) -> Vec<f64> {
        use ResizeCoordinates::*;
        let &Stretch { input, output, scale, roi: [start, end], precision, .. } = stretch;
        let (size, last, steps) = (input as f64, input as f64 - 1.0, output as f64 - 1.0);
        let round = |x: f64| if precision == Element::F64 { x } else { (x as f32).into() };
        let source = |at: f64| match self.coordinates {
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

    pub fn taps(&self, stretch: &Stretch, results: Range<usize>) -> Taps {
        let (sources, last) = (self.sources(stretch, results), stretch.input - 1);
        let clamped = |index: f64| (index as usize).min(last);
        if self.mode == ResizeMode::Nearest {
            let nearest = sources
                .iter()
                .map(|&source| clamped(nearest_pixel(self.nearest, source, stretch.scale)));
            return Taps::new(stretch, 1, nearest.collect(), vec![]);
        }
        let squeeze = if self.antialias { stretch.scale.min(1.0) } else { 1.0 };
        let radius = if self.mode == ResizeMode::Cubic { 2.0 } else { 1.0 } / squeeze;
        let count = libm::ceil(2.0 * radius) as usize;
        let weight = |source: f64, index: f64| match index {
            index if self.exclude_outside && !(0.0..=last as f64).contains(&index) => 0.0,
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
        let a = self.cubic_a;
        match (self.mode, distance) {
            (ResizeMode::Cubic, ..=1.0) => {
                ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0
            }
            (ResizeMode::Cubic, ..2.0) => {
                a * (distance - 1.0) * (distance - 2.0) * (distance - 2.0)
            }
            _ => (1.0 - distance).max(0.0),
        }
    }
}

/// Each slice of a result is the sum of the next `count` slices at `indices`, times their
/// `weights`.
pub struct Taps {
    /// The part of the axis that the indices count in.
    pub inputs: Range<usize>,
    pub count: usize,
    pub indices: Vec<usize>,
    /// None where slices are only picked.
    pub weights: Vec<f64>,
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
    pub fn in_fixed_point(&self) -> Self {
        const ONE: f64 = (1 << 22) as f64;
        let weights = self.weights.iter().map(|weight| libm::round(weight * ONE) / ONE).collect();
        Self {
            inputs: self.inputs.clone(),
            count: self.count,
            indices: self.indices.clone(),
            weights,
        }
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
