//! The experimental operators of ONNX's first opsets, as ONNX Runtime runs them.

use super::activation::activate;
use super::prelude::*;
use super::slicing::any_sizes;

pub const RULES: &[Rule] = &[
    rule(Onnx::Affine, 1, |node| {
        let (alpha, beta) = (node.float("alpha", 1.0)?, node.float("beta", 0.0)?);
        activate(node, Activation::Affine { alpha, beta })
    }),
    rule(Onnx::Crop, 1, crop),
    rule(Onnx::DynamicSlice, 1, |node| {
        let ([x, starts, ends], axes) = (node.inputs()?, node.optional_input(3));
        Slice { x, starts, ends, axes, steps: None }.returns(any_sizes(&node.fact(x)))
    }),
    rule(Onnx::ImageScaler, 1, image_scaler),
    rule(Onnx::ParametricSoftplus, 1, |node| {
        let (x, alpha, beta) = (node.input(0)?, node.required("alpha")?, node.required("beta")?);
        parametric_softplus(node, x, alpha, beta)
    }),
    rule(Onnx::Scale, 1, |node| {
        let alpha = node.float("scale", 1.0)?;
        activate(node, Activation::Affine { alpha, beta: 0.0 })
    }),
    rule(Onnx::ScaledTanh, 1, |node| {
        let (alpha, beta) = (node.required("alpha")?, node.required("beta")?);
        activate(node, Activation::ScaledTanh { alpha, beta })
    }),
];

pub fn parametric_softplus(
    node: &mut Reader,
    x: ValueId,
    alpha: f64,
    beta: f64,
) -> Result<Lowered> {
    let x = node.scaled(x, beta);
    let y = node.activated(x, Activation::Softplus);
    let y = node.scaled(y, alpha);
    node.gives(y)
}

/// `scale` is the size of the result. Without it, the right and bottom borders count too.
fn crop(node: &mut Reader) -> Result<Lowered> {
    let (x, border) = (node.input(0)?, node.required::<Vec<i64>>("border")?);
    let [left @ (0..), top @ (0..), right @ (0..), bottom @ (0..)] = border[..] else {
        bail!("attribute \"border\": expected four sizes, found {border:?}")
    };
    let ends = match node.get_or_default::<Vec<i64>>("scale")?[..] {
        [] => [bottom, right].map(|cut| if cut == 0 { i64::MAX } else { -cut }),
        [height @ (0..), width @ (0..)] => [top.saturating_add(height), left.saturating_add(width)],
        ref other => bail!("attribute \"scale\": expected a height and a width, found {other:?}"),
    };
    let [starts, ends, axes] =
        [[top, left], ends, [2, 3]].map(|ints| node.constant(Tensor::ints(ints.into())));
    Slice { x, starts, ends, axes: Some(axes), steps: None }.returns(any_sizes(&node.fact(x)))
}

fn image_scaler(node: &mut Reader) -> Result<Lowered> {
    let (x, scale) = (node.input(0)?, node.float("scale", 1.0)?);
    let bias = node.get::<Vec<f64>>("bias")?.map(|bias| {
        let bias = node.constant(Tensor { shape: vec![bias.len(), 1, 1], ..Tensor::floats(bias) });
        node.cast_like(bias, x)
    });
    let scale = node.constant(Tensor::float(scale));
    let scale = node.cast_like(scale, x);
    let y = node.times(x, scale);
    let y = node.plus(y, bias);
    node.gives(y)
}
