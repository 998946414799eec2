//! Quantised operators. Codes stay bytes in memory, and their products are summed as integers.

use super::activation::{activate, finish, plus};
use super::convolution::{convolved, with_bias};
use super::prelude::*;
use super::product::{matrix, product};
use super::reduce::reduced;

/// A scale or a zero point in a shape that broadcasts to `x`.
fn spread(
    plan: &mut Lowering,
    parameter: Id,
    granularity: Granularity,
    x: &Tensor,
) -> Result<Tensor> {
    let parameter = plan.get(parameter)?;
    if parameter.count() == 1 {
        return plan.reshaped(&parameter, &[]);
    }
    ensure!(granularity.block_size == 0, "there is no step for scales by blocks");
    let axis = axis_of(granularity.axis, x.rank())?;
    parameter.expect_shape(&x.shape()[axis..=axis])?;
    parameter.along(axis, x.rank())
}

/// The codes less their zero point, as `i32`, and their scale.
fn centred(
    plan: &mut Lowering,
    x: &Quantized<Id>,
    granularity: Granularity,
) -> Result<[Tensor; 2]> {
    let codes = plan.get(x.codes)?;
    ensure!(!codes.element().is_float(), "expected integers, found floats");
    // Storing them here keeps them bytes.
    let codes = plan.reusable(&codes)?.map(|code| code.cast(Element::I32));
    let scale = spread(plan, x.scale, granularity, &codes)?;
    let Some(zero_point) = x.zero_point else { return Ok([codes, scale]) };
    let zero_point = spread(plan, zero_point, granularity, &codes)?;
    Ok([plan.zip([&codes, &zero_point], |[code, zero]| code - zero)?, scale])
}

fn scaled(plan: &mut Lowering, integers: &Tensor, scale: &Tensor) -> Result<Tensor> {
    plan.zip([integers, scale], |[integer, scale]| integer.cast(Element::F32) * scale)
}

fn dequantized(plan: &mut Lowering, x: &Quantized<Id>, granularity: Granularity) -> Result<Tensor> {
    let [codes, scale] = centred(plan, x, granularity)?;
    scaled(plan, &codes, &scale)
}

pub fn dequantize_linear(
    plan: &mut Lowering,
    DequantizeLinear { x, granularity, to }: &DequantizeLinear<Id>,
) -> Result<Tensor> {
    ensure!(to.is_none_or(|to| to == Element::F32), "there is no step for other floats than f32");
    dequantized(plan, x, *granularity)
}

/// Of floats that are divided by their scale already. As in ONNX Runtime, NaN becomes the lowest code.
fn rounded(plan: &mut Lowering, steps: &Tensor, zero_point: &Tensor) -> Result<Tensor> {
    /// Adding and subtracting this rounds a number of up to 22 bits to the nearest integer, and the even one of two.
    const ROUNDER: f32 = 12_582_912.0;
    let to = zero_point.element();
    ensure!(
        to.kind() == Kind::Int && to.bits() <= 16,
        "there is no step for codes of the type {to}"
    );
    let [lowest, highest] =
        [*to.int_range().start(), *to.int_range().end()].map(|code| code as f32);
    plan.zip([steps, zero_point], |[steps, zero]| {
        let code = steps + ROUNDER - (Formula::from(ROUNDER) - zero);
        let clamped = code
            .binary(Binary::MaxOrSecond, lowest)
            .unary(math::Activation::Clip { min: f32::NEG_INFINITY, max: highest });
        clamped.cast(Element::I32).cast(to)
    })
}

fn quantized(plan: &mut Lowering, x: &Tensor, to: &Quantizer<Id>) -> Result<Tensor> {
    ensure!(
        to.precision.is_none_or(|it| it == Element::F32),
        "there is no step for other floats than f32"
    );
    let scale = spread(plan, to.scale, to.granularity, x)?;
    let zero_point = match (to.zero_point, to.element.unwrap_or(Element::U8)) {
        (Some(zero_point), _) => spread(plan, zero_point, to.granularity, x)?,
        (None, element @ (Element::U8 | Element::I8 | Element::U16 | Element::I16)) => {
            Tensor::filled(element, &[], 0.0)?
        }
        (None, element) => bail!("there is no step for codes of the type {element}"),
    };
    let steps = plan.zip([x, &scale], |[x, scale]| x.cast(Element::F32) / scale)?;
    rounded(plan, &steps, &zero_point)
}

pub fn quantize_linear(
    plan: &mut Lowering,
    QuantizeLinear { x, to }: &QuantizeLinear<Id>,
) -> Result<Tensor> {
    let x = plan.get(*x)?;
    quantized(plan, &x, to)
}

/// Integer sums, and what one of their units stands for.
struct Sums {
    sums: Tensor,
    scale: Tensor,
}

impl Sums {
    fn of_conv(
        plan: &mut Lowering,
        [x, weight]: [&Quantized<Id>; 2],
        window: &Window,
        groups: usize,
    ) -> Result<Self> {
        let [x, x_scale] = centred(plan, x, Granularity::PER_TENSOR)?;
        let [weight, scales] = centred(plan, weight, Granularity::along(0))?;
        let sums = convolved(plan, &x, &weight, window, groups)?;
        let scales = plan.reshaped(&scales, &[scales.count()])?.along(1, sums.rank())?;
        Ok(Self { sums, scale: plan.zip([&x_scale, &scales], |[a, b]| a * b)? })
    }

