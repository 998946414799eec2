//! Primitives that combine the elements along axes.

use super::backend::*;
use super::{Binary, Fold, Host, fold_rows};
use crate::axes::{broadcast, checked_count, resized};
use crate::element::Kind;
use crate::prelude::*;

impl Value {
    /// Folds along `axes`, which stay with size one.
    pub(crate) fn fold(self, fold: Fold, axes: &[usize]) -> Result<Self> {
        let element = self.element();
        let shape =
            axes.iter().fold(self.shape().to_vec(), |shape, &axis| resized(&shape, axis, 1));
        if self.count() == 0 {
            return self.identity_of(fold)?.expand(&shape);
        }
        try_tuned!(fold(&self, fold, axes, &shape));
        if fold == Fold::Prod && axes.len() > 1 {
            // Axis by axis, one partial product could reach infinity and another zero, which would
            // make NaN.
            let (mut joined, kept): (Vec<_>, Vec<_>) =
                (0..self.rank()).partition(|axis| axes.contains(axis));
            joined.splice(..0, kept);
            let rows = shape.iter().product();
            let matrix = [rows, self.count() / rows];
            return self.permute(&joined)?.reshape(&matrix)?.fold(fold, &[1])?.reshape(&shape);
        }
        let folded = |x: Self| axes.iter().try_fold(x, |x, &axis| x.fold_axis(fold, axis));
        let longest = (0..self.rank()).max_by_key(|&axis| self.shape()[axis]);
        let Some(longest) = longest.filter(|_| !element.is_float() && element.bits() < 32) else {
            return folded(self.widened()?)?.cast(element);
        };
        // Narrow integers are folded as `i32`, which they should not become all at once.
        let (size, piece) =
            (self.shape()[longest], |range| folded(self.part(longest, range)?.cast(Element::I32)?));
        folded(self.in_pieces(longest, [size, self.count() / size], &piece)?)?.cast(element)
    }

    /// What folding nothing gives.
    pub(crate) fn identity_of(&self, fold: Fold) -> Result<Self> {
        let range = self.element().int_range();
        match fold {
            Fold::Sum => self.scalar(0.0),
            Fold::Prod => self.scalar(1.0),
            Fold::Max if self.kind() == Kind::Float => self.scalar(f64::NEG_INFINITY),
            Fold::Min if self.kind() == Kind::Float => self.scalar(f64::INFINITY),
            Fold::Max => self.beside(self.element(), &[], vec![*range.start() as i64]),
            Fold::Min => self.beside(self.element(), &[], vec![*range.end() as i64]),
        }
    }

    fn fold_axis(self, fold: Fold, axis: usize) -> Result<Self> {
        if self.shape()[axis] == 1 {
            return Ok(self);
        }
        let shape = resized(self.shape(), axis, 1);
        if self.host().is_some() {
            return self.fold_on_host(fold, axis, &shape);
        }
        always_tuned!([&self] => any_fold(&self, fold, axis, &shape));
        let may_overflow = match fold {
            Fold::Sum => self.is_too_wide() || self.overflow_panics(),
            Fold::Prod => !self.element().is_float(),
            Fold::Max | Fold::Min => false,
        };
        if may_overflow || self.element() == Element::U64 {
            let is_near = self.is_cheap_to_read();
            return if is_near {
                self.fold_on_host(fold, axis, &shape)
            } else {
                self.fold_by_halves(fold, axis)
            };
        }
        let operation = match (self.element().is_float(), fold) {
            (true, Fold::Sum) => Dispatch::float_sum_dim,
            (true, Fold::Prod) => Dispatch::float_prod_dim,
            (true, Fold::Max) => Dispatch::float_max_dim,
            (true, Fold::Min) => Dispatch::float_min_dim,
            (false, Fold::Sum) => Dispatch::int_sum_dim,
            (false, Fold::Prod) => Dispatch::int_prod_dim,
            (false, Fold::Max) => Dispatch::int_max_dim,
            (false, Fold::Min) => Dispatch::int_min_dim,
        };
        self.apply(&shape, |x| operation(x, axis))
    }

