//! Products of bytes on Arm, with the dot product of Armv8.2 and without.

use core::arch::aarch64::*;

use super::Dot;

pub(super) fn has_dot_product() -> bool {
    #[cfg(feature = "std")]
    return std::arch::is_aarch64_feature_detected!("dotprod");
    #[cfg(not(feature = "std"))]
    cfg!(target_feature = "dotprod")
}

pub(crate) struct Neon;

impl Dot for Neon {
    const DEPTH: usize = 2;
    const PANEL: usize = 16;
    type Sums = [int32x4_t; 2];
    /// The first weights of eight lanes, and their second ones.
    type Weights = [int16x8_t; 2];

    #[inline(always)]
    unsafe fn load(from: *const i8) -> Self::Weights {
        // SAFETY: the target has NEON, and the caller vouches for the bytes.
        unsafe {
            let int8x8x2_t(first, second) = vld2_s8(from);
            [vmovl_s8(first), vmovl_s8(second)]
        }
    }

    #[inline(always)]
    fn accumulate(
        [low, high]: Self::Sums,
        word: i32,
        [first, second]: Self::Weights,
    ) -> Self::Sums {
        // SAFETY: the target has NEON.
        unsafe {
            let values = vreinterpret_s16_s32(vdup_n_s32(word));
            let low = vmlal_lane_s16::<0>(low, vget_low_s16(first), values);
            let high = vmlal_high_lane_s16::<0>(high, first, values);
            [
                vmlal_lane_s16::<1>(low, vget_low_s16(second), values),
                vmlal_high_lane_s16::<1>(high, second, values),
            ]
        }
    }
}

/// The instruction wants both operands signed, so the left one has its top bits flipped.
pub(crate) struct DotProduct;

impl Dot for DotProduct {
    const DEPTH: usize = 4;
    const PANEL: usize = 16;
    const LEFT_OFFSET: i32 = 128;
    type Sums = int32x4_t;
    type Weights = int8x16_t;

    #[inline(always)]
    fn enter(kernel: impl FnOnce()) {
        #[target_feature(enable = "dotprod")]
        #[inline(never)]
        fn enter(kernel: impl FnOnce()) {
            kernel();
        }
        // SAFETY: the CPU has the feature, as `Dot` says.
        unsafe { enter(kernel) }
    }

    #[inline(always)]
    unsafe fn load(from: *const i8) -> int8x16_t {
        // SAFETY: the target has NEON, and the caller vouches for the bytes.
        unsafe { vld1q_s8(from) }
    }

    #[inline(always)]
    fn accumulate(sums: int32x4_t, word: i32, weights: int8x16_t) -> int32x4_t {
        // SAFETY: the CPU has the feature.
        unsafe {
            signed_dot(
                sums,
                veorq_s8(vreinterpretq_s8_s32(vdupq_n_s32(word)), vdupq_n_s8(i8::MIN)),
                weights,
            )
        }
    }
}

/// `vdotq_s32`, which is not stable.
#[target_feature(enable = "dotprod")]
#[inline]
pub(crate) fn signed_dot(mut sums: int32x4_t, left: int8x16_t, right: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches these registers alone.
    unsafe {
        core::arch::asm!(
            "sdot {sums:v}.4s, {left:v}.16b, {right:v}.16b",
            sums = inout(vreg) sums, left = in(vreg) left, right = in(vreg) right,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}
