//! DequantizeLinear. A weight stays in its codes until it is packed, or for good if it is only
//! gathered from.

use super::Granularity;
use crate::prelude::*;
use crate::value::Recipe;

pub fn dequantize_linear(
    x: Value,
    scale: Value,
    zero_point: Option<Value>,
    granularity: Granularity,
    to: Option<Element>,
) -> Result<Value> {
    let to = to.unwrap_or(scale.element());
    if !x.is_unloaded() {
        return Dequantization { codes: x, scale, zero_point, granularity, to }.compute();
    }
    zero_point
        .iter()
        .chain([&scale])
        .try_for_each(|parameter| granularity.axis_of(parameter, &x).map(drop))?;
    let weight = || {
        let (codes, scale, zero_point) =
            (x.own_handle(), scale.own_handle(), zero_point.as_ref().map(Value::own_handle));
        x.by_recipe(to, x.shape(), Dequantization { codes, scale, zero_point, granularity, to })
    };
    // The branches of an If then share one packed form. Only the first use is kept, since a scale
    // may be an input.
    let operands = (scale.identity(), zero_point.as_ref().map(Value::identity), granularity, to);
    let (first_operands, first) = x.derived((), || Ok((operands.clone(), weight())))?;
    Ok(if *first_operands == operands { first.clone() } else { weight() })
}

#[derive(Clone)]
struct Dequantization {
    codes: Value,
    scale: Value,
    zero_point: Option<Value>,
    granularity: Granularity,
    to: Element,
}

impl Dequantization {
    fn compute(self) -> Result<Value> {
        let Self { codes, scale, zero_point, granularity, to } = self;
        if to == Element::F32 && granularity.block_size == 0 {
            try_tuned!(dequantize(&codes, &scale, zero_point.as_ref()));
        }
        let mut y = codes.clone().cast(Element::F32)?;
        if let Some(zero_point) = zero_point {
            y = y.sub(granularity.spread(zero_point.cast(Element::F32)?, &codes)?)?;
        }
        y.mul(granularity.spread(scale.cast(Element::F32)?, &codes)?)?.cast(to)
    }

    fn of_slices(&self, axis: usize, indices: &[usize]) -> Result<Self> {
        let Granularity { axis: own_axis, block_size } = self.granularity;
        let cuts_blocks = block_size > 0 && self.codes.axis(own_axis) == Ok(axis);
        let taken = |parameter: &Value| match self.granularity.axis_of(parameter, &self.codes)? {
            Some(_) if cuts_blocks => parameter
                .clone()
                .take(axis, &Vec::from_iter(indices.iter().map(|index| index / block_size))),
            Some(_) if block_size > 0 => parameter.clone().take(axis, indices),
            Some(own_axis) if own_axis == axis => parameter.clone().take(0, indices),
            _ => Ok(parameter.clone()),
        };
        Ok(Self {
            codes: self.codes.clone().take(axis, indices)?,
            scale: taken(&self.scale)?,
            zero_point: self.zero_point.as_ref().map(taken).transpose()?,
            // Each slice that is taken from the blocks has a scale to itself.
            granularity: Granularity {
                axis: own_axis,
                block_size: if cuts_blocks { 1 } else { block_size },
            },
            to: self.to,
        })
    }
}

/// A weight counts as rounded already.
impl Recipe for Dequantization {
    fn whole(&self) -> Result<Value> {
        Self { codes: self.codes.loaded()?, ..self.clone() }.compute()?.rounded()
    }

    fn slices(&self, axis: usize, indices: &[usize]) -> Option<Result<Value>> {
        Some(self.of_slices(axis, indices).and_then(|slices| slices.compute()?.rounded()))
    }
}
