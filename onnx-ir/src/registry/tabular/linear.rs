//! Linear models and support vector machines, whose products are ordinary calls.

use super::lists::{labels_and_scores, table};
use crate::registry::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::LinearClassifier, 1, linear_classifier),
    rule(Onnx::LinearRegressor, 1, linear_regressor)
        .limits("As in ONNX Runtime, the one transform of a single target is PROBIT."),
    rule(Onnx::SVMClassifier, 1, svm_classifier),
    rule(Onnx::SVMRegressor, 1, svm_regressor)
        .limits("As in ONNX Runtime, `post_transform` has no effect."),
];

/// The input as a matrix of `f32`.
fn input_rows(node: &mut Reader) -> Result<ValueId> {
    let x = node.input(0)?;
    Ok(match node.fact(x) {
        fact if fact.element == Some(Element::F32) && fact.rank() == Some(2) => x,
        fact => node.first_call(Call::FeatureRows(x), table(&fact, fact.dim(-1))),
    })
}

/// The list of an attribute, cut into so many rows.
fn matrix(node: &mut Reader, name: &str, rows: usize) -> Result<ValueId> {
    let list = node.required_floats(name)?;
    let count = list.count();
    ensure!(count.is_multiple_of(rows), "attribute {name:?}: {count} do not make {rows} rows");
    Ok(node.constant(Tensor { shape: vec![rows, count / rows], ..list }))
}

/// `a` times the transpose of `b`, plus `offsets`.
fn products(node: &mut Reader, a: ValueId, b: ValueId, offsets: Option<Tensor>) -> ValueId {
    let (c, epilogue) = (offsets.map(|offsets| node.constant(offsets)), Epilogue::NONE);
    let call = Gemm { a, b, c, alpha: 1.0, beta: 1.0, trans_a: false, trans_b: true, epilogue };
    node.first_call(call, table(&node.fact(a), node.fact(b).dim(0)))
}

fn labels(node: &mut Reader) -> Result<Tensor> {
    node.ints_or_strings("classlabels_ints", "classlabels_strings")
}

fn linear_regressor(node: &mut Reader) -> Result<Lowered> {
    let (x, targets) = (input_rows(node)?, node.positive("targets", Some(1))?);
    let (weights, offsets) = (matrix(node, "coefficients", targets)?, node.floats("intercepts")?);
    let scores = products(node, x, weights, offsets);
    match node.variant("post_transform")? {
        ScoreTransform::None => node.gives(scores),
        transform => TransformScores { scores, transform }.returns(node.fact(scores)),
    }
}

fn linear_classifier(node: &mut Reader) -> Result<Lowered> {
    // It says how the model was trained.
    node.int("multi_class", 0)?;
    let (x, labels, offsets) = (input_rows(node)?, labels(node)?, node.floats("intercepts")?);
    let (classes, rows) = (labels.count(), offsets.as_ref().unwrap_or(&labels).count());
    ensure!(
        rows == classes || [rows, classes] == [1, 2],
        "{rows} intercepts for {classes} classes"
    );
    let weights = matrix(node, "coefficients", rows)?;
    let scores = products(node, x, weights, offsets);
    classify(node, scores, labels, None)
}

fn classify(
    node: &mut Reader,
    scores: ValueId,
    labels: Tensor,
    second_above: Option<f64>,
) -> Result<Lowered> {
    let outputs = labels_and_scores(&node.fact(scores), &Fact::of(&labels), labels.count());
    let (labels, transform) = (node.constant(labels), node.variant("post_transform")?);
    Classify { scores, labels, transform, second_above }.returns_all(outputs)
}

