//! Quantisation and products of bytes.

use onnx_model_kernels::{self as kernels, ByteType, PackedI8Matrix, QuantizedMatrix};

use super::buffer::Buffer;
use super::epilogue::Target;
use super::linear::product_shape;
use super::view::{Dense, View};
use crate::ops::Epilogue;
use crate::prelude::*;

pub fn dynamic_quantize(x: &Value) -> Option<Vec<Value>> {
    let (input, mut out) = (View::floats(x)?.row_major(), Buffer::new(x.count()));
    let found = kernels::dynamic_quantize(input.data(), out.as_mut());
    let scale = x.scalar(found.scale.into()).ok()?;
    let zero_point = x.beside(Element::U8, &[], vec![i64::from(found.zero_point)]).ok()?;
    Some(vec![out.into_dense(x, Element::U8, x.shape())?, scale, zero_point])
}

/// Rows of `u8` with one zero point, times a matrix of bytes.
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

impl<'a> Product<'a> {
    fn new(a: &'a Value, b: &'a Value, a_zero: Option<&Value>, b_zero: Option<&Value>) -> Option<Self> {
        let byte_type = match (a.element(), b.element()) {
            (Element::U8, Element::I8) => ByteType::I8,
            (Element::U8, Element::U8) => ByteType::U8,
            _ => return None,
        };
        let ([k, n], right, left) = (b.dims().ok()?, View::unaligned(b)?, View::of(a)?);
        let shape = product_shape(a, k, n)?;
        let zero_point =
            a_zero.map_or(Some(0), |zero| zero.int().ok().filter(|_| zero.element() == Element::U8))? as u8;
        let zero_points = match b_zero {
            Some(zero) if zero.element() != b.element() || !is_per_column(zero, n) => return None,
            Some(zero) => View::unaligned(zero)?.row_major().bytes().to_vec(),
            None => vec![],
        };
        let pack =
            || Ok(PackedI8Matrix::new(right.bytes, byte_type, k, n, right.strides[0], right.strides[1], &zero_points));
        Some(Self { left: left.row_major(), zero_point, right: b.derived(zero_points.clone(), pack).ok()?, shape })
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
