//! Functions of one float, as data.

use crate::activation::Activation;
use crate::functions::Functions;
use crate::lanes::{Lanes, Select};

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

/// What to do with a function, such as to run it over a slice. It is compiled for each, so no loop has to tell them apart.
pub trait Apply<L> {
    /// The result.
    type Output;

    /// Does it.
    fn apply(self, function: impl Fn(L) -> L) -> Self::Output;
}

impl Unary {
    /// Hands this function to `target`.
    #[inline(always)]
    pub fn apply<L: Lanes, A: Apply<L>>(self, target: A) -> A::Output {
        macro_rules! each {
            (|$x:ident| $result:expr) => {
                target.apply(
                    #[inline(always)]
                    |$x: L| $result,
                )
            };
        }
        match self {
            Unary::Exp => each!(|x| x.exp()),
            Unary::Erf => each!(|x| x.erf()),
            Unary::Sqrt => each!(|x| x.sqrt()),
            Unary::Log => each!(|x| x.ln()),
            Unary::Abs => each!(|x| x.abs()),
            Unary::Neg => each!(|x| x * -1.0),
            Unary::Reciprocal => each!(|x| L::splat(1.0) / x),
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
                    each!(|x| L::splat(alpha).lt(x).select(x, 0.0))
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
}
