//! Matrix products.

use super::prelude::*;
use crate::device::limits::lacks_int_matmul;
use crate::storage::is_plain_gpu;

/// Matrices of so many rows fill the tiles of a GPU each by itself.
const TALL: usize = 64;
/// Burn may add all the terms of a product in one chain, whose error grows with its length. So a
/// product of more terms than any usual layer has is added up in segments of this many.
const SEGMENT: usize = 1 << 15;

impl Value {
    /// The product of two stacks of matrices, whose leading axes broadcast.
    pub(crate) fn matmul(self, other: Self) -> Result<Self> {
        let (element, shape) = (self.element(), self.matmul_shape(&other)?);
        if self.count() == 0 || other.count() == 0 {
            return self.full(&shape, 0.0);
        }
        let working = match element {
            Element::U32 | Element::U64 => Element::I64,
            _ if self.has_native_halves() => element,
            _ if element.is_float() || element == Element::I64 => element.widened(),
            _ => Element::I32,
        };
        self.cast(working)?.product(other.cast(working)?, &shape)?.cast(element)
    }

    fn product(self, other: Self, shape: &[usize]) -> Result<Self> {
        if are_on_cpu([&self, &other]) {
            return cpu::mat_mul_stacks(&self, &other, shape);
        }
        if self.is_too_wide() {
            return self.moved_to_host()?.sum_of_outer_products(other.moved_to_host()?, shape);
        }
        if lacks_int_matmul(&self) {
            return self.sum_of_outer_products(other, shape);
        }
        if self.shape()[self.rank() - 1] > SEGMENT {
            return self.sum_of_segments(other, shape);
        }
        if device::kernels::may_round_to_tf32(&self) {
            let [a, b] = [&self, &other].map(|it| it.clone().with_rank(shape.len()));
            if let Some(y) = device::kernels::unrounded_product(&a?, &b?, shape) {
                return Ok(y);
            }
        }
        // Burn fuses what follows into a product, unless a reshape comes between.
        let height = shape[shape.len() - 2];
        let is_tall = height >= TALL || self.count() == height * other.shape()[other.rank() - 2];
        if let &[k, n] = other.shape()
            && !(is_tall && is_plain_gpu(self.device()))
        {
            // One tall product is faster than a stack of them, and so is its gradient.
            let (rows, b) = (self.count() / k, other.into_tensor()?);
            return self
                .reshape(&[rows, k])?
                .apply(&[rows, n], |a| device::matmul(a, b))?
                .reshape(shape);
        }
        let b = other.with_rank(shape.len())?.into_tensor()?;
        self.with_rank(shape.len())?.apply(shape, |a| device::matmul(a, b))
    }

    fn sum_of_segments(self, other: Self, shape: &[usize]) -> Result<Self> {
        let depth = self.shape()[self.rank() - 1];
        let segment = |start: usize| {
            let len = SEGMENT.min(depth - start);
            let columns = self.clone().narrow(self.rank() - 1, start, len)?;
            let rows = other.clone().narrow(other.rank() - 2, start, len)?;
            columns.widened()?.product(rows.widened()?, shape)
        };
        let mut starts = (SEGMENT..depth).step_by(SEGMENT);
        starts.try_fold(segment(0)?, |sum, start| sum.add(segment(start)?))
    }

    /// A matrix product through the elementwise primitives, which keeps host values on the host.
    fn sum_of_outer_products(self, other: Self, shape: &[usize]) -> Result<Self> {
        let (columns, rows) = (self.rank() - 1, other.rank() - 2);
        let term =
            |at| self.clone().narrow(columns, at, 1)?.mul(other.clone().narrow(rows, at, 1)?);
        (0..self.shape()[columns]).try_fold(self.full(shape, 0.0)?, |sum, at| sum.add(term(at)?))
    }

    fn matmul_shape(&self, other: &Self) -> Result<Vec<usize>> {
        other.expect_element(self.element())?;
        let shape = match (self.shape(), other.shape()) {
            ([a_stack @ .., m, k], [b_stack @ .., rows, n]) if k == rows => {
                [broadcast(a_stack, b_stack)?, vec![*m, *n]]
            }
            (a, b) => bail!("cannot multiply matrices of the shapes {a:?} and {b:?}"),
        };
        let shape = shape.concat();
        checked_count(&shape)?;
        Ok(shape)
    }
}
