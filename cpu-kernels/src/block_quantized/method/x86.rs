//! Codes times bytes on AVX2 and AVX-512, with VNNI and without.

use core::arch::x86_64::*;
use core::mem::{transmute, transmute_copy};

use super::Method;
use crate::simd::x86::{Avx2, Avx512, with_features};
use crate::simd::{Isa, Vector};

macro_rules! vnni {
    ($name:ident($isa:ty, $register:ty, $features:literal): $dot:ident) => {
        /// Codes times bytes by VNNI.
        pub(in crate::block_quantized) struct $name;

        impl Method for $name {
            type Isa = $isa;
            type Sums = $register;

            #[inline(always)]
            fn enter(kernel: impl FnOnce()) {
                // SAFETY: the CPU has the features, as `Method` says.
                unsafe { with_features!($features, kernel) }
            }

            #[inline(always)]
            fn accumulate<const BITS: usize>(
                sums: $register,
                field: Vector<$isa>,
                left: Vector<$isa>,
            ) -> $register {
                // SAFETY: the CPU has the features, and any bits are a register.
                unsafe {
                    let [field, left] =
                        transmute::<[Vector<$isa>; 2], [$register; 2]>([field, left]);
                    $dot(sums, field, left)
                }
            }

            #[inline(always)]
            fn total<const BITS: usize>(sums: $register) -> Vector<$isa> {
                // SAFETY: as above.
                <$isa>::from_integers(unsafe { transmute_copy(&sums) })
            }
        }
    };
}

vnni!(Avx2Vnni(Avx2, __m256i, "avx2,fma,avxvnni"): _mm256_dpbusd_avx_epi32);
vnni!(
    Avx512Vnni(Avx512, __m512i, "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vnni"):
    _mm512_dpbusd_epi32
);

macro_rules! nibbles {
    ($name:ident($isa:ty, $register:ty):
        $multiply:ident, $add:ident, $splat:ident, $widen:ident, $add_wide:ident) => {
        /// Nibbles times bytes, summed in 16 bits, which one run cannot saturate. An 8-bit code is
        /// two nibbles.
        pub(in crate::block_quantized) struct $name;

        impl Method for $name {
            type Isa = $isa;
            type Sums = [$register; 2];

            #[inline(always)]
            fn accumulate<const BITS: usize>(
                mut sums: Self::Sums,
                field: Vector<$isa>,
                left: Vector<$isa>,
            ) -> Self::Sums {
                for (nibble, sum) in sums[..BITS.div_ceil(4)].iter_mut().enumerate() {
                    let codes = if BITS == 8 { Self::field::<4>(field, nibble) } else { field };
                    // SAFETY: the CPU has the instruction set, and any bits are a register.
                    unsafe {
                        let [codes, left] =
                            transmute::<[Vector<$isa>; 2], [$register; 2]>([codes, left]);
                        *sum = $add(*sum, $multiply(codes, left));
                    }
                }
                sums
            }

            #[inline(always)]
            fn total<const BITS: usize>([low, high]: Self::Sums) -> Vector<$isa> {
                // SAFETY: as above.
                unsafe {
                    let low = $widen(low, $splat(1));
                    let sums =
                        if BITS == 8 { $add_wide(low, $widen(high, $splat(16))) } else { low };
                    <$isa>::from_integers(transmute_copy(&sums))
                }
            }
        }
    };
}

nibbles!(
    Avx2Nibbles(Avx2, __m256i): _mm256_maddubs_epi16, _mm256_add_epi16, _mm256_set1_epi16,
    _mm256_madd_epi16, _mm256_add_epi32
);
nibbles!(
    Avx512Nibbles(Avx512, __m512i): _mm512_maddubs_epi16, _mm512_add_epi16, _mm512_set1_epi16,
    _mm512_madd_epi16, _mm512_add_epi32
);
