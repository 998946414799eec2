//! Numbers side by side, for sums of products.

/// `LANES` numbers. Products are never fused, so every width gives the same bits.
pub trait Vector: Copy {
    type Number: Copy;
    const LANES: usize;
    const ZERO: Self;

    fn splat(number: Self::Number) -> Self;
    fn add(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;

    #[inline(always)]
    fn from_fn(number: impl Fn(isize) -> Self::Number) -> Self {
        let mut vector = Self::ZERO;
        let lanes = (&raw mut vector).cast::<Self::Number>();
        for lane in 0..Self::LANES as isize {
            // SAFETY: a vector is nothing but its numbers.
            unsafe { lanes.offset(lane).write(number(lane)) }
        }
        vector
    }

    /// # Safety
    /// The buffer has `LANES` numbers from `index` on.
    #[inline(always)]
    unsafe fn load<const N: usize>(buffer: &[Self::Number; N], index: isize) -> Self {
        debug_assert!(index as usize + Self::LANES <= N);
        // SAFETY: the caller vouches for the numbers, and a vector is nothing but those.
        unsafe { buffer.as_ptr().offset(index).cast::<Self>().read_unaligned() }
    }
}

/// A lone number, for targets without vectors and for layers of very few outputs.
macro_rules! numbers {
    ($($number:ty: $zero:literal, $add:path, $mul:path;)*) => {$(
        impl Vector for $number {
            type Number = Self;
            const LANES: usize = 1;
            const ZERO: Self = $zero;

            #[inline(always)]
            fn splat(number: Self) -> Self {
                number
            }

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                $add(self, other)
            }

            #[inline(always)]
            fn mul(self, other: Self) -> Self {
                $mul(self, other)
            }
        }
    )*};
}

numbers! {
    f32: 0.0, core::ops::Add::add, core::ops::Mul::mul;
    i32: 0, i32::wrapping_add, i32::wrapping_mul;
}

/// Registers, each with its instructions. Arrays would not do, since Rust passes short ones as integers.
#[allow(unused_macros, reason = "a target may have no vectors")]
macro_rules! vectors {
    ($($name:ident($register:ty) = [$number:ty; $lanes:literal]: $splat:ident, $add:ident, $mul:ident;)*) => {$(
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($register);

        #[allow(unused_unsafe, reason = "the instructions of some targets are safe")]
        impl $crate::vector::Vector for $name {
            type Number = $number;
            const LANES: usize = $lanes;
            // SAFETY: any bits are a register.
            const ZERO: Self = unsafe { core::mem::zeroed() };

            #[inline(always)]
            fn splat(number: $number) -> Self {
                // SAFETY: a step runs in the form for registers that the CPU has.
                Self(unsafe { $splat(number) })
            }

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                // SAFETY: as above.
                Self(unsafe { $add(self.0, other.0) })
            }

            #[inline(always)]
            fn mul(self, other: Self) -> Self {
                // SAFETY: as above.
                Self(unsafe { $mul(self.0, other.0) })
            }
        }
    )*};
}

#[allow(unused_imports, reason = "as above")]
pub(crate) use vectors;
