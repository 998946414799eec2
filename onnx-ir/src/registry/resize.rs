//! Resizing.

use super::prelude::*;
use super::shape;

pub const RULES: &[Rule] = &[
    rule(Onnx::Resize, 10, |node| if node.opset < 11 { upsample(node) } else { resize(node) }),
    rule(Onnx::Upsample, 1, upsample),
];

fn resize(node: &mut Reader) -> Result<Lowered> {
    use ResizeRounding::*;
    let (x, [roi, scales, sizes]) =
        (node.input(0)?, [1, 2, 3].map(|position| node.optional_input(position)));
    let axes = node.get::<List<i64>>("axes")?;
    let aspect = node.variant("keep_aspect_ratio_policy")?;
    let stated = sizes.filter(|_| axes.is_none() && aspect == ResizeAspect::Stretch);
    let stated =
        stated.and_then(|sizes| shape::sizes(&node.fact(sizes))).filter(|sizes| !sizes.is_empty());
    let options = Resizing {
        mode: node.variant("mode")?,
        coordinates: node.variant("coordinate_transformation_mode")?,
        nearest: node.choice("nearest_mode", &[RoundPreferFloor, RoundPreferCeil, Floor, Ceil])?,
        aspect,
        axes,
        antialias: node.flag("antialias", false)?,
        exclude_outside: node.flag("exclude_outside", false)?,
        cubic_a: node.float("cubic_coeff_a", -0.75)?,
        extrapolation: node.float("extrapolation_value", 0.0)?,
    };
    Resize { x, roi, scales, sizes, options }.returns(output(&node.fact(x), stated))
}

/// Resize was the same in opset 10.
fn upsample(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    let (scales, linear) = if node.opset < 7 {
        let scales = vec![1.0, 1.0, node.required("height_scale")?, node.required("width_scale")?];
        (node.constant(Tensor::floats(scales)), "bilinear")
    } else {
        (node.required_moved_input("scales", 9, 1)?, "linear")
    };
    let is_linear = node.choice("mode", &["nearest", linear])? == linear;
    let options = Resizing {
        mode: if is_linear { ResizeMode::Linear } else { ResizeMode::Nearest },
        coordinates: ResizeCoordinates::Asymmetric,
        nearest: ResizeRounding::CeilIfShrinking,
        aspect: ResizeAspect::Stretch,
        axes: None,
        antialias: false,
        exclude_outside: false,
        cubic_a: 0.0,
        extrapolation: 0.0,
    };
    Resize { x, roi: None, scales: Some(scales), sizes: None, options }
        .returns(output(&node.fact(x), None))
}

fn output(x: &Fact, stated: Option<Vec<Dim>>) -> Fact {
    x.with_shape(stated.or(x.rank().map(|rank| vec![Dim::UNKNOWN; rank])))
}
