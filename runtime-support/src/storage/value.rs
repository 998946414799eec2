//! [`Value`], which flows between nodes.

use alloc::sync::{Arc, Weak};
use core::any::Any;
use core::fmt;

use burn::backend::DispatchTensor;
use burn::tensor::Device;

use super::backend::HeldDevice;
use super::{CpuTensor, FileTensor, Host, from_flex};
use crate::axes::{self, Dims};
use crate::prelude::*;
use crate::run::{Attachments, Once, Run};

/// A value of any ONNX type: a tensor of any rank and element type, a sequence, a map, or an
/// absent optional.
///
/// Models take and return it where Burn has no type that fits. An optional that is present is the
/// value itself. Cloning is cheap.
///
/// ```
/// use burn::tensor::{Device, Tensor};
/// use onnx_model::Value;
///
/// let value = Value::from(Tensor::<2>::zeros([2, 3], &Device::default()));
/// assert_eq!(value.shape(), [2, 3]);
/// let tensor = Tensor::<2>::try_from(value)?;
/// # Ok::<(), onnx_model::Error>(())
/// ```
#[derive(Clone)]
pub struct Value(Arc<Inner>);

struct Inner {
    element: Element,
    shape: Dims,
    device: HeldDevice,
    storage: Storage,
    /// What has been prepared from the numbers. They never change while the value is shared, so nothing
    /// here can go stale.
    attachments: Attachments,
}