    fn fold_on_host(self, fold: Fold, axis: usize, shape: &[usize]) -> Result<Self> {
        let block = [self.shape()[axis], shape[axis + 1..].iter().product()];
        let elements = self.read()?;
        let mut folded = elements.pick(&vec![0; shape.iter().product()]);
        match (&*elements, &mut folded) {
            (Host::Ints(ints), Host::Ints(out)) if self.element() == Element::U64 => {
                fold_rows::<u64>(
                    fold,
                    bytemuck::cast_slice(ints),
                    block,
                    bytemuck::cast_slice_mut(out),
                );
            }
            (Host::Ints(ints), Host::Ints(out)) => fold_rows(fold, ints, block, out),
            (Host::Floats(floats), Host::Floats(out)) => fold_rows(fold, floats, block, out),
            _ => bail!("expected numbers, found strings"),
        }
        self.beside(self.element(), shape, folded)
    }

    /// Folds through the elementwise primitives, which know what a device gets wrong.
    fn fold_by_halves(self, fold: Fold, axis: usize) -> Result<Self> {
        let (size, half) = (self.shape()[axis], self.shape()[axis] / 2);
        let (low, high) =
            (self.clone().narrow(axis, 0, half)?, self.clone().narrow(axis, half, half)?);
        let pairs = match fold {
            Fold::Sum => low.binary(Binary::Add, high),
            Fold::Prod => low.binary(Binary::Mul, high),
            Fold::Max => low.max(high),
            Fold::Min => low.min(high),
        };
        Self::concat(vec![pairs?, self.narrow(axis, 2 * half, size % 2)?], axis)?
            .fold_axis(fold, axis)
    }

    /// The mean along `axes`, which stay with size one.
    pub(crate) fn mean(self, axes: &[usize]) -> Result<Self> {
        let (element, count) =
            (self.element(), axes.iter().map(|&axis| self.shape()[axis]).product::<usize>());
        let count = if element.is_float() { count } else { count.max(1) };
        self.widened()?.fold(Fold::Sum, axes)?.div(count as f64)?.cast(element)
    }

    /// The mean and the variance of floats along `axes`, which stay with size one.
    pub(crate) fn moments(self, axes: &[usize]) -> Result<[Self; 2]> {
        let (mean, count) = (
            self.clone().mean(axes)?,
            axes.iter().map(|&axis| self.shape()[axis]).product::<usize>(),
        );
        let variance = self.squared_distances(&mean, axes)?.div(count as f64)?;
        Ok([mean, variance])
    }

    fn squared_distances(self, centres: &Self, axes: &[usize]) -> Result<Self> {
        try_tuned!(squared_distances(&self, centres, axes));
        let distances = self.sub(centres)?;
        distances.clone().mul(distances)?.fold(Fold::Sum, axes)
    }

    /// The product of two stacks of matrices, whose leading axes broadcast.
    pub(crate) fn matmul(self, other: Self) -> Result<Self> {
        let (element, shape) = (self.element(), self.matmul_shape(&other)?);
        if self.count() == 0 || other.count() == 0 {
            return self.full(&shape, 0.0);
        }
        let working = match element {
            Element::U32 | Element::U64 => Element::I64,
            _ if element.is_float() || element == Element::I64 => element.widened(),
            _ => Element::I32,
        };
        self.cast(working)?.product(other.cast(working)?, &shape)?.cast(element)
    }

    fn product(self, other: Self, shape: &[usize]) -> Result<Self> {
        always_tuned!([&self, &other] => mat_mul_stacks(&self, &other, shape));
        if self.is_too_wide() {
            return self.moved_to_host()?.sum_of_outer_products(other.moved_to_host()?, shape);
        }
        let product =
            if self.element().is_float() { Dispatch::float_matmul } else { Dispatch::int_matmul };
        if let &[k, n] = other.shape() {
            // One tall product is faster than a stack of them, and so is its gradient.
            let (rows, b) = (self.count() / k, other.into_tensor()?);
            return self.reshape(&[rows, k])?.apply(&[rows, n], |a| product(a, b))?.reshape(shape);
        }
        let b = other.with_rank(shape.len())?.into_tensor()?;
        self.with_rank(shape.len())?.apply(shape, |a| product(a, b))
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
