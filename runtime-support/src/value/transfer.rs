//! Moves elements between the model file, the host and the device.

use alloc::borrow::Cow;
use alloc::sync::Arc;

use burn::tensor::{DType, Device, Shape, TensorData, try_read_sync};

use super::backend::*;
use super::cast::convert_floats;
use super::{Host, Inner, Storage};
use crate::device::is_flex;
use crate::element::Kind;
use crate::memory::making_weights;
use crate::prelude::*;

/// The shape that Burn knows a tensor by.
pub fn burn_shape(shape: &[usize]) -> Shape {
    Shape::from(if shape.is_empty() { &[1] } else { shape })
}

/// `data` has the element's [`Element::dtype`], or the type that `device` holds it in.
pub fn upload(
    data: TensorData,
    element: Element,
    shape: &[usize],
    device: &Device,
) -> Result<DispatchTensor> {
    let held = element.dtype_on(device)?;
    // Flex has every type, and the kernels widen halves faster than `TensorData` does.
    let (bytes, _, dtype) =
        if is_flex(device) { data } else { data.convert_dtype(held) }.into_parts();
    // Burn has two names for booleans that are bytes.
    let data = TensorData::from_bytes(
        bytes,
        burn_shape(shape),
        if element == Element::Bool { held } else { dtype },
    );
    let tensor = by_kind!(
        element,
        float_from_data | int_from_data | bool_from_data(data, device.as_dispatch())
    );
    Ok(if element.is_float() { convert_floats(tensor, held) } else { tensor })
}

fn download(tensor: DispatchTensor, element: Element) -> Result<TensorData> {
    try_tuned!(download(&tensor));
    let data = match element.kind() {
        Kind::Float => try_read_sync(Dispatch::float_into_data(tensor)),
        Kind::Int => try_read_sync(Dispatch::int_into_data(tensor)),
        _ => try_read_sync(Dispatch::bool_into_data(tensor)),
    };
    let data = data.ok_or_else(|| {
        error!("it needs a tensor on the host, which this platform cannot wait for")
    })?;
    data.map_err(|cause| error!("cannot read a tensor from the device: {cause}"))
}

impl Value {
    fn not_a_tensor(&self) -> crate::Error {
        error!(
            "expected a tensor, found {}",
            if self.is_absent() { "an absent optional" } else { "a sequence" }
        )
    }

    /// The tensor on the device. A constant is uploaded once.
    pub(crate) fn tensor(&self) -> Result<&DispatchTensor> {
        match self.storage() {
            Storage::Device(tensor) => Ok(tensor),
            _ => self.derived((), || {
                let tensor = self.load()?;
                #[cfg(feature = "flex")]
                crate::tuned::take_over_bytes(self, &tensor);
                Ok(tensor)
            }),
        }
    }

    /// The same without keeping the upload.
    pub(super) fn load(&self) -> Result<DispatchTensor> {
        let uploaded = |data| {
            ensure!(
                self.fits_device(),
                "it needs {} on the device, which has none",
                self.element()
            );
            upload(data, self.element(), self.shape(), self.device())
        };
        match self.storage() {
            Storage::Device(tensor) => Ok(tensor.clone()),
            Storage::Host(host) => uploaded(host.to_data(self.element())?),
            Storage::File(file) => {
                let copy = || {
                    try_tuned!(load_weight(self));
                    uploaded(file.to_data()?)
                };
                making_weights(copy)
                    .inspect(|_| file.bytes().iter().for_each(|bytes| bytes.release()))
            }
            Storage::Deferred(recipe) => making_weights(|| recipe.whole()?.into_tensor()),
            Storage::Sequence(_) | Storage::Absent => Err(self.not_a_tensor()),
        }
    }

    /// Gives up this handle, so that Burn can reuse the buffer if it was the last.
    pub(crate) fn into_tensor(self) -> Result<DispatchTensor> {
        if !matches!(self.storage(), Storage::Device(_)) {
            return self.tensor().cloned();
        }
        match Arc::try_unwrap(self.0) {
            Ok(Inner { storage: Storage::Device(tensor), .. }) => Ok(tensor),
            Ok(inner) => Self(inner.into()).tensor().cloned(),
            Err(shared) => Self(shared).tensor().cloned(),
        }
    }

    /// The tensor as it leaves the model: halves that were held as `f32` are halves again, if the
    /// device has them.
    pub(super) fn into_outer_tensor(self) -> Result<DispatchTensor> {
        if self.element().is_widened_on(self.device()) && !is_flex(self.device()) {
            return self.rounded()?.into_tensor();
        }
        let (element, is_widened) = (self.element(), self.element().is_widened_on(self.device()));
        let tensor = self.narrowed()?.untransposed()?.into_tensor()?;
        Ok(if is_widened { convert_floats(tensor, element.dtype()?) } else { tensor })
    }

