//! Primitives that combine the elements along axes.

use super::backend::*;
use super::{Binary, Host};
use crate::axes::{broadcast, checked_count, resized};
use crate::element::Kind;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Sum,
    Prod,
    Max,
    Min,
}

impl Fold {
    /// Whether `Max` or `Min` takes `new` in place of `old`.
    fn prefers<T: PartialOrd>(self, new: T, old: T) -> bool {
        if self == Self::Max { new > old } else { new < old }
    }
}

/// Combines the `rows` of each block, which have `length` elements.
fn fold_rows<T: Copy>(elements: &[T], [rows, length]: [usize; 2], combine: impl Fn(T, T) -> T) -> Vec<T> {
    let mut folded = Vec::with_capacity(elements.len() / rows);
    for block in elements.chunks_exact(rows * length) {
        let (start, (first, others)) = (folded.len(), block.split_at(length));
        folded.extend_from_slice(first);
        for row in others.chunks_exact(length) {
            folded[start..].iter_mut().zip(row).for_each(|(so_far, &next)| *so_far = combine(*so_far, next));
        }
    }
    folded
}

impl Value {
    /// Folds along `axes`, which stay with size one.
    pub(crate) fn fold(self, fold: Fold, axes: &[usize]) -> Result<Self> {
        let element = self.element();
        let shape = axes.iter().fold(self.shape().to_vec(), |shape, &axis| resized(&shape, axis, 1));
        if self.count() == 0 {
            return self.identity_of(fold)?.expand(&shape);
        }
        try_tuned!(fold(&self, fold, axes, &shape));
        if fold == Fold::Prod && axes.len() > 1 {
            // Axis by axis, one partial product could reach infinity and another zero, which would make NaN.
            let (mut joined, kept): (Vec<_>, Vec<_>) = (0..self.rank()).partition(|axis| axes.contains(axis));
            joined.splice(..0, kept);
            let rows = shape.iter().product();
            let matrix = [rows, self.count() / rows];
            return self.permute(&joined)?.reshape(&matrix)?.fold(fold, &[1])?.reshape(&shape);
        }
        let is_narrow_int = !element.is_float() && element.bits() < 32;
        let x = self.cast(if is_narrow_int { Element::I32 } else { element.widened() })?;
        axes.iter().try_fold(x, |x, &axis| x.fold_axis(fold, axis))?.cast(element)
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
        let may_overflow = match fold {
            Fold::Sum => self.is_too_wide() || self.overflow_panics(),
            Fold::Prod => !self.element().is_float(),
            Fold::Max | Fold::Min => false,
        };
        let is_beyond_burn = may_overflow || self.element() == Element::U64;
        if self.is_on_plain_flex() || self.host().is_some() || is_beyond_burn && self.is_cheap_to_read() {
            return self.fold_on_host(fold, axis);
        }
        if is_beyond_burn {
            return self.fold_by_halves(fold, axis);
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
        let shape = resized(self.shape(), axis, 1);
        self.apply(&shape, |x| operation(x, axis))
    }

    fn fold_on_host(self, fold: Fold, axis: usize) -> Result<Self> {
        let (element, sizes) = (self.element(), [self.shape()[axis], self.shape()[axis + 1..].iter().product()]);
        let folded: Host = match (&*self.read()?, fold) {
            (Host::Ints(ints), Fold::Sum) => fold_rows(ints, sizes, i64::wrapping_add).into(),
            (Host::Ints(ints), Fold::Prod) => fold_rows(ints, sizes, i64::wrapping_mul).into(),
            (Host::Ints(ints), _) => {
                fold_rows(ints, sizes, |a, b| if fold.prefers(element.exact(b), element.exact(a)) { b } else { a })
                    .into()
            }
            (Host::Floats(floats), Fold::Sum) => fold_rows(floats, sizes, |a, b| a + b).into(),
            (Host::Floats(floats), Fold::Prod) => fold_rows(floats, sizes, |a, b| a * b).into(),
            (Host::Floats(floats), _) => {
                fold_rows(floats, sizes, |a, b| if fold.prefers(b, a) || b.is_nan() { b } else { a }).into()
            }
            (Host::Strings(_), _) => bail!("expected numbers, found strings"),
        };
        self.beside(element, &resized(self.shape(), axis, 1), folded)
    }

    /// Folds through the elementwise primitives, which know what a device gets wrong.
    fn fold_by_halves(self, fold: Fold, axis: usize) -> Result<Self> {
        let (size, half) = (self.shape()[axis], self.shape()[axis] / 2);
        let (low, high) = (self.clone().narrow(axis, 0, half)?, self.clone().narrow(axis, half, half)?);
        let pairs = match fold {
            Fold::Sum => low.binary(Binary::Add, high),
            Fold::Prod => low.binary(Binary::Mul, high),
            Fold::Max => low.max(high),
            Fold::Min => low.min(high),
        };
        Self::concat(vec![pairs?, self.narrow(axis, 2 * half, size % 2)?], axis)?.fold_axis(fold, axis)
    }

    /// The mean along `axes`, which stay with size one.
    pub(crate) fn mean(self, axes: &[usize]) -> Result<Self> {
        let (element, count) = (self.element(), axes.iter().map(|&axis| self.shape()[axis]).product::<usize>());
        let count = if element.is_float() { count } else { count.max(1) };
        self.widened()?.fold(Fold::Sum, axes)?.div(count as f64)?.cast(element)
    }

    /// The mean and the variance of floats along `axes`, which stay with size one.
    pub(crate) fn moments(self, axes: &[usize]) -> Result<[Self; 2]> {
        let (mean, count) = (self.clone().mean(axes)?, axes.iter().map(|&axis| self.shape()[axis]).product::<usize>());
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
        always_tuned!([self, other] => mat_mul_stacks(&self, &other, shape));
        if self.is_too_wide() {
            return self.moved_to_host()?.sum_of_outer_products(other.moved_to_host()?, shape);
        }
        let product = if self.element().is_float() { Dispatch::float_matmul } else { Dispatch::int_matmul };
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
        let term = |at| self.clone().narrow(columns, at, 1)?.mul(other.clone().narrow(rows, at, 1)?);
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
