//! A Vulkan device with no more than WebGPU promises: `f32`, `i32` and `u32`, and eight buffers to a
//! kernel.

use burn::tensor::wgpu::{WgpuSetup, wgpu};
use burn::tensor::{DType, Device};
use tokio::runtime::Runtime;
use wgpu::Features;
use wgpu::hal::Instance as _;
use wgpu::hal::api::Vulkan;

/// Burn takes every feature that the adapter lists, so they are struck from that list. wgpu then
/// refuses any shader that uses one.
pub fn open() -> Device {
    let instance = wgpu::Instance::default();
    // SAFETY: The raw instance is only asked for its adapters, and the adapter goes back to the
    // instance it came from.
    let adapter = unsafe {
        let vulkan = instance.as_hal::<Vulkan>().expect("Vulkan is installed");
        let mut adapter =
            vulkan.enumerate_adapters(None).into_iter().next().expect("there is a Vulkan device");
        adapter.features = Features::empty();
        adapter.capabilities.limits.max_storage_buffers_per_shader_stage = 8;
        instance.create_adapter_from_hal(adapter)
    };
    let request =
        wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
    let (device, queue) =
        Runtime::new().unwrap().block_on(adapter.request_device(&request)).unwrap();
    let setup = WgpuSetup { instance, adapter, device, queue, backend: wgpu::Backend::Vulkan };

    let device = Device::wgpu_options().setup(setup).init().unwrap();
    assert!(
        ![DType::I64, DType::F64, DType::F16, DType::U8]
            .into_iter()
            .any(|dtype| device.supports_dtype(dtype))
    );
    device
}
