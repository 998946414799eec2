//! Quantisation, and products of quantised tensors.

use super::linear::product;
use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(DequantizeLinear, 10, dequantize_linear),
    rule(DynamicQuantizeLinear, 11, dynamic_quantize_linear),
    rule(MatMulInteger, 10, mat_mul_integer),
];

/// How scales and zero points are spread over a tensor.
fn granularity(node: &mut Reader) -> Result<Arg> {
    Ok(record!(Granularity { axis: node.int("axis", 1)?, block_size: node.get_or("block_size", 0usize)? }))
}

fn dequantize_linear(node: &mut Reader) -> Result<Lowered> {
    let ([x, scale], zero_point) = (node.inputs()?, node.optional_input(2));
    let to = node.optional_element("output_dtype")?;
    let output = node.fact(x).with_element(to.or(node.fact(scale).element));
    call!(dequantize_linear(x, scale, zero_point, granularity(node)?, to)).returns(output)
}

fn dynamic_quantize_linear(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    let (scale, zero_point) = (Fact::new(Element::F32, vec![]), Fact::new(Element::U8, vec![]));
    call!(dynamic_quantize_linear(x)).returns_all([node.fact(x).with_element(Element::U8), scale, zero_point])
}

fn mat_mul_integer(node: &mut Reader) -> Result<Lowered> {
    let ([a, b], a_zero, b_zero) = (node.inputs()?, node.optional_input(2), node.optional_input(3));
    let output = product(&node.fact(a), &node.fact(b)).with_element(Element::I32);
    call!(mat_mul_integer(a, b, a_zero, b_zero)).returns(output)
}
