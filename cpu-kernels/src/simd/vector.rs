//! One register of floats with operators, so that a kernel reads like its formula.

use core::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

use super::{Isa, Vector};

/// Does what `read_unaligned` does, without the checks that debug assertions would add to every
/// inner loop.
#[repr(C, packed)]
pub(crate) struct Unaligned<T>(pub T);

/// The outcome of a comparison in each lane. Every comparison with NaN is false.
#[derive(Clone, Copy)]
pub(crate) struct Mask<S: Isa>(<S::Pulp as Simd>::m32s);

impl<S: Isa> Mask<S> {
    #[inline(always)]
    pub(crate) fn select(self, if_true: impl Operand<S>, if_false: impl Operand<S>) -> Vector<S> {
        Vector(S::PULP.select_f32s(self.0, if_true.vector().0, if_false.vector().0))
    }
}

/// A vector or a float. `Into` would do, were it sure to be inlined.
pub(crate) trait Operand<S: Isa> {
    fn vector(self) -> Vector<S>;
}

impl<S: Isa> Operand<S> for f32 {
    #[inline(always)]
    fn vector(self) -> Vector<S> {
        Vector::splat(self)
    }
}

impl<S: Isa> Operand<S> for Vector<S> {
    #[inline(always)]
    fn vector(self) -> Self {
        self
    }
}

impl<S: Isa> Vector<S> {
    #[inline(always)]
    pub(crate) fn splat(value: f32) -> Self {
        Self(S::PULP.splat_f32s(value))
    }

