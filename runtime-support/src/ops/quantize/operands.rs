//! Codes together with what gives them their meaning.

use super::{Granularity, dequantize_linear, lone_scale};
use crate::prelude::*;

/// An operand that stands for `(codes - zero_point) * scale`.
pub struct Quantized {
    pub codes: Value,
    pub scale: Value,
    pub zero_point: Option<Value>,
}

impl Quantized {
    pub(crate) fn centred(&self) -> Centred<'_> {
        Centred::new(&self.codes, &self.zero_point)
    }

    pub(crate) fn dequantized(self, granularity: Granularity) -> Result<Value> {
        dequantize_linear(self.codes, self.scale, self.zero_point, granularity, Some(Element::F32))
    }

    /// The scales of a product of this operand, which has one, and `weights`.
    pub(crate) fn scale_with(&self, weights: &Self) -> Result<Value> {
        lone_scale(self.scale.clone())?.mul(&weights.scale)
    }
}

/// An operand that stands for `codes - zero_point`.
#[derive(Clone, Copy)]
pub(crate) struct Centred<'a> {
    pub codes: &'a Value,
    pub zero_point: Option<&'a Value>,
}

impl<'a> Centred<'a> {
    pub(crate) fn new(codes: &'a Value, zero_point: &'a Option<Value>) -> Self {
        Self { codes, zero_point: zero_point.as_ref() }
    }

    pub(crate) fn zero(self) -> Result<Value> {
        self.zero_point.map_or_else(|| self.codes.scalar(0.0), |zero| Ok(zero.clone()))
    }
}
