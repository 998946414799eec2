//! Norms over channels, groups of them, or chosen axes.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::BatchNormalization, 1, batch_normalization),
    rule(Onnx::GroupNormalization, 18, group_normalization),
    rule(Onnx::InstanceNormalization, 1, instance_normalization),
    rule(Onnx::LpNormalization, 1, lp_normalization),
    rule(Onnx::LRN, 1, lrn),
    rule(Onnx::MeanVarianceNormalization, 1, mean_variance_normalization),
];

fn batch_normalization(node: &mut Reader) -> Result<Lowered> {
    let [x, scale, bias, mean, variance] = node.inputs()?;
    let (epsilon, momentum) = (node.float("epsilon", 1e-5)?, node.float("momentum", 0.9)?);
    let spatial = node.opset >= 9 || node.flag("spatial", true)?;
    let trains = match node.opset {
        ..7 => !node.flag("is_test", false)?,
        7..14 => (1..5).any(|position| node.has_output(position)),
        _ => node.flag("training_mode", false)?,
    };
    let norm = NormWeights { scale, bias, mean, variance, epsilon };
    if !trains {
        return BatchNorm { x, norm, spatial }.returns(node.fact(x).like());
    }
    let outputs = [x, mean, variance, mean, variance].map(|id| node.fact(id).like());
    BatchNormTraining { x, norm, spatial, momentum }
        .returns_all(&outputs[..if node.opset < 14 { 5 } else { 3 }])
}

fn instance_normalization(node: &mut Reader) -> Result<Lowered> {
    let [x, scale, bias] = node.inputs()?;
    InstanceNorm { x, scale, bias, epsilon: node.float("epsilon", 1e-5)? }
        .returns(node.fact(x).like())
}

/// Before opset 21, scale and bias had one number for each group rather than each channel.
fn group_normalization(node: &mut Reader) -> Result<Lowered> {
    let ([x, scale, bias], scales_groups) = (node.inputs()?, node.opset < 21);
    let (groups, epsilon) = (node.required::<usize>("num_groups")?, node.float("epsilon", 1e-5)?);
    let stash = if scales_groups { None } else { Some(node.get_or("stash_type", Element::F32)?) };
    GroupNorm { x, scale, bias, groups, epsilon, scales_groups, stash }.returns(node.fact(x).like())
}

fn lrn(node: &mut Reader) -> Result<Lowered> {
    let (x, size) = (node.input(0)?, node.positive("size", None)?);
    let (alpha, beta, bias) =
        (node.float("alpha", 1e-4)?, node.float("beta", 0.75)?, node.float("bias", 1.0)?);
    Lrn { x, size, alpha, beta, bias }.returns(node.fact(x).like())
}

fn lp_normalization(node: &mut Reader) -> Result<Lowered> {
    let (x, axis, p) = (node.input(0)?, node.int("axis", -1)?, node.int("p", 2)?);
    ensure!(matches!(p, 1 | 2), "attribute \"p\": expected 1 or 2, found {p}");
    LpNormalization { x, axis, is_euclidean: p == 2 }.returns(node.fact(x).like())
}

fn mean_variance_normalization(node: &mut Reader) -> Result<Lowered> {
    let (x, by_channel) = (node.input(0)?, List::from(vec![0, 2, 3]));
    let call = if node.opset < 9 {
        let axes = if node.flag("across_channels", false)? { List::default() } else { by_channel };
        let divides = node.flag("normalize_variance", true)?;
        MeanVarianceNormalization { x, axes, epsilon: 0.0, divides }
    } else {
        let epsilon = if node.opset < 29 { 1e-9 } else { node.float("epsilon", 1e-9)? };
        MeanVarianceNormalization {
            x,
            axes: node.get_or("axes", by_channel)?,
            epsilon,
            divides: true,
        }
    };
    call.returns(node.fact(x).like())
}
