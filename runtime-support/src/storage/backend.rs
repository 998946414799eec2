//! What a device is and has. Flex is Burn's CPU device, whose memory the host and the kernels can
//! read. A device for inference is one without autodiff, and only there do our kernels run.
//!
//! This crate cannot see Burn's features, and so cannot name the variants of its devices.

use burn::backend::{DeviceOps, DispatchDevice, DispatchDeviceId};
use burn::tensor::{DType, Device, Shape};
use once_cell::race::OnceBox;

use crate::prelude::*;
use crate::run::{OnceMap, Run};

/// Whether the program has neither autodiff nor another backend. Code for other devices is then
/// left out of the binary, and with it Flex's own arithmetic, which takes megabytes.
///
/// Burn has no constant for this, but the enum of its devices takes no room when Flex is its only
/// variant. A test in `tests/tests/recorded` fails if that changes.
pub const ONLY_INFERENCE_CPU: bool = cfg!(feature = "flex") && size_of::<DispatchDevice>() == 0;

/// A device's id has its backend in the high byte, with or without autodiff.
fn has_backend(device: &Device, backend: DispatchDeviceId) -> bool {
    device.as_dispatch().id().type_id >> u8::BITS == u16::from(backend)
}

/// With or without autodiff.
#[inline]
pub fn is_flex(device: &Device) -> bool {
    ONLY_INFERENCE_CPU || cfg!(feature = "flex") && has_backend(device, DispatchDeviceId::Flex)
}

#[inline]
pub fn is_inference_cpu(device: &Device) -> bool {
    ONLY_INFERENCE_CPU || !device.is_autodiff() && is_flex(device)
}

/// A device behind a pointer. Burn aligns its own to a cache line, and allocating a value with
/// one inside would take several times as long.
pub(super) enum HeldDevice {
    InferenceCpu(&'static Device),
    Other(Box<Device>),
}

impl HeldDevice {
    pub fn of(device: &Device) -> Self {
        static INFERENCE_CPU: OnceBox<Device> = OnceBox::new();
        let copy = || Box::new(device.clone());
        if is_inference_cpu(device) {
            Self::InferenceCpu(INFERENCE_CPU.get_or_init(copy))
        } else {
            Self::Other(copy())
        }
    }

    pub fn get(&self) -> &Device {
        match self {
            Self::InferenceCpu(device) => device,
            Self::Other(device) => device,
        }
    }
}

/// The shape that Burn knows a tensor by.
pub fn burn_shape(shape: &[usize]) -> Shape {
    Shape::from(if shape.is_empty() { &[1] } else { shape })
}

/// Whether CubeCL drives it, with or without autodiff.
pub fn is_gpu(device: &Device) -> bool {
    !ONLY_INFERENCE_CPU && has_backend(device, DispatchDeviceId::Cube)
}

#[inline]
pub fn is_inference_gpu(device: &Device) -> bool {
    is_gpu(device) && !device.is_autodiff()
}

pub fn is_remote(device: &Device) -> bool {
    has_backend(device, DispatchDeviceId::Remote)
}

/// Whether `device` computes with `dtype`. The answer is kept, since a remote device asks its
/// server each time.
pub fn has_dtype(device: &Device, dtype: DType) -> bool {
    static ANSWERS: OnceMap<(Device, DType), bool> = OnceMap::new();
    let ask = |run: &Run| {
        ANSWERS.entry(&(device.clone(), dtype), run, |_| Ok(device.supports_dtype(dtype))).copied()
    };
    dtype == DType::F32 || is_flex(device) || Run::standalone(ask) == Ok(true)
}

#[cfg(all(test, feature = "flex"))]
mod tests {
    use super::*;

    #[test]
    fn the_id_of_a_device_names_its_backend() {
        assert!(has_backend(&Device::flex(), DispatchDeviceId::Flex));
        assert!(!is_remote(&Device::flex()));
    }
}
