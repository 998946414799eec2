//! What a device is and has. Flex is Burn's CPU device, whose memory the host and the kernels can
//! read.

use burn::backend::DispatchDevice;
use burn::tensor::{DType, Device};

use crate::prelude::*;
use crate::value::Derived;

/// Whether the program has neither autodiff nor another backend. This crate cannot see Burn's
/// features, but the enum of its devices takes no room when Flex is its only variant. Code for
/// other devices is then left out of the binary, and with it Flex's own arithmetic, which takes
/// megabytes.
pub const ONLY_PLAIN_FLEX: bool = cfg!(feature = "flex") && size_of::<DispatchDevice>() == 0;

/// With or without autodiff.
#[cfg(feature = "flex")]
#[inline]
pub fn is_flex(device: &Device) -> bool {
    ONLY_PLAIN_FLEX || *device == Device::flex()
}

#[cfg(not(feature = "flex"))]
pub fn is_flex(_: &Device) -> bool {
    false
}

/// Without autodiff, as the tuned path needs it.
#[inline]
pub fn is_plain_flex(device: &Device) -> bool {
    ONLY_PLAIN_FLEX || !device.is_autodiff() && is_flex(device)
}

/// Burn's variant for it exists only under a feature of Burn, which this crate cannot see.
pub fn is_remote(device: &Device) -> bool {
    !is_flex(device) && format!("{device:?}").contains("Remote(")
}

/// Whether `device` computes with `dtype`. The answer is kept, since a remote device asks its
/// server each time.
pub fn has_dtype(device: &Device, dtype: DType) -> bool {
    static ANSWERS: Derived = Derived::new();
    let ask = || {
        ANSWERS.get_or_make((device.clone(), dtype), || Ok(device.supports_dtype(dtype)))
            == Ok(&true)
    };
    dtype == DType::F32 || is_flex(device) || ask()
}
