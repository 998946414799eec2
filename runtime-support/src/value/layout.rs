//! Primitives that move elements without computing.

use burn::tensor::Slice;

use super::backend::*;
use super::transfer::burn_shape;
use super::{Host, Storage, faults};
use crate::axes::{self, offsets, resized, strides_of};
use crate::element::Kind;
use crate::prelude::*;

/// The indices `start`, `start + step`, … along an axis. All `len` of them must be in range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stride {
    pub start: usize,
    pub len: usize,
    pub step: isize,
}

impl Stride {
    pub fn run(start: usize, len: usize) -> Self {
        Self { start, len, step: 1 }
    }

    /// Burn names the range that holds the indices, and walks it from the end for a negative step.
    fn to_burn(self) -> Slice {
        let (first, last) =
            (self.start as isize, self.start as isize + (self.len as isize - 1) * self.step);
        Slice::new(
            first.min(last),
            Some(first.max(last) + 1),
            if self.len == 1 { 1 } else { self.step },
        )
    }
}

impl Value {
    pub(crate) fn reshape(self, shape: &[usize]) -> Result<Self> {
        if self.shape() == shape {
            return Ok(self);
        }
        ensure!(
            axes::count_of(shape)? == self.count(),
            "cannot reshape {:?} to {shape:?}",
            self.shape()
        );
        let element = self.element();
        if let Some(host) = self.host() {
            return Ok(Self::new(element, shape, self.device(), Storage::Host(host.clone())));
        }
        if matches!(self.storage(), Storage::File(_)) && self.is_unloaded() {
            return self.kept(("reshaped", shape.to_vec()), || Ok(self.reshaped_handle(shape)));
        }
        try_tuned!(reshape(&self, shape));
        self.apply(shape, |x| {
            by_kind!(element, float_reshape | int_reshape | bool_reshape(x, burn_shape(shape)))
        })
    }

    /// With axes of size one in front, up to `rank`.
    pub(crate) fn with_rank(self, rank: usize) -> Result<Self> {
        let shape = [&vec![1; rank.saturating_sub(self.rank())], self.shape()].concat();
        self.reshape(&shape)
    }

    /// A vector that lies along `axis` of a tensor of `rank`, for broadcasting.
    pub(crate) fn along(self, axis: usize, rank: usize) -> Result<Self> {
        ensure!(axis < rank, "axis {axis} is out of range for rank {rank}");
        let shape = resized(&vec![1; rank], axis, self.count());
        self.reshape(&shape)
    }

    /// Axis `i` of the result is axis `order[i]` of this tensor. `order` must be a permutation.
    pub(crate) fn permute(self, order: &[usize]) -> Result<Self> {
        ensure!(
            order.len() == self.rank(),
            "the order {order:?} does not fit the shape {:?}",
            self.shape()
        );
        if order.is_sorted() {
            return Ok(self);
        }
        let (element, shape): (_, Vec<_>) =
            (self.element(), order.iter().map(|&axis| self.shape()[axis]).collect());
        if let Some(host) = self.host_for(&shape).filter(|host| host.len() > 0) {
            let strides = strides_of(self.shape());
            let steps = order.iter().map(|&axis| (self.shape()[axis], strides[axis] as isize));
            return self.beside(element, &shape, host.pick(&offsets(0, steps)));
        }
        if self.is_unloaded() {
            return self.kept(("permuted", order.to_vec()), || Ok(self.rearranged(element, order)));
        }
        self.apply(&shape, |x| {
            by_kind!(element, float_permute | int_permute | bool_permute(x, order))
        })
    }

    pub(crate) fn swap_axes(self, a: i64, b: i64) -> Result<Self> {
        let mut order: Vec<_> = (0..self.rank()).collect();
        order.swap(self.axis(a)?, self.axis(b)?);
        self.permute(&order)
    }

    /// Broadcasts one way: to exactly `shape`.
    pub(crate) fn expand(self, shape: &[usize]) -> Result<Self> {
        self.expect_stretches_to(shape)?;
        let (element, count) = (self.element(), axes::checked_count(shape)?);
        if count == self.count() {
            return self.reshape(shape);
        }
        if let Some(host) = self.host_for(shape).filter(|_| count > 0) {
            return self.beside(element, shape, host.pick(&self.stretched_offsets(shape)));
        }
        let x = self.with_rank(shape.len())?;
        x.apply(shape, |x| {
            by_kind!(element, float_expand | int_expand | bool_expand(x, burn_shape(shape)))
        })
    }

