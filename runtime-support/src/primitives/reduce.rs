//! Primitives that combine the elements along axes.

use super::prelude::*;
use crate::device::limits::overflow_panics;
use crate::storage::is_inference_gpu;

impl Value {
    /// Folds along `axes`, which stay with size one.
    pub(crate) fn fold(self, fold: Fold, axes: &[usize], run: &Run) -> Result<Self> {
        let element = self.element();
        let shape = axes
            .iter()
            .fold(Dims::from_slice(self.shape()), |shape, &axis| resized(&shape, axis, 1));
        if self.count() == 0 {
            return self.identity_of(fold, run)?.expand(&shape, run);
        }
        if let Some(y) = offer!(fused::fold(&self, fold, axes, &shape), run) {
            return Ok(y);
        }
        if fold == Fold::Prod && axes.len() > 1 {
            // Axis by axis, one partial product could reach infinity and another zero, which would
            // make NaN.
            let (mut joined, others): (Vec<_>, Vec<_>) =
                (0..self.rank()).partition(|axis| axes.contains(axis));
            joined.splice(..0, others);
            let rows = shape.iter().product();
            let matrix = [rows, self.count() / rows];
            return self
                .permute(&joined, run)?
                .reshape(&matrix, run)?
                .fold(fold, &[1], run)?
                .reshape(&shape, run);
        }
        let folded = |x: Self| axes.iter().try_fold(x, |x, &axis| x.fold_axis(fold, axis, run));
        if matches!(element, Element::U8 | Element::I8)
            && matches!(fold, Fold::Max | Fold::Min)
            && are_on_cpu([&self])
            && self.host().is_none()
            && *self.shape() != *shape
        {
            return cpu::any_fold(&self, fold, axes, &shape, run);
        }
        if element.is_float() || element.bits() >= 32 {
            return folded(self.widened(run)?)?.cast(element, run);
        }
        self.fold_in_pieces(&|piece| folded(piece.cast(Element::I32, run)?), run, &folded)?
            .cast(element, run)
    }

    /// Folds each piece with `first`, and their results with `rest`. Integers that `first` widens
    /// thus do not become wide all at once.
    fn fold_in_pieces(
        &self,
        first: &dyn Fn(Self) -> Result<Self>,
        run: &Run,
        rest: &dyn Fn(Self) -> Result<Self>,
    ) -> Result<Self> {
        let Some(longest) = (0..self.rank()).max_by_key(|&axis| self.shape()[axis]) else {
            return first(self.clone());
        };
        let size = self.shape()[longest];
        let piece = |range| first(self.part(longest, range, run)?);
        rest(self.in_pieces(longest, [size, self.count() / size.max(1)], run, &piece)?)
    }

    /// What folding nothing gives.
    pub(crate) fn identity_of(&self, fold: Fold, run: &Run) -> Result<Self> {
        let range = self.element().int_range();
        match fold {
            Fold::Sum => self.scalar(0.0, run),
            Fold::Prod => self.scalar(1.0, run),
            Fold::Max if self.kind() == Kind::Float => self.scalar(f64::NEG_INFINITY, run),
            Fold::Min if self.kind() == Kind::Float => self.scalar(f64::INFINITY, run),
            Fold::Max => self.new_tensor(self.element(), &[], vec![*range.start() as i64], run),
            Fold::Min => self.new_tensor(self.element(), &[], vec![*range.end() as i64], run),
        }
    }

    fn fold_axis(self, fold: Fold, axis: usize, run: &Run) -> Result<Self> {
        if self.shape()[axis] == 1 {
            return Ok(self);
        }
        let shape = resized(self.shape(), axis, 1);
        if self.host().is_some() {
            return self.fold_on_host(fold, axis, &shape, run);
        }
        if are_on_cpu([&self]) {
            return cpu::any_fold(&self, fold, &[axis], &shape, run);
        }
        let may_overflow = match fold {
            Fold::Sum => self.is_too_wide() || overflow_panics(&self),
            Fold::Prod => !self.element().is_float(),
            Fold::Max | Fold::Min => false,
        };
        if may_overflow || self.element() == Element::U64 {
            let is_near = self.is_cheap_to_read();
            return if is_near {
                self.fold_on_host(fold, axis, &shape, run)
            } else {
                self.fold_by_halves(fold, axis, run)
            };
        }
        self.apply(&shape, run, |x| device::fold(x, fold, axis))
    }

