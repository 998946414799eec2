//! Recognises Burn's CPU device, whose memory the host and the kernels can read.

use burn::tensor::Device;

/// With or without autodiff.
#[cfg(feature = "flex")]
pub fn is_flex(device: &Device) -> bool {
    *device == Device::flex()
}

#[cfg(not(feature = "flex"))]
pub fn is_flex(_: &Device) -> bool {
    false
}

/// Without autodiff, as the tuned path needs it.
pub fn is_plain_flex(device: &Device) -> bool {
    !device.is_autodiff() && is_flex(device)
}