    /// # Safety
    /// `from` is readable for `S::LANES` floats. It need not be aligned.
    #[inline(always)]
    pub(crate) unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller vouches for the memory, and any bits are a vector.
        unsafe { from.cast::<Unaligned<Self>>().read().0 }
    }

    /// # Safety
    /// `to` is writable for `S::LANES` floats.
    #[inline(always)]
    pub(crate) unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller vouches for the memory.
        unsafe { to.cast::<Unaligned<Self>>().write(Unaligned(self)) }
    }

    /// Loads as many of `count` floats as fit, and zeroes any lanes that are left.
    ///
    /// # Safety
    /// `from` is readable for that many floats.
    #[inline(always)]
    pub(crate) unsafe fn load_up_to(from: *const f32, count: usize) -> Self {
        // SAFETY: neither reads more than `count` floats or more than a vector.
        unsafe { if count >= S::LANES { Self::load(from) } else { S::load_partial(from, count) } }
    }

    /// Stores the first `count` lanes, or all if there are fewer.
    ///
    /// # Safety
    /// `to` is writable for that many floats.
    #[inline(always)]
    pub(crate) unsafe fn store_up_to(self, to: *mut f32, count: usize) {
        // SAFETY: neither writes more than `count` floats or more than a vector.
        unsafe {
            if count >= S::LANES { self.store(to) } else { S::store_partial(self, to, count) }
        }
    }

    /// The start of `from`, with zeros after its end.
    #[inline(always)]
    pub(crate) fn read(from: &[f32]) -> Self {
        // SAFETY: a slice is readable for its length.
        unsafe { Self::load_up_to(from.as_ptr(), from.len()) }
    }

    /// Overwrites the start of `to` with as many lanes as fit.
    #[inline(always)]
    pub(crate) fn write(self, to: &mut [f32]) {
        // SAFETY: a slice is writable for its length.
        unsafe { self.store_up_to(to.as_mut_ptr(), to.len()) }
    }

    /// 0, 1, 2 and so on.
    #[inline(always)]
    pub(crate) fn lane_numbers() -> Self {
        Self::read(&[0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.])
    }

    /// Keeps the first `count` lanes and puts `fill` in the others.
    #[inline(always)]
    pub(crate) fn keep_first(self, count: usize, fill: f32) -> Self {
        if count >= S::LANES {
            self
        } else {
            Self::lane_numbers().lt(count as f32).select(self, fill)
        }
    }

    /// `self * factor + addend`, fused where that is fast.
    #[inline(always)]
    pub(crate) fn mul_add(self, factor: impl Operand<S>, addend: impl Operand<S>) -> Self {
        let (factor, addend) = (factor.vector(), addend.vector());
        if S::HAS_FMA {
            Self(S::PULP.mul_add_e_f32s(self.0, factor.0, addend.0))
        } else {
            self * factor + addend
        }
    }

    #[inline(always)]
    pub(crate) fn lt(self, other: impl Operand<S>) -> Mask<S> {
        Mask(S::PULP.less_than_f32s(self.0, other.vector().0))
    }

    #[inline(always)]
    pub(crate) fn eq(self, other: impl Operand<S>) -> Mask<S> {
        Mask(S::PULP.equal_f32s(self.0, other.vector().0))
    }

    /// The greater of the two, or `self` if either is NaN.
    #[inline(always)]
    pub(crate) fn at_least(self, bound: impl Operand<S>) -> Self {
        let bound = bound.vector();
        if S::MAX_PREFERS_SECOND {
            Self(S::PULP.max_f32s(bound.0, self.0))
        } else {
            self.lt(bound).select(bound, self)
        }
    }

    /// The lesser of the two, or `self` if either is NaN.
    #[inline(always)]
    pub(crate) fn at_most(self, bound: impl Operand<S>) -> Self {
        let bound = bound.vector();
        if S::MAX_PREFERS_SECOND {
            Self(S::PULP.min_f32s(bound.0, self.0))
        } else {
            bound.lt(self).select(bound, self)
        }
    }

    /// The greater of the two, or NaN if either is.
    #[inline(always)]
    pub(crate) fn max(self, other: Self) -> Self {
        other.eq(other).select(self.at_least(other), other)
    }

    /// The lesser of the two, or NaN if either is.
    #[inline(always)]
    pub(crate) fn min(self, other: Self) -> Self {
        other.eq(other).select(self.at_most(other), other)
    }

    #[inline(always)]
    pub(crate) fn abs(self) -> Self {
        self.and_bits(u32::MAX >> 1)
    }

    #[inline(always)]
    pub(crate) fn sqrt(self) -> Self {
        Self(S::PULP.sqrt_f32s(self.0))
    }

    #[inline(always)]
    pub(crate) fn and_bits(self, bits: u32) -> Self {
        Self(S::PULP.and_f32s(self.0, pulp::cast(S::PULP.splat_u32s(bits))))
    }

    #[inline(always)]
    pub(crate) fn or_bits(self, other: impl Operand<S>) -> Self {
        Self(S::PULP.or_f32s(self.0, other.vector().0))
    }

    #[inline(always)]
    pub(crate) fn shift_bits_left(self, amount: u32) -> Self {
        Self(pulp::cast(
            S::PULP.wrapping_dyn_shl_u32s(pulp::cast(self.0), S::PULP.splat_u32s(amount)),
        ))
    }

    #[inline(always)]
    pub(crate) fn shift_bits_right(self, amount: u32) -> Self {
        Self(pulp::cast(
            S::PULP.wrapping_dyn_shr_u32s(pulp::cast(self.0), S::PULP.splat_u32s(amount)),
        ))
    }

    /// For lanes that hold the bits of `i32`. It wraps, as do the next two.
    #[inline(always)]
    pub(crate) fn add_integers(self, other: Self) -> Self {
        Self(pulp::cast(S::PULP.add_u32s(pulp::cast(self.0), pulp::cast(other.0))))
    }

    #[inline(always)]
    pub(crate) fn negated_integers(self) -> Self {
        Self(pulp::cast(S::PULP.sub_u32s(S::PULP.splat_u32s(0), pulp::cast(self.0))))
    }

    /// For lanes that each hold two `i16`.
    #[inline(always)]
    pub(crate) fn add_shorts(self, other: Self) -> Self {
        Self(pulp::cast(S::PULP.add_u16s(pulp::cast(self.0), pulp::cast(other.0))))
    }

    #[inline(always)]
    pub(crate) fn sum(self) -> f32 {
        S::PULP.reduce_sum_f32s(self.0)
    }

    /// The greatest lane, if none is NaN.
    #[inline(always)]
    pub(crate) fn greatest(self) -> f32 {
        S::PULP.reduce_max_f32s(self.0)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $pulp:ident),*) => {$(
        impl<S: Isa, T: Operand<S>> $trait<T> for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                Self(S::PULP.$pulp(self.0, other.vector().0))
            }
        }
    )*};
}

operators!(Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);

impl<S: Isa> Neg for Vector<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(S::PULP.neg_f32s(self.0))
    }
}
