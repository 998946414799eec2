//! Functions of one float, over a slice.

use crate::Activation;
use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::simd::{Isa, Level, MAX_LANES, Vector, for_vectors, vectorized};

/// A function of one float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    /// Any activation.
    Activation(Activation),
    /// eˣ.
    Exp,
    /// The error function.
    Erf,
    /// The square root.
    Sqrt,
    /// The natural logarithm.
    Log,
    /// |x|.
    Abs,
    /// -x.
    Neg,
    /// 1 / x.
    Reciprocal,
    /// The nearest integer that is not greater.
    Floor,
    /// The nearest integer that is not less.
    Ceil,
    /// The nearest integer, and the even one of two.
    Round,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// x².
    Square,
    /// x³.
    Cube,
    /// x to this power, which is no integer.
    FractionalPower(f32),
}

impl From<Activation> for Unary {
    fn from(activation: Activation) -> Self {
        Self::Activation(activation)
    }
}

/// Writes `function` of each element of `input` to `out`, which has the same length.
pub fn unary(function: Unary, input: &[f32], out: &mut [f32], context: &Context) {
    assert_eq!(input.len(), out.len(), "the input and the output differ in length");
    let level = Level::current();
    context.for_rows(
        out,
        MAX_LANES,
        input.len().saturating_mul(2 * MEMORY_COST),
        &|rows, out, _| {
            let input = &input[rows.start * MAX_LANES..][..out.len()];
            // SAFETY: both slices have this length.
            unsafe { apply(level, function, input.as_ptr(), out.as_mut_ptr(), out.len()) }
        },
    );
}

/// Replaces each element of `values` by `function` of it.
pub fn unary_in_place(function: Unary, values: &mut [f32], context: &Context) {
    let level = Level::current();
    context.for_rows(
        values,
        MAX_LANES,
        values.len().saturating_mul(2 * MEMORY_COST),
        &|_, values, _| {
            let (length, start) = (values.len(), values.as_mut_ptr());
            // SAFETY: the slice has this length.
            unsafe { apply(level, function, start, start, length) }
        },
    );
}

/// # Safety
/// `from` is readable and `to` is writable for `length` floats. They may be the same.
pub(crate) unsafe fn apply(
    level: Level,
    function: Unary,
    from: *const f32,
    to: *mut f32,
    length: usize,
) {
    // SAFETY: the contract is the same.
    unsafe { vectorized!(level, |S| apply_with::<S>(function, from, to, length)) }
}

#[inline(always)]
unsafe fn apply_with<S: Isa>(function: Unary, from: *const f32, to: *mut f32, length: usize) {
    macro_rules! each {
        (|$x:ident| $result:expr) => {
            for_vectors!(S, length, |lanes| {
                // SAFETY: the lanes lie within `length` on both sides.
                let $x = unsafe { Vector::<S>::load_up_to(from.add(lanes.start), lanes.len()) };
                let result = $result;
                // SAFETY: as above.
                unsafe { result.store_up_to(to.add(lanes.start), lanes.len()) }
            })
        };
    }
    match function {
        Unary::Exp => each!(|x| x.exp()),
        Unary::Erf => each!(|x| x.erf()),
        Unary::Sqrt => each!(|x| x.sqrt()),
        Unary::Log => each!(|x| x.ln()),
        Unary::Abs => each!(|x| x.abs()),
        Unary::Neg => each!(|x| x * -1.0),
        Unary::Reciprocal => each!(|x| Vector::<S>::splat(1.0) / x),
        Unary::Floor => each!(|x| x.floor()),
        Unary::Ceil => each!(|x| x.ceil()),
        Unary::Round => each!(|x| x.round()),
        Unary::Sin => each!(|x| x.sine(0.0, libm::sinf)),
        Unary::Cos => each!(|x| x.sine(1.0, libm::cosf)),
        Unary::Square => each!(|x| x * x),
        Unary::Cube => each!(|x| x * x * x),
        // These powers treat -∞ as ∞.
        Unary::FractionalPower(0.5) => {
            each!(|x| x.eq(f32::NEG_INFINITY).select(f32::INFINITY, x.sqrt()))
        }
        Unary::FractionalPower(power) => {
            each!(|x| (x.eq(f32::NEG_INFINITY).select(f32::INFINITY, x.ln()) * power).exp())
        }
        Unary::Activation(activation) => match activation {
            Activation::None => each!(|x| x),
            Activation::Relu => each!(|x| x.at_least(0.0)),
            Activation::Clip { min, max } => each!(|x| x.at_least(min).at_most(max)),
            Activation::LeakyRelu { alpha } => each!(|x| x.lt(0.0).select(x * alpha, x)),
            Activation::Threshold { alpha } => {
                each!(|x| Vector::<S>::splat(alpha).lt(x).select(x, 0.0))
            }
            Activation::Sigmoid => each!(|x| x.sigmoid()),
            Activation::Tanh => each!(|x| x.tanh()),
            Activation::HardSigmoid { alpha, beta } => {
                each!(|x| x.mul_add(alpha, beta).at_least(0.0).at_most(1.0))
            }
            Activation::HardSwish => {
                each!(|x| x * x.mul_add(1.0 / 6.0, 0.5).at_least(0.0).at_most(1.0))
            }
            Activation::Swish { alpha } => each!(|x| x.swish(alpha)),
            Activation::Affine { alpha, beta } => each!(|x| x * alpha + beta),
            Activation::Softsign => each!(|x| x / (x.abs() + 1.0)),
            Activation::Gelu => each!(|x| x.gelu()),
            Activation::GeluTanh => each!(|x| x.gelu_tanh()),
            Activation::Elu { alpha, gamma } => {
                each!(|x| x.lt(0.0).select((x.exp_of_negative() - 1.0) * alpha, x * gamma))
            }
            Activation::Softplus => each!(|x| x.softplus()),
            Activation::Mish => each!(|x| x.mish()),
        },
    }
}