    /// In memory of its own if this is a small part of a larger tensor, which it would otherwise
    /// keep alive.
    pub(crate) fn compacted(self) -> Self {
        if let Some(items) = self.as_sequence() {
            return Self::from_sequence(
                items.iter().cloned().map(Self::compacted).collect(),
                self.device(),
            );
        }
        #[cfg(feature = "flex")]
        if let Some(copy) = crate::tuned::compacted(&self) {
            return copy;
        }
        self
    }

    fn untransposed(self) -> Result<Self> {
        try_tuned!(untransposed(&self));
        Ok(self)
    }

    /// The reverse of [`into_outer_tensor`](Self::into_outer_tensor).
    pub(super) fn from_outer_tensor(tensor: DispatchTensor) -> Self {
        #[cfg(feature = "flex")]
        let tensor = crate::tuned::with_forward_strides(&tensor).unwrap_or(tensor);
        let (element, shape, device) =
            (Element::of(tensor.dtype()), tensor.shape(), Device::new(tensor.device()));
        let tensor = if element.is_widened_on(&device) {
            convert_floats(tensor, DType::F32)
        } else {
            tensor
        };
        Self::from_tensor(element, &shape, &device, tensor)
    }

    pub(super) fn download(&self) -> Result<TensorData> {
        if is_flex(self.device()) {
            return download(self.clone().into_outer_tensor()?, self.element());
        }
        Ok(download(self.tensor()?.clone(), self.element())?.convert_dtype(self.element().dtype()?))
    }

    /// The elements as they are held, on a device that holds them alike.
    pub(crate) fn copied_to(&self, device: &Device) -> Result<Self> {
        let (element, shape) = (self.element(), self.shape());
        if let Some(host) = self.host() {
            return Self::from_host(element, shape, device, host.clone());
        }
        let data = download(self.tensor()?.clone(), element)?;
        Ok(Self::from_tensor(element, shape, device, upload(data, element, shape, device)?))
    }

    /// Runs a Burn operation whose result has this element type and `shape`.
    pub(crate) fn apply(
        self,
        shape: &[usize],
        run: impl FnOnce(DispatchTensor) -> DispatchTensor,
    ) -> Result<Self> {
        if shape.contains(&0) {
            return self.empty(shape);
        }
        let (element, device) = (self.element(), self.device().clone());
        Ok(Self::from_tensor(element, shape, &device, run(self.into_tensor()?)))
    }

    /// The elements on the host. That waits for a GPU, and no gradient flows through it.
    pub(crate) fn read(&self) -> Result<Cow<'_, Host>> {
        #[cfg(feature = "flex")]
        if let Some(host) = crate::tuned::read(self) {
            return Ok(Cow::Owned(host));
        }
        let data = match self.storage() {
            Storage::Host(host) => return Ok(Cow::Borrowed(host)),
            Storage::Device(_) | Storage::Deferred(_) => self.download()?,
            Storage::File(file) => file.to_data()?,
            Storage::Sequence(_) | Storage::Absent => return Err(self.not_a_tensor()),
        };
        Ok(Cow::Owned(Host::from_data(&data)))
    }

    /// Whether [`read`](Self::read) finds the elements in the host's own memory.
    #[inline]
    pub(crate) fn is_cheap_to_read(&self) -> bool {
        !matches!(self.storage(), Storage::Device(_) | Storage::Deferred(_))
            || is_flex(self.device())
    }

    /// Integers or booleans.
    pub(crate) fn ints(&self) -> Result<Vec<i64>> {
        match self.read()?.into_owned() {
            Host::Ints(ints) => Ok(ints),
            _ => bail!("expected integers, found {}", self.element()),
        }
    }

    /// Integers that are sizes.
    pub(crate) fn sizes(&self) -> Result<Vec<usize>> {
        let ints = self.ints()?;
        let sizes = ints.iter().map(|&int| usize::try_from(int).ok()).collect::<Option<_>>();
        sizes.ok_or_else(|| error!("expected sizes, found {ints:?}"))
    }

    /// Numbers of any type.
    pub(crate) fn floats(&self) -> Result<Vec<f64>> {
        match self.read()?.into_owned() {
            Host::Floats(floats) => Ok(floats),
            Host::Ints(ints) => {
                Ok(ints.into_iter().map(|int| self.element().exact(int) as f64).collect())
            }
            Host::Strings(_) => bail!("expected numbers, found strings"),
        }
    }

    /// The integer or boolean in a tensor of one element.
    pub(crate) fn int(&self) -> Result<i64> {
        self.expect_one_element()?;
        Ok(self.ints()?[0])
    }

    /// The number in a tensor of one element.
    pub(crate) fn float(&self) -> Result<f64> {
        self.expect_one_element()?;
        Ok(self.floats()?[0])
    }

    pub(crate) fn expect_one_element(&self) -> Result<()> {
        ensure!(self.count() == 1, "expected one element, found shape {:?}", self.shape());
        Ok(())
    }
}
