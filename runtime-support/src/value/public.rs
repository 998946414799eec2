//! What users do with a [`Value`].

use core::fmt;

use burn::tensor::kind::{Basic, Kind as BurnKind};
use burn::tensor::{DType, Device, Tensor, TensorData};

use super::backend::*;
use super::{Host, Storage, transfer};
use crate::Error;
use crate::element::Kind;
use crate::prelude::*;

impl Value {
    /// A tensor of any rank, zero included, with the type that `data` has.
    ///
    /// # Errors
    ///
    /// If that is one of Burn's quantised types.
    pub fn from_data(data: TensorData, device: &Device) -> core::result::Result<Self, Error> {
        ensure!(!matches!(data.dtype(), DType::QFloat(_)), "Burn's quantised types are not ONNX's");
        let (element, shape) = (Element::of(data.dtype()), data.shape().clone());
        // Only the host converts `Flex32`, and booleans that a GPU gave as integers.
        if data.num_elements() <= 1
            || element.is_too_wide_for(device)
            || data.dtype() != element.dtype()?
        {
            return Self::from_host(element, &shape, device, Host::from_data(&data));
        }
        Ok(Self::from_tensor(
            element,
            &shape,
            device,
            transfer::upload(data, element, &shape, device)?,
        ))
    }

    /// A tensor of strings, in row-major order, for a model on `device`.
    ///
    /// # Errors
    ///
    /// If the strings do not fill the shape.
    pub fn from_strings(
        strings: Vec<String>,
        shape: &[usize],
        device: &Device,
    ) -> core::result::Result<Self, Error> {
        Self::from_host(Element::String, shape, device, strings)
    }

    /// A sequence, for a model on `device`.
    pub fn from_sequence(items: Vec<Value>, device: &Device) -> Self {
        let element = items.first().map_or(Element::F32, Self::element);
        Self::new(element, &[items.len()], device, Storage::Sequence(items))
    }

    /// An optional without a value, for a model on `device`.
    pub fn absent(device: &Device) -> Self {
        Self::new(Element::F32, &[], device, Storage::Absent)
    }

    /// The type of a tensor's elements, or of those of a sequence's tensors. Without any it means
    /// nothing.
    pub fn element(&self) -> Element {
        self.0.element
    }

    /// A tensor's shape, which is empty for a scalar. A sequence has one axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape.as_slice()
    }

    /// A tensor's numbers, in its true shape.
    ///
    /// # Errors
    ///
    /// If this is no tensor of numbers, or the device cannot be read.
    pub fn to_data(&self) -> core::result::Result<TensorData, Error> {
        let data = match self.storage() {
            Storage::Device(_) => self.download()?,
            _ => self.read()?.to_data(self.element())?,
        };
        Ok(TensorData::from_bytes(data.into_parts().0, self.shape(), self.element().dtype()?))
    }

    /// The strings in row-major order, if this is a tensor of them.
    pub fn as_strings(&self) -> Option<&[String]> {
        if let Host::Strings(strings) = self.host()? { Some(strings) } else { None }
    }

    /// The items, if this is a sequence.
    pub fn as_sequence(&self) -> Option<&[Value]> {
        if let Storage::Sequence(items) = self.storage() { Some(items) } else { None }
    }

    /// Whether this is an optional without a value.
    pub fn is_absent(&self) -> bool {
        matches!(self.storage(), Storage::Absent)
    }

    pub(crate) fn from_dispatch(tensor: DispatchTensor) -> Self {
        use burn::backend::ops::QTensorOps;
        let tensor = match tensor.dtype() {
            DType::QFloat(_) => Dispatch::dequantize(tensor, DType::F32.into()),
            DType::Flex32 => Dispatch::float_cast(tensor, DType::F32.into()),
            _ => tensor,
        };
        Self::from_outer_tensor(tensor)
    }

    fn into_dispatch(self, rank: usize, kind: BurnKind) -> Result<DispatchTensor> {
        let expected = match kind {
            BurnKind::Float => Kind::Float,
            BurnKind::Int => Kind::Int,
            BurnKind::Bool => Kind::Bool,
        };
        ensure!(
            self.kind() == expected && self.rank().max(1) == rank,
            "expected {expected:?} of rank {rank}, found {self:?}"
        );
        self.into_outer_tensor()
    }
}

impl<const D: usize, K: Basic> From<Tensor<D, K>> for Value {
    fn from(tensor: Tensor<D, K>) -> Self {
        Self::from_dispatch(tensor.into_dispatch())
    }
}

/// Checks the rank and the kind. A scalar becomes a tensor of shape `[1]`.
impl<const D: usize, K: Basic> TryFrom<Value> for Tensor<D, K> {
    type Error = Error;

    fn try_from(value: Value) -> core::result::Result<Self, Error> {
        value.into_dispatch(D, K::KIND).map(Self::from_dispatch)
    }
}

/// Shows the type and the shape, not the elements.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.storage() {
            Storage::Sequence(items) => write!(f, "sequence{items:?}"),
            Storage::Absent => f.write_str("absent"),
            _ => write!(f, "{}{:?}", self.element(), self.shape()),
        }
    }
}
