//! The types in which panels hold their weights.
//!
//! A product of few rows takes as long as memory needs to deliver the weights. So those that lose
//! nothing in 16 bits stay in 16 bits, whichever type the model gave them, and become floats only
//! in registers or in the cache.

use core::sync::atomic::{AtomicBool, Ordering};

use pulp::bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::pack::Source;
use crate::context::Context;
use crate::half::{narrow_to_f16, widen_bf16, widen_f16};
use crate::memory::Buffer;
use crate::parallel::MEMORY_COST;
use crate::simd::{Isa, Level, MAX_LANES, Vector, vectorized};

pub(crate) trait Weight: Pod + Send + Sync {
    fn to_float(self) -> f32;

    /// # Safety
    /// `from` is readable for a vector's lanes.
    unsafe fn load<S: Isa>(from: *const Self) -> Vector<S>;

    /// Calls `then` with `weights`, which are whole vectors, as floats.
    fn with_floats(level: Level, weights: &[Self], context: &Context, then: impl FnOnce(&[f32])) {
        let mut floats = context.scratch(weights.len());
        vectorized!(level, |S| {
            let (from, to) = (weights.as_ptr(), floats.as_mut_ptr());
            for at in (0..weights.len() / S::LANES).map(|vector| vector * S::LANES) {
                // SAFETY: the lanes lie in both slices.
                unsafe { Self::load::<S>(from.add(at)).store(to.add(at)) }
            }
        });
        then(&floats);
    }
}

impl Weight for f32 {
    fn to_float(self) -> f32 {
        self
    }

    #[inline(always)]
    unsafe fn load<S: Isa>(from: *const Self) -> Vector<S> {
        // SAFETY: the contract is the same.
        unsafe { Vector::load(from) }
    }

    fn with_floats(_: Level, weights: &[Self], _: &Context, then: impl FnOnce(&[f32])) {
        then(weights);
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct HalfBits<const IS_F16: bool>(u16);

pub(super) type F16 = HalfBits<true>;
pub(super) type Bf16 = HalfBits<false>;

// SAFETY: it is a `u16`.
unsafe impl<const IS_F16: bool> Zeroable for HalfBits<IS_F16> {}
// SAFETY: it is a `u16`.
unsafe impl<const IS_F16: bool> Pod for HalfBits<IS_F16> {}

impl<const IS_F16: bool> Weight for HalfBits<IS_F16> {
    #[inline(always)]
    fn to_float(self) -> f32 {
        if IS_F16 { widen_f16(self.0.into()) } else { widen_bf16(self.0) }
    }

    #[inline(always)]
    unsafe fn load<S: Isa>(from: *const Self) -> Vector<S> {
        // SAFETY: the caller vouches for the lanes.
        unsafe {
            if IS_F16 && let Some(floats) = S::load_f16(from.cast()) {
                return floats;
            }
            let mut lanes = [0.0; MAX_LANES];
            for (at, lane) in lanes[..S::LANES].iter_mut().enumerate() {
                *lane = from.add(at).read().to_float();
            }
            Vector::read(&lanes)
        }
    }
}

impl<const IS_F16: bool> HalfBits<IS_F16> {
    /// Writes each float's half, and gives whether none has lost a bit.
    #[inline(always)]
    fn narrow(floats: &[f32], out: &mut [Self]) -> bool {
        let mut lost = 0;
        for (half, &float) in out.iter_mut().zip(floats) {
            half.0 = if IS_F16 { narrow_to_f16(float) } else { (float.to_bits() >> 16) as u16 };
            lost |= half.to_float().to_bits() ^ float.to_bits();
        }
        lost == 0
    }

    /// The panels of `source`, two weights in the room of a float, if that changes none of them.
    pub(super) fn pack(source: &Source, level: Level, context: &Context) -> Option<Buffer> {
        // Ordinary floats give themselves away at once.
        if !source.diagonal().take(16).all(|float| Self::narrow(&[float], &mut [Self(0)])) {
            return None;
        }
        let (width, length) = (level.tile_width(), source.packed_length(level));
        let (mut packed, is_exact) = (context.buffer(length / 2), AtomicBool::new(true));
        let (halves, panel) = (cast_slice_mut::<f32, Self>(&mut packed), width * source.depth);
        // Several panels at a time read whole cache lines of a row.
        let step = 64_usize.div_ceil(width);
        context.for_rows(
            halves,
            step * panel,
            length.saturating_mul(MEMORY_COST),
            &|at, out, context| {
                let mut floats = context.scratch(step * panel);
                for (left, out) in at.map(|at| at * step * width).zip(out.chunks_mut(step * panel))
                {
                    source.pack_columns(
                        level,
                        left..source.columns.min(left + step * width),
                        &mut floats,
                    );
                    if !vectorized!(level, |S| Self::narrow(&floats, out)) {
                        return is_exact.store(false, Ordering::Relaxed);
                    }
                }
            },
        );
        is_exact.into_inner().then_some(packed)
    }

    pub(super) fn all_in(packed: &Buffer) -> &[Self] {
        cast_slice::<f32, Self>(packed)
    }
}
