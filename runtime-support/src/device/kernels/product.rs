//! Products of `f32` that keep its precision on a GPU with TF32.
//!
//! Where a device has that type, Burn's autotune may pick a kernel that rounds the operands of a
//! product or a convolution to its 10 bits, and Burn has no setting against it.

use std::sync::LazyLock;

use burn::tensor::DType;
use cubecl::client::Client;
use cubek::matmul::definition::{MatmulElems, MatmulGlobalElems};
use cubek::matmul::launch::launch_ref;
use cubek::matmul::multi_level::Strategy;
use cubek::std::InputBinding;

use super::prelude::*;
use crate::storage::Held;

/// Whether Burn might compute a product of these floats in TF32.
pub fn may_round_to_tf32(x: &Value) -> bool {
    /// It lets the tests take this way on any GPU.
    static IS_ASSUMED: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("ONNX_MODEL_ASSUME_TF32").is_some());
    let has_tf32 = |client: Client| client.properties().supports_type(tf32::elem_type_native());
    is_operand(x)
        && x.element().dtype_on(x.device()) == Ok(DType::F32)
        && (*IS_ASSUMED || client_of(x).is_some_and(has_tf32))
}

/// Of two stacks of one rank, by the kernel that CubeCL has for GPUs without tensor cores.
pub fn unrounded_product(a: &Value, b: &Value, shape: &[usize], run: &Run) -> Offer<Value> {
    require(are_floats([a, b]) && may_round_to_tf32(a), MISFIT)?;
    let own_shape = shape.to_vec();
    let operands = [a, b].map(|x| behind_barrier(x, run));
    queued("product", operands, (a.element(), shape), run, move |operands, dtype| {
        let out = blank(&operands[0], &own_shape, dtype);
        let float = type_of(&out);
        let [a, b] = operands.map(|it| InputBinding::new(it.binding(), float));
        let mut types =
            MatmulElems::from_globals(&MatmulGlobalElems { lhs: float, rhs: float, out: float });
        let strategy = Strategy::SimpleUnit(Default::default()).into();
        launch_ref(&strategy, &out.client, a, b, out.clone().binding(), &mut types)
            .expect("this kernel needs no feature of the device");
        out
    })
}
