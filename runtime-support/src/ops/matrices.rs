//! Determinants, inverses and distances.

use crate::ops::prelude::*;

/// By Gaussian elimination with partial pivoting, on all matrices at once.
pub fn det(x: Value) -> Result<Value> {
    let (element, (stack, size)) = (x.element(), squares(&x)?);
    if x.count() == 0 {
        return x.full(&stack, 1.0);
    }
    let matrices = x.reshape(&[stack.iter().product(), size, size])?;
    matrices
        .by_lanes(&[1, 2], &|matrices| determinants(matrices.widened()?)?.cast(element))?
        .reshape(&stack)
}

/// The axes of the stack, and the size of a matrix.
fn squares(x: &Value) -> Result<(Vec<usize>, usize)> {
    x.expect_float()?;
    match x.shape() {
        [stack @ .., rows, columns] if rows == columns => Ok((stack.to_vec(), *rows)),
        shape => bail!("expected square matrices, found shape {shape:?}"),
    }
}

fn determinants(mut matrices: Value) -> Result<Value> {
    if let Some(y) = fused::determinants(&matrices) {
        return matrices.new_tensor(matrices.element(), &[y.len(), 1, 1], y);
    }
    // The product may pass through values that the result's type cannot hold.
    let working =
        if Element::F64.is_on(matrices.device()) { Element::F64 } else { matrices.element() };
    let mut product = matrices.scalar(1.0)?.cast(working)?;
    for _ in 1..matrices.shape()[1] {
        let (pivot, rest) = eliminate(matrices)?;
        (product, matrices) = (product.mul(pivot.cast(working)?)?, rest);
    }
    product.mul(matrices.cast(working)?)
}

/// Splits the determinant of each matrix into a factor and the determinant of a matrix that is
/// smaller by one.
fn eliminate(matrices: Value) -> Result<(Value, Value)> {
    let size = matrices.shape()[1];
    let (swapped, best) = with_pivot_first(matrices)?;
    let block = |(row, rows), (column, columns)| {
        swapped.clone().narrow(1, row, rows)?.narrow(2, column, columns)
    };
    let (head, tail) = ((0, 1), (1, size - 1));
    let pivot = block(head, head)?;
    // Below a pivot of zero there are only zeros.
    let multiples =
        block(tail, head)?.div(pivot.clone().equal(0.0)?.choose(1.0, pivot.clone())?)?;
    let rest = block(tail, tail)?.sub(multiples.mul(block(head, tail)?)?)?;
    Ok((best.equal(0.0)?.choose(&pivot, pivot.clone().mul(-1.0)?)?, rest))
}

/// Swaps the first row of each matrix with the one that starts with the greatest magnitude, and
/// tells which that was.
fn with_pivot_first(x: Value) -> Result<(Value, Value)> {
    let firsts = abs(x.clone().narrow(2, 0, 1)?)?;
    let best = arg_extreme(ArgExtreme {
        x: firsts,
        axis: 1,
        largest: true,
        last: false,
        keep_dims: true,
    })?;
    let rows = best.vector(0..x.shape()[1])?.along(1, 3)?;
    let order =
        rows.clone().equal(0.0)?.choose(&best, rows.clone().equal(&best)?.choose(0.0, rows)?)?;
    let indices = order.expand(x.shape())?;
    Ok((gather_elements(GatherElements { x, indices, axis: 1 })?, best))
}

/// By Gauss-Jordan elimination beside the identity. Each round uses up the first column.
pub fn matrix_inverse(x: Value) -> Result<Value> {
    let (element, shape, (stack, size)) = (x.element(), x.shape().to_vec(), squares(&x)?);
    if x.count() == 0 {
        return Ok(x);
    }
    let invert = |matrices: Value| {
        let matrices = matrices.widened()?;
        if let Some(y) = fused::inverses(&matrices) {
            return matrices.new_tensor(element, matrices.shape(), y);
        }
        let identity =
            eye_like(EyeLike { x: matrices.full(&[size; 2], 0.0)?, element: None, k: 0 })?;
        let mut rows =
            Value::concat(vec![matrices.clone(), identity.expand(matrices.shape())?], 2)?;
        for done in 0..size {
            let (open, _) = with_pivot_first(rows.part(1, done..size)?)?;
            let columns = 1..2 * size - done;
            let lead = open.part(1, 0..1)?;
            let lead = lead.part(2, columns.clone())?.div(lead.part(2, 0..1)?)?;
            let reduced =
                |rows: Value| rows.part(2, columns.clone())?.sub(rows.part(2, 0..1)?.mul(&lead)?);
            let (above, below) =
                (reduced(rows.part(1, 0..done)?)?, reduced(open.part(1, 1..size - done)?)?);
            rows = Value::concat(vec![above, lead, below], 1)?;
        }
        rows.cast(element)
    };
    x.reshape(&[stack.iter().product(), size, size])?.by_lanes(&[1, 2], &invert)?.reshape(&shape)
}

/// Between each row of `a` and each of `b`. It subtracts first, since a product of far points would
/// cancel.
pub fn squared_distances(Pair { a, b }: Pair<Value>) -> Result<Value> {
    let ([rows, width], [others, _]) = (a.dims()?, b.dims()?);
    ensure!(b.shape()[1] == width, "rows of {width} do not fit the shape {:?}", b.shape());
    checked_count(&[rows, others])?;
    if let Some(y) = fused::row_distances(&a, &b) {
        return Ok(y);
    }
    a.in_pieces(0, [rows, b.count()], &|range| {
        let differences = a.part(0, range.clone())?.reshape(&[range.len(), 1, width])?.sub(&b)?;
        differences.clone().mul(differences)?.fold(Fold::Sum, &[2])?.reshape(&[range.len(), others])
    })
}
