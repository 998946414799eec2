//! What the functions ask of the floats that they work on.

use core::ops::{Add, Div, Mul, Neg, Sub};

/// One float, or several side by side. A plain `f32` stands for itself in every lane wherever an operand is expected.
pub trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f32, Output = Self>
    + Sub<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    /// The outcome of a comparison in each lane. Every comparison with NaN is false.
    type Mask: Select<Self>;

    /// The same number in each lane.
    fn splat(value: f32) -> Self;
    /// `self * factor + addend`, fused where that is fast.
    fn mul_add(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self;
    /// Less than.
    fn lt(self, other: impl Operand<Self>) -> Self::Mask;
    /// Equal to.
    fn eq(self, other: impl Operand<Self>) -> Self::Mask;
    /// The greater of the two, or `self` if either is NaN.
    fn at_least(self, bound: impl Operand<Self>) -> Self;
    /// The lesser of the two, or `self` if either is NaN.
    fn at_most(self, bound: impl Operand<Self>) -> Self;
    /// The magnitude.
    fn abs(self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// Keeps these of the float's bits.
    fn and_bits(self, bits: u32) -> Self;
    /// Adds the bits of another float.
    fn or_bits(self, other: impl Operand<Self>) -> Self;
    /// Shifts the float's bits.
    fn shift_bits_left(self, amount: u32) -> Self;
    /// Shifts the float's bits, and fills up with zeros.
    fn shift_bits_right(self, amount: u32) -> Self;
    /// `function` of the lanes for which `rarely` holds, and `usual` in the others.
    fn map_where(self, rarely: Self::Mask, function: fn(f32) -> f32, usual: Self) -> Self;
}

/// A mask that picks between two operands, lane by lane.
pub trait Select<L>: Copy {
    /// Picks.
    fn select(self, if_true: impl Operand<L>, if_false: impl Operand<L>) -> L;
}

/// Lanes or a float. `Into` would do, were it sure to be inlined.
pub trait Operand<L>: Copy {
    /// As lanes.
    fn lanes(self) -> L;
}

impl<L: Lanes> Operand<L> for f32 {
    #[inline(always)]
    fn lanes(self) -> L {
        L::splat(self)
    }
}

impl<L: Lanes> Operand<L> for L {
    #[inline(always)]
    fn lanes(self) -> L {
        self
    }
}
