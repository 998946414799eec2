//! Operators that read an image at places that another input gives.

use super::prelude::*;
use super::shape::sizes;

pub const RULES: &[Rule] = &[
    rule(Onnx::AffineGrid, 20, affine_grid),
    rule(Onnx::GridSample, 16, grid_sample),
    rule(Onnx::MaxRoiPool, 1, max_roi_pool).limits("Gradients reach only X."),
    rule(Onnx::RoiAlign, 10, roi_align).limits("Gradients reach only X."),
];

fn affine_grid(node: &mut Reader) -> Result<Lowered> {
    let ([theta, size], align_corners) = (node.inputs()?, node.flag("align_corners", false)?);
    let shape = sizes(&node.fact(size)).and_then(|size| {
        let [batch, _, spatial @ ..] = &size[..] else { return None };
        Some([&[*batch], spatial, &[spatial.len().into()]].concat())
    });
    AffineGrid { theta, size, align_corners }.returns(node.fact(theta).with_shape(shape))
}

pub fn grid_sample(node: &mut Reader) -> Result<Lowered> {
    let [x, grid] = node.inputs()?;
    let modes = if node.opset < 20 {
        ["bilinear", "bicubic", "nearest"]
    } else {
        ["linear", "cubic", "nearest"]
    };
    let mode = match node.choice("mode", &modes)? {
        "bilinear" | "linear" => GridMode::Linear,
        "bicubic" | "cubic" => GridMode::Cubic,
        _ => GridMode::Nearest,
    };
    let padding = node.variant("padding_mode")?;
    let sampler = GridSampler { mode, padding, align_corners: node.flag("align_corners", false)? };
    let shape = node.fact(grid).shape.and_then(|shape| {
        let [batch, spatial @ .., _] = &shape[..] else { return None };
        Some([&[*batch, node.fact(x).dim(1)], spatial].concat())
    });
    GridSample { x, grid, sampler }.returns(node.fact(x).with_shape(shape))
}

fn roi_align(node: &mut Reader) -> Result<Lowered> {
    let ([x, rois, images], scale) = (node.inputs()?, node.float("spatial_scale", 1.0)?);
    let bins = vec![node.get_or("output_height", 1usize)?, node.get_or("output_width", 1usize)?];
    let modes = ["half_pixel", "output_half_pixel"];
    let takes_max = node.choice("mode", &["avg", "max"])? == "max";
    let half_pixel =
        node.opset >= 16 && node.choice("coordinate_transformation_mode", &modes)? == "half_pixel";
    let sampling_ratio = node.get_or_default("sampling_ratio")?;
    let output = pooled_regions(&node.fact(x), &node.fact(rois), &bins);
    RoiAlign { x, rois, images, output: bins.into(), scale, takes_max, half_pixel, sampling_ratio }
        .returns(output)
}

fn max_roi_pool(node: &mut Reader) -> Result<Lowered> {
    let ([x, rois], scale) = (node.inputs()?, node.float("spatial_scale", 1.0)?);
    let bins: List<usize> = node.required("pooled_shape")?;
    ensure!(
        bins.len() == 2,
        "attribute \"pooled_shape\": expected a height and a width, found {bins:?}"
    );
    let output = pooled_regions(&node.fact(x), &node.fact(rois), &bins);
    MaxRoiPool { x, rois, output: bins, scale }.returns(output)
}

fn pooled_regions(x: &Fact, rois: &Fact, bins: &[usize]) -> Fact {
    x.with_shape(vec![rois.dim(0), x.dim(1), bins[0].into(), bins[1].into()])
}
