//! Queues a kernel among the operations that Burn's fusion holds back.

use core::borrow::Borrow;
use core::fmt;

use burn::backend::fusion::custom::{
    CustomOpIr, HandleContainer, Operation, OperationIr, OperationOutput, StreamId, TensorIr,
};
use burn::backend::fusion::{ExecutionError, FusionBackend, FusionRuntime};
use burn::backend::{
    BackendTensor, DispatchAutodiffContext, DispatchDevice, DispatchTensor, DispatchTensorKind,
};
use burn::tensor::{DType, Shape};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::untile;
use burn_cubecl::tensor::CubeTensor;
use burn_std::Metadata;
use cubecl::client::Client;
use cubecl::ir::ElemType;

use crate::axes::{broadcast_strides, strides_of};
use crate::device::transfer::tensor;
use crate::prelude::*;
use crate::run::Run;
use crate::storage::{Held, Storage, Value, burn_shape, is_inference_gpu};
use crate::work::{Declined, MISFIT, Offer, require};

type Runtime = <CubeBackend as FusionBackend>::FusionRuntime;
type Handles = HandleContainer<<Runtime as FusionRuntime>::FusionHandle>;

/// The kernels count in 32 bits.
const MAX_ELEMENTS: usize = 1 << 30;

/// Whether a kernel can take this, wherever it lies now.
pub fn is_operand(x: &Value) -> bool {
    is_inference_gpu(x.device())
        && x.is_tensor()
        && (1..MAX_ELEMENTS).contains(&x.count())
        && x.fits_device()
}

/// The same for floats of 16 or 32 bits.
pub fn are_floats<'a>(operands: impl IntoIterator<Item = &'a Value>) -> bool {
    let is_float = |x: &Value| matches!(x.element(), Element::F32 | Element::F16 | Element::Bf16);
    operands.into_iter().all(|x| is_operand(x) && is_float(x))
}

pub fn client_of(x: &Value) -> Option<Client> {
    if let DispatchDevice::Cube(device) = x.device().as_dispatch() {
        Some(device.client())
    } else {
        None
    }
}

/// Whether the device of `like` can bind so many tensors to one kernel. WebGPU promises eight buffers,
/// of which CubeCL takes one for the shapes.
pub fn can_bind(tensors: usize, like: &Value) -> bool {
    client_of(like)
        .is_some_and(|client| tensors <= client.properties().hardware.max_bindings as usize)
}

/// A result of `element` and `shape`, which `run` computes from the operands' tensors once Burn has
/// got that far. It gets the type of the result too, and may find that it alone has an operand that
/// was given by value.
pub fn queued<const N: usize>(
    name: &'static str,
    operands: [impl Borrow<Value>; N],
    (element, shape): (Element, &[usize]),
    run: &Run,
    launch: impl Fn([CubeTensor; N], DType) -> CubeTensor + Send + Sync + 'static,
) -> Offer<Value> {
    let (device, mut inputs) = (&operands[0].borrow().device().clone(), Vec::new());
    require(
        shape.iter().product::<usize>() < MAX_ELEMENTS,
        "the result has more elements than a kernel counts",
    )?;
    for operand in operands {
        let DispatchTensorKind::Cube(BackendTensor::Float(input) | BackendTensor::Int(input)) =
            tensor(operand.borrow(), run)?.kind
        else {
            return Err(Declined(MISFIT));
        };
        inputs.push(input);
    }
    let (client, dtype) = (inputs[0].client.clone(), element.dtype_on(device)?);
    let inputs = Vec::from_iter(inputs.into_iter().map(|input| input.into_ir()));
    let output = TensorIr::uninit(client.create_empty_handle(), burn_shape(shape), dtype);
    let description = CustomOpIr::new(name, &inputs, &[output]);
    let operation = OperationIr::Custom(description.clone());
    let output =
        client.register(StreamId::current(), operation, Launch { description, launch }).output();
    let output =
        if element.is_float() { BackendTensor::Float(output) } else { BackendTensor::Int(output) };
    let (kind, autodiff) = (DispatchTensorKind::Cube(output), DispatchAutodiffContext::Disabled);
    Ok(Value::from_tensor(element, shape, device, DispatchTensor { kind, autodiff }))
}

/// The same tensor after an operation that launches nothing, and that Burn cannot fuse with the
/// ones before it. Any other value stays as it is.
pub fn behind_barrier(x: &Value, run: &Run) -> Value {
    let is_held_plainly = are_floats([x]) || is_operand(x) && x.element() == Element::I32;
    (is_held_plainly && matches!(x.storage(), Storage::Device(_)))
        .then(|| queued("barrier", [x], (x.element(), x.shape()), run, |[x], _| x).ok())
        .flatten()
        .unwrap_or_else(|| x.clone())
}

struct Launch<const N: usize, F> {
    description: CustomOpIr,
    launch: F,
}

impl<const N: usize, F> fmt::Debug for Launch<N, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(f)
    }
}

impl<const N: usize, F> Operation<Runtime> for Launch<N, F>
where
    F: Fn([CubeTensor; N], DType) -> CubeTensor + Send + Sync,
{
    fn execute(&self, handles: &mut Handles) -> core::result::Result<(), ExecutionError> {
        // CubeCL has one type of tensor for floats and integers.
        let (inputs, [output]) = self.description.as_fixed::<N, 1>();
        let inputs =
            inputs.each_ref().map(|it| untile(handles.get_float_tensor::<CubeBackend>(it)));
        handles
            .register_float_tensor::<CubeBackend>(&output.id, (self.launch)(inputs, output.dtype));
        Ok(())
    }
}

pub fn type_of(tensor: &CubeTensor) -> ElemType {
    burn::backend::cubecl::dtype_to_storage_type(tensor.dtype)
}

/// A row-major tensor without gaps, on the device of `like`.
pub fn blank(like: &CubeTensor, shape: &[usize], dtype: DType) -> CubeTensor {
    let handle =
        like.client.empty((shape.iter().product::<usize>() * dtype.size()).next_multiple_of(4));
    let layout = Metadata::new(Shape::from(shape), &strides_of(shape)[..]);
    CubeTensor::new(like.client.clone(), handle, layout, like.device.clone(), dtype)
}

/// The same memory with other axes.
pub fn viewed(mut tensor: CubeTensor, shape: &[usize], strides: &[usize]) -> CubeTensor {
    *tensor.meta = Metadata::new(Shape::from(shape), strides);
    tensor
}

/// With four axes, and no step along those of size one, so that it broadcasts.
pub fn with_four_axes(tensor: CubeTensor) -> CubeTensor {
    let (shape, rank) = (tensor.meta.shape().to_vec(), tensor.meta.num_dims());
    let strides = broadcast_strides(&shape, tensor.meta.strides(), 4);
    viewed(tensor, &[&[1; 4][rank..], &shape].concat(), &strides)
}
