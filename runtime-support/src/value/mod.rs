//! [`Value`], which flows between nodes, and the primitives that operators are written in.
//!
//! A primitive checks its operands and works wherever they are stored, so an operator never has to
//! ask.

/// Calls the float, integer or boolean form of a Burn operation.
macro_rules! by_kind {
    ($element:expr, $float:ident | $int:ident | $bool:ident ($($arg:expr),*)) => {
        match $element.kind() {
            $crate::element::Kind::Float => Dispatch::$float($($arg),*),
            $crate::element::Kind::Int => Dispatch::$int($($arg),*),
            _ => Dispatch::$bool($($arg),*),
        }
    };
}

mod arithmetic;
mod binary;
mod cast;
mod deferred;
mod derived;
pub mod faults;
mod fold;
mod host;
mod layout;
mod pieces;
mod public;
mod reduce;
mod too_wide;
mod transfer;

use alloc::sync::Arc;

pub use binary::Binary;
use burn::backend::DispatchTensor;
use burn::tensor::{Device, Shape};
pub use deferred::Recipe;
pub use derived::Derived;
pub use fold::{Fold, fold_rows};
pub use host::Host;
pub use layout::Stride;

use crate::axes;
use crate::device::{ONLY_PLAIN_FLEX, is_plain_flex};
use crate::element::Kind;
use crate::model::FileTensor;
use crate::prelude::*;

/// Results up to this many elements stay on the host if their operands are there. That covers shape
/// arithmetic, which thus never waits for a device.
const HOST_LIMIT: usize = 64;

fn belongs_on_host(element: Element, count: usize, device: &Device) -> bool {
    count <= HOST_LIMIT || element == Element::String || element.is_too_wide_for(device)
}

/// A value of any ONNX type: a tensor of any rank and element type, a sequence, or an absent
/// optional.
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
    shape: Shape,
    device: Device,
    storage: Storage,
    derived: Derived,
}

#[derive(Clone)]
pub enum Storage {
    /// Small tensors, what the device cannot hold, and all empty tensors, which backends treat
    /// unevenly.
    Host(Host),
    /// Of the element's [`Element::dtype_on`]. Burn has no rank 0, so a scalar has the shape `[1]`
    /// there.
    Device(DispatchTensor),
    /// A weight that is still as its file has it.
    File(FileTensor),
    /// A weight that follows from another.
    Deferred(Arc<dyn Recipe>),
    Sequence(Vec<Value>),
    Absent,
}

/// Burn's backend operations, for the modules that call them.
pub mod backend {
    pub use burn::backend::ops::{
        ActivationOps, BoolTensorOps, FloatTensorOps, IntTensorOps, ModuleOps,
    };
    pub use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};
}

impl Value {
    pub(crate) fn new(
        element: Element,
        shape: &[usize],
        device: &Device,
        storage: Storage,
    ) -> Self {
        let (shape, device) = (Shape::from(shape), device.clone());
        Self(Arc::new(Inner { element, shape, device, storage, derived: Derived::new() }))
    }

    /// The result of a Burn operation.
    pub(crate) fn from_tensor(
        element: Element,
        shape: &[usize],
        device: &Device,
        tensor: DispatchTensor,
    ) -> Self {
        let storage = if shape.contains(&0) {
            Storage::Host(Host::empty(element))
        } else {
            Storage::Device(tensor)
        };
        Self::new(element, shape, device, storage)
    }

    /// Elements computed on the host. They are rounded or wrapped to `element`.
    pub(crate) fn from_host(
        element: Element,
        shape: &[usize],
        device: &Device,
        host: impl Into<Host>,
    ) -> Result<Self> {
        let host = host.into().fitted(element)?;
        ensure!(
            host.len() == axes::count_of(shape)?,
            "{} elements do not fill the shape {shape:?}",
            host.len()
        );
        let storage = match belongs_on_host(element, host.len(), device) {
            true => Storage::Host(host),
            false => {
                Storage::Device(transfer::upload(host.to_data(element)?, element, shape, device)?)
            }
        };
        Ok(Self::new(element, shape, device, storage))
    }

    /// A tensor on this value's device.
    pub(crate) fn beside(
        &self,
        element: Element,
        shape: &[usize],
        host: impl Into<Host>,
    ) -> Result<Self> {
        Self::from_host(element, shape, self.device(), host)
    }

    /// A vector of `i64` on this value's device.
    pub(crate) fn vector(&self, ints: impl IntoIterator<Item = usize>) -> Result<Self> {
        let ints: Vec<_> = ints.into_iter().map(|int| int as i64).collect();
        self.beside(Element::I64, &[ints.len()], ints)
    }

    /// A scalar of this value's type.
    pub(crate) fn scalar(&self, number: f64) -> Result<Self> {
        self.beside(self.element(), &[], vec![number])
    }

    /// A tensor of this value's type that holds one number throughout.
    pub(crate) fn full(&self, shape: &[usize], number: f64) -> Result<Self> {
        self.scalar(number)?.expand(shape)
    }

    /// A tensor of this value's type without elements, for a `shape` that has a zero.
    pub(crate) fn empty(&self, shape: &[usize]) -> Result<Self> {
        self.beside(self.element(), shape, Host::empty(self.element()))
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.0.storage
    }

    pub(crate) fn device(&self) -> &Device {
        &self.0.device
    }

    /// Whether this is on Flex and needs no gradient. The device does not tell: an input may bring
    /// autodiff along.
    #[inline]
    pub(crate) fn is_on_plain_flex(&self) -> bool {
        match self.storage() {
            _ if ONLY_PLAIN_FLEX => true,
            #[cfg(feature = "flex")]
            Storage::Device(tensor) => crate::tuned::plain_flex(tensor).is_some(),
            _ => is_plain_flex(self.device()),
        }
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
        axes::axis_of(axis, self.rank())
    }

    pub(crate) fn expect_element(&self, expected: Element) -> Result<()> {
        ensure!(self.element() == expected, "expected {expected}, found {}", self.element());
        Ok(())
    }

    pub(crate) fn expect_stretches_to(&self, shape: &[usize]) -> Result<()> {
        ensure!(
            axes::stretches_to(self.shape(), shape),
            "the shape {:?} does not broadcast to {shape:?}",
            self.shape()
        );
        Ok(())
    }

    pub(crate) fn expect_float(&self) -> Result<()> {
        ensure!(self.element().is_float(), "expected floats, found {}", self.element());
        Ok(())
    }

    /// The elements, if they are on the host already.
    pub(crate) fn host(&self) -> Option<&Host> {
        match self.storage() {
            Storage::Host(host) => Some(host),
            Storage::File(_) if self.is_too_wide() => {
                self.derived((), || Ok(self.read()?.into_owned())).ok()
            }
            _ => None,
        }
    }

    /// The elements, if they are on the host and a result of `shape` belongs there too.
    pub(crate) fn host_for(&self, shape: &[usize]) -> Option<&Host> {
        self.host()
            .filter(|_| belongs_on_host(self.element(), shape.iter().product(), self.device()))
    }

    /// The tensor, if nothing else can see it.
    #[cfg(feature = "flex")]
    pub(crate) fn tensor_mut(&mut self) -> Option<&mut DispatchTensor> {
        let Inner { storage: Storage::Device(tensor), derived, .. } = Arc::get_mut(&mut self.0)?
        else {
            return None;
        };
        *derived = Derived::new();
        Some(tensor)
    }
}
