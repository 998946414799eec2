//! [`Value`], which flows between nodes.

use alloc::sync::Arc;
use core::fmt;
use core::sync::atomic::{AtomicUsize, Ordering};

use burn::backend::DispatchTensor;
use burn::tensor::{Device, Shape};
use once_cell::race::OnceBox;

use super::backend::HeldDevice;
use super::{Dequantization, Derived, FileTensor, Host, Identity, Variant};
use crate::axes;
use crate::once::{Once, OnceMap};
use crate::prelude::*;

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
    shape: Shape,
    device: HeldDevice,
    storage: Storage,
    derived: OnceBox<Derived>,
    derived_values: OnceBox<DerivedValues>,
}

/// The values that follow from another. Keeping them keeps their own packed forms too.
#[derive(Default)]
pub struct DerivedValues {
    pub variants: OnceMap<Variant, Value>,
    /// The slices of a convolution's weights along their first spatial axis.
    pub taps: Once<Vec<Value>>,
    /// The weight that codes stood for at their first use.
    pub dequantized: Once<(Dequantization, Value)>,
    /// On a device, codes less the zero point of their first use.
    pub centred: Once<(Option<Identity>, Value)>,
    /// On a GPU, bytes as `i32`. All shapes of one weight share them, as a tied embedding's do.
    pub words: OnceBox<Arc<Once<Value>>>,
    /// How many values this one follows from, each the variant of the next.
    ancestors: AtomicUsize,
}

#[derive(Clone)]
pub enum Storage {
    /// Small tensors, what the device cannot hold, and all empty tensors, which backends treat
    /// unevenly. Halves have the precision of `f32` there, as they have on Flex.
    Host(Host),
    /// Of the element's [`Held::dtype_on`](super::Held::dtype_on). Burn has no rank 0, so a scalar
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

/// How a weight follows from one in the model file. Most such weights are needed just once, by a
/// kernel that packs them, and the packed form is then the only copy that stays.
pub trait Recipe: Send + Sync {
    /// Computes the weight anew.
    fn whole(&self) -> Result<Value>;

    /// What [`Value::take`] gives, if that can be had without the whole.
    fn slices(&self, _axis: usize, _indices: &[usize]) -> Option<Result<Value>> {
        None
    }

    /// The weight that has the same numbers, and the order in which this one has its axes.
    #[cfg(feature = "flex")]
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
        let (shape, device) = (Shape::from(shape), HeldDevice::of(device));
        let (derived, derived_values) = Default::default();
        Self(Arc::new(Inner { element, shape, device, storage, derived, derived_values }))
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
        let storage = if shape.contains(&0) {
            Storage::Host(Host::empty(element))
        } else {
            Storage::Device(tensor)
        };
        Self::new(element, shape, device, storage)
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
        axes::axis_of(axis, self.rank())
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

    pub(crate) fn derived(&self) -> &Derived {
        self.0.derived.get_or_init(Box::default)
    }

    pub(crate) fn derived_values(&self) -> &DerivedValues {
        self.0.derived_values.get_or_init(Box::default)
    }

    #[cfg(any(feature = "flex", feature = "gpu-kernels"))]
    pub(crate) fn derived_if_any(&self) -> Option<&Derived> {
        self.0.derived.get()
    }

    /// What `make` computes from this value alone, such as a slice of a weight, made on first use.
    /// It must not be this very value, which would then never be freed.
    pub(crate) fn cached(&self, key: Variant, make: impl Fn() -> Result<Self>) -> Result<Self> {
        // Each run needs a graph of its own for its gradients.
        if self.device().is_autodiff() {
            return make();
        }
        let count = |variant: &Self| {
            variant.derived_values().ancestors.store(self.ancestors() + 1, Ordering::Relaxed);
        };
        let are_rivals = |other: &Variant| key.may_follow_request() && other.may_follow_request();
        self.derived_values().variants.bounded_entry(&key, are_rivals, |_| make().inspect(count))
    }

    pub(super) fn ancestors(&self) -> usize {
        self.0.derived_values.get().map_or(0, |values| values.ancestors.load(Ordering::Relaxed))
    }

    /// The tensor, if nothing else can see it.
    #[cfg(feature = "flex")]
    pub(crate) fn tensor_mut(&mut self) -> Option<&mut DispatchTensor> {
        let inner = Arc::get_mut(&mut self.0)?;
        let Storage::Device(tensor) = &mut inner.storage else { return None };
        (inner.derived, inner.derived_values) = Default::default();
        Some(tensor)
    }

    /// The tensor, if this is the last handle to it.
    pub(crate) fn into_sole_tensor(self) -> core::result::Result<DispatchTensor, Self> {
        if !matches!(self.storage(), Storage::Device(_)) {
            return Err(self);
        }
        match Arc::try_unwrap(self.0).map_err(Self)? {
            Inner { storage: Storage::Device(tensor), .. } => Ok(tensor),
            inner => Err(Self(inner.into())),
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
