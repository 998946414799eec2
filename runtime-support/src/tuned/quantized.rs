//! Quantisation and products of bytes.

use onnx_model_kernels::{self as kernels, ByteType, PackedI8Matrix, QuantizedMatrix};

use super::buffer::Buffer;
use super::epilogue::Target;
use super::linear::product_shape;
use super::view::{Dense, View, strides_in_order};
use crate::ops::Epilogue;
use crate::prelude::*;

/// A scale and a zero point that hold for a whole tensor of bytes. Flipping a signed byte's top bit, which `flip`
/// then has set, adds 128 and makes it unsigned. The zero point is flipped already.
#[derive(Clone, Copy)]
struct ByteScale {
    scale: f32,
    zero_point: u8,
    flip: u8,
}

fn flip_of(element: Element) -> Option<u8> {
    match element {
        Element::U8 => Some(0),
        Element::I8 => Some(0x80),
        _ => None,
    }
}

/// The lone zero point of bytes of the type `element`, as an unsigned byte.
fn unsigned_zero(zero_point: Option<&Value>, element: Element) -> Option<u8> {
    let zero_point = zero_point.map_or(Some(0), |zero| zero.int().ok().filter(|_| zero.element() == element))?;
    Some(zero_point as u8 ^ flip_of(element)?)
}

impl ByteScale {
    fn new(scale: &Value, zero_point: Option<&Value>, element: Element) -> Option<Self> {
        let scale = scale.float().ok().filter(|_| scale.element() == Element::F32)? as f32;
        Some(Self { scale, zero_point: unsigned_zero(zero_point, element)?, flip: flip_of(element)? })
    }
}

/// Keeps the layout, so that channels stay last between convolutions.
pub fn quantize(x: &Value, scale: &Value, zero_point: Option<&Value>, to: Element) -> Option<Value> {
    // Adding 1.5·2²³ rounds a float and leaves the integer in its lowest bits, in a form that vectorises.
    const ROUNDER: f32 = 12_582_912.0;
    let view = x.host().is_none().then(|| View::floats(x))??;
    let ByteScale { scale, zero_point, flip } = ByteScale::new(scale, zero_point, to)?;
    let (lowest, highest) = (-f32::from(zero_point), f32::from(u8::MAX - zero_point));
    let (order, mut out) = (view.order(), Buffer::new(x.count()));
    for (out, float) in out.as_mut::<u8>().iter_mut().zip(view.dense_in(&order).data()) {
        let steps = (float / scale).max(lowest).min(highest);
        *out = ((steps + ROUNDER).to_bits() as u8).wrapping_add(zero_point) ^ flip;
    }
    out.into_value(x, to, x.shape(), &strides_in_order(x.shape(), &order))
}

pub fn dequantize(x: &Value, scale: &Value, zero_point: Option<&Value>) -> Option<Value> {
    let view = (x.host().is_none() && flip_of(x.element()).is_some()).then(|| View::unaligned(x))??;
    let ByteScale { scale, zero_point, flip } = ByteScale::new(scale, zero_point, x.element())?;
    let (order, mut out) = (view.order(), Buffer::for_floats(x.shape()));
    for (out, byte) in out.as_mut::<f32>().iter_mut().zip(view.dense_in(&order).bytes()) {
        *out = (f32::from(byte ^ flip) - f32::from(zero_point)) * scale;
    }
    out.into_value(x, Element::F32, x.shape(), &strides_in_order(x.shape(), &order))
}

pub fn dynamic_quantize(x: &Value) -> Option<Vec<Value>> {
    let (input, mut out) = (View::floats(x)?.row_major(), Buffer::new(x.count()));
    let found = kernels::dynamic_quantize(input.data(), out.as_mut());
    let scale = x.scalar(found.scale.into()).ok()?;
    let zero_point = x.beside(Element::U8, &[], vec![i64::from(found.zero_point)]).ok()?;
    Some(vec![out.into_dense(x, Element::U8, x.shape())?, scale, zero_point])
}

/// Rows of unsigned bytes with one zero point, times a matrix of bytes.
struct Product<'a> {
    left: Dense<'a>,
    zero_point: u8,
    right: &'a PackedI8Matrix,
    shape: Vec<usize>,
}

/// Whether an operand has one number, or one for each of `n` columns.
fn is_per_column(operand: &Value, n: usize) -> bool {
    matches!(*operand.shape(), [] | [1]) || operand.shape() == [n]
}

fn flipped(signed: &View) -> Dense<'static> {
    let mut copy = signed.copy_in(&Vec::from_iter(0..signed.shape.len()));
    copy.as_mut::<u8>().iter_mut().for_each(|byte| *byte ^= 0x80);
    Dense::Copied(copy)
}

impl<'a> Product<'a> {
    fn new(a: &'a Value, b: &'a Value, a_zero: Option<&Value>, b_zero: Option<&Value>) -> Option<Self> {
        let byte_type = if flip_of(b.element())? == 0 { ByteType::U8 } else { ByteType::I8 };
        let ([k, n], right, left) = (b.dims().ok()?, View::unaligned(b)?, View::of(a)?);
        let shape = product_shape(a, k, n)?;
        let zero_point = unsigned_zero(a_zero, a.element())?;
        let zero_points = match b_zero {
            Some(zero) if zero.element() != b.element() || !is_per_column(zero, n) => return None,
            Some(zero) => View::unaligned(zero)?.row_major().bytes().to_vec(),
            None => vec![],
        };
        let pack =
            || Ok(PackedI8Matrix::new(right.bytes, byte_type, k, n, right.strides[0], right.strides[1], &zero_points));
        let left = if a.element() == Element::U8 { left.row_major() } else { flipped(&left) };
        Some(Self { left, zero_point, right: b.derived(zero_points.clone(), pack).ok()?, shape })
    }

    fn left(&self) -> QuantizedMatrix<'_> {
        let (data, cols) = (self.left.bytes(), self.right.rows());
        QuantizedMatrix { data, rows: data.len() / cols, cols, row_stride: cols, zero_point: self.zero_point }
    }
}

pub fn mat_mul_integer(a: &Value, b: &Value, a_zero: Option<&Value>, b_zero: Option<&Value>) -> Option<Value> {
    let product = Product::new(a, b, a_zero, b_zero)?;
    let mut out = Buffer::new(product.shape.iter().product::<usize>() * size_of::<i32>());
    kernels::matmul_i8(product.left(), product.right, out.as_mut());
    out.into_dense(a, Element::I32, &product.shape)
}

pub fn scaled_mat_mul_integer(
    a: &Value,
    b: &Value,
    a_zero: Option<&Value>,
    b_zero: Option<&Value>,
    scale: &Value,
    epilogue: &Epilogue,
) -> Option<Value> {
    let product = Product::new(a, b, a_zero, b_zero)?;
    let scales = View::floats(scale).filter(|_| is_per_column(scale, product.right.cols()))?.row_major();
    let target = Target { beside: a, shape: &product.shape, order: &Vec::from_iter(0..product.shape.len()) };
    target.compute(None, epilogue, |epilogue, out| {
        kernels::matmul_i8_scaled(product.left(), product.right, scales.data(), epilogue, out);
    })
}
