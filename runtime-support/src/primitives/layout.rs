//! Primitives that move elements without computing.

use super::prelude::*;
use crate::axes::{self, offsets, resized, strides_of};
use crate::storage::Reshaped;

/// The variant of a weight with its axes in this order.
#[derive(Clone, PartialEq)]
struct Permuted(Dims);

impl Value {
    pub(crate) fn reshape(mut self, shape: &[usize], run: &Run) -> Result<Self> {
        if self.shape() == shape {
            return Ok(self);
        }
        ensure!(
            axes::count_of(shape)? == self.count(),
            "cannot reshape {:?} to {shape:?}",
            self.shape()
        );
        let element = self.element();
        if let Storage::Host(_) = self.storage() {
            let host = self.take_storage();
            return Ok(self.replaced(shape, host));
        }
        if let Some(host) = self.host() {
            return Ok(Self::new(element, shape, self.device(), Storage::Host(host.clone())));
        }
        if let Some(y) = self.reshaped_in_file(shape, run) {
            return y;
        }
        if are_on_cpu([&self]) {
            return cpu::reshape(self, shape, run);
        }
        let view = |x| device::reshape(element.kind(), x, shape);
        // A weight's view is kept, since making it would part the operations that Burn fuses.
        if self.is_device_weight() {
            let make = |run: &Run| self.clone().apply(shape, run, view);
            return self.bounded_variant(Reshaped(shape.into()), run, make);
        }
        self.apply(shape, run, view)
    }

    /// With axes of size one in front, up to `rank`.
    pub(crate) fn with_rank(self, rank: usize, run: &Run) -> Result<Self> {
        let shape = joined(&[&ones(rank.saturating_sub(self.rank())), self.shape()]);
        self.reshape(&shape, run)
    }

    /// A vector that lies along `axis` of a tensor of `rank`, for broadcasting.
    pub(crate) fn along(self, axis: usize, rank: usize, run: &Run) -> Result<Self> {
        ensure!(axis < rank, "axis {axis} is out of range for rank {rank}");
        let shape = resized(&ones(rank), axis, self.count());
        self.reshape(&shape, run)
    }

    /// Axis `i` of the result is axis `order[i]` of this tensor. `order` must be a permutation.
    pub(crate) fn permute(self, order: &[usize], run: &Run) -> Result<Self> {
        ensure!(
            order.len() == self.rank(),
            "the order {order:?} does not fit the shape {:?}",
            self.shape()
        );
        if order.is_sorted() {
            return Ok(self);
        }
        let element = self.element();
        let shape: Dims = order.iter().map(|&axis| self.shape()[axis]).collect();
        if self.count() == 0 {
            return self.empty(&shape, run);
        }
        if let Some(host) = self.host_for(&shape) {
            let strides = strides_of(self.shape());
            let steps = order.iter().map(|&axis| (self.shape()[axis], strides[axis] as isize));
            return self.new_tensor(element, &shape, host.pick(&offsets(0, steps))?, run);
        }
        if self.can_defer() {
            return self
                .variant(Permuted(order.into()), run, |_| Ok(self.rearranged(element, order)));
        }
        if are_on_cpu([&self]) {
            return cpu::permute(self, order, &shape, run);
        }
        let view = |x| device::permute(element.kind(), x, order);
        if self.is_device_weight() {
            let make = |run: &Run| self.clone().apply(&shape, run, view);
            return self.variant(Permuted(order.into()), run, make);
        }
        self.apply(&shape, run, view)
    }

    pub(crate) fn swap_axes(self, a: i64, b: i64, run: &Run) -> Result<Self> {
        let mut order = all_axes(self.rank());
        order.swap(self.axis(a)?, self.axis(b)?);
        self.permute(&order, run)
    }

    /// Broadcasts one way: to exactly `shape`.
    pub(crate) fn expand(self, shape: &[usize], run: &Run) -> Result<Self> {
        self.expect_broadcasts_to(shape)?;
        let (element, count) = (self.element(), axes::checked_count(shape)?);
        if count == self.count() {
            return self.reshape(shape, run);
        }
        if count == 0 {
            return self.empty(shape, run);
        }
        if let Some(host) = self.host_for(shape) {
            return self.new_tensor(
                element,
                shape,
                host.pick(&self.broadcast_offsets(shape))?,
                run,
            );
        }
        let x = self.with_rank(shape.len(), run)?;
        if are_on_cpu([&x]) {
            return cpu::expand(x, shape, run);
        }
        x.apply(shape, run, |x| device::expand(element.kind(), x, shape))
    }

    /// For each element of `shape`, the offset of the element that broadcasting puts there.
    pub(crate) fn broadcast_offsets(&self, shape: &[usize]) -> Vec<usize> {
        let strides = axes::broadcast_strides(self.shape(), &strides_of(self.shape()), shape.len());
        offsets(0, shape.iter().zip(strides).map(|(&size, stride)| (size, stride as isize)))
    }

