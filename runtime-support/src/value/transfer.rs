//! Moves elements between the model file, the host and the device.

use alloc::borrow::Cow;
use alloc::sync::Arc;

use burn::tensor::{Device, Shape, TensorData, try_read_sync};

use super::backend::*;
use super::{Host, Inner, Storage};
use crate::element::Kind;
use crate::prelude::*;

/// The shape that Burn knows a tensor by.
pub fn burn_shape(shape: &[usize]) -> Shape {
    Shape::from(if shape.is_empty() { &[1] } else { shape })
}

pub fn upload(data: TensorData, element: Element, shape: &[usize], device: &Device) -> Result<DispatchTensor> {
    let (bytes, _, dtype) = data.convert_dtype(element.dtype_on(device)?).into_parts();
    let data = TensorData::from_bytes(bytes, burn_shape(shape), dtype);
    Ok(by_kind!(element, float_from_data | int_from_data | bool_from_data(data, device.as_dispatch())))
}

pub fn download(tensor: DispatchTensor, element: Element) -> Result<TensorData> {
    let data = match element.kind() {
        Kind::Float => try_read_sync(Dispatch::float_into_data(tensor)),
        Kind::Int => try_read_sync(Dispatch::int_into_data(tensor)),
        _ => try_read_sync(Dispatch::bool_into_data(tensor)),
    };
    let data = data.ok_or_else(|| error!("it needs a tensor on the host, which this platform cannot wait for"))?;
    data.map_err(|cause| error!("cannot read a tensor from the device: {cause}"))
}

impl Value {
    fn not_a_tensor(&self) -> crate::Error {
        error!("expected a tensor, found {}", if self.is_absent() { "an absent optional" } else { "a sequence" })
    }

    /// The tensor on the device. A constant is uploaded once.
    pub(crate) fn tensor(&self) -> Result<&DispatchTensor> {
        let uploaded = |data| upload(data, self.element(), self.shape(), self.device());
        match self.storage() {
            Storage::Device(tensor) => Ok(tensor),
            Storage::Host(host) => self.derived((), || uploaded(host.to_data(self.element())?)),
            Storage::File(file) => self.derived((), || uploaded(file.to_data()?)),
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

    /// Runs a Burn operation whose result has this element type and `shape`.
    pub(crate) fn apply(self, shape: &[usize], run: impl FnOnce(DispatchTensor) -> DispatchTensor) -> Result<Self> {
        if shape.contains(&0) {
            return self.empty(shape);
        }
        let (element, device) = (self.element(), self.device().clone());
        Ok(Self::from_tensor(element, shape, &device, run(self.into_tensor()?)))
    }

    /// The elements on the host. That waits for a GPU, and no gradient flows through it.
    pub(crate) fn read(&self) -> Result<Cow<'_, Host>> {
        let data = match self.storage() {
            Storage::Host(host) => return Ok(Cow::Borrowed(host)),
            Storage::Device(tensor) => download(tensor.clone(), self.element())?,
            Storage::File(file) => file.to_data()?,
            Storage::Sequence(_) | Storage::Absent => return Err(self.not_a_tensor()),
        };
        Ok(Cow::Owned(Host::from_data(&data)))
    }

    /// Whether [`read`](Self::read) finds the elements in the host's own memory.
    pub(crate) fn is_cheap_to_read(&self) -> bool {
        #[cfg(feature = "flex")]
        if *self.device() == Device::flex() {
            return true;
        }
        !matches!(self.storage(), Storage::Device(_))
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
            Host::Ints(ints) => Ok(ints.into_iter().map(|int| self.element().exact(int) as f64).collect()),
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
