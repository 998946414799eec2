//! What users do with a [`Value`].

use burn::backend::DispatchTensor;
use burn::tensor::kind::{Basic, Kind as BurnKind};
use burn::tensor::{DType, Device, Tensor, TensorData};

use super::prelude::*;
use super::transfer;
use crate::Error;
use crate::storage::element_of;

impl Value {
    /// A tensor of any rank, zero included, with the type that `data` has.
    ///
    /// # Errors
    ///
    /// If that is one of Burn's quantised types.
    pub fn from_data(data: TensorData, device: &Device) -> core::result::Result<Self, Error> {
        Run::standalone(|run| {
            ensure!(
                !matches!(data.dtype(), DType::QFloat(_)),
                "Burn's quantised types are not ONNX's"
            );
            let (element, shape) = (element_of(data.dtype()), data.shape().clone());
            // Only the host converts `Flex32`, and booleans that a GPU gave as integers.
            if data.num_elements() <= 1
                || element.is_too_wide_for(device)
                || data.dtype() != element.dtype()?
            {
                return Self::from_host(element, &shape, device, Host::from_data(&data), run);
            }
            transfer::upload(data, element, &shape, device, run)
        })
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
        Run::standalone(|run| Self::from_host(Element::String, shape, device, strings, run))
    }

    /// A tensor's numbers, in its true shape.
    ///
    /// # Errors
    ///
    /// If this is no tensor of numbers, or the device cannot be read.
    pub fn to_data(&self) -> core::result::Result<TensorData, Error> {
        Run::standalone(|run| {
            let data = match self.storage() {
                Storage::Cpu(_) | Storage::Device(_) => self.download(run)?,
                _ => self.read(run)?.to_data(self.element())?,
            };
            Ok(TensorData::from_bytes(data.into_parts().0, self.shape(), self.element().dtype()?))
        })
    }

    /// The strings in row-major order, if this is a tensor of them.
    pub fn as_strings(&self) -> Option<&[String]> {
        if let Host::Strings(strings) = self.host()? { Some(strings) } else { None }
    }

    pub(crate) fn into_typed<const D: usize, K: Basic>(self, run: &Run) -> Result<Tensor<D, K>> {
        self.into_dispatch(D, K::KIND, run).map(Tensor::from_dispatch)
    }

    fn into_dispatch(self, rank: usize, kind: BurnKind, run: &Run) -> Result<DispatchTensor> {
        let expected = match kind {
            BurnKind::Float => Kind::Float,
            BurnKind::Int => Kind::Int,
            BurnKind::Bool => Kind::Bool,
        };
        ensure!(
            self.kind() == expected && self.rank().max(1) == rank,
            "expected {expected:?} of rank {rank}, found {self:?}"
        );
        self.into_outer_tensor(run)
    }
}

impl<const D: usize, K: Basic> From<Tensor<D, K>> for Value {
    fn from(tensor: Tensor<D, K>) -> Self {
        Run::standalone(|run| {
            Self::from_outer_tensor(device::in_onnx_type(tensor.into_dispatch()), run)
        })
    }
}

/// Checks the rank and the kind. A scalar becomes a tensor of shape `[1]`.
impl<const D: usize, K: Basic> TryFrom<Value> for Tensor<D, K> {
    type Error = Error;

    fn try_from(value: Value) -> core::result::Result<Self, Error> {
        Run::standalone(|run| value.into_typed(run))
    }
}
