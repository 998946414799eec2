//! Matrix products.

use alloc::sync::Arc;

use bytemuck::cast_slice_mut;
use onnx_model_kernels::{Matrix, PackedMatrix, Wide};
use onnx_model_ops::Epilogue;

use super::epilogue::Target;
use super::packing::{free_file_bytes, pack_from};
use super::prelude::*;
use crate::run::Once;

/// A matrix as the right operand of a product: as it is, and transposed.
#[derive(Default)]
struct PackedRight([Once<Arc<PackedMatrix>>; 2]);

/// A matrix of wider numbers as such an operand.
struct RowMajor(Buffer);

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
    epilogue: &mut Epilogue<Value>,
    run: &Run,
) -> Option<Value> {
    let (left, sizes) =
        (View::floats(a, run)?, b.dims::<2>().ok().filter(|_| b.element() == Element::F32)?);
    let (down, across) = if transposes_b { (1, 0) } else { (0, 1) };
    let (k, n) = (sizes[down], sizes[across]);
    let pack = |right: View, run: &Run| {
        PackedMatrix::new(
            right.bytes,
            k,
            n,
            right.strides[down],
            right.strides[across],
            run.kernels(),
        )
    };
    let make = |run: &Run| {
        let packed = Arc::new(pack_from(b, run, pack)?);
        let shared = packed.clone();
        free_file_bytes(b, across, move |column, out| {
            shared.unpack_column(column, cast_slice_mut(out))
        });
        Ok(packed)
    };
    let packed = b.attachments().get::<PackedRight>().0[usize::from(transposes_b)]
        .get_or_make(run, make)
        .ok()?;
    multiply_rows(a, &left, [k, n], epilogue, run, |left, epilogue, out| {
        run.note("mat_mul_by_matrix", None);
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
) -> Option<Value> {
    let (shape, rows) = (product_shape(a, k, n)?, view.count() / k);
    let copy;
    let left = match view.strides_as(&[rows, k]).as_deref() {
        Some(&[row_stride, col_stride]) => {
            Matrix { data: view.data(), rows, cols: k, row_stride, col_stride }
        }
        _ => {
            copy = view.row_major(run);
            Matrix::new(copy.data(), rows, k)
        }
    };
    let target = Target { like: a, shape: &shape, order: &Vec::from_iter(0..shape.len()) };
    target.compute(None, epilogue, run, |epilogue, out| kernel(left, epilogue, out))
}

pub fn mat_mul_stacks(a: &Value, b: &Value, shape: &[usize], run: &Run) -> Result<Value> {
    if a.element() != Element::F32 {
        return wide_stacks(a, b, shape, run);
    }
    let (left, right) = (View::of_numbers(a, run)?, View::of_numbers(b, run)?);
    let (rank, stack) = (shape.len(), shape.len() - 2);
    let (left_strides, right_strides) =
        (left.broadcast_strides(rank), right.broadcast_strides(rank));
    let mut out = Buffer::for_floats(shape, run);
    let (left, right) = (first_matrix(&left), first_matrix(&right));
    let (left_steps, right_steps) = (&left_strides[..stack], &right_strides[..stack]);
    kernels::matmul(
        &shape[..stack],
        left,
        left_steps,
        right,
        right_steps,
        out.as_mut(),
        run.kernels(),
    );
    out.into_numbers(a, Element::F32, shape, &strides_of(shape))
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
    let left = View::of_numbers(a, run)?.row_major(run);
    let (view, order) = (View::of_numbers(b, run)?, Vec::from_iter(0..b.rank()));
    // Gemm's weight is often transposed, and is then copied only once.
    let right = if view.is_dense_in(&order) {
        view.bytes
    } else {
        b.prepared(run, |run| Ok(RowMajor(view.copy_in(&order, run))))?.0.bytes()
    };
    let mut out = Buffer::new(shape.iter().product::<usize>() * size, run);
    for ((out, i), j) in out.as_mut().chunks_exact_mut(out_len).zip(starts(a)).zip(starts(b)) {
        let (left, right) = (&left.bytes()[i..][..left_len], &right[j..][..right_len]);
        kernels::matmul_wide(number, left, right, [m, k, n], out, run.kernels());
    }
    out.into_numbers(a, a.element(), shape, &strides_of(shape))
}

fn first_matrix<'a>(view: &View<'a>) -> Matrix<'a> {
    let last_two = |list: &[usize]| [list[list.len() - 2], list[list.len() - 1]];
    let ([rows, cols], [row_stride, col_stride]) = (last_two(view.shape), last_two(&view.strides));
    Matrix { data: view.data(), rows, cols, row_stride, col_stride }
}
