//! From raw scores to labels and probabilities. The spec names the transforms, and ONNX Runtime
//! decides what they do to a lone score.

use libm::{log, sqrt};
use num_traits::Float;

use super::encoders::picked;
use crate::ops::prelude::*;

pub(super) fn logistic(score: f64) -> f64 {
    1.0 / (1.0 + Float::exp(-score))
}

/// With Winitzki's approximation of the inverse error function, as in ONNX Runtime.
fn probit(probability: f64) -> f64 {
    const A: f64 = 0.147;
    let x = 2.0 * probability - 1.0;
    let logarithm = log((1.0 - x) * (1.0 + x));
    let middle = 2.0 / (core::f64::consts::PI * A) + logarithm / 2.0;
    sqrt(2.0 * (sqrt(middle * middle - logarithm / A) - middle)).copysign(x)
}

pub(super) fn transform_row(row: &mut [f64], transform: ScoreTransform) {
    match transform {
        ScoreTransform::Probit => row.iter_mut().for_each(|score| *score = probit(*score)),
        _ if row.len() == 1 => {}
        ScoreTransform::None => {}
        ScoreTransform::Logistic => row.iter_mut().for_each(|score| *score = logistic(*score)),
        ScoreTransform::Softmax | ScoreTransform::SoftmaxZero => {
            let greatest = row.iter().copied().fold(f64::MIN, f64::max);
            for score in &mut *row {
                let stays_zero = transform == ScoreTransform::SoftmaxZero && score.abs() <= 1e-7;
                *score = if stays_zero { 0.0 } else { Float::exp(*score - greatest) };
            }
            let sum: f64 = row.iter().sum();
            row.iter_mut().for_each(|score| *score /= sum);
        }
    }
}

fn transform_rows(scores: &mut [f64], width: usize, transform: ScoreTransform, run: &Run) {
    let cost = if transform == ScoreTransform::None { 0 } else { 32 * width };
    fused::fill_rows(scores, width, cost, run, &|_, rows| {
        rows.chunks_mut(width.max(1)).for_each(|row| transform_row(row, transform));
    });
}

/// The scores of two classes from that of the second, which `is_probability` or else a margin.
pub(super) fn two_sided(score: f64, is_probability: bool, transform: ScoreTransform) -> [f64; 2] {
    let is_probability = is_probability && transform != ScoreTransform::Logistic;
    let mut both = [if is_probability { 1.0 - score } else { -score }, score];
    if matches!(transform, ScoreTransform::Logistic | ScoreTransform::Probit) {
        transform_row(&mut both, transform);
    }
    both
}

/// The position of the first of the greatest.
pub(super) fn best(scores: impl IntoIterator<Item = (usize, f64)>) -> usize {
    let better = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    scores.into_iter().reduce(better).map_or(0, |(position, _)| position)
}

/// A classifier's two results, from each row's class and `width` scores.
pub(super) fn labelled(
    labels: &Value,
    classes: &[usize],
    scores: Vec<f64>,
    width: usize,
    run: &Run,
) -> Result<Vec<Value>> {
    let scores = labels.new_tensor(Element::F32, &[classes.len(), width], scores, run)?;
    Ok(vec![picked(labels, classes, &[classes.len()], run)?, scores])
}

pub fn transform_scores(call: TransformScores<Value>, run: &Run) -> Result<Value> {
    let TransformScores { scores, transform } = call;
    let ([_, width], mut all) = (scores.dims()?, scores.floats(run)?);
    transform_rows(&mut all, width, transform, run);
    scores.new_tensor(Element::F32, scores.shape(), all, run)
}

/// `scores` has a column for each class, or one for the second of two.
pub fn classify(call: Classify<Value>, run: &Run) -> Result<Vec<Value>> {
    let Classify { scores, labels, transform, second_above } = call;
    let ([_, width], mut all) = (scores.dims()?, scores.floats(run)?);
    if [width, labels.count()] == [1, 2] {
        let classes = Vec::from_iter(all.iter().map(|&score| usize::from(score > 0.0)));
        let both = all.into_iter().flat_map(|score| two_sided(score, true, transform));
        return labelled(&labels, &classes, both.collect(), 2, run);
    }
    ensure!(width == labels.count(), "it has {} labels for {width} scores", labels.count());
    let classify = |row: &[f64]| {
        let class = best(row.iter().copied().enumerate());
        if second_above.is_some_and(|bound| row[class] > bound) { 1 } else { class }
    };
    let classes = Vec::from_iter(all.chunks(width).map(classify));
    transform_rows(&mut all, width, transform, run);
    labelled(&labels, &classes, all, width, run)
}
