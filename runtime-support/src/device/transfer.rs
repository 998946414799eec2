//! Moves elements to the device and back, and changes their type there.

use burn::backend::ops::QTensorOps;
use burn::tensor::{DType, Device, TensorData, try_read_sync};

use super::prelude::*;
use crate::run::Run;
use crate::storage::{Held, Storage, Value, burn_shape, is_flex, is_gpu};

/// `data` has the element's [`Held::dtype`], or the type that `device` holds it in.
pub fn upload(
    data: TensorData,
    element: Element,
    shape: &[usize],
    device: &Device,
) -> Result<DispatchTensor> {
    let held = element.dtype_on(device)?;
    // Flex has every type, and widens halves faster than `TensorData` does.
    let (bytes, _, dtype) =
        if is_flex(device) { data } else { data.convert_dtype(held) }.into_parts();
    // Burn has two names for booleans that are bytes.
    let dtype = if element == Element::Bool { held } else { dtype };
    let (data, device) =
        (TensorData::from_bytes(bytes, burn_shape(shape), dtype), device.as_dispatch());
    let tensor =
        by_kind!(element.kind(), float_from_data | int_from_data | bool_from_data(data, device));
    Ok(if element.is_float() { convert_floats(tensor, held) } else { tensor })
}

/// The same for numbers that the host has computed, and may well compute again in the next run.
pub fn upload_computed(
    data: TensorData,
    element: Element,
    shape: &[usize],
    device: &Device,
    run: &Run,
) -> Result<DispatchTensor> {
    super::uploads::reused(data, (element, shape), device, run, &|data| {
        upload(data, element, shape, device)
    })
}

#[cfg(feature = "gpu-kernels")]
pub(super) fn computed_ints(ints: Vec<i32>, device: &Device, run: &Run) -> Result<Value> {
    let shape = [ints.len()];
    let tensor = upload_computed(TensorData::new(ints, shape), Element::I32, &shape, device, run)?;
    Ok(Value::from_tensor(Element::I32, &shape, device, tensor))
}

/// The tensor of a value. A constant is uploaded once.
#[cfg(feature = "gpu-kernels")]
pub(super) fn tensor(value: &Value, run: &Run) -> Result<DispatchTensor> {
    value.tensor_of(storage(value, run)?.clone())
}

/// The numbers of a value on its device. A constant is uploaded once.
pub fn storage<'a>(value: &'a Value, run: &Run) -> Result<&'a Storage> {
    value.resident_by(upload_stored, |_, _| (), run)
}

/// A device's [`Upload`](crate::storage::Upload).
pub fn upload_stored(value: &Value, run: &Run) -> Result<Storage> {
    let data = value.stored_data()?;
    let element = value.element();
    ensure!(value.fits_device(), "it needs {element} on the device, which has none");
    let tensor = match value.storage() {
        Storage::Host(_) => upload_computed(data, element, value.shape(), value.device(), run),
        _ => upload(data, element, value.shape(), value.device()),
    };
    tensor.map(Storage::from)
}

pub fn download(tensor: DispatchTensor, kind: Kind) -> Result<TensorData> {
    let data = match kind {
        Kind::Float => try_read_sync(Dispatch::float_into_data(tensor)),
        Kind::Int => try_read_sync(Dispatch::int_into_data(tensor)),
        _ => try_read_sync(Dispatch::bool_into_data(tensor)),
    };
    let unready = || error!("it needs a tensor on the host, which this platform cannot wait for");
    data.ok_or_else(unready)?
        .map_err(|cause| error!("cannot read a tensor from the device: {cause}"))
}

/// As `f32` if it has a type that is Burn's alone.
pub fn in_onnx_type(tensor: DispatchTensor) -> DispatchTensor {
    match tensor.dtype() {
        DType::QFloat(_) => Dispatch::dequantize(tensor, DType::F32.into()),
        DType::Flex32 => convert_floats(tensor, DType::F32),
        _ => tensor,
    }
}

pub fn convert_floats(tensor: DispatchTensor, to: DType) -> DispatchTensor {
    if tensor.dtype() == to {
        return tensor;
    }
    let converted = Dispatch::float_cast(tensor, to.into());
    // A shader compiler drops a narrowing that is widened again in the same kernel. It cannot see
    // through a factor that comes as an argument.
    if matches!(to, DType::F16 | DType::BF16) && is_gpu(&Device::new(converted.device())) {
        return Dispatch::float_mul_scalar(converted, 1.0.into());
    }
    converted
}

/// To any type but a boolean.
pub fn cast(tensor: DispatchTensor, from: Kind, to: DType) -> DispatchTensor {
    match (from, to.is_float()) {
        (Kind::Float, true) => convert_floats(tensor, to),
        (Kind::Float, false) => Dispatch::float_into_int(tensor, to.into()),
        (Kind::Int, true) => Dispatch::int_into_float(tensor, to.into()),
        (Kind::Int, false) if tensor.dtype() == to => tensor,
        (Kind::Int, false) => Dispatch::int_cast(tensor, to.into()),
        (_, true) => Dispatch::bool_into_float(tensor, to.into()),
        (_, false) => Dispatch::bool_into_int(tensor, to.into()),
    }
}

/// Without a path for gradients.
pub fn detach(floats: DispatchTensor) -> DispatchTensor {
    Dispatch::float_set_require_grad(Dispatch::float_detach(floats), false)
}
