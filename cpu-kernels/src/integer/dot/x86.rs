//! Products of bytes on AVX2 and AVX-512, with VNNI and without.

use core::arch::x86_64::*;

use super::Dot;
use crate::simd::Level;
use crate::simd::x86::with_features;

/// Whether the CPU has VNNI at the width of `level`.
pub(super) fn has_vnni(level: Level) -> bool {
    #[cfg(feature = "std")]
    let (wide, narrow) =
        (std::is_x86_feature_detected!("avx512vnni"), std::is_x86_feature_detected!("avxvnni"));
    #[cfg(not(feature = "std"))]
    let (wide, narrow) = (cfg!(target_feature = "avx512vnni"), cfg!(target_feature = "avxvnni"));
    if level == Level::Avx512 { wide } else { narrow }
}

macro_rules! dots {
    ($($name:ident($features:literal, $register:ty, panel = $panel:literal, depth = $depth:literal) {
        |$from:ident| $load:expr, |$sums:ident, $word:ident, $weights:ident| $accumulate:expr $(,)?
    })*) => {$(
        pub(crate) struct $name;

        impl Dot for $name {
            const DEPTH: usize = $depth;
            const PANEL: usize = $panel;
            type Sums = $register;
            type Weights = $register;

            #[inline(always)]
            fn enter(kernel: impl FnOnce()) {
                // SAFETY: the CPU has the features, as `Dot` says.
                unsafe { with_features!($features, kernel) }
            }

            #[inline(always)]
            unsafe fn load($from: *const i8) -> $register {
                // SAFETY: the CPU has the features, and the caller vouches for the bytes.
                unsafe { $load }
            }

            #[inline(always)]
            fn accumulate($sums: $register, $word: i32, $weights: $register) -> $register {
                // SAFETY: the CPU has the features.
                unsafe { $accumulate }
            }
        }
    )*};
}

// Without VNNI, the instruction that multiplies bytes saturates if a pair of weights is large.
// Where many are, both sides are widened to 16 bits.
dots! {
    Avx2("avx2", __m256i, panel = 16, depth = 2) {
        |from| _mm256_cvtepi8_epi16(_mm_loadu_si128(from.cast())),
        |sums, word, weights| _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_set1_epi32(word), weights)),
    }
    Avx2Pairs("avx2", __m256i, panel = 16, depth = 4) {
        |from| _mm256_loadu_si256(from.cast()),
        |sums, word, weights| {
            let pairs = _mm256_maddubs_epi16(_mm256_set1_epi32(word), weights);
            _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
        },
    }
    Avx2Shorts("avx2", __m256i, panel = 16, depth = 4) {
        |from| _mm256_loadu_si256(from.cast()),
        |sums, word, weights| _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_set1_epi32(word), weights)),
    }
    Avx2Vnni("avx2,avxvnni", __m256i, panel = 16, depth = 4) {
        |from| _mm256_loadu_si256(from.cast()),
        |sums, word, weights| _mm256_dpbusd_avx_epi32(sums, _mm256_set1_epi32(word), weights),
    }
    Avx512("avx512f,avx512bw", __m512i, panel = 64, depth = 2) {
        |from| _mm512_cvtepi8_epi16(_mm256_loadu_si256(from.cast())),
        |sums, word, weights| _mm512_add_epi32(sums, _mm512_madd_epi16(_mm512_set1_epi32(word), weights)),
    }
    Avx512Pairs("avx512f,avx512bw", __m512i, panel = 64, depth = 4) {
        |from| _mm512_loadu_si512(from.cast()),
        |sums, word, weights| {
            let pairs = _mm512_maddubs_epi16(_mm512_set1_epi32(word), weights);
            _mm512_add_epi32(sums, _mm512_madd_epi16(pairs, _mm512_set1_epi16(1)))
        },
    }
    Avx512Shorts("avx512f,avx512bw", __m512i, panel = 64, depth = 4) {
        |from| _mm512_loadu_si512(from.cast()),
        |sums, word, weights| _mm512_add_epi32(sums, _mm512_madd_epi16(_mm512_set1_epi32(word), weights)),
    }
    Avx512Vnni("avx512f,avx512bw,avx512vnni", __m512i, panel = 64, depth = 4) {
        |from| _mm512_loadu_si512(from.cast()),
        |sums, word, weights| _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(word), weights),
    }
}
