//! Codes times bytes by the dot product of Armv8.2.

use core::arch::aarch64::*;
use core::mem::{transmute, transmute_copy};

use super::Method;
use crate::integer::dot::Dot;
use crate::integer::dot::neon::{self, signed_dot};
use crate::simd::Vector;
use crate::simd::portable::Neon;

/// The instruction wants both operands signed, so an 8-bit code is two nibbles.
pub(in crate::block_quantized) struct DotProduct;

impl Method for DotProduct {
    type Isa = Neon;
    type Sums = [int32x4_t; 2];

    #[inline(always)]
    fn enter(kernel: impl FnOnce()) {
        neon::DotProduct::enter(kernel);
    }

    #[inline(always)]
    fn accumulate<const BITS: usize>(
        mut sums: Self::Sums,
        field: Vector<Neon>,
        left: Vector<Neon>,
    ) -> Self::Sums {
        for (nibble, sum) in sums[..BITS.div_ceil(4)].iter_mut().enumerate() {
            let codes = if BITS == 8 { Self::field::<4>(field, nibble) } else { field };
            // SAFETY: the CPU has the feature, as `Method` says, and any bits are a register.
            unsafe {
                let [codes, left] = transmute::<[Vector<Neon>; 2], [int8x16_t; 2]>([codes, left]);
                *sum = signed_dot(*sum, codes, left);
            }
        }
        sums
    }

    #[inline(always)]
    fn total<const BITS: usize>([low, high]: Self::Sums) -> Vector<Neon> {
        // SAFETY: the target has NEON, and any bits are a vector.
        unsafe { transmute_copy(&vcvtq_f32_s32(vmlaq_n_s32(low, high, 16))) }
    }
}