/// Tells one value and its clones from all others, without keeping it.
#[derive(Clone)]
pub struct Identity(Weak<Inner>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

#[derive(Clone)]
pub enum Storage {
    /// Small tensors, what the device cannot hold, and all empty tensors, which backends treat
    /// unevenly. Halves have the precision of `f32` there, as they have on Flex.
    Host(Host),
    /// On Flex without autodiff, of the element's [`Held::dtype_on`](super::Held::dtype_on).
    Cpu(CpuTensor),
    /// On any other device, likewise. Burn has no rank 0, so a scalar
    /// has the shape `[1]` there.
    Device(DispatchTensor),
    /// A weight that is still as its file has it.
    File(FileTensor),
    /// A weight that follows from another, or on a GPU a cache that is yet to get its latest rows.
    Deferred(Arc<dyn Recipe>),
    Sequence(Vec<Value>),
    /// Keys and values: vectors on the host, of one length.
    Map([Value; 2]),
    Absent,
}

impl From<DispatchTensor> for Storage {
    fn from(tensor: DispatchTensor) -> Self {
        from_flex(&tensor).map_or_else(|| Self::Device(tensor), Self::Cpu)
    }
}

/// How a weight follows from one in the model file. Most such weights are needed just once, by a
/// kernel that packs them, and the packed form is then the only copy that stays.
pub trait Recipe: Send + Sync {
    /// Computes the weight anew.
    fn whole(&self, run: &Run) -> Result<Value>;

    /// What [`Value::take`] gives, if that can be had without the whole.
    fn slices(&self, _axis: usize, _indices: &[usize], _: &Run) -> Option<Result<Value>> {
        None
    }

    /// The weight that has the same numbers, and the order in which this one has its axes.
    fn source(&self) -> Option<(&Value, &[usize])> {
        None
    }
}

impl Value {
    /// A sequence, for a model on `device`.
    pub fn from_sequence(items: Vec<Value>, device: &Device) -> Self {
        let element = items.first().map_or(Element::F32, Self::element);
        Self::new(element, &[items.len()], device, Storage::Sequence(items))
    }

    /// An optional without a value, for a model on `device`.
    pub fn absent(device: &Device) -> Self {
        Self::new(Element::F32, &[], device, Storage::Absent)
    }

    /// The type of a tensor's elements, of a map's values, or of those of a sequence's items.
    /// Without any it means nothing.
    pub fn element(&self) -> Element {
        self.0.element
    }

    /// A tensor's shape, which is empty for a scalar. A sequence or a map has one axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape.as_slice()
    }

    /// The items, if this is a sequence.
    pub fn as_sequence(&self) -> Option<&[Value]> {
        if let Storage::Sequence(items) = self.storage() { Some(items) } else { None }
    }

    /// The keys and the values, if this is a map. Both have rank 1.
    pub fn as_map(&self) -> Option<(&Value, &Value)> {
        if let Storage::Map([keys, values]) = self.storage() { Some((keys, values)) } else { None }
    }

    /// Whether this is an optional without a value.
    pub fn is_absent(&self) -> bool {
        matches!(self.storage(), Storage::Absent)
    }

    pub(crate) fn new(
        element: Element,
        shape: &[usize],
        device: &Device,
        storage: Storage,
    ) -> Self {
        let shape = Dims::from_slice(shape);
        let device = HeldDevice::of(device);
        let attachments = Attachments::default();
        Self(Arc::new(Inner { element, shape, device, storage, attachments }))
    }

    /// `keys` differ from each other, and the two are as [`Storage::Map`] has them.
    pub(crate) fn map_of(keys: Self, values: Self) -> Self {
        let (element, len, device) = (values.element(), values.count(), values.device().clone());
        Self::new(element, &[len], &device, Storage::Map([keys, values]))
    }

    /// The result of a Burn operation.
    pub(crate) fn from_tensor(
        element: Element,
        shape: &[usize],
        device: &Device,
        tensor: DispatchTensor,
    ) -> Self {
        Self::from_storage(element, shape, device, tensor.into())
    }

    /// The result of an executor, which goes to the host if it is empty.
    pub(crate) fn from_storage(
        element: Element,
        shape: &[usize],
        device: &Device,
        storage: Storage,
    ) -> Self {
        let storage =
            if shape.contains(&0) { Storage::Host(Host::empty(element)) } else { storage };
        Self::new(element, shape, device, storage)
    }

    /// Whether an executor holds the numbers, rather than the host, a file or a recipe.
    pub(crate) fn is_computed(&self) -> bool {
        matches!(self.storage(), Storage::Cpu(_) | Storage::Device(_))
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.0.storage
    }

    pub(crate) fn is_tensor(&self) -> bool {
        !matches!(self.storage(), Storage::Sequence(_) | Storage::Map(_) | Storage::Absent)
    }

    pub(crate) fn device(&self) -> &Device {
        self.0.device.get()
    }

    pub(crate) fn kind(&self) -> Kind {
        self.element().kind()
    }

    pub(crate) fn rank(&self) -> usize {
        self.shape().len()
    }

    pub(crate) fn count(&self) -> usize {
        self.shape().iter().product()
    }

    /// The shape, which must have `N` axes.
    pub(crate) fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.shape()
            .try_into()
            .map_err(|_| error!("expected rank {N}, found shape {:?}", self.shape()))
    }

    /// One of this tensor's axes, counted from the front.
    pub(crate) fn axis(&self, axis: i64) -> Result<usize> {
        Ok(axes::axis_of(axis, self.rank())?)
    }

    pub(crate) fn expect_element(&self, expected: Element) -> Result<()> {
        ensure!(self.element() == expected, "expected {expected}, found {}", self.element());
        Ok(())
    }

    pub(crate) fn expect_broadcasts_to(&self, shape: &[usize]) -> Result<()> {
        ensure!(
            axes::broadcasts_to(self.shape(), shape),
            "the shape {:?} does not broadcast to {shape:?}",
            self.shape()
        );
        Ok(())
    }

    pub(crate) fn expect_float(&self) -> Result<()> {
        ensure!(self.element().is_float(), "expected floats, found {}", self.element());
        Ok(())
    }

    pub(crate) fn identity(&self) -> Identity {
        Identity(Arc::<Inner>::downgrade(&self.0))
    }

    /// The same for all clones, and unlike that of any other value that lives at the same time.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn attachments(&self) -> &Attachments {
        &self.0.attachments
    }

    /// The `T` that `make` prepares from this value, made on first use and kept as long as it lives. All
    /// nodes that read the same constant thus share it.
    pub(crate) fn prepared<T: Any + Send + Sync>(
        &self,
        run: &Run,
        make: impl FnOnce(&Run) -> Result<T>,
    ) -> Result<&T> {
        self.attachments().get::<Once<T>>().get_or_make(run, make)
    }

    /// The storage, if this is the last handle to it. What has been prepared from it goes.
    pub(crate) fn storage_mut(&mut self) -> Option<&mut Storage> {
        let inner = Arc::get_mut(&mut self.0)?;
        inner.attachments = Attachments::default();
        Some(&mut inner.storage)
    }

    /// Other numbers of the same type. It takes this value's allocation, if this is the last handle.
    pub(crate) fn replaced(mut self, shape: &[usize], storage: Storage) -> Self {
        let Some(inner) = Arc::get_mut(&mut self.0) else {
            return Self::new(self.element(), shape, self.device(), storage);
        };
        inner.attachments = Attachments::default();
        inner.shape = Dims::from_slice(shape);
        inner.storage = storage;
        self
    }

    /// The storage, which is moved out if this is the last handle to it, and else cloned.
    pub(crate) fn take_storage(&mut self) -> Storage {
        match self.storage_mut() {
            Some(storage) => core::mem::replace(storage, Storage::Absent),
            None => self.storage().clone(),
        }
    }
}

/// Shows the type and the shape, not the elements.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.storage() {
            Storage::Sequence(items) => write!(f, "sequence{items:?}"),
            Storage::Map([keys, values]) => write!(f, "map({keys:?}, {values:?})"),
            Storage::Absent => f.write_str("absent"),
            _ => write!(f, "{}{:?}", self.element(), self.shape()),
        }
    }
}

/// The first `N` values.
pub fn unpack<const N: usize>(mut values: Vec<Value>) -> Result<[Value; N]> {
    values.truncate(N);
    values
        .try_into()
        .map_err(|values: Vec<_>| error!("expected {N} values, found {}", values.len()))
}
