//! Tree ensembles.

use core::iter::zip;

use onnx_model_ops::forest::{self, Branch, Entries, Forest, ForestSummary, Test, TreeNode};

use super::features::table_dims;
use super::scores::{best, labelled, transform_row, two_sided};
use crate::ops::prelude::*;
use crate::storage::Storage;

/// The score of a target without a vote. No sum of votes gives it, and adding it changes nothing.
const UNVOTED: f64 = -0.0;

fn voted(score: f64) -> Option<f64> {
    (score.to_bits() != UNVOTED.to_bits()).then_some(score)
}

fn entries(column: &Column<Value>, run: &Run) -> Result<Entries> {
    let fields = match column {
        Column::Unread { fields } => fields,
        Column::Tensor { tensor } => {
            return Ok(match tensor.read(run)?.into_owned() {
                Host::Ints(ints) => Entries::Ints(ints),
                Host::Floats(floats) => Entries::Floats(floats),
                Host::Strings(names) => Entries::of_modes(names.iter().map(String::as_bytes))?,
            });
        }
    };
    let Storage::File(file) = fields.storage() else { bail!("a list is not in the model file") };
    let bytes = file.raw_bytes().ok_or_else(|| error!("a list is not in the model file"))?;
    let entries = onnx_model_file::tree_entries(bytes.get()?)?;
    bytes.release();
    Ok(entries)
}

/// Each target's score for each row of `x`. An average is yet to be divided.
fn scores(
    x: &Value,
    trees: &Trees<Value>,
    targets: usize,
    aggregate: Aggregate,
    run: &Run,
) -> Result<(Vec<f64>, ForestSummary)> {
    let [rows, width] = table_dims(x)?;
    let count = checked_host_count(&[rows, targets])?;
    let (Column::Tensor { tensor: owner } | Column::Unread { fields: owner }) = &trees.features;
    let read = |run: &Run| {
        let source = |column: &_| entries(column, run).map_err(|error| Misfit(error.to_string()));
        Ok(forest::read(trees, targets, &source)?)
    };
    if matches!(aggregate, Aggregate::Sum | Aggregate::Average)
        && let Some(sums) = offer!(
            fused::sum_votes(&x.clone().reshape(&[rows, width], run)?, owner, &read, targets),
            run
        )
    {
        return Ok(sums);
    }
    let forest = owner.prepared(run, read)?;
    let needed = forest.summary.features;
    ensure!(width >= needed, "the trees read {needed} features, but the input has {width}");
    // Sums have the input's precision, as in ONNX Runtime.
    let precision = if x.element() == Element::F32 { Element::F32 } else { Element::F64 };
    let (numbers, mut scores) = (x.floats(run)?, vec![UNVOTED; count]);
    for (row, scores) in scores.chunks_mut(targets).enumerate() {
        let row = &numbers[row * width..][..width];
        for &(target, weight) in forest.roots.iter().flat_map(|&root| votes(forest, root, row)) {
            let (score, weight) = (&mut scores[target as usize], precision.round(weight) + 0.0);
            *score = match (aggregate, voted(*score)) {
                (Aggregate::Min, Some(least)) => least.min(weight),
                (Aggregate::Max, Some(greatest)) => greatest.max(weight),
                _ => precision.round(*score + weight),
            };
        }
    }
    Ok((scores, forest.summary))
}

/// Those of the leaf that a row reaches from the node `at`.
fn votes<'a>(forest: &'a Forest, mut at: u32, row: &[f64]) -> &'a [(u32, f64)] {
    loop {
        let Branch { feature, test, nan_passes, children } = match &forest.nodes[at as usize] {
            TreeNode::Leaf { votes } => return forest.votes(votes),
            TreeNode::Branch(branch) => branch,
        };
        let number = row[*feature as usize];
        let passes = match test {
            _ if number.is_nan() => *nan_passes,
            Test::Above(threshold) => number > *threshold,
            Test::AtLeast(threshold) => number >= *threshold,
            Test::Among(members) => forest.members(members).contains(&number),
        };
        at = children[usize::from(passes)];
    }
}

fn base_values(base: Option<Value>, run: &Run) -> Result<Vec<f64>> {
    base.map_or(Ok(vec![]), |base| base.floats(run))
}

pub fn tree_regressor(call: TreeRegressor<Value>, run: &Run) -> Result<Value> {
    let TreeRegressor { x, trees, targets, aggregate, base, transform, keeps_type } = call;
    let ((mut all, summary), base) =
        (scores(&x, &trees, targets, aggregate, run)?, base_values(base, run)?);
    let divisor = if aggregate == Aggregate::Average { summary.trees as f64 } else { 1.0 };
    for row in all.chunks_mut(targets) {
        for (target, score) in row.iter_mut().enumerate() {
            *score = *score / divisor + base.get(target).unwrap_or(&0.0);
        }
        transform_row(row, transform);
    }
    let element = if keeps_type { x.expect_float().map(|()| x.element())? } else { Element::F32 };
    x.new_tensor(element, &[all.len() / targets, targets], all, run)
}

pub fn tree_classifier(call: TreeClassifier<Value>, run: &Run) -> Result<Vec<Value>> {
    let TreeClassifier { x, trees, labels, base, transform } = call;
    let classes = labels.count();
    let (mut all, summary) = scores(&x, &trees, classes, Aggregate::Sum, run)?;
    let mut base = base_values(base, run)?;
    if classes == 2 && !summary.has_one_voted_target {
        // With a base, a class competes even in a row that gives it no vote.
        base.resize(2, 0.0);
    }
    let classify = |row: &mut [f64]| {
        if summary.has_one_voted_target
            && let Ok(both) = <&mut [f64; 2]>::try_from(&mut *row)
        {
            return of_two_classes(both, &base, summary, transform);
        }
        zip(&mut *row, &base).for_each(|(score, base)| *score += base + 0.0);
        let class = best(zip(0.., &*row).filter_map(|(class, &it)| Some((class, voted(it)?))));
        row.iter_mut().for_each(|score| *score += 0.0);
        transform_row(row, transform);
        class
    };
    let winners = Vec::from_iter(all.chunks_mut(classes).map(classify));
    labelled(&labels, &winners, all, classes, run)
}

/// Finishes the scores as ONNX Runtime does, and gives the class, where only one of two classes gets
/// votes. Converters put those for the second on the first.
fn of_two_classes(
    scores: &mut [f64; 2],
    base: &[f64],
    summary: ForestSummary,
    transform: ScoreTransform,
) -> usize {
    let [first, second] = match (scores.map(voted), base) {
        ([first, Some(_)], &[_, base]) => {
            let margin = base + first.unwrap_or(0.0);
            [first.map(|_| -margin), Some(margin)]
        }
        ([first, second], _) => [first.map(|score| score + base.first().unwrap_or(&0.0)), second],
    };
    // A logistic transform shows that the sum is a margin, even if no leaf happens to be negative.
    let is_probability = !summary.has_negative_weights && transform != ScoreTransform::Logistic;
    let decisive = second.or(first).unwrap_or(0.0);
    if second.is_none() && base.len() < 2 {
        *scores = two_sided(decisive, is_probability, transform);
    } else {
        *scores = [first, second].map(|score| score.unwrap_or(0.0));
        transform_row(scores, transform);
    }
    usize::from(decisive > if is_probability { 0.5 } else { 0.0 })
}
