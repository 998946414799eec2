//! Resizing.

use super::prelude::*;
use super::shape;

pub const RULES: &[Rule] = &[
    rule(Resize, 10, |node| if node.opset < 11 { upsample(node) } else { resize(node) }),
    rule(Upsample, 1, upsample),
];

const COORDINATES: &[&str] = &[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];
const ROUNDINGS: &[&str] = &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"];

fn resize(node: &mut Reader) -> Result<Lowered> {
    let (x, [roi, scales, sizes]) =
        (node.input(0)?, [1, 2, 3].map(|position| node.optional_input(position)));
    let axes = node.get::<Vec<i64>>("axes")?;
    let aspect = node.variant(
        "keep_aspect_ratio_policy",
        "ResizeAspect",
        &["stretch", "not_larger", "not_smaller"],
    )?;
    let stated = sizes.filter(|_| axes.is_none() && aspect == record!(ResizeAspect::Stretch));
    let stated =
        stated.and_then(|sizes| shape::sizes(&node.fact(sizes))).filter(|sizes| !sizes.is_empty());
    let options = record!(Resize {
        mode: node.variant("mode", "ResizeMode", &["nearest", "linear", "cubic"])?,
        coordinates: node.variant(
            "coordinate_transformation_mode",
            "ResizeCoordinates",
            COORDINATES
        )?,
        nearest: node.variant("nearest_mode", "ResizeRounding", ROUNDINGS)?,
        aspect,
        axes,
        antialias: node.flag("antialias", false)?,
        exclude_outside: node.flag("exclude_outside", false)?,
        cubic_a: node.float("cubic_coeff_a", -0.75)?,
        extrapolation: node.float("extrapolation_value", 0.0)?,
    });
    call!(resize(x, roi, scales, sizes, options)).returns(output(&node.fact(x), stated))
}

/// Resize was the same in opset 10.
fn upsample(node: &mut Reader) -> Result<Lowered> {
    let (x, none) = (node.input(0)?, None::<ValueId>);
    let (scales, linear) = if node.opset < 7 {
        let scales = vec![1.0, 1.0, node.required("height_scale")?, node.required("width_scale")?];
        (node.constant(Tensor::floats(scales)), "bilinear")
    } else {
        (node.required_moved_input("scales", 9, 1)?, "linear")
    };
    let is_linear = node.choice("mode", &["nearest", linear])? == linear;
    let options = record!(Resize {
        mode: if is_linear { record!(ResizeMode::Linear) } else { record!(ResizeMode::Nearest) },
        coordinates: record!(ResizeCoordinates::Asymmetric),
        nearest: record!(ResizeRounding::CeilIfShrinking),
        aspect: record!(ResizeAspect::Stretch),
        axes: None::<Vec<i64>>,
        antialias: false,
        exclude_outside: false,
        cubic_a: 0.0,
        extrapolation: 0.0,
    });
    call!(resize(x, none, Some(scales), none, options)).returns(output(&node.fact(x), None))
}

fn output(x: &Fact, stated: Option<Vec<Dim>>) -> Fact {
    x.with_shape(stated.or(x.rank().map(|rank| vec![Dim::UNKNOWN; rank])))
}
