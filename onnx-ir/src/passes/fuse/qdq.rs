//! The QDQ format, in which DequantizeLinear and QuantizeLinear around a float operator stand for
//! an integer one.
//!
//! No group absorbs a DequantizeLinear, since several operators may share it. It goes when all have
//! fused.

use onnx_model_ops::*;

use super::fusion::Group;
use crate::fact::axis_index;
use crate::{Call, ValueId};

pub fn conv(call: &Call, group: &mut Group) -> Option<Call> {
    let Call::Conv(Conv { x, layer }) = call else { return None };
    let x = quantized(group, *x, None)?;
    let ConvLayer { weight, bias, window, groups, epilogue } = layer.clone();
    group.fact_of(weight).rank().filter(|rank| matches!(rank, 3 | 4))?;
    let weight = quantized(group, weight, Some(0))?;
    Some(QuantizedConv { x, weight, bias, window, groups, epilogue, to: None }.into())
}

pub fn mat_mul(call: &Call, group: &mut Group) -> Option<Call> {
    let is_matrix = |id: &ValueId| group.fact_of(*id).rank() == Some(2);
    let (a, b, c, transposes_b, epilogue) = match call {
        Call::MatMul(MatMul { a, b, epilogue }) if is_matrix(b) => (a, b, None, false, epilogue),
        Call::Gemm(Gemm { a, b, c, alpha: 1.0, beta: 1.0, trans_a: false, trans_b, epilogue })
            if is_matrix(a) && is_matrix(b) =>
        {
            (a, b, *c, *trans_b, epilogue)
        }
        _ => return None,
    };
    let (a, b) = (quantized(group, *a, None)?, quantized(group, *b, Some((!transposes_b).into()))?);
    Some(QuantizedMatMul { a, b, c, transposes_b, epilogue: epilogue.clone(), to: None }.into())
}

/// The QuantizeLinear after one of the two above.
pub fn output(call: &Call, group: &mut Group) -> Option<Call> {
    let Call::QuantizeLinear(QuantizeLinear { x, to }) = call else { return None };
    let mut product = group.absorb(*x)?.clone();
    let earlier = match &mut product {
        Call::QuantizedConv(conv) => conv.to.replace(to.clone()),
        Call::QuantizedMatMul(product) => product.to.replace(to.clone()),
        _ => return None,
    };
    earlier.is_none().then_some(product)
}

pub fn elementwise(call: &Call, group: &mut Group) -> Option<Call> {
    let Call::QuantizeLinear(QuantizeLinear { x, to }) = call else { return None };
    let (x, activation) = match group.producer(*x)? {
        &Call::Activate(Activate { x: inner, activation }) => {
            group.absorb(*x).map(|_| (inner, activation))?
        }
        _ => (*x, Activation::None),
    };
    let (x, combine) = match *group.producer(x)? {
        Call::Add(Pair { a, b }) => {
            group.absorb(x).and(Some((a, Combine::Add { other: quantized(group, b, None)? })))?
        }
        Call::Mul(Pair { a, b }) => {
            group.absorb(x).and(Some((a, Combine::Mul { other: quantized(group, b, None)? })))?
        }
        _ => (x, Combine::None),
    };
    Some(Requantize { x: quantized(group, x, None)?, combine, activation, to: to.clone() }.into())
}

pub fn max_pool(call: &Call, group: &mut Group) -> Option<Call> {
    let Call::QuantizeLinear(QuantizeLinear { x, to }) = call else { return None };
    let Call::MaxPool(MaxPool { x, window }) = group.absorb(*x)? else { return None };
    let x = quantized(group, *x, None)?;
    Some(QuantizedMaxPool { x, window: window.clone(), to: to.clone() }.into())
}

/// The bytes behind a value of `f32`, if they have one scale, or one along `axis`.
fn quantized(group: &Group, id: ValueId, axis: Option<usize>) -> Option<Quantized<ValueId>> {
    // The fact of the value says what `to` does.
    let Call::DequantizeLinear(DequantizeLinear { x, granularity, to: _ }) = group.producer(id)?
    else {
        return None;
    };
    let &Granularity { axis: own_axis, block_size: 0 } = granularity else { return None };
    let (&Quantized { codes, scale, zero_point }, fact) = (x, |id| group.fact_of(id));
    let is_lone = |id| matches!(fact(id).sizes().as_deref(), Some([] | [1]));
    let own_axis = fact(codes).rank().and_then(|rank| axis_index(own_axis, rank));
    let fits = matches!(fact(codes).element?, Element::U8 | Element::I8)
        && [fact(id).element?, fact(scale).element?] == [Element::F32; 2]
        && (is_lone(scale) && zero_point.is_none_or(is_lone) || axis.is_some() && axis == own_axis);
    fits.then(|| x.clone())
}
