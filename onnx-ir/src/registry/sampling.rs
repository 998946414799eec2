//! Operators that read an image at places that another input gives.

use super::prelude::*;
use super::shape::sizes;

pub const RULES: &[Rule] = &[
    rule(AffineGrid, 20, affine_grid),
    rule(GridSample, 16, grid_sample),
    rule(MaxRoiPool, 1, max_roi_pool).limits("Gradients reach only X."),
    rule(RoiAlign, 10, roi_align).limits("Gradients reach only X."),
];

fn affine_grid(node: &mut Reader) -> Result<Lowered> {
    let ([theta, size], align_corners) = (node.inputs()?, node.flag("align_corners", false)?);
    let shape = sizes(&node.fact(size)).and_then(|size| {
        let [batch, _, spatial @ ..] = &size[..] else { return None };
        Some([&[*batch], spatial, &[spatial.len().into()]].concat())
    });
    call!(affine_grid(theta, size, align_corners)).returns(node.fact(theta).with_shape(shape))
}

fn grid_sample(node: &mut Reader) -> Result<Lowered> {
    let [x, grid] = node.inputs()?;
    let modes = if node.opset < 20 {
        ["bilinear", "bicubic", "nearest"]
    } else {
        ["linear", "cubic", "nearest"]
    };
    let mode = match node.choice("mode", &modes)? {
        "bilinear" | "linear" => record!(GridMode::Linear),
        "bicubic" | "cubic" => record!(GridMode::Cubic),
        _ => record!(GridMode::Nearest),
    };
    let padding =
        node.variant("padding_mode", "GridPadding", &["zeros", "border", "reflection"])?;
    let sampler =
        record!(GridSampler { mode, padding, align_corners: node.flag("align_corners", false)? });
    let shape = node.fact(grid).shape.and_then(|shape| {
        let [batch, spatial @ .., _] = &shape[..] else { return None };
        Some([&[*batch, node.fact(x).dim(1)], spatial].concat())
    });
    call!(grid_sample(x, grid, sampler)).returns(node.fact(x).with_shape(shape))
}

fn roi_align(node: &mut Reader) -> Result<Lowered> {
    let ([x, rois, images], scale) = (node.inputs()?, node.float("spatial_scale", 1.0)?);
    let bins = vec![node.get_or("output_height", 1usize)?, node.get_or("output_width", 1usize)?];
    let modes = ["half_pixel", "output_half_pixel"];
    let options = record!(RoiAlign {
        takes_max: node.choice("mode", &["avg", "max"])? == "max",
        half_pixel: node.opset >= 16
            && node.choice("coordinate_transformation_mode", &modes)? == "half_pixel",
        sampling_ratio: node.get_or("sampling_ratio", 0usize)?,
    });
    let output = pooled_regions(&node.fact(x), &node.fact(rois), &bins);
    call!(roi_align(x, rois, images, bins, scale, options)).returns(output)
}

fn max_roi_pool(node: &mut Reader) -> Result<Lowered> {
    let ([x, rois], scale) = (node.inputs()?, node.float("spatial_scale", 1.0)?);
    let bins: Vec<usize> = node.required("pooled_shape")?;
    ensure!(
        bins.len() == 2,
        "attribute \"pooled_shape\": expected a height and a width, found {bins:?}"
    );
    let output = pooled_regions(&node.fact(x), &node.fact(rois), &bins);
    call!(max_roi_pool(x, rois, bins, scale)).returns(output)
}

fn pooled_regions(x: &Fact, rois: &Fact, bins: &[usize]) -> Fact {
    x.with_shape(vec![rois.dim(0), x.dim(1), bins[0].into(), bins[1].into()])
}
