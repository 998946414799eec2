//! Matrix products.

use super::prelude::*;
use crate::device::limits::lacks_int_matmul;
use crate::storage::is_inference_gpu;

/// Matrices of so many rows fill the tiles of a GPU each by itself.
const TALL: usize = 64;
/// Burn may add all the terms of a product in one chain, whose error grows with its length. So a
/// product of more terms than any usual layer has is added up in segments of this many.
const SEGMENT: usize = 1 << 15;

impl Value {
    /// The product of two stacks of matrices, whose leading axes broadcast.
    pub(crate) fn matmul(self, other: Self, run: &Run) -> Result<Self> {
        let (element, shape) = (self.element(), self.matmul_shape(&other)?);
        if self.count() == 0 || other.count() == 0 {
            return self.full(&shape, 0.0, run);
        }
        let working = match element {
            Element::U32 | Element::U64 => Element::I64,
            _ if element.is_float() || element == Element::I64 => self.product_element(),
            _ => Element::I32,
        };
        self.cast(working, run)?.product(other.cast(working, run)?, &shape, run)?.cast(element, run)
    }

    fn product(self, other: Self, shape: &[usize], run: &Run) -> Result<Self> {
        if are_on_cpu([&self, &other]) {
            return cpu::mat_mul_stacks(&self, &other, shape, run);
        }
        if self.is_too_wide() {
            return self.moved_to_host(run)?.sum_of_outer_products(
                other.moved_to_host(run)?,
                shape,
                run,
            );
        }
        if lacks_int_matmul(&self) {
            return self.sum_of_outer_products(other, shape, run);
        }
        if self.shape()[self.rank() - 1] > SEGMENT {
            return self.sum_of_segments(other, shape, run);
        }
        if run.rounding().is_none() && device::kernels::may_round_to_tf32(&self) {
            let [a, b] = [&self, &other].map(|it| it.clone().with_rank(shape.len(), run));
            if let Some(y) = offer!(fused::unrounded_product(&a?, &b?, shape), run) {
                return Ok(y);
            }
        }
        // Burn fuses what follows into a product, unless a reshape comes between.
        let height = shape[shape.len() - 2];
        let is_tall = height >= TALL || self.count() == height * other.shape()[other.rank() - 2];
        if let &[k, n] = other.shape()
            && !(is_tall && is_inference_gpu(self.device()))
        {
            // One tall product is faster than a stack of them, and so is its gradient.
            let (rows, b) = (self.count() / k, other.into_tensor(run)?);
            return self
                .reshape(&[rows, k], run)?
                .apply(&[rows, n], run, |a| device::matmul(a, b))?
                .reshape(shape, run);
        }
        let b = other.with_rank(shape.len(), run)?.into_tensor(run)?;
        self.with_rank(shape.len(), run)?.apply(shape, run, |a| device::matmul(a, b))
    }

    fn sum_of_segments(self, other: Self, shape: &[usize], run: &Run) -> Result<Self> {
        let depth = self.shape()[self.rank() - 1];
        let segment = |start: usize| {
            let len = SEGMENT.min(depth - start);
            let columns = self.clone().narrow(self.rank() - 1, start, len, run)?;
            let rows = other.clone().narrow(other.rank() - 2, start, len, run)?;
            columns.widened(run)?.product(rows.widened(run)?, shape, run)
        };
        let mut starts = (SEGMENT..depth).step_by(SEGMENT);
        starts.try_fold(segment(0)?, |sum, start| sum.add(segment(start)?, run))
    }

    /// A matrix product through the elementwise primitives, which keeps host values on the host.
    fn sum_of_outer_products(self, other: Self, shape: &[usize], run: &Run) -> Result<Self> {
        let (columns, rows) = (self.rank() - 1, other.rank() - 2);
        let term = |at| {
            self.clone()
                .narrow(columns, at, 1, run)?
                .mul(other.clone().narrow(rows, at, 1, run)?, run)
        };
        (0..self.shape()[columns])
            .try_fold(self.full(shape, 0.0, run)?, |sum, at| sum.add(term(at)?, run))
    }

    fn matmul_shape(&self, other: &Self) -> Result<Dims> {
        other.expect_element(self.element())?;
        let shape = match (self.shape(), other.shape()) {
            ([a_stack @ .., m, k], [b_stack @ .., rows, n]) if k == rows => {
                joined(&[&broadcast(a_stack, b_stack)?, &[*m, *n]])
            }
            (a, b) => bail!("cannot multiply matrices of the shapes {a:?} and {b:?}"),
        };

        checked_count(&shape)?;
        Ok(shape)
    }
}
