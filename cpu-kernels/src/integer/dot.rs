//! The instructions that multiply unsigned bytes by signed ones and add the products to 32-bit sums, exactly.

use crate::simd::Level;

/// One way to do that. A lane takes `DEPTH` neighbouring values of each operand at a step.
///
/// Only [`with_dot!`] names the implementors, so code that runs with one knows that the CPU has it.
pub(super) trait Dot {
    /// Four where bytes are multiplied as they are, and two where they are widened first.
    const DEPTH: usize;
    const LANES: usize;
    /// `LANES` sums, laid out as an array of `i32`.
    type Sums: Copy;
    type Weights: Copy;

    /// Runs `kernel` in a function of its own that is compiled for these instructions.
    fn enter(kernel: impl FnOnce());

    /// # Safety
    /// `from` is readable for `LANES * DEPTH` bytes.
    unsafe fn load(from: *const i8) -> Self::Weights;

    /// `word` holds `DEPTH` unsigned values in fields of equal width, the first lowest.
    fn accumulate(sums: Self::Sums, word: i32, weights: Self::Weights) -> Self::Sums;
}

/// Plain arrays, for the compiler to vectorise.
pub(super) struct Plain<const LANES: usize, const DEPTH: usize>;

impl<const LANES: usize, const DEPTH: usize> Dot for Plain<LANES, DEPTH> {
    const DEPTH: usize = DEPTH;
    const LANES: usize = LANES;
    type Sums = [i32; LANES];
    type Weights = [[i8; DEPTH]; LANES];

    #[inline(never)]
    fn enter(kernel: impl FnOnce()) {
        kernel();
    }

    #[inline(always)]
    unsafe fn load(from: *const i8) -> Self::Weights {
        // SAFETY: the caller vouches for the bytes.
        unsafe { from.cast::<Self::Weights>().read() }
    }

    #[inline]
    fn accumulate(mut sums: Self::Sums, word: i32, weights: Self::Weights) -> Self::Sums {
        for (sum, weights) in sums.iter_mut().zip(weights) {
            for (index, weight) in weights.into_iter().enumerate() {
                *sum = sum.wrapping_add(((word >> (index * 32 / DEPTH)) & 0xff) * i32::from(weight));
            }
        }
        sums
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use core::arch::x86_64::*;

    use super::Dot;

    macro_rules! dots {
        ($($name:ident($features:literal, $register:ty, $depth:literal) {
            |$from:ident| $load:expr, |$sums:ident, $word:ident, $weights:ident| $accumulate:expr $(,)?
        })*) => {$(
            pub(in crate::integer) struct $name;

            impl Dot for $name {
                const DEPTH: usize = $depth;
                const LANES: usize = size_of::<$register>() / size_of::<i32>();
                type Sums = $register;
                type Weights = $register;

                #[inline(always)]
                fn enter(kernel: impl FnOnce()) {
                    #[target_feature(enable = $features)]
                    #[inline(never)]
                    fn enter(kernel: impl FnOnce()) {
                        kernel();
                    }
                    // SAFETY: the CPU has the features, as `Dot` says.
                    unsafe { enter(kernel) }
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

    // Without VNNI, the instruction that multiplies bytes saturates, so both sides are widened to 16 bits instead.
    dots! {
        Avx2("avx2", __m256i, 2) {
            |from| _mm256_cvtepi8_epi16(_mm_loadu_si128(from.cast())),
            |sums, word, weights| _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_set1_epi32(word), weights)),
        }
        Avx2Vnni("avx2,avxvnni", __m256i, 4) {
            |from| _mm256_loadu_si256(from.cast()),
            |sums, word, weights| _mm256_dpbusd_avx_epi32(sums, _mm256_set1_epi32(word), weights),
        }
        Avx512("avx512f,avx512bw", __m512i, 2) {
            |from| _mm512_cvtepi8_epi16(_mm256_loadu_si256(from.cast())),
            |sums, word, weights| _mm512_add_epi32(sums, _mm512_madd_epi16(_mm512_set1_epi32(word), weights)),
        }
        Avx512Vnni("avx512f,avx512bw,avx512vnni", __m512i, 4) {
            |from| _mm512_loadu_si512(from.cast()),
            |sums, word, weights| _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(word), weights),
        }
    }
}

/// Whether the CPU has VNNI at the width of `level`.
#[cfg(target_arch = "x86_64")]
pub(super) fn has_vnni(level: Level) -> bool {
    #[cfg(feature = "std")]
    let (wide, narrow) = (std::is_x86_feature_detected!("avx512vnni"), std::is_x86_feature_detected!("avxvnni"));
    #[cfg(not(feature = "std"))]
    let (wide, narrow) = (cfg!(target_feature = "avx512vnni"), cfg!(target_feature = "avxvnni"));
    if level == Level::Avx512 { wide } else { narrow }
}

/// `with_dot!(level, |D, VECTORS| expression)` evaluates the expression with the level's best [`Dot`], and the
/// width of its tiles.
macro_rules! with_dot {
    ($level:expr, |$dot:ident, $vectors:ident| $body:expr) => {{
        use $crate::integer::dot;
        #[cfg(any(target_arch = "x86_64", test))]
        use $crate::simd::Level;
        macro_rules! arm {
            ($implementor:ty, $width:literal) => {{
                type $dot = $implementor;
                const $vectors: usize = $width;
                $body
            }};
        }
        match $level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 if dot::has_vnni(Level::Avx512) => arm!(dot::x86::Avx512Vnni, 4),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => arm!(dot::x86::Avx512, 4),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 if dot::has_vnni(Level::Avx2) => arm!(dot::x86::Avx2Vnni, 2),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => arm!(dot::x86::Avx2, 2),
            #[cfg(test)]
            Level::Emulated => arm!(dot::Plain<16, 4>, 4),
            _ => arm!(dot::Plain<8, 2>, 2),
        }
    }};
}

pub(super) use with_dot;

/// The `DEPTH` of the level's [`Dot`], and the columns of its tiles, which are a multiple of 16.
pub(super) fn tile_shape(level: Level) -> [usize; 2] {
    with_dot!(level, |D, VECTORS| [D::DEPTH, D::LANES * VECTORS])
}
