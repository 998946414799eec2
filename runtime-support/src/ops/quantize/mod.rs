//! Quantisation, and products of quantised tensors.

mod convolution;
mod dequantize;
mod fused;
mod operands;
mod products;

pub use convolution::*;
pub use dequantize::*;
pub use fused::*;
pub use operands::*;
pub use products::*;

use super::{Narrowing, clip, round};
use crate::axes::resized;
use crate::element::Kind;
use crate::prelude::*;
use crate::value::Fold;

/// How scales and zero points are spread over a tensor, where there is more than one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Granularity {
    pub axis: i64,
    /// Zero for one scale per index of the axis.
    pub block_size: usize,
}

impl Granularity {
    /// For a lone scale and zero point. The axis is one that no tensor has.
    pub const PER_TENSOR: Self = Self::along(i64::MAX);

    pub(crate) const fn along(axis: i64) -> Self {
        Self { axis, block_size: 0 }
    }

    /// The axis of `x` along which scales or zero points vary, unless there is just one.
    fn axis_of(self, parameter: &Value, x: &Value) -> Result<Option<usize>> {
        if parameter.count() == 1 && (self.block_size == 0 || parameter.rank() == 0) {
            return Ok(None);
        }
        if self == Self::PER_TENSOR {
            parameter.expect_one_element()?;
        }
        let axis = x.axis(self.axis)?;
        let size = x.shape()[axis];
        let expected = if self.block_size == 0 {
            vec![size]
        } else {
            resized(x.shape(), axis, size.div_ceil(self.block_size))
        };
        ensure!(
            parameter.shape() == expected,
            "expected scales and zero points of shape {expected:?}, found {:?}",
            parameter.shape()
        );
        Ok(Some(axis))
    }

    /// Scales or zero points in a shape that broadcasts to `x`.
    pub(crate) fn spread(self, parameter: Value, x: &Value) -> Result<Value> {
        match (self.axis_of(&parameter, x)?, self.block_size) {
            (None, _) => parameter.reshape(&[]),
            (Some(axis), 0) => parameter.along(axis, x.rank()),
            (Some(axis), size) => parameter
                .take(axis, &Vec::from_iter((0..x.shape()[axis]).map(|index| index / size))),
        }
    }
}

/// The attributes of QuantizeLinear.
#[derive(Clone, Copy)]
pub struct Quantize {
    pub granularity: Granularity,
    /// By default the zero point's type, or `u8`.
    pub to: Option<Element>,
    /// The type to divide in. By default the scale's.
    pub precision: Option<Element>,
    pub saturate: bool,
}

impl Quantize {
    pub const PER_TENSOR: Self =
        Self { granularity: Granularity::PER_TENSOR, to: None, precision: None, saturate: true };
}

pub fn quantize_linear(
    x: Value,
    scale: Value,
    zero_point: Option<Value>,
    options: Quantize,
) -> Result<Value> {
    Quantizer { scale, zero_point, options }.apply(x)
}

/// What QuantizeLinear does to its first input.
pub struct Quantizer {
    pub scale: Value,
    pub zero_point: Option<Value>,
    pub options: Quantize,
}

impl Quantizer {
    /// For floats that are divided by their scale already.
    pub(crate) fn of_steps(zero_point: Value) -> Result<Self> {
        let scale = zero_point.beside(Element::F32, &[], vec![1.0])?;
        Ok(Self { scale, zero_point: Some(zero_point), options: Quantize::PER_TENSOR })
    }

    pub(crate) fn element(&self) -> Element {
        self.options.to.or(self.zero_point.as_ref().map(Value::element)).unwrap_or(Element::U8)
    }

    pub(crate) fn precision(&self) -> Element {
        self.options
            .precision
            .or(Some(self.scale.element()).filter(|&scale| can_divide(scale)))
            .unwrap_or(Element::F32)
    }

    pub(crate) fn apply_any(quantizer: Option<&Self>, x: Value) -> Result<Value> {
        quantizer.into_iter().try_fold(x, |x, quantizer| quantizer.apply(x))
    }

    pub(crate) fn apply(&self, x: Value) -> Result<Value> {
        let (Quantize { granularity, saturate, .. }, to, precision) =
            (self.options, self.element(), self.precision());
        let fits = to.kind() == Kind::Int && to.bits() <= 16 || to.is_float() && to.bits() <= 8;
        ensure!(fits, "expected a quantised type, found {to}");
        self.zero_point.iter().try_for_each(|zero_point| zero_point.expect_element(to))?;
        ensure!(
            can_divide(precision),
            "expected a float of at least 16 bits as the precision, found {precision}"
        );
        try_tuned!(quantize(&x, self));

        let divisor = granularity.spread(self.scale.clone().cast(precision)?.rounded()?, &x)?;
        let steps = x.clone().cast(precision)?.rounded()?.div(divisor)?.rounded()?.widened()?;
        let mut y = if to.is_float() { steps } else { round(steps)? };
        if let Some(zero_point) = self.zero_point.clone() {
            let zero_point = granularity.spread(zero_point.cast(y.element())?, &x)?;
            y = y.add(zero_point)?;
        }
        if to.is_float() {
            return y.cast_with(to, Narrowing { saturate, ..Narrowing::DEFAULT });
        }
        // As in ONNX Runtime, NaN becomes the lowest number.
        let (lowest, highest) =
            (y.scalar(*to.int_range().start() as f64)?, y.scalar(*to.int_range().end() as f64)?);
        y.clone().greater(&lowest)?.choose(y, lowest)?.min(highest)?.cast(to)
    }
}

/// Nothing can be computed in a scale's integers or powers of two.
fn can_divide(element: Element) -> bool {
    element.is_float() && element.bits() >= 16
}

/// The number in a tensor of one element, as an `f32` of rank 0.
pub(crate) fn lone_scale(scale: Value) -> Result<Value> {
    scale.expect_one_element()?;
    scale.reshape(&[])?.cast(Element::F32)
}

/// Quantises floats that are divided by their scale already.
pub(crate) fn quantize_steps(steps: Value, zero_point: Value) -> Result<Value> {
    Quantizer::of_steps(zero_point)?.apply(steps)
}

/// The bytes, the scale and the zero point.
pub fn dynamic_quantize_linear(x: Value) -> Result<Vec<Value>> {
    x.expect_element(Element::F32)?;
    try_tuned!(dynamic_quantize(&x));
    let (x, axes) = (x.clone().detach()?, Vec::from_iter(0..x.rank()));
    let min = x.clone().fold(Fold::Min, &axes)?.min(0.0)?.reshape(&[])?;
    let range = x.clone().fold(Fold::Max, &axes)?.max(0.0)?.reshape(&[])?.sub(&min)?;
    // The spec's formula divides by zero here; ONNX Runtime takes a scale of one.
    let scale = range.clone().equal(0.0)?.choose(1.0, range.div(255.0)?)?;
    let to_byte = |y: Value| clip(y, Some(x.scalar(0.0)?), Some(x.scalar(255.0)?));
    let zero_point = round(to_byte(x.scalar(0.0)?.sub(min.div(&scale)?)?)?)?;
    let y = to_byte(round(x.clone().div(&scale)?)?.add(&zero_point)?)?;
    Ok(vec![y.cast(Element::U8)?, scale, zero_point.cast(Element::U8)?])
}
