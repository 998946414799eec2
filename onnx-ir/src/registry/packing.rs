//! Operators that put codes of a few bits into bytes, and take them out.

use onnx_model_file::checked_shape;

use super::prelude::*;
use super::slicing::resized;

pub const RULES: &[Rule] = &[
    rule(Onnx::DequantizePacked, 29, dequantize_packed).limits("The weights are expanded."),
    rule(Onnx::Pack, 29, pack),
    rule(Onnx::Unpack, 29, unpack),
];

fn dequantize_packed(node: &mut Reader) -> Result<Lowered> {
    node.required::<&str>("format")?;
    let (x, format) = (node.input(0)?, node.variant("format")?);
    let shape = checked_shape(&node.required::<Vec<i64>>("shape")?)?;
    let to = node.get_or("output_dtype", Element::F32)?;
    ensure!(
        to.greatest_float().is_some(),
        "attribute \"output_dtype\": expected a float type, found {to}"
    );
    let output = Fact::new(to, Vec::from_iter(shape.iter().copied().map(Dim::from)));
    DequantizePacked { x, format, shape: shape.into(), to }.returns(output)
}

fn pack(node: &mut Reader) -> Result<Lowered> {
    let (x, digits, to) = (node.input(0)?, digits(node)?, node.get_or("output_type", Element::U8)?);
    ensure!(
        matches!(to, Element::U8 | Element::U32),
        "attribute \"output_type\": expected u8 or u32, found {to}"
    );
    PackCodes { x, digits, to }
        .returns(resized(&node.fact(x), digits.axis, Dim::UNKNOWN).with_element(to))
}

fn unpack(node: &mut Reader) -> Result<Lowered> {
    let ([x, count], digits) = (node.inputs()?, digits(node)?);
    let output = resized(&node.fact(x), digits.axis, Dim::UNKNOWN).with_element(Element::U8);
    UnpackCodes { x, count, digits }.returns(output)
}

fn digits(node: &mut Reader) -> Result<Digits> {
    let (radix, group_size) =
        match (node.get::<u64>("bits")?, node.get("radix")?, node.get("group_size")?) {
            (Some(bits @ 1..=8), None, None) => (1 << bits, 1),
            (None, Some(radix @ 2..=256), Some(size @ 1..64)) => (radix, size),
            _ => bail!("expected bits from 1 to 8, or else a radix from 2 to 256 and a group_size"),
        };
    let fits = (radix as i64).checked_pow(group_size as u32).is_some();
    ensure!(fits, "{group_size} digits of the radix {radix} do not fit 63 bits");
    Ok(Digits { axis: node.int("axis", -1)?, radix, group_size })
}
