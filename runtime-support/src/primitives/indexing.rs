//! Primitives that read or write the elements at given indices.

use burn::backend::DispatchTensor;

use super::faults;
use super::prelude::*;
use crate::axes::{self, offsets, resized, strides_of};

impl Value {
    /// Takes the slices at `indices` along an axis. They must be in range.
    pub(crate) fn take(self, axis: usize, indices: &[usize], run: &Run) -> Result<Self> {
        let shape = resized(self.shape(), axis, indices.len());
        if axes::checked_count(&shape)? == 0 {
            return self.empty(&shape, run);
        }
        if let Some(host) = self.host_for(&shape) {
            let (size, inner) = (self.shape()[axis], shape[axis + 1..].iter().product::<usize>());
            let rows = (0..shape[..axis].iter().product())
                .flat_map(|outer| indices.iter().map(move |at| outer * size + at));
            let picked: Vec<_> = rows.flat_map(|row| row * inner..(row + 1) * inner).collect();
            return self.new_tensor(self.element(), &shape, host.pick(&picked)?, run);
        }
        if let Storage::Deferred(recipe) = self.storage()
            && let Some(slices) = recipe.slices(axis, indices, run)
        {
            return slices;
        }
        // A weight is not loaded whole for one of its rows.
        if let &[only] = indices
            && (self.is_computed() || !are_on_cpu([&self]))
        {
            return self.narrow(axis, only, 1, run);
        }
        if are_on_cpu([&self]) {
            return cpu::take_rows(&self, axis, indices, &shape, run);
        }
        let indices = self.vector(indices.iter().copied(), run)?;
        self.take_on_device(axis, indices, run)
    }

    /// Takes slices by ONNX's indices, which may count from the back. The result has one axis for
    /// all of them.
    pub(crate) fn select(self, axis: usize, indices: Self, run: &Run) -> Result<Self> {
        let (size, count) = (self.shape()[axis], indices.count());
        if indices.is_cheap_to_read() || !self.fits_device() {
            return self.take(axis, &indices.checked_indices(size, run)?, run);
        }
        self.take_on_device(
            axis,
            indices.reshape(&[count], run)?.counted_from_front(size, run)?,
            run,
        )
    }

    /// The same by integers that are known to be in range, and not negative.
    pub(crate) fn select_in_range(self, axis: usize, indices: Self, run: &Run) -> Result<Self> {
        if indices.is_cheap_to_read() || !self.fits_device() {
            return self.select(axis, indices, run);
        }
        let count = indices.count();
        self.take_on_device(axis, indices.reshape(&[count], run)?.cast(Element::I64, run)?, run)
    }

    fn take_on_device(self, axis: usize, indices: Self, run: &Run) -> Result<Self> {
        let shape = resized(self.shape(), axis, indices.count());
        self.index_with(device::select, axis, indices, &shape, run)
    }

    /// Booleans go as integers.
    fn index_with(
        self,
        pick: fn(DispatchTensor, usize, DispatchTensor) -> DispatchTensor,
        axis: usize,
        indices: Self,
        shape: &[usize],
        run: &Run,
    ) -> Result<Self> {
        let (element, indices) = (self.element(), indices.into_tensor(run)?);
        let x = self.cast(if element == Element::Bool { Element::I32 } else { element }, run)?;
        x.apply(shape, run, |x| pick(x, axis, indices))?.cast(element, run)
    }

    /// These integers as indices into an axis of `size`, counted from the front.
    pub(crate) fn checked_indices(&self, size: usize, run: &Run) -> Result<Vec<usize>> {
        ensure!(self.kind() == Kind::Int, "expected integers as indices, found {}", self.element());
        self.ints(run)?.into_iter().map(|index| Ok(axes::index_of(index, size)?)).collect()
    }

    /// The same as a tensor of `i64`.
    pub(crate) fn counted_from_front(self, size: usize, run: &Run) -> Result<Self> {
        if self.is_cheap_to_read() || size == 0 || self.kind() != Kind::Int {
            return self.vector(self.checked_indices(size, run)?, run)?.reshape(self.shape(), run);
        }
        let working = Element::I64.narrowed_on(self.device());
        let indices = self.cast(working, run)?;
        let indices = indices.clone().less(0.0, run)?.choose(
            indices.clone().add(size as f64, run)?,
            indices,
            run,
        )?;
        let is_outside = indices.is_outside(0.0, (size - 1) as f64, run)?;
        faults::fail_if(
            is_outside.clone(),
            error!("an index is out of range for an axis of size {size}"),
            run,
        )?;
        is_outside.choose(0.0, indices, run)?.cast(Element::I64, run)
    }

