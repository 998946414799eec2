//! The recorded cases and the zoo on the device that `ONNX_MODEL_DEVICE` names.
//! `scripts/check-devices.sh` runs them.
#![allow(non_snake_case, reason = "tests are named after their folders")]

#[path = "../../tests/recorded/checks.rs"]
mod checks;
mod counts;
mod faults;
#[cfg(feature = "kernels")]
mod generation;
#[path = "../../tests/api/gradients.rs"]
mod gradients;
#[cfg(feature = "kernels")]
mod kernels;
mod minimal_gpu;
mod narrowing;
#[path = "../../tests/api/recording.rs"]
mod recording;
mod remote;
mod server;
mod training;
mod zoo;

use std::sync::LazyLock;

use burn::server::RemoteServer;
use burn::tensor::Device;
use onnx_model_harness::{Case, Load};

include!(concat!(env!("OUT_DIR"), "/recorded.rs"));

static DEVICE: LazyLock<Device> =
    LazyLock::new(|| match std::env::var("ONNX_MODEL_DEVICE").as_deref() {
        Ok("gpu") | Err(_) => Device::default(),
        Ok("minimal-gpu") => minimal_gpu::open(),
        Ok("remote") => server::connect(RemoteServer::new([Device::flex()])),
        Ok(other) => panic!("ONNX_MODEL_DEVICE is {other:?}; expected gpu, minimal-gpu or remote"),
    });

fn check(case: &Case, load: Load, compiled: Option<Load>) -> Result<(), String> {
    [load].into_iter().chain(compiled).try_for_each(|load| case.check(load, &DEVICE))
}
