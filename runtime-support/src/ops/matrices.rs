//! Determinants, inverses and distances.

use crate::ops::prelude::*;

/// By Gaussian elimination with partial pivoting, on all matrices at once.
pub fn det(x: Value, run: &Run) -> Result<Value> {
    let (element, (stack, size)) = (x.element(), squares(&x)?);
    if x.count() == 0 {
        return x.full(&stack, 1.0, run);
    }
    let matrices = x.reshape(&[stack.iter().product(), size, size], run)?;
    matrices
        .by_lanes(&[1, 2], run, &|matrices| {
            determinants(matrices.widened(run)?, run)?.cast(element, run)
        })?
        .reshape(&stack, run)
}

/// The axes of the stack, and the size of a matrix.
fn squares(x: &Value) -> Result<(Vec<usize>, usize)> {
    x.expect_float()?;
    match x.shape() {
        [stack @ .., rows, columns] if rows == columns => Ok((stack.to_vec(), *rows)),
        shape => bail!("expected square matrices, found shape {shape:?}"),
    }
}

fn determinants(mut matrices: Value, run: &Run) -> Result<Value> {
    if let Some(y) = offer!(fused::determinants(&matrices), run) {
        return matrices.new_tensor(matrices.element(), &[y.len(), 1, 1], y, run);
    }
    // The product may pass through values that the result's type cannot hold.
    let working = matrices.widest_float();
    let mut product = matrices.scalar(1.0, run)?.cast(working, run)?;
    for _ in 1..matrices.shape()[1] {
        let (pivot, rest) = eliminate(matrices, run)?;
        (product, matrices) = (product.mul(pivot.cast(working, run)?, run)?, rest);
    }
    product.mul(matrices.cast(working, run)?, run)
}

/// Splits the determinant of each matrix into a factor and the determinant of a matrix that is
/// smaller by one.
fn eliminate(matrices: Value, run: &Run) -> Result<(Value, Value)> {
    let size = matrices.shape()[1];
    let (swapped, best) = with_pivot_first(matrices, run)?;
    let block = |(row, rows), (column, columns)| {
        swapped.clone().narrow(1, row, rows, run)?.narrow(2, column, columns, run)
    };
    let (head, tail) = ((0, 1), (1, size - 1));
    let pivot = block(head, head)?;
    // Below a pivot of zero there are only zeros.
    let multiples = block(tail, head)?
        .div(pivot.clone().equal(0.0, run)?.choose(1.0, pivot.clone(), run)?, run)?;
    let rest = block(tail, tail)?.sub(multiples.mul(block(head, tail)?, run)?, run)?;
    Ok((best.equal(0.0, run)?.choose(&pivot, pivot.clone().mul(-1.0, run)?, run)?, rest))
}

/// Swaps the first row of each matrix with the one that starts with the greatest magnitude, and
/// tells which that was.
fn with_pivot_first(x: Value, run: &Run) -> Result<(Value, Value)> {
    let firsts = abs(x.clone().narrow(2, 0, 1, run)?, run)?;
    let best = arg_extreme(
        ArgExtreme { x: firsts, axis: 1, largest: true, last: false, keep_dims: true },
        run,
    )?;
    let rows = best.vector(0..x.shape()[1], run)?.along(1, 3, run)?;
    let order = rows.clone().equal(0.0, run)?.choose(
        &best,
        rows.clone().equal(&best, run)?.choose(0.0, rows, run)?,
        run,
    )?;
    let indices = order.expand(x.shape(), run)?;
    Ok((gather_elements(GatherElements { x, indices, axis: 1 }, run)?, best))
}

/// By Gauss-Jordan elimination beside the identity. Each round uses up the first column.
pub fn matrix_inverse(x: Value, run: &Run) -> Result<Value> {
    let (element, shape, (stack, size)) = (x.element(), x.shape().to_vec(), squares(&x)?);
    if x.count() == 0 {
        return Ok(x);
    }
    let invert = |matrices: Value| {
        let matrices = matrices.widened(run)?;
        if let Some(y) = offer!(fused::inverses(&matrices), run) {
            return matrices.new_tensor(element, matrices.shape(), y, run);
        }
        let identity = eye_like(
            EyeLike { x: matrices.full(&[size; 2], 0.0, run)?, element: None, k: 0 },
            run,
        )?;
        let mut rows =
            Value::concat(vec![matrices.clone(), identity.expand(matrices.shape(), run)?], 2, run)?;
        for done in 0..size {
            let (open, _) = with_pivot_first(rows.part(1, done..size, run)?, run)?;
            let columns = 1..2 * size - done;
            let lead = open.part(1, 0..1, run)?;
            let lead = lead.part(2, columns.clone(), run)?.div(lead.part(2, 0..1, run)?, run)?;
            let reduced = |rows: Value| {
                rows.part(2, columns.clone(), run)?
                    .sub(rows.part(2, 0..1, run)?.mul(&lead, run)?, run)
            };
            let (above, below) = (
                reduced(rows.part(1, 0..done, run)?)?,
                reduced(open.part(1, 1..size - done, run)?)?,
            );
            rows = Value::concat(vec![above, lead, below], 1, run)?;
        }
        rows.cast(element, run)
    };
    x.reshape(&[stack.iter().product(), size, size], run)?
        .by_lanes(&[1, 2], run, &invert)?
        .reshape(&shape, run)
}

/// Between each row of `a` and each of `b`. It subtracts first, since a product of far points would
/// cancel.
pub fn squared_distances(Pair { a, b }: Pair<Value>, run: &Run) -> Result<Value> {
    let ([rows, width], [others, _]) = (a.dims()?, b.dims()?);
    ensure!(b.shape()[1] == width, "rows of {width} do not fit the shape {:?}", b.shape());
    checked_count(&[rows, others])?;
    if let Some(y) = offer!(fused::row_distances(&a, &b), run) {
        return Ok(y);
    }
    a.in_pieces(0, [rows, b.count()], run, &|range| {
        let differences =
            a.part(0, range.clone(), run)?.reshape(&[range.len(), 1, width], run)?.sub(&b, run)?;
        differences
            .clone()
            .mul(differences, run)?
            .fold(Fold::Sum, &[2], run)?
            .reshape(&[range.len(), others], run)
    })
}