/// Between each row of the input and each support vector. Without any vectors, the input itself.
fn kernels(node: &mut Reader, count: usize) -> Result<ValueId> {
    let x = input_rows(node)?;
    let kind = node.choice("kernel_type", &["LINEAR", "POLY", "RBF", "SIGMOID"])?;
    let settings = node.list::<f64>("kernel_params")?.unwrap_or(vec![0.0; 3]);
    let [gamma, offset, degree] = settings[..] else {
        bail!("attribute \"kernel_params\": expected three numbers, found {}", settings.len());
    };
    if count == 0 {
        return node.floats("support_vectors").map(|_| x);
    }
    let (vectors, output) = (matrix(node, "support_vectors", count)?, table(&node.fact(x), count));
    if kind == "RBF" {
        let call = Call::SquaredDistances(Pair { a: x, b: vectors });
        let distances = node.first_call(call, output.like());
        let exponents = node.scaled(distances, -gamma);
        return Ok(node.first_call(Call::Exp(exponents), output));
    }
    let dots = products(node, x, vectors, None);
    if kind == "LINEAR" {
        return Ok(dots);
    }
    let shifted = node.activated(dots, Activation::Affine { alpha: gamma, beta: offset });
    if kind == "SIGMOID" {
        return Ok(node.activated(shifted, Activation::Tanh));
    }
    let degree = node.constant(Tensor::float(degree));
    Ok(node.first_call(Call::Pow(Pair { a: shifted, b: degree }), output))
}

/// A model without pairs of classes has one offset.
fn first_offset(node: &mut Reader) -> Result<Option<Tensor>> {
    Ok(node.list("rho")?.map(|offsets: Vec<f64>| Tensor::float(offsets[0])))
}

fn svm_regressor(node: &mut Reader) -> Result<Lowered> {
    node.variant::<ScoreTransform>("post_transform")?;
    let count = node.get_or("n_supports", 0)?;
    let (kernels, offset) = (kernels(node, count)?, first_offset(node)?);
    let weights = matrix(node, "coefficients", 1)?;
    let scores = products(node, kernels, weights, offset);
    if !node.flag("one_class", false)? {
        return node.gives(scores);
    }
    let x = node.first_call(Binarizer { x: scores, threshold: 0.0 }, node.fact(scores));
    Activate { x, activation: Activation::Affine { alpha: 2.0, beta: -1.0 } }.returns(node.fact(x))
}

fn svm_classifier(node: &mut Reader) -> Result<Lowered> {
    let (labels, vectors) =
        (labels(node)?, node.get_or_default::<List<usize>>("vectors_per_class")?);
    let count = vectors.iter().fold(0, |sum, &own| own.saturating_add(sum));
    let (kernels, classes) = (kernels(node, count)?, labels.count());
    let (slopes, shifts) = (node.list::<f64>("prob_a")?, node.list::<f64>("prob_b")?);
    if count == 0 {
        let is_positive = node.required::<Vec<f64>>("coefficients")?.iter().all(|&it| it >= 0.0);
        let bound = if is_positive { 0.5f64.next_down() } else { 0.0 };
        let (weights, offset) = (matrix(node, "coefficients", classes)?, first_offset(node)?);
        let scores = products(node, kernels, weights, offset);
        return classify(node, scores, labels, (classes == 2 && slopes.is_none()).then_some(bound));
    }

    ensure!(classes > 1, "support vectors need at least two classes");
    let (coefficients, offsets) =
        (node.required_floats("coefficients")?, node.required_floats("rho")?);
    let pairs = classes.saturating_mul(classes - 1) / 2;
    let calibrated = if slopes.is_some() { pairs } else { 0 };
    let calibration = [slopes, shifts].map(Option::unwrap_or_default);
    for (name, expected, found) in [
        ("vectors_per_class", classes, vectors.len()),
        ("coefficients", count.saturating_mul(classes - 1), coefficients.count()),
        ("rho", pairs, offsets.count()),
        ("prob_a", calibrated, calibration[0].len()),
        ("prob_b", calibrated, calibration[1].len()),
    ] {
        ensure!(
            expected == found,
            "attribute {name:?}: expected {expected} numbers, found {found}"
        );
    }
    let width = if calibrated > 0 { classes } else { pairs.max(2) };
    let outputs = labels_and_scores(&node.fact(kernels), &Fact::of(&labels), width);
    let pairs = ClassPairs {
        vectors,
        coefficients: node.constant(coefficients),
        offsets: node.constant(offsets),
        calibration: (calibrated > 0).then(|| node.constant(Tensor::floats(calibration.concat()))),
    };
    let (labels, transform) = (node.constant(labels), node.variant("post_transform")?);
    SvmClassifier { kernels, pairs, labels, transform }.returns_all(outputs)
}
