//! Quantisation, and products of quantised tensors.

use super::linear::product;
use super::prelude::*;
use super::window;

pub const RULES: &[Rule] = &[
    rule(Onnx::ConvInteger, 10, conv_integer).limits("The input has one zero point."),
    rule(Onnx::DequantizeLinear, 10, dequantize_linear),
    rule(Onnx::DynamicQuantizeLinear, 11, dynamic_quantize_linear),
    rule(Onnx::MatMulInteger, 10, mat_mul_integer),
    rule(Onnx::QLinearConv, 10, q_linear_conv)
        .limits("The input has one scale and one zero point."),
    rule(Onnx::QLinearMatMul, 10, q_linear_mat_mul),
    rule(Onnx::QuantizeLinear, 10, quantize_linear).limits("NaN becomes the lowest integer."),
];

/// How scales and zero points are spread over a tensor.
fn granularity(node: &mut Reader) -> Result<Granularity> {
    Ok(Granularity { axis: node.int("axis", 1)?, block_size: node.get_or("block_size", 0usize)? })
}

pub(super) fn quantize_linear(node: &mut Reader) -> Result<Lowered> {
    let ([x, scale], zero_point) = (node.inputs()?, node.optional_input(2));
    let (to, saturate) = (node.optional_element("output_dtype")?, node.flag("saturate", true)?);
    // Older opsets leave the precision open, and ONNX Runtime takes `f32`.
    let precision =
        if node.opset < 23 { Some(Element::F32) } else { node.optional_element("precision")? };
    let element =
        to.or(zero_point.map_or(Some(Element::U8), |zero_point| node.fact(zero_point).element));
    let granularity = granularity(node)?;
    let to = Quantizer { scale, zero_point, granularity, element: to, precision, saturate };
    QuantizeLinear { x, to }.returns(node.fact(x).with_element(element))
}

pub(super) fn dequantize_linear(node: &mut Reader) -> Result<Lowered> {
    let ([x, scale], zero_point) = (node.inputs()?, node.optional_input(2));
    let to = node.optional_element("output_dtype")?;
    let output = node.fact(x).with_element(to.or(node.fact(scale).element));
    let x = Quantized { codes: x, scale, zero_point };
    DequantizeLinear { x, granularity: granularity(node)?, to }.returns(output)
}

fn dynamic_quantize_linear(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    let (scale, zero_point) = (Fact::new(Element::F32, vec![]), Fact::new(Element::U8, vec![]));
    Call::DynamicQuantizeLinear(x).returns_all([
        node.fact(x).with_element(Element::U8),
        scale,
        zero_point,
    ])
}

fn mat_mul_integer(node: &mut Reader) -> Result<Lowered> {
    let ([a, b], a_zero, b_zero) = (node.inputs()?, node.optional_input(2), node.optional_input(3));
    let output = product(&node.fact(a), &node.fact(b)).with_element(Element::I32);
    MatMulInteger { a, b, a_zero, b_zero }.returns(output)
}

fn conv_integer(node: &mut Reader) -> Result<Lowered> {
    let ([x, weight], x_zero, weight_zero) =
        (node.inputs()?, node.optional_input(2), node.optional_input(3));
    let (window, groups) = (window::read(node)?, node.get_or("group", 1)?);
    let output =
        window::convolved(&window, &node.fact(x), &node.fact(weight)).with_element(Element::I32);
    ConvInteger { x, weight, x_zero, weight_zero, window, groups }.returns(output)
}

/// `codes`, with the two inputs after the one at `position`.
pub(super) fn quantized(
    node: &mut Reader,
    codes: ValueId,
    position: usize,
) -> Result<Quantized<ValueId>> {
    let (scale, zero_point) = (node.input(position + 1)?, node.input(position + 2)?);
    Ok(Quantized { codes, scale, zero_point: Some(zero_point) })
}

fn q_linear_mat_mul(node: &mut Reader) -> Result<Lowered> {
    let [a, _, _, b, _, _, scale, zero_point] = node.inputs()?;
    let output = product(&node.fact(a), &node.fact(b)).with_element(node.fact(zero_point).element);
    QLinearMatMul { a: quantized(node, a, 0)?, b: quantized(node, b, 3)?, scale, zero_point }
        .returns(output)
}

fn q_linear_conv(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    quantized_conv(node, x).and_then(|(call, output)| call.returns(output))
}

/// The call of a QLinearConv on the codes `x`, and its result.
pub(super) fn quantized_conv(
    node: &mut Reader,
    x: ValueId,
) -> Result<(QLinearConv<ValueId>, Fact)> {
    let ([_, _, _, weight, _, _, scale, zero_point], bias) =
        (node.inputs()?, node.optional_input(8));
    let (window, groups) = (window::read(node)?, node.get_or("group", 1)?);
    let output = window::convolved(&window, &node.fact(x), &node.fact(weight))
        .with_element(node.fact(zero_point).element);
    let (x, weight) = (quantized(node, x, 0)?, quantized(node, weight, 3)?);
    Ok((QLinearConv { x, weight, bias, scale, zero_point, window, groups }, output))
}
