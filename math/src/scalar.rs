//! Arithmetic on single numbers, without branches, so that the compiler can vectorise a loop of it.
//!
//! Nothing here is fused, so every CPU gives the same bits.

use core::hint::select_unpredictable;
use core::ops::{Add, Div, Mul, Neg, Sub};

use crate::lanes::{Lanes, Operand, Select};
use crate::unary::{Apply, Unary};

/// A function of two numbers of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are those of ONNX's operators")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divided by zero gives zero.
    Div,
    Max,
    Min,
    /// The greater, or the second if the first is NaN.
    MaxOrSecond,
    /// The first, times the second if it is negative.
    PRelu,
    /// For floats alone.
    Pow,
    /// The remainder with the divisor's sign. This and the rest are for integers alone.
    Mod,
    BitAnd,
    BitOr,
    BitXor,
}

impl Binary {
    /// NaN for a function of integers.
    #[inline(always)]
    pub fn of_floats(self, a: f32, b: f32) -> f32 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Max => select_unpredictable((a < b) | b.is_nan(), b, a),
            Self::Min => select_unpredictable((b < a) | b.is_nan(), b, a),
            Self::MaxOrSecond => select_unpredictable(a > b, a, b),
            Self::PRelu => select_unpredictable(a < 0.0, a * b, a),
            Self::Pow => libm::powf(a, b),
            Self::Mod | Self::BitAnd | Self::BitOr | Self::BitXor => f32::NAN,
        }
    }

    /// It wraps. A narrower type keeps the low bits of the result.
    #[inline(always)]
    pub fn of_integers(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div | Self::Mod if b == 0 => 0,
            Self::Div => a.wrapping_div(b),
            Self::Max | Self::MaxOrSecond => a.max(b),
            Self::Min => a.min(b),
            Self::PRelu => select_unpredictable(a < 0, a.wrapping_mul(b), a),
            Self::Pow => 0,
            Self::Mod => match a.wrapping_rem(b) {
                rest if rest != 0 && (rest < 0) != (b < 0) => rest.wrapping_add(b),
                rest => rest,
            },
            Self::BitAnd => a & b,
            Self::BitOr => a | b,
            Self::BitXor => a ^ b,
        }
    }
}

impl Unary {
    /// Of one number.
    #[inline(always)]
    pub fn of_float(self, x: f32) -> f32 {
        self.apply(Lane(x))
    }
}

#[derive(Clone, Copy)]
struct Lane(f32);

impl Apply<Lane> for Lane {
    type Output = f32;

    #[inline(always)]
    fn apply(self, function: impl Fn(Lane) -> Lane) -> f32 {
        function(self).0
    }
}

macro_rules! methods {
    ($(fn $name:ident($($parameters:tt)*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($($parameters)*) -> $result {
            $body
        }
    )*};
}

impl Lanes for Lane {
    type Mask = bool;

    methods! {
        fn splat(value: f32) -> Self = Self(value);
        fn mul_add(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self = self * factor + addend;
        fn lt(self, other: impl Operand<Self>) -> bool = self.0 < other.lanes().0;
        fn eq(self, other: impl Operand<Self>) -> bool = self.0 == other.lanes().0;
        fn at_least(self, bound: impl Operand<Self>) -> Self = self.lt(bound).select(bound, self);
        fn at_most(self, bound: impl Operand<Self>) -> Self = bound.lanes().lt(self).select(bound, self);
        fn abs(self) -> Self = Self(self.0.abs());
        fn sqrt(self) -> Self = Self(libm::sqrtf(self.0));
        fn and_bits(self, bits: u32) -> Self = Self(f32::from_bits(self.0.to_bits() & bits));
        fn or_bits(self, other: impl Operand<Self>) -> Self =
            Self(f32::from_bits(self.0.to_bits() | other.lanes().0.to_bits()));
        fn shift_bits_left(self, amount: u32) -> Self = Self(f32::from_bits(self.0.to_bits() << amount));
        fn shift_bits_right(self, amount: u32) -> Self = Self(f32::from_bits(self.0.to_bits() >> amount));
        fn map_where(self, rarely: bool, function: fn(f32) -> f32, usual: Self) -> Self =
            if rarely { Self(function(self.0)) } else { usual };
    }
}

impl Select<Lane> for bool {
    #[inline(always)]
    fn select(self, if_true: impl Operand<Lane>, if_false: impl Operand<Lane>) -> Lane {
        Lane(select_unpredictable(self, if_true.lanes().0, if_false.lanes().0))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<T: Operand<Lane>> $trait<T> for Lane {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                Self(self.0.$method(other.lanes().0))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Lane {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}
