//! Primitives that make a tensor out of numbers on the host.

use burn::tensor::{Device, Distribution, TensorData};

use super::prelude::*;
use super::transfer::upload;
use crate::axes;
use crate::storage::{belongs_on_host, is_inference_cpu};

impl Value {
    /// Elements computed on the host. They are rounded or wrapped to `element`, but halves only to
    /// `f32`: a small tensor must give the results that a large one does.
    pub(crate) fn from_host(
        element: Element,
        shape: &[usize],
        device: &Device,
        host: impl Into<Host>,
        run: &Run,
    ) -> Result<Self> {
        let host = host.into().fitted(if element.is_half() { Element::F32 } else { element })?;
        ensure!(
            host.len() == axes::count_of(shape)?,
            "{} elements do not fill the shape {shape:?}",
            host.len()
        );
        if belongs_on_host(element, host.len(), device) {
            return Ok(Self::new(element, shape, device, Storage::Host(host)));
        }
        let data = host.into_data(element.uploaded_to(device))?;
        let storage = match is_inference_cpu(device) {
            true => cpu::upload_data(data, element, shape, run)?,
            false => device::upload_computed(data, element, shape, device, run)?.into(),
        };
        Ok(Self::new(element, shape, device, storage))
    }

    /// Floats of `f32` or `f64` that each follow from their position, on all threads.
    pub(crate) fn tabulated(
        element: Element,
        shape: &[usize],
        device: &Device,
        run: &Run,
        float: impl Fn(usize) -> f64 + Sync,
    ) -> Result<Self> {
        let count = axes::checked_host_count(shape)?;
        if element != Element::F32 || belongs_on_host(element, count, device) {
            return Self::from_host(
                element,
                shape,
                device,
                Vec::from_iter((0..count).map(float)),
                run,
            );
        }
        let mut floats = vec![0f32; count];
        cpu::fill_rows(&mut floats, 1, 8, run, &|positions, out| {
            positions.zip(out).for_each(|(position, out)| *out = float(position) as f32);
        });
        upload(TensorData::new(floats, shape), element, shape, device, run)
    }

    /// A tensor on this value's device.
    pub(crate) fn new_tensor(
        &self,
        element: Element,
        shape: &[usize],
        host: impl Into<Host>,
        run: &Run,
    ) -> Result<Self> {
        Self::from_host(element, shape, self.device(), host, run)
    }

    /// A vector of `i64` on this value's device.
    pub(crate) fn vector(&self, ints: impl IntoIterator<Item = usize>, run: &Run) -> Result<Self> {
        let ints: Vec<_> = ints.into_iter().map(|int| int as i64).collect();
        self.new_tensor(Element::I64, &[ints.len()], ints, run)
    }

    /// A scalar of this value's type.
    pub(crate) fn scalar(&self, number: f64, run: &Run) -> Result<Self> {
        self.new_tensor(self.element(), &[], vec![number], run)
    }

    /// A tensor of this value's type that holds one number throughout.
    pub(crate) fn full(&self, shape: &[usize], number: f64, run: &Run) -> Result<Self> {
        self.scalar(number, run)?.expand(shape, run)
    }

    /// A tensor of this value's type without elements, for a `shape` that has a zero.
    pub(crate) fn empty(&self, shape: &[usize], run: &Run) -> Result<Self> {
        self.new_tensor(self.element(), shape, Host::empty(self.element()), run)
    }

    /// Floats of `f32` or `f64` from the device's generator, for a `shape` without a zero.
    pub(crate) fn random(
        element: Element,
        shape: &[usize],
        device: &Device,
        law: Distribution,
        run: &Run,
    ) -> Result<Self> {
        let (held, count) = (element.narrowed_on(device), shape.iter().product());
        let flat = device::random(count, law, held.dtype()?, device);
        Self::from_tensor(held, &[count], device, flat).reshape(shape, run)?.cast(element, run)
    }
}
