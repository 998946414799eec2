//! x86-64, whose registers are found at run time. The answer is kept in an atomic, so that takes no lock.

use core::arch::x86_64::*;
use core::mem::transmute;

use crate::vector::vectors;

cpufeatures::new!(has_avx512, "avx512f", "avx512bw", "avx512dq", "avx512vl");
cpufeatures::new!(has_avx2, "avx2");

/// A kind of registers that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct Registers(Width);

#[derive(Clone, Copy, Debug)]
enum Width {
    Avx512,
    Avx2,
    Sse2,
}

impl Registers {
    #[inline(always)]
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self(Width::Sse2))
    }

    #[inline(always)]
    pub fn available() -> impl Iterator<Item = Self> {
        let all = [
            has_avx512::get().then_some(Width::Avx512),
            has_avx2::get().then_some(Width::Avx2),
            Some(Width::Sse2),
        ];
        all.into_iter().flatten().map(Self)
    }

    /// Runs one form of a step, in a function of its own that is compiled for these registers.
    #[inline(always)]
    pub fn enter(self, avx512: impl FnOnce(), avx2: impl FnOnce(), sse2: impl FnOnce()) {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        #[inline(never)]
        fn with_avx512(step: impl FnOnce()) {
            step();
        }
        #[target_feature(enable = "avx2")]
        #[inline(never)]
        fn with_avx2(step: impl FnOnce()) {
            step();
        }
        #[inline(never)]
        fn with_sse2(step: impl FnOnce()) {
            step();
        }
        // SAFETY: `available` has found the features.
        unsafe {
            match self.0 {
                Width::Avx512 => with_avx512(avx512),
                Width::Avx2 => with_avx2(avx2),
                Width::Sse2 => with_sse2(sse2),
            }
        }
    }
}

/// Runs the form of a step that suits the registers.
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    ($registers:ident, $step:expr $(,)?) => {
        $crate::__dispatch!($registers, $step, $step, $step, $step)
    };
    ($registers:ident, $avx512:expr, $avx2:expr, $narrow:expr, $scalar:expr $(,)?) => {
        $registers.enter(
            #[inline(always)]
            || $avx512,
            #[inline(always)]
            || $avx2,
            #[inline(always)]
            || $narrow,
        )
    };
}

// Generated code names each only in the forms of a step for registers that have it.
vectors! {
    F32x16(__m512) = [f32; 16]: _mm512_set1_ps, _mm512_add_ps, _mm512_mul_ps;
    F32x8(__m256) = [f32; 8]: _mm256_set1_ps, _mm256_add_ps, _mm256_mul_ps;
    F32x4(__m128) = [f32; 4]: _mm_set1_ps, _mm_add_ps, _mm_mul_ps;
    I32x16(__m512i) = [i32; 16]: _mm512_set1_epi32, _mm512_add_epi32, _mm512_mullo_epi32;
    I32x8(__m256i) = [i32; 8]: _mm256_set1_epi32, _mm256_add_epi32, _mm256_mullo_epi32;
    I32x4(__m128i) = [i32; 4]: _mm_set1_epi32, _mm_add_epi32, multiply_integers;
}

/// SSE2 has no instruction for it.
#[inline(always)]
unsafe fn multiply_integers(a: __m128i, b: __m128i) -> __m128i {
    // SAFETY: any bits are a register, and are four integers.
    unsafe {
        let [a, b]: [[i32; 4]; 2] = transmute([a, b]);
        transmute([0, 1, 2, 3].map(|lane| a[lane].wrapping_mul(b[lane])))
    }
}