    /// The element along `axis` that each of ONNX's indices names.
    pub(crate) fn gather_elements(self, indices: Self, axis: usize, run: &Run) -> Result<Self> {
        let shape = Dims::from_slice(indices.shape());
        self.expect_within(&indices, axis)?;
        if let Some(y) = offer!(fused::gather_elements(&self, &indices, axis), run) {
            return Ok(y);
        }
        if are_on_cpu([&self]) || self.host().is_some() || indices.count() == 0 {
            let (offsets, count) = (self.element_offsets(&indices, axis, run)?, self.count());
            return self.reshape(&[count], run)?.take(0, &offsets, run)?.reshape(&shape, run);
        }
        let size = self.shape()[axis];
        let lanes =
            Vec::from_iter(resized(&shape, axis, size).iter().map(|&len| Stride::run(0, len)));
        self.slice(&lanes, run)?.index_with(
            device::gather,
            axis,
            indices.counted_from_front(size, run)?,
            &shape,
            run,
        )
    }

    /// The same for indices that are known to be in range, and have this shape but for `axis`.
    pub(crate) fn gather_in_range(self, indices: Self, axis: usize, run: &Run) -> Result<Self> {
        if indices.is_cheap_to_read() || !self.fits_device() {
            return self.gather_elements(indices, axis, run);
        }
        let shape = indices.shape().to_vec();
        self.index_with(device::gather, axis, indices, &shape, run)
    }

    /// Checks that, but for `axis`, each position in `indices` is also one in this tensor.
    pub(crate) fn expect_within(&self, indices: &Value, axis: usize) -> Result<()> {
        let fits = |other: usize| other == axis || indices.shape()[other] <= self.shape()[other];
        ensure!(
            indices.rank() == self.rank() && (0..self.rank()).all(fits),
            "indices of shape {:?} do not fit {:?} along axis {axis}",
            indices.shape(),
            self.shape()
        );
        Ok(())
    }

    /// The offset in this tensor of each element that `indices` name along `axis`.
    pub(crate) fn element_offsets(
        &self,
        indices: &Value,
        axis: usize,
        run: &Run,
    ) -> Result<Vec<usize>> {
        if indices.count() == 0 {
            return Ok(vec![]);
        }
        let strides = strides_of(self.shape());
        let steps = resized(&strides, axis, 0).into_iter().map(|stride| stride as isize);
        let lanes = offsets(0, indices.shape().iter().copied().zip(steps));
        let offset =
            |(lane, index)| Ok(lane + axes::index_of(index, self.shape()[axis])? * strides[axis]);
        lanes.into_iter().zip(indices.ints(run)?).map(offset).collect()
    }

    /// Replaces the rows `targets` of a matrix of numbers by those of `updates`, or `adds` these,
    /// which are then floats.
    pub(crate) fn update_rows(
        mut self,
        targets: &[usize],
        updates: Self,
        adds: bool,
        run: &Run,
    ) -> Result<Self> {
        if are_on_cpu([&self, &updates]) {
            let updated = offer!(
                fused::scatter_rows(&mut self, targets, &updates, adds.then_some(Fold::Sum)),
                run
            );
            return updated.ok_or_else(|| error!("cannot update {self:?} with {updates:?}"));
        }
        let targets = self.vector(targets.iter().copied(), run)?;
        self.update_on_device(0, targets, updates, adds, run)
    }

    /// Whether the device would [`add_columns`](Self::add_columns) of this type, and rightly.
    pub(crate) fn adds_columns_on_device(&self) -> bool {
        !are_on_cpu([self]) && !self.is_too_wide() && !device::limits::overflow_panics(self)
    }

    /// Adds each column of `updates` to its target among the columns of this matrix.
    pub(crate) fn add_columns(self, targets: &[usize], updates: Self, run: &Run) -> Result<Self> {
        let targets = self.vector(targets.iter().copied(), run)?;
        self.update_on_device(1, targets, updates, true, run)
    }

    /// For a vector of `targets` that are in range.
    fn update_on_device(
        self,
        axis: usize,
        targets: Self,
        updates: Self,
        adds: bool,
        run: &Run,
    ) -> Result<Self> {
        let targets = targets.into_tensor(run)?;
        let updates = updates.into_tensor(run)?;
        self.apply_in_shape(run, |x| device::update([x, targets, updates], axis, adds))
    }
}