    /// For each element of `shape`, the offset of the element that broadcasting puts there.
    pub(crate) fn stretched_offsets(&self, shape: &[usize]) -> Vec<usize> {
        let strides = axes::stretched_strides(self.shape(), &strides_of(self.shape()), shape.len());
        offsets(0, shape.iter().zip(strides).map(|(&size, stride)| (size, stride as isize)))
    }

    /// Takes one [`Stride`] along each axis.
    pub(crate) fn slice(self, strides: &[Stride]) -> Result<Self> {
        if strides.iter().zip(self.shape()).all(|(&stride, &size)| stride == Stride::run(0, size)) {
            return Ok(self);
        }
        let (element, shape): (_, Vec<_>) =
            (self.element(), strides.iter().map(|stride| stride.len).collect());
        if let Some(host) = self.host().filter(|_| !shape.contains(&0)) {
            let axes = || strides.iter().zip(strides_of(self.shape()));
            let first = axes().map(|(stride, step)| stride.start * step).sum();
            let steps =
                axes().map(|(stride, step)| (stride.len, stride.step.wrapping_mul(step as isize)));
            return self.beside(element, &shape, host.pick(&offsets(first, steps)));
        }
        try_tuned!(backward_slice(&self, strides));
        self.apply(&shape, |x| {
            let slices: Vec<_> = strides.iter().map(|stride| stride.to_burn()).collect();
            by_kind!(element, float_slice | int_slice | bool_slice(x, &slices))
        })
    }

    pub(crate) fn slice_axis(self, axis: usize, stride: Stride) -> Result<Self> {
        let mut strides: Vec<_> = self.shape().iter().map(|&size| Stride::run(0, size)).collect();
        strides[axis] = stride;
        self.slice(&strides)
    }

    /// Takes `len` indices from `start` on.
    pub(crate) fn narrow(self, axis: usize, start: usize, len: usize) -> Result<Self> {
        let fits = self.shape().get(axis).is_some_and(|&size| start.saturating_add(len) <= size);
        ensure!(
            fits,
            "cannot take {len} from index {start} along axis {axis} of the shape {:?}",
            self.shape()
        );
        if len == self.shape()[axis] {
            Ok(self)
        } else {
            self.slice_axis(axis, Stride::run(start, len))
        }
    }

    pub(crate) fn concat(mut parts: Vec<Self>, axis: usize) -> Result<Self> {
        let first =
            parts.first().cloned().ok_or_else(|| error!("there is nothing to concatenate"))?;
        let element = first.element();
        for part in &parts {
            part.expect_element(element)?;
            let agrees =
                |other: usize| other == axis || part.shape()[other] == first.shape()[other];
            let fits =
                axis < part.rank() && part.rank() == first.rank() && (0..part.rank()).all(agrees);
            ensure!(
                fits,
                "cannot concatenate {:?} and {:?} along axis {axis}",
                first.shape(),
                part.shape()
            );
        }
        let shape = resized(first.shape(), axis, parts.iter().map(|part| part.shape()[axis]).sum());
        axes::checked_count(&shape)?;
        parts.retain(|part| part.count() > 0);
        if parts.len() <= 1 {
            return parts.pop().map_or_else(|| first.empty(&shape), Ok);
        }
        if first.is_too_wide() && !parts.iter().all(Self::fits_device) {
            parts = parts.into_iter().map(Self::moved_to_host).collect::<Result<_>>()?;
        }
        if let Some(hosts) =
            parts.iter().map(|part| part.host_for(&shape)).collect::<Option<Vec<_>>>()
        {
            return first.beside(
                element,
                &shape,
                interleave(&hosts, element, shape[..axis].iter().product())?,
            );
        }
        try_tuned!(append(&parts, axis, &shape));
        always_tuned!(parts => concat(&parts, axis, &shape));
        let tensors = parts.into_iter().map(Self::into_tensor).collect::<Result<Vec<_>>>()?;
        let joined = by_kind!(element, float_cat | int_cat | bool_cat(tensors, axis));
        Ok(Self::from_tensor(element, &shape, first.device(), joined))
    }

