//! What devices lack or get wrong, so that the primitives take another way.

use burn::tensor::Device;

use crate::prelude::*;
use crate::storage::{Held, Value, is_flex, is_remote};
use crate::work::Binary;

pub fn gets_wrong(op: Binary, a: &Value, b: &Value) -> bool {
    a.is_too_wide() && (op.may_overflow() || !a.fits_device() || !b.fits_device())
        // Flex works on `u64` as `i64`, and in any build panics at the least `i64` divided by -1.
        || a.element() == Element::U64
        || op == Binary::Div && a.element() == Element::I64 && is_flex(a.device())
        || op == Binary::Pow && lacks_functions(a)
        || op.may_overflow() && overflow_panics(a)
}

/// Under autodiff, Flex computes integers as `i64` with plain operators, which a debug build
/// checks. Cargo gives it this crate's profile, unless one of the two is named there.
pub fn overflow_panics(x: &Value) -> bool {
    cfg!(debug_assertions)
        && matches!(x.element(), Element::I64 | Element::U32)
        && is_flex(x.device())
}

/// Vulkan's `f64` has arithmetic but no `exp` or `sin`, and a driver may answer with nonsense
/// rather than refuse. Burn does not tell such a device from others.
pub fn lacks_functions(x: &Value) -> bool {
    x.element() == Element::F64 && !is_flex(x.device())
}

/// Burn's server panics at a cast between integers, and wgpu extends to 64 bits by the sign of the
/// target type.
pub fn has_faulty_int_cast(x: &Value, to: Element) -> bool {
    let (from, device) = (x.element(), x.device());
    let extends_wrongly =
        to.bits() == 64 && from.is_signed_int() != to.is_signed_int() && !is_flex(device);
    [from.kind(), to.kind()] == [Kind::Int; 2]
        && from.dtype_on(device) != to.dtype_on(device)
        && (extends_wrongly || is_remote(device))
}

/// Burn's `fusion` tells a server that this is work on integers, and the server panics.
pub fn lacks_float_permute(kind: Kind, device: &Device) -> bool {
    kind == Kind::Float && is_remote(device)
}

/// Likewise, it sends this as a product of floats.
pub fn lacks_int_matmul(x: &Value) -> bool {
    x.kind() == Kind::Int && is_remote(x.device())
}