    /// Takes one [`Stride`] along each axis.
    pub(crate) fn slice(self, strides: &[Stride], run: &Run) -> Result<Self> {
        if strides.iter().zip(self.shape()).all(|(&stride, &size)| stride == Stride::run(0, size)) {
            return Ok(self);
        }
        let element = self.element();
        let shape: Dims = strides.iter().map(|stride| stride.len).collect();
        if shape.contains(&0) {
            return self.empty(&shape, run);
        }
        if let Some(host) = self.host() {
            let axes = || strides.iter().zip(strides_of(self.shape()));
            let first = axes().map(|(stride, step)| stride.start * step).sum();
            let steps =
                axes().map(|(stride, step)| (stride.len, stride.step.wrapping_mul(step as isize)));
            return self.new_tensor(element, &shape, host.pick(&offsets(first, steps))?, run);
        }
        if !are_on_cpu([&self]) {
            return self.apply(&shape, run, |x| device::slice(element.kind(), x, strides));
        }
        // No kernel takes negative strides, so a backward slice is a copy.
        if let Some(axis) = strides.iter().position(|stride| stride.step < 0) {
            let (Stride { start, len, step }, mut others) = (strides[axis], strides.to_vec());
            others[axis] = Stride::run(0, self.shape()[axis]);
            return self.slice(&others, run)?.take(axis, &offsets(start, [(len, step)]), run);
        }
        cpu::slice(self, strides, &shape, run)
    }

    pub(crate) fn slice_axis(self, axis: usize, stride: Stride, run: &Run) -> Result<Self> {
        let mut strides = Stride::all_of(self.shape());
        strides[axis] = stride;
        self.slice(&strides, run)
    }

    /// Takes `len` indices from `start` on.
    pub(crate) fn narrow(self, axis: usize, start: usize, len: usize, run: &Run) -> Result<Self> {
        let fits = self.shape().get(axis).is_some_and(|&size| start.saturating_add(len) <= size);
        ensure!(
            fits,
            "cannot take {len} from index {start} along axis {axis} of the shape {:?}",
            self.shape()
        );
        if len == self.shape()[axis] {
            Ok(self)
        } else {
            self.slice_axis(axis, Stride::run(start, len), run)
        }
    }

    pub(crate) fn concat(mut parts: Vec<Self>, axis: usize, run: &Run) -> Result<Self> {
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
        let strings = parts.iter().filter_map(Self::as_strings).flatten();
        axes::expect_room_for_strings(strings.map(String::len))?;
        parts.retain(|part| part.count() > 0);
        if parts.len() <= 1 {
            return parts.pop().map_or_else(|| first.empty(&shape, run), Ok);
        }
        if first.is_too_wide() && !parts.iter().all(Self::fits_device) {
            parts = parts.into_iter().map(|x| x.moved_to_host(run)).collect::<Result<_>>()?;
        }
        if let Some(hosts) =
            parts.iter().map(|part| part.host_for(&shape)).collect::<Option<Vec<_>>>()
        {
            return first.new_tensor(
                element,
                &shape,
                interleave(&hosts, element, shape[..axis].iter().product())?,
                run,
            );
        }
        if are_on_cpu(&parts) {
            let grown = cpu::append(&parts, axis, &shape, run);
            return grown.map_or_else(|| cpu::concat(&parts, axis, &shape, run), Ok);
        }
        if let Some(grown) = device::kernels::append(&parts, axis, &shape, run) {
            return Ok(grown);
        }
        let tensors = parts.into_iter().map(|x| x.into_tensor(run)).collect::<Result<Vec<_>>>()?;
        let joined = device::concat(element.kind(), tensors, axis);
        Ok(Self::from_tensor(element, &shape, first.device(), joined))
    }

    /// Puts a scalar `before` times ahead of an axis and `after` times behind it.
    pub(crate) fn pad_axis(
        self,
        axis: usize,
        before: usize,
        after: usize,
        filler: &Self,
        run: &Run,
    ) -> Result<Self> {
        if before == 0 && after == 0 {
            return Ok(self);
        }
        let padding = |len| filler.clone().expand(&resized(self.shape(), axis, len), run);
        let (head, tail) = (padding(before)?, padding(after)?);
        Self::concat(vec![head, self, tail], axis, run)
    }

    /// Repeats each axis so many times, to a result of `shape` that is not empty.
    pub(crate) fn tile(self, repeats: &[usize], shape: &[usize], run: &Run) -> Result<Self> {
        if are_on_cpu([&self]) {
            let pairs = |counts: &[usize]| {
                Dims::from_iter(
                    counts.iter().zip(self.shape()).flat_map(|(&count, &size)| [count, size]),
                )
            };
            let [once, all] = [&ones(self.rank()), repeats].map(pairs);
            return self.reshape(&once, run)?.expand(&all, run)?.reshape(shape, run);
        }
        // One axis at a time, since GPUs limit the rank.
        let along = |x: Self, (axis, &times): (usize, &usize)| {
            if times == 1 {
                return Ok(x);
            }
            let (outer, inner) = x.shape().split_at(axis);
            let [outer, inner] = [outer, inner].map(|sizes| sizes.iter().product());
            let shape = resized(x.shape(), axis, x.shape()[axis] * times);
            x.reshape(&[outer, 1, inner], run)?
                .expand(&[outer, times, inner], run)?
                .reshape(&shape, run)
        };
        repeats.iter().enumerate().rev().try_fold(self, along)
    }

    /// Without a path for gradients.
    pub(crate) fn detach(self, run: &Run) -> Result<Self> {
        if !self.element().is_float() || !matches!(self.storage(), Storage::Device(_)) {
            return Ok(self);
        }
        self.apply_in_shape(run, device::detach)
    }
}

/// Cuts each part into `blocks` equal pieces, and joins the first pieces, then the second, and so
/// on.
fn interleave(parts: &[&Host], element: Element, blocks: usize) -> Result<Host> {
    let mut joined = Host::empty(element);
    for block in 0..blocks {
        for part in parts {
            let len = part.len() / blocks;
            joined.append(&part.pick(&Vec::from_iter(block * len..(block + 1) * len))?)?;
        }
    }
    Ok(joined)
}
