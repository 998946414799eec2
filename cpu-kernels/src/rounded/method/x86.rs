//! Shorts and bytes on AVX2 and AVX-512, with VNNI and without.

use core::arch::asm;
use core::arch::x86_64::*;
use core::mem::{transmute, transmute_copy};
use core::sync::atomic::{AtomicU32, Ordering};

use super::{Format, Method};
use crate::simd::Vector;
use crate::simd::x86::{Avx2, Avx512, with_features};

/// Whether the CPU can add vectors while both its multipliers are busy. AMD's have two more pipes for
/// that, and Intel's use the same two ports for all vectors of 512 bits.
pub(in crate::rounded) fn has_spare_adders() -> bool {
    /// In a virtual machine the question takes many microseconds.
    static VENDOR: AtomicU32 = AtomicU32::new(0);
    if VENDOR.load(Ordering::Relaxed) == 0 {
        VENDOR.store(__cpuid(0).ebx, Ordering::Relaxed);
    }
    VENDOR.load(Ordering::Relaxed) == u32::from_le_bytes(*b"Auth")
}

macro_rules! methods {
    ($isa:ty, $register:ty, $features:literal: $(
        $name:ident($format:ident, vectors = $vectors:literal, speedup = $speedup:literal, $accumulate:ident $(, $accumulate_two:ident)?)
    )*) => {$(
        pub(in crate::rounded) struct $name;

        impl Method for $name {
            type Isa = $isa;
            const FORMAT: Format = Format::$format;
            const VECTORS: usize = $vectors;
            const SPEEDUP: f32 = $speedup;

            #[inline(always)]
            fn enter(kernel: impl FnOnce()) {
                // SAFETY: the CPU has the features, as `Method` says.
                unsafe { with_features!($features, kernel) }
            }

            #[inline(always)]
            fn accumulate(sums: Vector<$isa>, left: Vector<$isa>, right: Vector<$isa>) -> Vector<$isa> {
                // SAFETY: the CPU has the features, and any bits are a register.
                unsafe {
                    let [sums, left, right] = transmute::<[Vector<$isa>; 3], [$register; 3]>([sums, left, right]);
                    transmute_copy(&$accumulate(sums, left, right))
                }
            }

            $(#[inline(always)]
            fn accumulate_two(sums: Vector<$isa>, left: [Vector<$isa>; 2], right: [Vector<$isa>; 2]) -> Vector<$isa> {
                // SAFETY: as above.
                unsafe { transmute_copy(&$accumulate_two(transmute_copy(&sums), transmute_copy(&left), transmute_copy(&right))) }
            })?
        }
    )*};
}

/// Given the intrinsic for the sum, LLVM would add the products of several steps first, and run out of registers.
#[inline]
#[target_feature(enable = "avx2")]
fn add_products_256(mut sums: __m256i, left: __m256i, right: __m256i) -> __m256i {
    let products = _mm256_madd_epi16(left, right);
    // SAFETY: the CPU has the instruction, which touches only these registers.
    unsafe {
        asm!("vpaddd {0}, {0}, {1}", inout(ymm_reg) sums, in(ymm_reg) products, options(pure, nomem, nostack, preserves_flags));
    }
    sums
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn add_products_512(mut sums: __m512i, left: __m512i, right: __m512i) -> __m512i {
    let products = _mm512_madd_epi16(left, right);
    // SAFETY: as above.
    unsafe {
        asm!("vpaddd {0}, {0}, {1}", inout(zmm_reg) sums, in(zmm_reg) products, options(pure, nomem, nostack, preserves_flags));
    }
    sums
}

/// Given the intrinsic, LLVM would often split this instruction into a product and a sum, which takes a pipe more.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn fused_products_512(mut sums: __m512i, left: __m512i, right: __m512i) -> __m512i {
    // SAFETY: the CPU has the instruction, which touches only these registers.
    unsafe {
        asm!("vpdpwssd {}, {}, {}", inout(zmm_reg) sums, in(zmm_reg) left, in(zmm_reg) right, options(pure, nomem, nostack, preserves_flags));
    }
    sums
}

#[inline]
#[target_feature(enable = "avx2,avxvnni")]
fn fused_products_256(mut sums: __m256i, left: __m256i, right: __m256i) -> __m256i {
    // SAFETY: as above.
    unsafe {
        asm!("{{vex}} vpdpwssd {}, {}, {}", inout(ymm_reg) sums, in(ymm_reg) left, in(ymm_reg) right, options(pure, nomem, nostack, preserves_flags));
    }
    sums
}

#[inline]
#[target_feature(enable = "avx2")]
fn add_bytes_256(sums: __m256i, left: __m256i, right: __m256i) -> __m256i {
    add_products_256(sums, _mm256_maddubs_epi16(left, right), _mm256_set1_epi16(1))
}

#[inline]
#[target_feature(enable = "avx2")]
fn add_bytes_twice_256(sums: __m256i, left: [__m256i; 2], right: [__m256i; 2]) -> __m256i {
    let first = _mm256_maddubs_epi16(left[0], right[0]);
    let second = _mm256_maddubs_epi16(left[1], right[1]);
    add_products_256(sums, _mm256_add_epi16(first, second), _mm256_set1_epi16(1))
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn add_bytes_512(sums: __m512i, left: __m512i, right: __m512i) -> __m512i {
    add_products_512(sums, _mm512_maddubs_epi16(left, right), _mm512_set1_epi16(1))
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn add_bytes_twice_512(sums: __m512i, left: [__m512i; 2], right: [__m512i; 2]) -> __m512i {
    let first = _mm512_maddubs_epi16(left[0], right[0]);
    let second = _mm512_maddubs_epi16(left[1], right[1]);
    add_products_512(sums, _mm512_add_epi16(first, second), _mm512_set1_epi16(1))
}

methods! { Avx2, __m256i, "avx2,fma":
    Avx2Shorts(Shorts, vectors = 2, speedup = 1.65, add_products_256)
    Avx2SmallBytes(SmallBytes, vectors = 2, speedup = 2.3, add_bytes_256, add_bytes_twice_256)
}
methods! { Avx2, __m256i, "avx2,fma,avxvnni":
    Avx2VnniShorts(Shorts, vectors = 2, speedup = 1.95, fused_products_256)
    Avx2Bytes(Bytes, vectors = 2, speedup = 3.4, _mm256_dpbusd_avx_epi32)
}
methods! { Avx512, __m512i, "avx512f,avx512bw,avx512cd,avx512dq,avx512vl":
    Avx512Shorts(Shorts, vectors = 4, speedup = 1.7, add_products_512)
    Avx512SmallBytes(SmallBytes, vectors = 4, speedup = 2.3, add_bytes_512, add_bytes_twice_512)
}
methods! { Avx512, __m512i, "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vnni":
    Avx512VnniShorts(Shorts, vectors = 4, speedup = 1.95, fused_products_512)
    Avx512PairedShorts(PairedShorts, vectors = 3, speedup = 2.6, fused_products_512)
    Avx512Bytes(Bytes, vectors = 4, speedup = 3.5, _mm512_dpbusd_epi32)
}
