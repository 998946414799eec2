//! Quantisation, and products of quantised tensors.

use super::linear::product;
use super::prelude::*;
use super::window::Window;

pub const RULES: &[Rule] = &[
    rule(ConvInteger, 10, conv_integer).limits("The input has one zero point."),
    rule(DequantizeLinear, 10, dequantize_linear),
    rule(DynamicQuantizeLinear, 11, dynamic_quantize_linear),
    rule(MatMulInteger, 10, mat_mul_integer),
    rule(QLinearConv, 10, q_linear_conv).limits("The input has one scale and one zero point."),
    rule(QLinearMatMul, 10, q_linear_mat_mul),
    rule(QuantizeLinear, 10, quantize_linear).limits("NaN becomes the lowest integer."),
];

/// How scales and zero points are spread over a tensor.
fn granularity(node: &mut Reader) -> Result<Arg> {
    Ok(record!(Granularity {
        axis: node.int("axis", 1)?,
        block_size: node.get_or("block_size", 0usize)?
    }))
}

pub(super) fn quantize_linear(node: &mut Reader) -> Result<Lowered> {
    let ([x, scale], zero_point) = (node.inputs()?, node.optional_input(2));
    let (to, saturate) = (node.optional_element("output_dtype")?, node.flag("saturate", true)?);
    // Older opsets leave the precision open, and ONNX Runtime takes `f32`.
    let precision =
        if node.opset < 23 { Some(Element::F32) } else { node.optional_element("precision")? };
    let element =
        to.or(zero_point.map_or(Some(Element::U8), |zero_point| node.fact(zero_point).element));
    let options = record!(Quantize { granularity: granularity(node)?, to, precision, saturate });
    call!(quantize_linear(x, scale, zero_point, options))
        .returns(node.fact(x).with_element(element))
}

pub(super) fn dequantize_linear(node: &mut Reader) -> Result<Lowered> {
    let ([x, scale], zero_point) = (node.inputs()?, node.optional_input(2));
    let to = node.optional_element("output_dtype")?;
    let output = node.fact(x).with_element(to.or(node.fact(scale).element));
    call!(dequantize_linear(x, scale, zero_point, granularity(node)?, to)).returns(output)
}

fn dynamic_quantize_linear(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    let (scale, zero_point) = (Fact::new(Element::F32, vec![]), Fact::new(Element::U8, vec![]));
    call!(dynamic_quantize_linear(x)).returns_all([
        node.fact(x).with_element(Element::U8),
        scale,
        zero_point,
    ])
}

fn mat_mul_integer(node: &mut Reader) -> Result<Lowered> {
    let ([a, b], a_zero, b_zero) = (node.inputs()?, node.optional_input(2), node.optional_input(3));
    let output = product(&node.fact(a), &node.fact(b)).with_element(Element::I32);
    call!(mat_mul_integer(a, b, a_zero, b_zero)).returns(output)
}

fn conv_integer(node: &mut Reader) -> Result<Lowered> {
    let ([x, weight], x_zero, weight_zero) =
        (node.inputs()?, node.optional_input(2), node.optional_input(3));
    let (window, groups) = (Window::read(node)?, node.get_or("group", 1usize)?);
    let output = window.output(&node.fact(x), node.fact(weight).dim(0)).with_element(Element::I32);
    call!(conv_integer(x, weight, x_zero, weight_zero, window, groups)).returns(output)
}

/// The runtime's `Quantized`, of `codes` and the two inputs after the one at `position`.
pub(super) fn quantized(node: &mut Reader, codes: ValueId, position: usize) -> Result<Arg> {
    Ok(record!(Quantized {
        codes,
        scale: node.input(position + 1)?,
        zero_point: Some(node.input(position + 2)?)
    }))
}

fn q_linear_mat_mul(node: &mut Reader) -> Result<Lowered> {
    let [a, _, _, b, _, _, scale, zero_point] = node.inputs()?;
    let output = product(&node.fact(a), &node.fact(b)).with_element(node.fact(zero_point).element);
    call!(q_linear_mat_mul(quantized(node, a, 0)?, quantized(node, b, 3)?, scale, zero_point))
        .returns(output)
}

fn q_linear_conv(node: &mut Reader) -> Result<Lowered> {
    let ([x, _, _, weight, _, _, scale, zero_point], bias) =
        (node.inputs()?, node.optional_input(8));
    let (window, groups) = (Window::read(node)?, node.get_or("group", 1usize)?);
    let output = window
        .output(&node.fact(x), node.fact(weight).dim(0))
        .with_element(node.fact(zero_point).element);
    let (x, weight) = (quantized(node, x, 0)?, quantized(node, weight, 3)?);
    call!(q_linear_conv(x, weight, bias, scale, zero_point, window, groups)).returns(output)
}
