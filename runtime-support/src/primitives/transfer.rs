//! Moves elements between the model file, the host and the device.

use alloc::borrow::Cow;

use burn::backend::{DispatchTensor, TensorMetadata};
use burn::tensor::{DType, Device, TensorData};

use super::prelude::*;
pub use crate::cpu::read_in;
use crate::storage::{Upload, belongs_on_host, element_of, is_inference_cpu};

/// `data` has the element's [`Held::dtype`], or the type that `device` holds it in.
pub fn upload(
    data: TensorData,
    element: Element,
    shape: &[usize],
    device: &Device,
    run: &Run,
) -> Result<Value> {
    let storage = match is_inference_cpu(device) {
        true => cpu::upload_data(data, element, shape, run)?,
        false => device::upload(data, element, shape, device)?.into(),
    };
    Ok(Value::from_storage(element, shape, device, storage))
}

/// Tells the executors that a model on `device` starts a run.
pub fn begin_run(device: &Device, run: &Run) {
    if !is_inference_cpu(device) {
        device::age_uploads(run);
    }
}

fn download(tensor: DispatchTensor, element: Element, run: &Run) -> Result<TensorData> {
    cpu::download(&tensor, run).unwrap_or_else(|| device::download(tensor, element.kind()))
}

pub fn convert_floats(tensor: DispatchTensor, to: DType, run: &Run) -> DispatchTensor {
    cpu::convert_halves(&tensor, to, run).unwrap_or_else(|| device::convert_floats(tensor, to))
}

impl Value {
    /// The numbers as an executor holds them. A constant is uploaded once.
    pub(super) fn resident(&self, run: &Run) -> Result<&Storage> {
        if are_on_cpu([self]) { cpu::storage(self, run) } else { device::storage(self, run) }
    }

    fn tensor(&self, run: &Run) -> Result<DispatchTensor> {
        self.tensor_of(self.resident(run)?.clone())
    }

    /// On the device, as a copy that this value does not keep.
    pub(crate) fn loaded(&self, run: &Run) -> Result<Self> {
        let upload: Upload = if are_on_cpu([self]) { cpu::upload } else { device::upload_stored };
        self.loaded_by(upload, run)
    }

    /// Gives up this handle, so that Burn can reuse the buffer if it was the last.
    pub(super) fn into_tensor(mut self, run: &Run) -> Result<DispatchTensor> {
        let storage =
            if self.is_computed() { self.take_storage() } else { self.resident(run)?.clone() };
        self.tensor_of(storage)
    }

    /// The tensor as it leaves the model: halves that were held as `f32` are halves again, if the
    /// device has them.
    pub(super) fn into_outer_tensor(self, run: &Run) -> Result<DispatchTensor> {
        if self.element().is_widened_on(self.device()) && !is_flex(self.device()) {
            return self.rounded(run)?.into_tensor(run);
        }
        let (element, is_widened) = (self.element(), self.element().is_widened_on(self.device()));
        let tensor = self.narrowed(run)?.untransposed(run).into_tensor(run)?;
        Ok(if is_widened { convert_floats(tensor, element.dtype()?, run) } else { tensor })
    }

    /// In memory of its own if this is a small part of a larger tensor, which it would otherwise
    /// keep alive.
    pub(crate) fn compacted(self, run: &Run) -> Self {
        // Maps are on the host, and there may be one for each of many rows.
        if let Some(items) =
            self.as_sequence().filter(|items| items.iter().any(|it| it.as_map().is_none()))
        {
            return Self::from_sequence(
                items.iter().cloned().map(|x| x.compacted(run)).collect(),
                self.device(),
            );
        }
        cpu::compacted(&self, run).unwrap_or(self)
    }

    /// In row-major order, if it is on the CPU.
    pub(crate) fn untransposed(self, run: &Run) -> Self {
        cpu::untransposed(&self, run).unwrap_or(self)
    }

    /// The reverse of [`into_outer_tensor`](Self::into_outer_tensor).
    pub(super) fn from_outer_tensor(tensor: DispatchTensor, run: &Run) -> Self {
        let (element, shape, device) =
            (element_of(tensor.dtype()), tensor.shape(), Device::new(tensor.device()));
        let tensor = if element.is_widened_on(&device) {
            convert_floats(tensor, DType::F32, run)
        } else {
            tensor
        };
        Self::from_tensor(element, &shape, &device, tensor)
    }

    /// With halves as they are held, which may be more exact than their type.
    fn download_held(&self, run: &Run) -> Result<TensorData> {
        match self.is_held_widened() {
            true => download(self.tensor(run)?, self.element(), run),
            false => self.download(run),
        }
    }

    pub(super) fn download(&self, run: &Run) -> Result<TensorData> {
        if is_flex(self.device()) {
            return download(self.clone().into_outer_tensor(run)?, self.element(), run);
        }
        Ok(download(self.tensor(run)?, self.element(), run)?.convert_dtype(self.element().dtype()?))
    }

    /// The elements as they are held, on a device that holds them alike.
    pub(crate) fn copied_to(&self, device: &Device, run: &Run) -> Result<Self> {
        let (element, shape) = (self.element(), self.shape());
        if let Some(host) = self.host() {
            return Self::from_host(element, shape, device, host.clone(), run);
        }
        upload(download(self.tensor(run)?, element, run)?, element, shape, device, run)
    }

