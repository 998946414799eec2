//! Products of bytes in WebAssembly, which multiplies pairs of 16-bit integers.

use core::arch::wasm32::*;

use super::Dot;

pub(crate) struct Simd128;

impl Dot for Simd128 {
    const DEPTH: usize = 2;
    const PANEL: usize = 8;
    type Sums = v128;
    type Weights = v128;

    #[inline(always)]
    unsafe fn load(from: *const i8) -> v128 {
        // SAFETY: the caller vouches for the bytes.
        unsafe { i16x8_load_extend_i8x8(from) }
    }

    #[inline(always)]
    fn accumulate(sums: v128, word: i32, weights: v128) -> v128 {
        i32x4_add(sums, i32x4_dot_i16x8(i32x4_splat(word), weights))
    }
}
