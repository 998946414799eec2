//! The ways to multiply a vector of words of codes by a word of the left operand.

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub(super) mod neon;
#[cfg(target_arch = "x86_64")]
pub(super) mod x86;

use core::marker::PhantomData;

use crate::simd::{Isa, Vector};

/// One way to do that. Vectors only carry the bits of what are not floats.
///
/// Only [`with_method!`] names the integer implementors, so code that runs with one knows that the
/// CPU has it.
pub(super) trait Method {
    type Isa: Isa;
    /// Zero bits are empty sums.
    type Sums: Copy;
    /// The values in a word of the left operand.
    const DEPTH: usize = 4;
    /// Whether [`Self::field`] subtracts the middle code.
    const CENTRES: bool = false;

    /// Runs `kernel` in a function of its own that is compiled for these instructions.
    #[inline(always)]
    fn enter(kernel: impl FnOnce()) {
        Self::Isa::enter(kernel);
    }

    /// The codes of each word that go with word `index` of the left operand: by default, one of
    /// each byte.
    #[inline(always)]
    fn field<const BITS: usize>(words: Vector<Self::Isa>, index: usize) -> Vector<Self::Isa> {
        words.shift_bits_right((index * BITS) as u32).and_bits(((1 << BITS) - 1) * 0x0101_0101)
    }

    fn accumulate<const BITS: usize>(
        sums: Self::Sums,
        field: Vector<Self::Isa>,
        left: Vector<Self::Isa>,
    ) -> Self::Sums;

    /// The sums of one run as floats.
    fn total<const BITS: usize>(sums: Self::Sums) -> Vector<Self::Isa>;
}

/// Codes times floats.
pub(super) struct Floats<S>(PhantomData<S>);

impl<S: Isa> Method for Floats<S> {
    type Isa = S;
    type Sums = Vector<S>;
    const DEPTH: usize = 1;
    const CENTRES: bool = true;

    #[inline(always)]
    fn field<const BITS: usize>(words: Vector<S>, index: usize) -> Vector<S> {
        // A code in the lower half needs no shift: under the right exponent, it counts in ones
        // where it lies.
        let (half, bit) = (index * BITS / 16, index * BITS % 16);
        let power = f32::from_bits((127 + 23 - bit as u32) << 23);
        let code = words.shift_bits_right(16 * half as u32).and_bits(((1 << BITS) - 1) << bit);
        code.or_bits(power) - (power + (1 << (BITS - 1)) as f32)
    }

    #[inline(always)]
    fn accumulate<const BITS: usize>(
        sums: Vector<S>,
        field: Vector<S>,
        left: Vector<S>,
    ) -> Vector<S> {
        field.mul_add(left, sums)
    }

    #[inline(always)]
    fn total<const BITS: usize>(sums: Vector<S>) -> Vector<S> {
        sums
    }
}

/// Codes times bytes in plain arrays of as many `BYTES` as a vector has, for the compiler to
/// vectorise.
pub(super) struct Portable<S, const BYTES: usize>(PhantomData<S>);

impl<S: Isa, const BYTES: usize> Method for Portable<S, BYTES> {
    type Isa = S;
    /// For the low nibbles, and for the high ones of 8-bit codes.
    type Sums = [[i16; BYTES]; 2];

    #[inline(always)]
    fn accumulate<const BITS: usize>(
        mut sums: Self::Sums,
        field: Vector<S>,
        left: Vector<S>,
    ) -> Self::Sums {
        assert_eq!(BYTES, size_of::<Vector<S>>());
        // SAFETY: the sizes are equal, and any bits are bytes.
        let [codes, left]: [[i8; BYTES]; 2] = unsafe { core::mem::transmute_copy(&[field, left]) };
        for (nibble, sums) in sums[..BITS.div_ceil(4)].iter_mut().enumerate() {
            for ((sum, code), value) in sums.iter_mut().zip(codes).zip(left) {
                *sum = sum.wrapping_add(
                    i16::from((code >> (4 * nibble)) & 15).wrapping_mul(value.into()),
                );
            }
        }
        sums
    }

    #[inline(always)]
    fn total<const BITS: usize>([low, high]: Self::Sums) -> Vector<S> {
        let mut lanes = [0.0; BYTES];
        for ((lane, low), high) in
            lanes.iter_mut().zip(low.as_chunks::<4>().0).zip(high.as_chunks::<4>().0)
        {
            let sum = |parts: &[i16; 4]| parts.iter().map(|&part| i32::from(part)).sum::<i32>();
            *lane = (sum(low) + 16 * sum(high)) as f32;
        }
        Vector::read(&lanes)
    }
}

/// `with_method!(multiplier, precision, |M| expression)` evaluates the expression with the best
/// [`Method`].
macro_rules! with_method {
    ($multiplier:expr, $precision:expr, |$method:ident| $body:expr) => {{
        use $crate::block_quantized::{Precision, method};
        use $crate::simd::{Level, dispatch, portable};
        macro_rules! arm {
            ($implementor:ty) => {{
                type $method = $implementor;
                $body
            }};
        }
        match $multiplier.level {
            level if $precision == Precision::Floats => dispatch!(level, |S| arm!(method::Floats<S>)),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 if $multiplier.takes_bytes => arm!(method::x86::Avx512Vnni),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => arm!(method::x86::Avx512Nibbles),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 if $multiplier.takes_bytes => arm!(method::x86::Avx2Vnni),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => arm!(method::x86::Avx2Nibbles),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Level::Neon if $multiplier.takes_bytes => arm!(method::neon::DotProduct),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Level::Neon => arm!(method::Portable<portable::Neon, 16>),
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
            Level::Simd128 => arm!(method::Portable<portable::Simd128, 16>),
            Level::Scalar => arm!(method::Portable<portable::Scalar, 16>),
            #[cfg(test)]
            Level::Emulated => arm!(method::Portable<portable::Emulated, 64>),
        }
    }};
}

pub(super) use with_method;
