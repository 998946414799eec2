//! Matrix products.

use alloc::sync::Arc;

use bytemuck::cast_slice_mut;
use onnx_model_kernels::{self as kernels, Matrix, PackedMatrix, Wide};

use super::buffer::Buffer;
use super::epilogue::Target;
use super::packing::{give_way, pack_from};
use super::view::View;
use crate::axes::{checked_count, offsets, resized, stretched_strides, strides_of};
use crate::ops::Epilogue;
use crate::prelude::*;

/// The shape of `a` times a matrix of `k` rows and `n` columns.
pub(super) fn product_shape(a: &Value, k: usize, n: usize) -> Option<Vec<usize>> {
    let shape = (a.shape().last() == Some(&k)).then(|| resized(a.shape(), a.rank() - 1, n))?;
    checked_count(&shape).ok().map(|_| shape)
}

/// Rows of any number of axes times one matrix, which stays packed for as long as it lives.
pub fn mat_mul_by_matrix(
    a: &Value,
    b: &Value,
    transposes_b: bool,
    epilogue: &Epilogue,
) -> Option<Value> {
    let (left, sizes) =
        (View::floats(a)?, b.dims::<2>().ok().filter(|_| b.element() == Element::F32)?);
    let (down, across) = if transposes_b { (1, 0) } else { (0, 1) };
    let (k, n) = (sizes[down], sizes[across]);
    let pack = |right: View| {
        PackedMatrix::new(right.bytes, k, n, right.strides[down], right.strides[across])
    };
    let make = || {
        let packed = Arc::new(pack_from(b, pack)?);
        let kept = packed.clone();
        give_way(b, across, move |column, out| kept.unpack_column(column, cast_slice_mut(out)));
        Ok(packed)
    };
    let packed = b.derived(transposes_b, make).ok()?;
    multiply_rows(a, &left, [k, n], epilogue, |left, epilogue, out| {
        kernels::matmul_packed(left, packed, epilogue, out)
    })
}

/// Runs a kernel that multiplies the rows of `a`, which `view` shows, by a matrix of `k` rows and
/// `n` columns.
pub(super) fn multiply_rows(
    a: &Value,
    view: &View,
    [k, n]: [usize; 2],
    epilogue: &Epilogue,
    kernel: impl FnOnce(Matrix, &kernels::Epilogue, &mut [f32]),
) -> Option<Value> {
    let (shape, rows) = (product_shape(a, k, n)?, view.count() / k);
    let copy;
    let left = match view.strides_as(&[rows, k]) {
        Some(strides) => Matrix {
            data: view.data(),
            rows,
            cols: k,
            row_stride: strides[0],
            col_stride: strides[1],
        },
        None => {
            copy = view.row_major();
            Matrix::new(copy.data(), rows, k)
        }
    };
    let target = Target { beside: a, shape: &shape, order: &Vec::from_iter(0..shape.len()) };
    target.compute(None, epilogue, |epilogue, out| kernel(left, epilogue, out))
}

pub fn mat_mul_stacks(a: &Value, b: &Value, shape: &[usize]) -> Result<Value> {
    if a.element() != Element::F32 {
        return wide_stacks(a, b, shape);
    }
    let (left, right) = (View::of_numbers(a)?, View::of_numbers(b)?);
    let (rank, stack) = (shape.len(), shape.len() - 2);
    let (left_strides, right_strides) = (left.stretched(rank), right.stretched(rank));
    let mut out = Buffer::for_floats(shape);
    let (left, right) = (first_matrix(&left), first_matrix(&right));
    kernels::matmul(
        &shape[..stack],
        left,
        &left_strides[..stack],
        right,
        &right_strides[..stack],
        out.as_mut(),
    );
    out.into_numbers(a, Element::F32, shape, &strides_of(shape))
}

/// The product of two stacks of `f64`, `i64` or `i32`.
fn wide_stacks(a: &Value, b: &Value, shape: &[usize]) -> Result<Value> {
    let (number, size) = match a.element() {
        Element::F64 => (Wide::F64, 8),
        Element::I64 => (Wide::I64, 8),
        _ => (Wide::I32, 4),
    };
    let (k, n) = (a.shape()[a.rank() - 1], shape[shape.len() - 1]);
    // One tall product is faster than a stack of them.
    let (stack, m) =
        if b.rank() == 2 { (0, a.count() / k) } else { (shape.len() - 2, shape[shape.len() - 2]) };
    let starts = |x: &Value| {
        let strides = stretched_strides(x.shape(), &strides_of(x.shape()), shape.len());
        offsets(0, (0..stack).map(|axis| (shape[axis], (strides[axis] * size) as isize)))
    };
    let [left_len, right_len, out_len] = [m * k, k * n, m * n].map(|count| count * size);
    let left = View::of_numbers(a)?.row_major();
    let (view, order) = (View::of_numbers(b)?, Vec::from_iter(0..b.rank()));
    // Gemm's weight is often transposed, and is then copied only once.
    let right = if view.is_dense_in(&order) {
        view.bytes
    } else {
        b.derived("rows", || Ok(view.copy_in(&order)))?.bytes()
    };
    let mut out = Buffer::new(shape.iter().product::<usize>() * size);
    for ((out, i), j) in out.as_mut().chunks_exact_mut(out_len).zip(starts(a)).zip(starts(b)) {
        kernels::matmul_wide(
            number,
            &left.bytes()[i..][..left_len],
            &right[j..][..right_len],
            [m, k, n],
            out,
        );
    }
    out.into_numbers(a, a.element(), shape, &strides_of(shape))
}

fn first_matrix<'a>(view: &View<'a>) -> Matrix<'a> {
    let (shape, strides) =
        (&view.shape[view.shape.len() - 2..], &view.strides[view.shape.len() - 2..]);
    Matrix {
        data: view.data(),
        rows: shape[0],
        cols: shape[1],
        row_stride: strides[0],
        col_stride: strides[1],
    }
}