    /// Runs a Burn operation whose result has this element type and `shape`.
    pub(super) fn apply(
        self,
        shape: &[usize],
        run: &Run,
        operation: impl FnOnce(DispatchTensor) -> DispatchTensor,
    ) -> Result<Self> {
        if shape.contains(&0) {
            return self.empty(shape, run);
        }
        let (element, device) = (self.element(), self.device().clone());
        Ok(Self::from_tensor(element, shape, &device, operation(self.into_tensor(run)?)))
    }

    /// The same for one that also keeps the shape.
    pub(super) fn apply_in_shape(
        self,
        run: &Run,
        operation: impl FnOnce(DispatchTensor) -> DispatchTensor,
    ) -> Result<Self> {
        let shape = Dims::from_slice(self.shape());
        self.apply(&shape, run, operation)
    }

    /// As a model on `device` may take it: what is on the host moves there, and nothing else does.
    pub(crate) fn admitted_to(self, device: &Device, run: &Run) -> Result<Self> {
        if let Some(items) = self.as_sequence() {
            let items = items.iter().map(|item| item.clone().admitted_to(device, run));
            return Ok(Self::from_sequence(items.collect::<Result<_>>()?, device));
        }
        if let Some((keys, values)) = self.as_map() {
            return Ok(Self::map_of(
                keys.on_host_of(device, run)?,
                values.on_host_of(device, run)?,
            ));
        }
        if self.is_absent() {
            return Ok(Self::absent(device));
        }
        let is_settled = self.kind() == Kind::String
            || matches!(self.storage(), Storage::Host(_))
                && belongs_on_host(self.element(), self.count(), device);
        if let Some(host) =
            self.host().filter(|_| !is_settled || self.device() != device || device.is_autodiff())
        {
            return Self::from_host(self.element(), self.shape(), device, host.clone(), run);
        }
        let own = self.device();
        ensure!(own == device, "expected a tensor on {device:?}, found one on {own:?}");
        Ok(self)
    }

    /// A copy that stays on the host whatever its size, for a model on `device`.
    pub(crate) fn on_host_of(&self, device: &Device, run: &Run) -> Result<Self> {
        Ok(Self::new(
            self.element(),
            self.shape(),
            device,
            Storage::Host(self.read(run)?.into_owned()),
        ))
    }

    /// The elements on the host. That waits for a GPU, and no gradient flows through it.
    pub(crate) fn read(&self, run: &Run) -> Result<Cow<'_, Host>> {
        Ok(Cow::Owned(match self.storage() {
            Storage::Host(host) => return Ok(Cow::Borrowed(host)),
            Storage::Cpu(_) => cpu::read(self, run)?,
            // Each layer of a language model asks for the same lengths.
            Storage::Device(_) if self.host_may_keep() => {
                let read = |run: &Run| Ok(Host::from_data(&self.download_held(run)?));
                return self.prepared(run, read).map(Cow::Borrowed);
            }
            Storage::Device(_) | Storage::Deferred(_) => Host::from_data(&self.download_held(run)?),
            _ => Host::from_data(&self.stored_data()?),
        }))
    }

    /// Integers or booleans.
    pub(crate) fn ints(&self, run: &Run) -> Result<Vec<i64>> {
        self.borrowed_ints(run).map(Cow::into_owned)
    }

    /// The same without a copy of those on the host.
    pub(crate) fn borrowed_ints(&self, run: &Run) -> Result<Cow<'_, [i64]>> {
        match self.read(run)? {
            Cow::Borrowed(Host::Ints(ints)) => Ok(Cow::Borrowed(ints)),
            Cow::Owned(Host::Ints(ints)) => Ok(Cow::Owned(ints)),
            _ => bail!("expected integers, found {}", self.element()),
        }
    }

    /// Integers that are sizes.
    pub(crate) fn sizes(&self, run: &Run) -> Result<Vec<usize>> {
        let ints = self.borrowed_ints(run)?;
        let sizes = ints.iter().map(|&int| usize::try_from(int).ok()).collect::<Option<_>>();
        sizes.ok_or_else(|| error!("expected sizes, found {ints:?}"))
    }

    /// Numbers of any type.
    pub(crate) fn floats(&self, run: &Run) -> Result<Vec<f64>> {
        match self.read(run)?.into_owned() {
            Host::Floats(floats) => Ok(floats),
            Host::Ints(ints) => {
                let is_unsigned = self.element() == Element::U64;
                let float = |int: i64| if is_unsigned { int as u64 as f64 } else { int as f64 };
                Ok(ints.into_iter().map(float).collect())
            }
            Host::Strings(_) => bail!("expected numbers, found strings"),
        }
    }

    /// The integer or boolean in a tensor of one element.
    pub(crate) fn int(&self, run: &Run) -> Result<i64> {
        self.expect_one_element()?;
        Ok(self.borrowed_ints(run)?[0])
    }

    /// The number in a tensor of one element.
    pub(crate) fn float(&self, run: &Run) -> Result<f64> {
        self.expect_one_element()?;
        Ok(self.floats(run)?[0])
    }

    pub(crate) fn expect_one_element(&self) -> Result<()> {
        ensure!(self.count() == 1, "expected one element, found shape {:?}", self.shape());
        Ok(())
    }
}
