//! Matrix products.

use alloc::sync::Arc;

use bytemuck::cast_slice_mut;
use onnx_model_kernels::{LeftKind, Matrix, PackedMatrix, Wide};
use onnx_model_ops::Epilogue;

use super::epilogue::Target;
use super::originals::set_aside;
use super::packing::{free_file_bytes, pack_from, packed_matrix, rounding_of};
use super::prelude::*;
use crate::run::Once;

/// A matrix as the right operand of a product: exact or rounded, and as it is or transposed.
#[derive(Default)]
struct PackedRight([[Once<Arc<PackedMatrix>>; 2]; 2]);

/// A matrix of wider numbers as such an operand.
struct RowMajor(Buffer);

/// The shape of `a` times a matrix of `k` rows and `n` columns.
pub(super) fn product_shape(a: &Value, k: usize, n: usize) -> Offer<Dims> {
    require(a.shape().last() == Some(&k), MISFIT)?;
    let shape = resized(a.shape(), a.rank() - 1, n);
    checked_count(&shape)?;
    Ok(shape)
}

/// The rows and the columns of a product's right operand, and which of its axes has the columns.
pub(super) fn matrix_sizes(b: &Value, is_transposed: bool) -> Offer<([usize; 2], usize)> {
    match *b.shape() {
        [n, k] if is_transposed => Ok(([k, n], 0)),
        [k, n] => Ok(([k, n], 1)),
        _ => Err(Declined("the right operand is not one matrix")),
    }
}

/// Rows of any number of axes times one matrix, which stays packed for as long as it lives.
pub fn mat_mul_by_matrix(
    a: &Value,
    b: &Value,
    transposes_b: bool,
    epilogue: &mut Epilogue<Value>,
    run: &Run,
) -> Offer<Value> {
    let left = View::floats(a, run)?;
    let ([k, n], across) = matrix_sizes(b, transposes_b)?;
    require(b.element() == Element::F32, "the right operand is not f32")?;
    let rounding = rounding_of(b, run).map(|rounding| (rounding, LeftKind::Rows));
    let pack = |right: View, run: &Run| {
        let View { bytes, strides, .. } = right;
        Ok(packed_matrix(bytes, [k, n], [strides[1 - across], strides[across]], rounding, run))
    };
    let make = |run: &Run| {
        let packed = Arc::new(pack_from(b, run, pack)?);
        if packed.is_rounded() {
            set_aside(b, run);
            return Ok(packed);
        }
        let shared = packed.clone();
        free_file_bytes(b, across, move |column, out| {
            shared.unpack_column(column, cast_slice_mut(out))
        });
        Ok(packed)
    };
    let packed = b.attachments().get::<PackedRight>().0[usize::from(rounding.is_some())]
        [usize::from(transposes_b)]
    .get_or_make(run, make)?;
    if packed.is_rounded() {
        run.note("rounded_weights", None);
    }
    multiply_rows(a, &left, [k, n], epilogue, run, |left, epilogue, out| {
        kernels::matmul_packed(left, packed, epilogue, out, run.kernels());
    })
}

/// Runs a kernel that multiplies the rows of `a`, which `view` shows, by a matrix of `k` rows and
/// `n` columns.
pub(super) fn multiply_rows(
    a: &Value,
    view: &View,
    [k, n]: [usize; 2],
    epilogue: &mut Epilogue<Value>,
    run: &Run,
    kernel: impl FnOnce(Matrix, &kernels::Epilogue, &mut [f32]),
) -> Offer<Value> {
    let shape = product_shape(a, k, n)?;
    let rows = view.count() / k;
    let copy;
    let left = match view.strides_as(&[rows, k]).as_deref() {
        Some(&[row_stride, col_stride]) => {
            Matrix { data: view.data(), rows, cols: k, row_stride, col_stride }
        }
        _ => {
            copy = view.row_major(run)?;
            Matrix::new(copy.data(), rows, k)
        }
    };
    let target = Target { like: a, shape: &shape, order: &all_axes(shape.len()) };
    target.compute(None, epilogue, run, |epilogue, out| kernel(left, epilogue, out))
}

pub fn mat_mul_stacks(a: &Value, b: &Value, shape: &[usize], run: &Run) -> Result<Value> {
    if a.element() != Element::F32 {
        return wide_stacks(a, b, shape, run);
    }
    let left = View::of_numbers(a, run)?;
    let right = View::of_numbers(b, run)?;
    let stack = shape.len() - 2;
    let mut out = Buffer::for_floats(shape, run)?;
    kernels::matmul(
        &shape[..stack],
        first_matrix(&left),
        &left.broadcast_strides(shape.len())[..stack],
        first_matrix(&right),
        &right.broadcast_strides(shape.len())[..stack],
        out.as_mut(),
        run.kernels(),
    );
    Ok(out.into_dense(a, Element::F32, shape))
}

/// The product of two stacks of `f64`, `i64` or `i32`.
fn wide_stacks(a: &Value, b: &Value, shape: &[usize], run: &Run) -> Result<Value> {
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
        let strides = broadcast_strides(x.shape(), &strides_of(x.shape()), shape.len());
        offsets(0, (0..stack).map(|axis| (shape[axis], (strides[axis] * size) as isize)))
    };
    let [left_len, right_len, out_len] = [m * k, k * n, m * n].map(|count| count * size);
    let left = View::of_numbers(a, run)?.row_major(run)?;
    let (view, order) = (View::of_numbers(b, run)?, all_axes(b.rank()));
    // Gemm's weight is often transposed, and is then copied only once.
    let right = if view.is_dense_in(&order) {
        view.bytes
    } else {
        b.prepared(run, |run| view.copy_in(&order, run).map(RowMajor))?.0.bytes()
    };
    let mut out = Buffer::for_elements(size, shape, run)?;
    for ((out, i), j) in out.as_mut().chunks_exact_mut(out_len).zip(starts(a)).zip(starts(b)) {
        let (left, right) = (&left.bytes()[i..][..left_len], &right[j..][..right_len]);
        kernels::matmul_wide(number, left, right, [m, k, n], out, run.kernels());
    }
    Ok(out.into_dense(a, a.element(), shape))
}

fn first_matrix<'a>(view: &View<'a>) -> Matrix<'a> {
    let last_two = |list: &[usize]| [list[list.len() - 2], list[list.len() - 1]];
    let ([rows, cols], [row_stride, col_stride]) = (last_two(view.shape), last_two(&view.strides));
    Matrix { data: view.data(), rows, cols, row_stride, col_stride }
}
