//! Convolutions.

use super::prelude::*;
use super::shape::sizes;
use super::window::{Window, images_like};

pub const RULES: &[Rule] = &[
    rule(Col2Im, 18, col2im).limits("No strings."),
    rule(Conv, 1, conv).limits("One to three spatial axes."),
    rule(ConvTranspose, 1, conv_transpose)
        .limits("One to three spatial axes. Every opset splits the padding as opset 11 does."),
    rule(DeformConv, 19, deform_conv),
];

pub fn conv(node: &mut Reader) -> Result<Lowered> {
    let ([x, weight], bias) = (node.inputs()?, node.optional_input(2));
    let (window, groups) = (Window::read(node)?, node.get_or("group", 1usize)?);
    let output = window.output(&node.fact(x), node.fact(weight).dim(0));
    call!(conv(x, weight, bias, window, groups, record!(Epilogue::NONE))).returns(output)
}

fn conv_transpose(node: &mut Reader) -> Result<Lowered> {
    let ([x, weight], bias) = (node.inputs()?, node.optional_input(2));
    let (window, groups) = (Window::read(node)?, node.get_or("group", 1usize)?);
    let output_padding: Vec<usize> = node.get_or("output_padding", vec![])?;
    let output_shape: Vec<usize> = node.get_or("output_shape", vec![])?;
    let output = images_like(&node.fact(x), node.fact(weight).dim(1) * groups.into());
    call!(conv_transpose(x, weight, bias, window, groups, output_padding, output_shape))
        .returns(output)
}

fn deform_conv(node: &mut Reader) -> Result<Lowered> {
    let ([x, weight, offset], bias, mask) =
        (node.inputs()?, node.optional_input(3), node.optional_input(4));
    let (window, groups) =
        (Window::read_without(node, &["auto_pad"])?, node.get_or("group", 1usize)?);
    let deformation =
        record!(Deformation { offset, mask, groups: node.get_or("offset_group", 1usize)? });
    let output = window.output(&node.fact(x), node.fact(weight).dim(0));
    call!(deform_conv(x, weight, bias, window, groups, deformation)).returns(output)
}

fn col2im(node: &mut Reader) -> Result<Lowered> {
    let ([x, image, block], window) =
        (node.inputs()?, Window::read_without(node, &["auto_pad", "kernel_shape"])?);
    let shape = sizes(&node.fact(image))
        .map(|image| [vec![node.fact(x).dim(0), Dim::UNKNOWN], image].concat());
    call!(col2im(x, image, block, window)).returns(node.fact(x).with_shape(shape))
}
