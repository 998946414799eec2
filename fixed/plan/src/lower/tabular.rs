//! The features and the scores of classical models.

use super::indexing::{concatenated, gathered};
use super::normalization::{over_norm, softmax_over};
use super::prelude::*;
use super::reduce::{position_of, without_axes};

/// A matrix of `f32`. A vector is one row.
pub fn feature_rows(plan: &mut Lowering, x: Id) -> Result<Tensor> {
    let x = plan.get(x)?.map(|x| x.cast(Element::F32));
    let rows = if x.rank() == 1 { x.along(1, 2)? } else { x };
    rows.dims::<2>().map(|_| rows)
}

/// A list with one number for all features, or one for each.
fn per_feature(plan: &mut Lowering, list: Id, x: &Tensor) -> Result<Tensor> {
    let list = plan.get(list)?;
    plan.reshaped(&list, &[list.count()][..usize::from(list.count() != 1)])?.expanded(&x.shape())
}

pub fn binarizer(
    plan: &mut Lowering,
    &Binarizer { x, threshold }: &Binarizer<Id>,
) -> Result<Tensor> {
    Ok(plan
        .get_floats(x)?
        .map(|x| x.like(threshold as f32).compare(Comparison::Less, x).cast(Element::F32)))
}

pub fn imputer(
    plan: &mut Lowering,
    &Imputer { x, missing, imputed }: &Imputer<Id>,
) -> Result<Tensor> {
    let x = plan.get(x)?;
    let x = plan.reusable(&x)?;
    let missing = plan.lone(missing)?;
    let imputed = per_feature(plan, imputed, &x)?;
    plan.zip([&x, &imputed], |[x, imputed]| match missing.float().is_nan() {
        true => x.is_number().select(x, imputed),
        false => x
            .clone()
            .compare(Comparison::Equal, Formula::number(x.element, missing))
            .select(imputed.cast(x.element), x),
    })
}

pub fn normalizer(plan: &mut Lowering, &Normalizer { x, norm }: &Normalizer<Id>) -> Result<Tensor> {
    let x = plan.get(x)?.map(|x| x.cast(Element::F32));
    let reduction = match norm {
        RowNorm::Max => Reduction::Max,
        RowNorm::L1 => Reduction::L1,
        RowNorm::L2 => Reduction::L2,
    };
    over_norm(plan, &x, reduction, -1)
}

pub fn scaler(plan: &mut Lowering, &Scaler { x, offset, scale }: &Scaler<Id>) -> Result<Tensor> {
    let x = plan.get(x)?;
    let [offset, scale] = [per_feature(plan, offset, &x)?, per_feature(plan, scale, &x)?];
    plan.zip([&x, &offset, &scale], |[x, offset, scale]| (x.cast(Element::F32) - offset) * scale)
}

pub fn take_features(
    plan: &mut Lowering,
    &TakeFeatures { x, indices }: &TakeFeatures<Id>,
) -> Result<Tensor> {
    let [x, picks] = plan.all([x, indices])?;
    let x = if x.rank() == 1 { x.along(1, 2)? } else { x };
    let picks = plan.reshaped(&picks, &[picks.count()])?;
    gathered(plan, &x, &picks, axis_of(-1, x.rank())?)
}

/// As in ONNX Runtime, a lone score stays as it is.
pub fn transformed(
    plan: &mut Lowering,
    scores: &Tensor,
    transform: ScoreTransform,
) -> Result<Tensor> {
    let [_, width] = scores.dims()?;
    match transform {
        _ if width == 1 && transform != ScoreTransform::Probit => Ok(scores.clone()),
        ScoreTransform::None => Ok(scores.clone()),
        ScoreTransform::Logistic => Ok(scores.map(|score| score.unary(math::Activation::Sigmoid))),
        ScoreTransform::Softmax => softmax_over(plan, scores, &[1], false),
        ScoreTransform::Probit | ScoreTransform::SoftmaxZero => {
            bail!("there is no step for the transform {transform:?}")
        }
    }
}

pub fn transform_scores(
    plan: &mut Lowering,
    &TransformScores { scores, transform }: &TransformScores<Id>,
) -> Result<Tensor> {
    let scores = plan.get_floats(scores)?;
    transformed(plan, &scores, transform)
}

/// The scores of two classes from the column of the second, which `is_probability` or else a margin.
pub fn two_sided(
    plan: &mut Lowering,
    second: &Tensor,
    is_probability: bool,
    transform: ScoreTransform,
) -> Result<Tensor> {
    let is_probability = is_probability && transform != ScoreTransform::Logistic;
    let first =
        second.map(|score| if is_probability { score.like(1.0) - score } else { score * -1.0 });
    let both = concatenated(plan, &[first, second.clone()], 1)?;
    let applies = matches!(transform, ScoreTransform::Logistic | ScoreTransform::Probit);
    if applies { transformed(plan, &both, transform) } else { Ok(both) }
}

/// The labels of a column of classes. Strings stay behind, and give way to the number of the class.
pub fn labelled(plan: &mut Lowering, labels: Id, classes: Tensor) -> Result<Tensor> {
    let classes = without_axes(classes, &[1]).map(|class| class.cast(Element::I64));
    if plan.model.values.constant(labels).is_some_and(|it| it.tensor.element == Element::String) {
        return Ok(classes);
    }
    let labels = plan.get(labels)?;
    Tensor::new(&classes.shape(), |at| {
        labels.at(&[Index::lookup(classes.at(at), labels.count() - 1)])
    })
}

pub fn class_count(plan: &Lowering, labels: Id) -> Result<usize> {
    match plan.model.values.constant(labels).map(|labels| &labels.tensor.shape[..]) {
        Some(&[count]) if count > 0 => Ok(count),
        _ => bail!("expected a list of labels"),
    }
}

pub fn classify(
    plan: &mut Lowering,
    &Classify { scores, labels, transform, second_above }: &Classify<Id>,
) -> Result<Vec<Tensor>> {
    ensure!(second_above.is_none(), "there is no step for this operator");
    let scores = plan.get_floats(scores)?;
    let scores = plan.reusable(&scores)?;
    let (classes, scores) = match (scores.dims()?, class_count(plan, labels)?) {
        ([_, 1], 2) => (
            scores.map(|score| score.like(0.0).compare(Comparison::Less, score)),
            two_sided(plan, &scores, true, transform)?,
        ),
        ([_, width], count) => {
            ensure!(width == count, "it has {count} labels for {width} scores");
            (
                position_of(plan, &scores, Reduction::Max, 1, false)?,
                transformed(plan, &scores, transform)?,
            )
        }
    };
    Ok(vec![labelled(plan, labels, classes)?, scores])
}