    /// Takes the slices at `indices` along an axis. They must be in range.
    pub(crate) fn take(self, axis: usize, indices: &[usize]) -> Result<Self> {
        let shape = resized(self.shape(), axis, indices.len());
        if axes::checked_count(&shape)? == 0 {
            return self.empty(&shape);
        }
        if let Some(host) = self.host_for(&shape) {
            let (size, inner) = (self.shape()[axis], shape[axis + 1..].iter().product::<usize>());
            let rows = (0..shape[..axis].iter().product())
                .flat_map(|outer| indices.iter().map(move |at| outer * size + at));
            let picked: Vec<_> = rows.flat_map(|row| row * inner..(row + 1) * inner).collect();
            return self.beside(self.element(), &shape, host.pick(&picked));
        }
        if let Storage::Deferred(recipe) = self.storage()
            && let Some(slices) = recipe.slices(axis, indices)
        {
            return slices;
        }
        always_tuned!([&self] => take_rows(&self, axis, indices, &shape));
        if let &[only] = indices {
            return self.narrow(axis, only, 1);
        }
        let indices = self.vector(indices.iter().copied())?;
        self.take_on_device(axis, indices)
    }

    /// Takes slices by ONNX's indices, which may count from the back. The result has one axis for
    /// all of them.
    pub(crate) fn select(self, axis: usize, indices: Self) -> Result<Self> {
        let (size, count) = (self.shape()[axis], indices.count());
        if indices.is_cheap_to_read() || !self.fits_device() {
            return self.take(axis, &indices.checked_indices(size)?);
        }
        self.take_on_device(axis, indices.reshape(&[count])?.counted_from_front(size)?)
    }

    /// The same by integers that are known to be in range, and not negative.
    pub(crate) fn select_in_range(self, axis: usize, indices: Self) -> Result<Self> {
        if indices.is_cheap_to_read() || !self.fits_device() {
            return self.select(axis, indices);
        }
        let count = indices.count();
        self.take_on_device(axis, indices.reshape(&[count])?.cast(Element::I64)?)
    }

    fn take_on_device(self, axis: usize, indices: Self) -> Result<Self> {
        let shape = resized(self.shape(), axis, indices.count());
        self.index_with(indices, &shape, |is_float, x, indices| match is_float {
            true => Dispatch::float_select(x, axis, indices),
            false => Dispatch::int_select(x, axis, indices),
        })
    }

    /// Runs the float or integer form of one of Burn's indexing operations. Booleans go as
    /// integers, because Flex returns them with the wrong type.
    pub(crate) fn index_with(
        self,
        indices: Self,
        shape: &[usize],
        run: impl FnOnce(bool, DispatchTensor, DispatchTensor) -> DispatchTensor,
    ) -> Result<Self> {
        let (element, indices) = (self.element(), indices.into_tensor()?);
        let x = self.cast(if element == Element::Bool { Element::I32 } else { element })?;
        x.apply(shape, |x| run(element.is_float(), x, indices))?.cast(element)
    }

    /// These integers as indices into an axis of `size`, counted from the front.
    pub(crate) fn checked_indices(&self, size: usize) -> Result<Vec<usize>> {
        ensure!(self.kind() == Kind::Int, "expected integers as indices, found {}", self.element());
        self.ints()?.into_iter().map(|index| axes::index_of(index, size)).collect()
    }

    /// The same as a tensor of `i64`.
    pub(crate) fn counted_from_front(self, size: usize) -> Result<Self> {
        if self.is_cheap_to_read() || size == 0 || self.kind() != Kind::Int {
            return self.vector(self.checked_indices(size)?)?.reshape(self.shape());
        }
        let working = Element::I64.narrowed_on(self.device());
        let indices = self.cast(working)?;
        let indices =
            indices.clone().less(0.0)?.choose(indices.clone().add(size as f64)?, indices)?;
        let is_outside =
            indices.clone().less(0.0)?.or(indices.clone().greater((size - 1) as f64)?)?;
        faults::suspect(
            is_outside.clone(),
            error!("an index is out of range for an axis of size {size}"),
        )?;
        is_outside.choose(0.0, indices)?.cast(Element::I64)
    }

    /// Without a path for gradients.
    pub(crate) fn detach(self) -> Result<Self> {
        if !self.element().is_float() || !matches!(self.storage(), Storage::Device(_)) {
            return Ok(self);
        }
        let shape = self.0.shape.clone();
        self.apply(&shape, |x| Dispatch::float_set_require_grad(Dispatch::float_detach(x), false))
    }
}

/// Cuts each part into `blocks` equal pieces, and joins the first pieces, then the second, and so
/// on.
fn interleave(parts: &[&Host], element: Element, blocks: usize) -> Result<Host> {
    let mut joined = Host::empty(element);
    for block in 0..blocks {
        for part in parts {
            let len = part.len() / blocks;
            joined.append(&part.pick(&Vec::from_iter(block * len..(block + 1) * len)))?;
        }
    }
    Ok(joined)
}
