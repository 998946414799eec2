//! The operators of the domain `com.microsoft` on images, most of which have their channels last.

use super::prelude::*;
use super::quantize::quantized_conv;
use super::sampling::grid_sample;
use super::window;

pub const RULES: &[Rule] = &[
    rule(Onnx::MsCropAndResize, 1, crop_and_resize).limits("Gradients reach only X."),
    rule(Onnx::MsGridSample, 1, grid_sample),
    rule(Onnx::MsGroupNorm, 1, |node| node.input(0).and_then(|x| group_norm(node, x))),
    rule(Onnx::MsNhwcConv, 1, nhwc_conv),
    rule(Onnx::MsNhwcMaxPool, 1, nhwc_max_pool),
    rule(Onnx::MsQLinearConv, 1, q_linear_conv),
    rule(Onnx::MsSkipGroupNorm, 1, skip_group_norm),
];

/// Its filters have their channels last too.
fn nhwc_conv(node: &mut Reader) -> Result<Lowered> {
    let [x, weight] = node.inputs()?.map(|input| node.with_channels_second(input));
    let (bias, window, groups) =
        (node.optional_input(2), window::read(node)?, node.get_or("group", 1)?);
    let output = window::convolved(&window, &node.fact(x), &node.fact(weight));
    let layer = ConvLayer { weight, bias, window, groups, epilogue: Epilogue::NONE };
    let y = node.first_call(Conv { x, layer }, output);
    node.gives_channels_last(y)
}

fn nhwc_max_pool(node: &mut Reader) -> Result<Lowered> {
    let (x, window) = (node.input(0)?, window::read_for_pool(node)?);
    let x = node.with_channels_second(x);
    let output = window::pooled(&window, &node.fact(x));
    let y = node.first_call(MaxPool { x, window }, output);
    node.gives_channels_last(y)
}

fn q_linear_conv(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    if !node.flag("channels_last", false)? {
        return quantized_conv(node, x).and_then(|(call, output)| call.returns(output));
    }
    let x = node.with_channels_second(x);
    let (call, output) = quantized_conv(node, x)?;
    let y = node.first_call(call, output);
    node.gives_channels_last(y)
}

fn skip_group_norm(node: &mut Reader) -> Result<Lowered> {
    let (x, mut skip, bias) = (node.input(0)?, node.input(3)?, node.optional_input(4));
    ensure!(node.flag("channels_last", true)?, "attribute \"channels_last\": only 1 is supported");
    // It may have a row of channels for each image, without the axes between.
    skip = node.first_call(Call::AsImages(skip), node.fact(skip).with_shape(vec![Dim::UNKNOWN; 4]));
    let addend = node.plus(skip, bias);
    let sum = node.plus(x, addend);
    node.output_call(1, Call::Identity(sum), node.fact(sum));
    group_norm(node, sum)
}

fn group_norm(node: &mut Reader, x: ValueId) -> Result<Lowered> {
    let channels_last = node.flag("channels_last", true)?;
    let x = if channels_last { node.with_channels_second(x) } else { x };
    let (scale, bias) = (node.input(1)?, node.input(2)?);
    let (groups, epsilon) = (node.required("groups")?, node.float("epsilon", 1e-5)?);
    let call = GroupNorm { x, scale, bias, groups, epsilon, scales_groups: false, stash: None };
    let mut y = node.first_call(call, node.fact(x).like());
    if node.required("activation")? {
        y = node.activated(y, Activation::Swish { alpha: 1.0 });
    }
    if channels_last { node.gives_channels_last(y) } else { node.gives(y) }
}

fn crop_and_resize(node: &mut Reader) -> Result<Lowered> {
    let [x, boxes, images, size] = node.inputs()?;
    let is_nearest = node.choice("mode", &["bilinear", "nearest"])? == "nearest";
    let extrapolation = node.float("extrapolation_value", 0.0)?;
    let shape = vec![node.fact(boxes).dim(0), node.fact(x).dim(1), Dim::UNKNOWN, Dim::UNKNOWN];
    CropAndResize { x, boxes, images, size, is_nearest, extrapolation }
        .returns(node.fact(x).with_shape(shape))
}
