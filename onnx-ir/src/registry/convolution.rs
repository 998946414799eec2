//! Convolutions.

use super::prelude::*;
use super::shape::sizes;
use super::window::{self, images_like};

pub const RULES: &[Rule] = &[
    rule(Onnx::Col2Im, 18, col2im).limits("No strings."),
    rule(Onnx::Conv, 1, |node| conv(node, Epilogue::NONE)).limits("One to three spatial axes."),
    rule(Onnx::ConvTranspose, 1, |node| conv_transpose(node, false))
        .limits("One to three spatial axes. Every opset splits the padding as opset 11 does."),
    rule(Onnx::DeformConv, 19, deform_conv),
    rule(Onnx::MsConvTransposeWithDynamicPads, 1, |node| conv_transpose(node, true)),
];

pub fn conv(node: &mut Reader, epilogue: Epilogue<ValueId>) -> Result<Lowered> {
    let ([x, weight], bias) = (node.inputs()?, node.optional_input(2));
    let (window, groups) = (window::read(node)?, node.get_or("group", 1)?);
    let output = window::convolved(&window, &node.fact(x), &node.fact(weight));
    Conv { x, layer: ConvLayer { weight, bias, window, groups, epilogue } }.returns(output)
}

/// With `has_pads_input`, the third input replaces the attribute `pads`.
fn conv_transpose(node: &mut Reader, has_pads_input: bool) -> Result<Lowered> {
    let pads = if has_pads_input { node.optional_input(2) } else { None };
    let ([x, weight], bias) =
        (node.inputs()?, node.optional_input(2 + usize::from(has_pads_input)));
    let (window, groups) = (window::read(node)?, node.get_or("group", 1)?);
    let output_padding = node.get_or_default("output_padding")?;
    let output_shape = node.get_or_default("output_shape")?;
    let output = images_like(&node.fact(x), node.fact(weight).dim(1) * Dim::from(groups));
    let call = ConvTranspose { x, weight, bias, window, groups, output_padding, output_shape };
    match pads {
        Some(pads) => ConvTransposeWithPads { call, pads }.returns(output),
        None => call.returns(output),
    }
}

fn deform_conv(node: &mut Reader) -> Result<Lowered> {
    let ([x, weight, offset], bias, mask) =
        (node.inputs()?, node.optional_input(3), node.optional_input(4));
    let (window, groups) = (window::read_without(node, &["auto_pad"])?, node.get_or("group", 1)?);
    let offset_groups = node.get_or("offset_group", 1)?;
    let output = window::convolved(&window, &node.fact(x), &node.fact(weight));
    DeformConv { x, weight, bias, window, groups, offset, mask, offset_groups }.returns(output)
}

fn col2im(node: &mut Reader) -> Result<Lowered> {
    let ([x, image, block], window) =
        (node.inputs()?, window::read_without(node, &["auto_pad", "kernel_shape"])?);
    let shape = sizes(&node.fact(image))
        .map(|image| [vec![node.fact(x).dim(0), Dim::UNKNOWN], image].concat());
    Col2Im { x, image, block, window }.returns(node.fact(x).with_shape(shape))
}
