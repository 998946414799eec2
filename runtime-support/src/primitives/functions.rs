//! The functions of one float.

use burn::backend::DispatchTensor;
use num_traits::Float;
use onnx_model_ops::Operation;

use super::prelude::*;
use crate::device::limits::lacks_functions;

/// Each has its form for one number, and perhaps the operation of a faster kernel.
macro_rules! functions {
    ($($name:ident: $on_host:expr $(, $kernel:ident)?;)*) => {$(
        #[allow(unused_mut, reason = "only a kernel works in place")]
        pub fn $name(mut x: Value) -> Result<Value> {
            if x.is_held_widened() {
                let element = x.element();
                return $name(x.widened()?)?.cast(element);
            }
            $(if let Some(y) = cpu::unary(Operation::$kernel, &mut x) {
                return Ok(y);
            })?
            map(x, $on_host, device::unary::$name)
        }
    )*};
}

functions! {
    abs: f64::abs, Abs;
    acos: libm::acos;
    // libm's gives a number for some of the negative ones.
    acosh: |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) };
    asin: libm::asin;
    asinh: libm::asinh;
    atan: libm::atan;
    atanh: libm::atanh;
    ceil: libm::ceil, Ceil;
    cos: libm::cos, Cos;
    cosh: libm::cosh;
    erf: libm::erf, Erf;
    exp: Float::exp, Exp;
    floor: libm::floor, Floor;
    log: Float::ln, Log;
    log1p: libm::log1p;
    reciprocal: f64::recip, Reciprocal;
    relu: |x| if x < 0.0 { 0.0 } else { x };
    round: libm::rint, Round;
    sigmoid: |x| 1.0 / (1.0 + libm::exp(-x));
    sin: libm::sin, Sin;
    sinh: libm::sinh;
    sqrt: libm::sqrt, Sqrt;
    tan: libm::tan;
    tanh: libm::tanh;
}

fn map(
    x: Value,
    on_host: impl Fn(f64) -> f64 + Sync,
    on_device: impl FnOnce(DispatchTensor) -> DispatchTensor,
) -> Result<Value> {
    x.expect_float()?;
    if x.host().is_some() || lacks_functions(&x) {
        x.expect_no_gradient("functions of f64")?;
        let floats = Vec::from_iter(x.floats()?.into_iter().map(on_host));
        return x.new_tensor(x.element(), x.shape(), floats);
    }
    if are_on_cpu([&x]) { cpu::map_floats(&x, on_host) } else { x.apply_in_shape(on_device) }
}