    fn of_product(
        plan: &mut Lowering,
        [a, b]: [&Quantized<Id>; 2],
        transposes_b: bool,
    ) -> Result<Self> {
        let [a, a_scale] = centred(plan, a, Granularity::PER_TENSOR)?;
        let [b, scales] = centred(plan, b, Granularity::along(if transposes_b { 0 } else { -1 }))?;
        let sums = product(plan, &a, &if transposes_b { matrix(b, true)? } else { b })?;
        let scales =
            if scales.rank() > 0 { plan.reshaped(&scales, &[scales.count()])? } else { scales };
        Ok(Self { sums, scale: plan.zip([&a_scale, &scales], |[a, b]| a * b)? })
    }

    /// As the QOperator format has it: one factor takes the sums to the result's steps.
    fn requantized(&self, plan: &mut Lowering, scale: Id, zero_point: Id) -> Result<Tensor> {
        let [scale, zero_point] =
            [scale, zero_point].map(|id| spread(plan, id, Granularity::PER_TENSOR, &self.sums));
        let factor = plan.zip([&self.scale, &scale?], |[a, b]| a / b)?;
        let steps = scaled(plan, &self.sums, &factor)?;
        rounded(plan, &steps, &zero_point?)
    }
}

fn finished(
    plan: &mut Lowering,
    y: Tensor,
    epilogue: &Epilogue<Id>,
    to: Option<&Quantizer<Id>>,
) -> Result<Tensor> {
    let y = finish(plan, y, epilogue)?;
    to.map_or(Ok(y.clone()), |to| quantized(plan, &y, to))
}

pub fn quantized_conv(
    plan: &mut Lowering,
    QuantizedConv { x, weight, bias, window, groups, epilogue, to }: &QuantizedConv<Id>,
) -> Result<Tensor> {
    let Sums { sums, scale } = Sums::of_conv(plan, [x, weight], window, *groups)?;
    let y = scaled(plan, &sums, &scale)?;
    let y = with_bias(plan, &y, *bias)?;
    finished(plan, y, epilogue, to.as_ref())
}

pub fn quantized_mat_mul(
    plan: &mut Lowering,
    QuantizedMatMul { a, b, c, transposes_b, epilogue, to }: &QuantizedMatMul<Id>,
) -> Result<Tensor> {
    let Sums { sums, scale } = Sums::of_product(plan, [a, b], *transposes_b)?;
    let y = scaled(plan, &sums, &scale)?;
    let c = plan.optional(*c)?;
    let y = plus(plan, &y, c)?;
    finished(plan, y, epilogue, to.as_ref())
}

pub fn q_linear_conv(
    plan: &mut Lowering,
    QLinearConv { x, weight, bias, scale, zero_point, window, groups }: &QLinearConv<Id>,
) -> Result<Tensor> {
    let mut conv = Sums::of_conv(plan, [x, weight], window, *groups)?;
    conv.sums = with_bias(plan, &conv.sums, *bias)?;
    conv.requantized(plan, *scale, *zero_point)
}

pub fn q_linear_mat_mul(
    plan: &mut Lowering,
    QLinearMatMul { a, b, scale, zero_point }: &QLinearMatMul<Id>,
) -> Result<Tensor> {
    Sums::of_product(plan, [a, b], false)?.requantized(plan, *scale, *zero_point)
}

pub fn q_gemm(
    plan: &mut Lowering,
    QGemm { a, b, c, alpha, scale, zero_point }: &QGemm<Id>,
) -> Result<Tensor> {
    let bare = Sums::of_product(plan, [a, b], false)?;
    let c = plan.optional(*c)?;
    let all = Sums {
        sums: plus(plan, &bare.sums, c)?,
        scale: bare.scale.map(|scale| scale * *alpha as f32),
    };
    match scale.zip(*zero_point) {
        Some((scale, zero_point)) => all.requantized(plan, scale, zero_point),
        None => scaled(plan, &all.sums, &all.scale),
    }
}

pub fn requantize(
    plan: &mut Lowering,
    Requantize { x, combine, activation, to }: &Requantize<Id>,
) -> Result<Tensor> {
    let mut y = dequantized(plan, x, Granularity::PER_TENSOR)?;
    if let Combine::Add { other } | Combine::Mul { other } = combine {
        let function =
            if matches!(combine, Combine::Add { .. }) { Binary::Add } else { Binary::Mul };
        let other = dequantized(plan, other, Granularity::PER_TENSOR)?;
        y = plan.zip([&y, &other], |[y, other]| y.binary(function, other))?;
    }
    quantized(plan, &activate(&y, *activation)?, to)
}

pub fn dequantized_global_mean(plan: &mut Lowering, x: &Quantized<Id>) -> Result<Tensor> {
    let [codes, scale] = centred(plan, x, Granularity::PER_TENSOR)?;
    let spatial = Dims::from_iter(2..codes.rank());
    let count: usize = spatial.iter().map(|&axis| codes.shape()[axis]).product();
    let sums = reduced(plan, &codes, Reduction::Sum, &spatial)?;
    scaled(plan, &sums, &scale.map(|scale| scale / count as f32))
}
