//! The functions of one float.

use burn::backend::DispatchTensor;
use num_traits::Float;
use onnx_model_ops::Operation;

use super::prelude::*;
use crate::device::limits::lacks_functions;

/// Each has its form for one number, and perhaps a faster kernel.
macro_rules! functions {
    ($($name:ident: $on_host:expr $(, $kernel:ident($which:expr))?;)*) => {$(
        #[allow(unused_mut, reason = "only a kernel works in place")]
        pub fn $name(mut x: Value, run: &Run) -> Result<Value> {
            if x.is_held_widened() {
                let element = x.element();
                return $name(x.widened(run)?, run)?.cast(element, run);
            }
            $(if let Some(y) = offer!(fused::$kernel($which, &mut x), run) {
                return Ok(y);
            })?
            map(x, run, $on_host,  device::unary::$name)
        }
    )*};
}

functions! {
    abs: f64::abs, unary(Operation::Abs);
    acos: libm::acos, inverse(Inverse::Acos);
    // libm's gives a number for some of the negative ones.
    acosh: |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }, inverse(Inverse::Acosh);
    asin: libm::asin, inverse(Inverse::Asin);
    asinh: libm::asinh, inverse(Inverse::Asinh);
    atan: libm::atan, inverse(Inverse::Atan);
    atanh: libm::atanh, inverse(Inverse::Atanh);
    ceil: libm::ceil, unary(Operation::Ceil);
    cos: libm::cos, unary(Operation::Cos);
    // Half the exponent keeps the greatest results finite.
    cosh: |x| {
        let root = Float::exp(x.abs() / 2.0);
        0.5 * root * root + 0.5 / (root * root)
    };
    erf: libm::erf, unary(Operation::Erf);
    exp: Float::exp, unary(Operation::Exp);
    floor: libm::floor, unary(Operation::Floor);
    log: Float::ln, unary(Operation::Log);
    log1p: libm::log1p, inverse(Inverse::Log1p);
    reciprocal: f64::recip, unary(Operation::Reciprocal);
    relu: |x| if x < 0.0 { 0.0 } else { x };
    round: libm::rint, unary(Operation::Round);
    sigmoid: |x| 1.0 / (1.0 + libm::exp(-x));
    sin: libm::sin, unary(Operation::Sin);
    sinh: libm::sinh;
    sqrt: libm::sqrt, unary(Operation::Sqrt);
    tan: libm::tan;
    tanh: libm::tanh;
}

fn map(
    x: Value,
    run: &Run,
    on_host: impl Fn(f64) -> f64 + Sync,
    on_device: impl FnOnce(DispatchTensor) -> DispatchTensor,
) -> Result<Value> {
    x.expect_float()?;
    if x.host().is_some() || lacks_functions(&x) {
        x.expect_no_gradient("functions of f64")?;
        let floats = Vec::from_iter(x.floats(run)?.into_iter().map(on_host));
        return x.new_tensor(x.element(), x.shape(), floats, run);
    }
    if are_on_cpu([&x]) {
        cpu::map_floats(&x, run, on_host)
    } else {
        x.apply_in_shape(run, on_device)
    }
}
