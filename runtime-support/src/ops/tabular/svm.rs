//! A support vector machine's classes, which compete in pairs.

use core::iter::zip;

use super::scores::{best, labelled, logistic, transform_row, two_sided};
use crate::ops::prelude::*;

fn pairs_of(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    zip(a, b).map(|(a, b)| a * b).sum()
}

/// `kernels` has a column for each support vector. The class that wins most pairs is the label.
pub fn svm_classifier(call: SvmClassifier<Value>, run: &Run) -> Result<Vec<Value>> {
    let SvmClassifier { kernels, pairs, labels, transform } = call;
    let ClassPairs { vectors, coefficients, offsets, calibration } = pairs;
    let ([rows, count], classes) = (kernels.dims()?, vectors.len());
    let (coefficients, offsets) = (coefficients.floats(run)?, offsets.floats(run)?);
    let calibration = calibration.map(|numbers| numbers.floats(run)).transpose()?;
    let mut starts = vec![0];
    (0..classes).for_each(|class| starts.push(starts[class] + vectors[class]));

    let width = if calibration.is_some() { classes } else { offsets.len().max(2) };
    let (mut winners, mut all) = (vec![], Vec::with_capacity(checked_host_count(&[rows, width])?));
    let mut classify = |row: &[f64]| {
        let part = |class: usize, other: usize| {
            let own = starts[class]..starts[class + 1];
            dot(&coefficients[other * count..][own.clone()], &row[own])
        };
        let margin = |((a, b), offset): ((usize, usize), _)| part(a, b - 1) + part(b, a) + offset;
        let mut scores = Vec::from_iter(zip(pairs_of(classes), &offsets).map(margin));
        let mut wins = vec![0.0; classes];
        for ((first, second), &margin) in zip(pairs_of(classes), &scores) {
            wins[if margin > 0.0 { first } else { second }] += 1.0;
        }
        winners.push(best(wins.into_iter().enumerate()));
        if let Some(calibration) = &calibration {
            scores = probabilities(&scores, calibration, classes);
        }
        if let [lone] = scores[..] {
            all.extend(two_sided(lone, transform != ScoreTransform::None, transform));
        } else {
            transform_row(&mut scores, transform);
            all.append(&mut scores);
        }
    };
    for piece in kernels.pieces(rows, count) {
        kernels.part(0, piece, run)?.floats(run)?.chunks(count).for_each(&mut classify);
    }
    labelled(&labels, &winners, all, width, run)
}

/// Platt's sigmoid for each pair, and then the second method of Wu, Lin and Weng (2004), which finds
/// the `p` that sums to one and has the least `pᵀQp`. It stops when LIBSVM does, whose results the
/// model was made with.
fn probabilities(margins: &[f64], calibration: &[f64], classes: usize) -> Vec<f64> {
    const LEAST: f64 = 1e-7;
    const MOST_ROUNDS: usize = 100;
    let (slopes, shifts) = calibration.split_at(margins.len());
    let mut q = vec![0.0; classes * classes];
    for (pair, (a, b)) in pairs_of(classes).enumerate() {
        let a_wins =
            logistic(-margins[pair] * slopes[pair] - shifts[pair]).clamp(LEAST, 1.0 - LEAST);
        let b_wins = 1.0 - a_wins;
        q[a * classes + a] += b_wins * b_wins;
        q[b * classes + b] += a_wins * a_wins;
        (q[a * classes + b], q[b * classes + a]) = (-a_wins * b_wins, -a_wins * b_wins);
    }
    let mut p = vec![1.0 / classes as f64; classes];
    for _ in 0..MOST_ROUNDS {
        let mut qp = Vec::from_iter(q.chunks(classes).map(|row| dot(row, &p)));
        let value = dot(&p, &qp);
        if !qp.iter().any(|slope| (slope - value).abs() >= 0.005 / classes as f64) {
            break;
        }
        for (class, row) in q.chunks(classes).enumerate() {
            let step = (dot(&p, &qp) - qp[class]) / row[class];
            p[class] += step;
            for other in 0..classes {
                p[other] /= 1.0 + step;
                qp[other] = (qp[other] + step * row[other]) / (1.0 + step);
            }
        }
    }
    p
}