    fn fold_on_host(self, fold: Fold, axis: usize, shape: &[usize], run: &Run) -> Result<Self> {
        let block = [self.shape()[axis], shape[axis + 1..].iter().product()];
        let elements = self.read(run)?;
        let mut folded = elements.pick(&vec![0; shape.iter().product()])?;
        match (&*elements, &mut folded) {
            (Host::Ints(ints), Host::Ints(out)) if self.element() == Element::U64 => {
                let (ints, out) = (bytemuck::cast_slice(ints), bytemuck::cast_slice_mut(out));
                fold_rows::<u64>(fold, ints, block, out);
            }
            (Host::Ints(ints), Host::Ints(out)) => fold_rows(fold, ints, block, out),
            (Host::Floats(floats), Host::Floats(out)) => fold_rows(fold, floats, block, out),
            _ => bail!("expected numbers, found strings"),
        }
        self.new_tensor(self.element(), shape, folded, run)
    }

    /// Folds through the elementwise primitives, which know what a device gets wrong.
    fn fold_by_halves(self, fold: Fold, axis: usize, run: &Run) -> Result<Self> {
        let (size, half) = (self.shape()[axis], self.shape()[axis] / 2);
        let (low, high) =
            (self.clone().narrow(axis, 0, half, run)?, self.clone().narrow(axis, half, half, run)?);
        let pairs = match fold {
            Fold::Sum => low.binary(Binary::Add, high, run),
            Fold::Prod => low.binary(Binary::Mul, high, run),
            Fold::Max => low.max(high, run),
            Fold::Min => low.min(high, run),
        };
        Self::concat(vec![pairs?, self.narrow(axis, 2 * half, size % 2, run)?], axis, run)?
            .fold_axis(fold, axis, run)
    }

    /// The mean along `axes`, which stay with size one.
    pub(crate) fn mean(self, axes: &[usize], run: &Run) -> Result<Self> {
        let (element, count) =
            (self.element(), axes.iter().map(|&axis| self.shape()[axis]).product::<usize>());
        // There the division would be a launch of its own.
        if is_inference_gpu(self.device())
            && element.is_float()
            && self.host().is_none()
            && !self.is_too_wide()
        {
            let along = |x: Self, &axis: &usize| {
                let shape = resized(x.shape(), axis, 1);
                if *shape == *x.shape() {
                    Ok(x)
                } else {
                    x.apply(&shape, run, |x| device::mean(x, axis))
                }
            };
            return axes.iter().try_fold(self.widened(run)?, along)?.cast(element, run);
        }
        if !element.is_float() {
            return self.integer_mean(axes, count.max(1) as f64, run);
        }
        self.widened(run)?.fold(Fold::Sum, axes, run)?.div(count as f64, run)?.cast(element, run)
    }

    /// Rounded towards zero. The mean always fits the type, though the sum may not.
    fn integer_mean(self, axes: &[usize], count: f64, run: &Run) -> Result<Self> {
        let element = self.element();
        let sum = |x: Self| x.fold(Fold::Sum, axes, run);
        if element.bits() < 64 {
            let total =
                self.fold_in_pieces(&|piece| sum(piece.cast(Element::I64, run)?), run, &sum)?;
            return total.div(count, run)?.cast(element, run);
        }
        // No type is wider, so the quotients and the remainders are added up apart.
        let quotients = self.clone().div(count, run)?;
        let remainders = sum(self.sub(quotients.clone().mul(count, run)?, run)?)?;
        let carry = remainders.clone().div(count, run)?;
        let remainder = remainders.sub(carry.clone().mul(count, run)?, run)?;
        let whole = sum(quotients)?.add(carry, run)?;
        // A last remainder of the other sign takes the mean one step towards zero.
        let sign = |x: &Self| {
            x.clone()
                .greater(0.0, run)?
                .cast(element, run)?
                .sub(x.clone().less(0.0, run)?.cast(element, run)?, run)
        };
        let step = sign(&remainder)?;
        let is_opposed = sign(&whole)?.add(&step, run)?.equal(0.0, run)?;
        is_opposed.choose(whole.clone().add(step, run)?, whole, run)
    }

    /// The mean and the variance of floats along `axes`, which stay with size one.
    pub(crate) fn moments(self, axes: &[usize], run: &Run) -> Result<[Self; 2]> {
        let count: usize = axes.iter().map(|&axis| self.shape()[axis]).product();
        let mean = self.clone().mean(axes, run)?;
        let variance = self.squared_distances(&mean, axes, run)?.div(count as f64, run)?;
        Ok([mean, variance])
    }

    fn squared_distances(self, centres: &Self, axes: &[usize], run: &Run) -> Result<Self> {
        if let Some(y) = offer!(fused::squared_distances(&self, centres, axes), run) {
            return Ok(y);
        }
        let distances = self.sub(centres, run)?;
        distances.clone().mul(distances, run)?.fold(Fold::Sum, axes, run)
    }
}
