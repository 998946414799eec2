//! Conversions between `f32` and the 16-bit floats.
//!
//! They are integer arithmetic without branches, which the compiler vectorises for every
//! instruction set. The CPUs' own conversions are faster but quieten a signalling NaN, so these take
//! a run again if it has a NaN.

use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::simd::{Isa, Level, MAX_LANES, Vector, vectorized};

/// A format of 16-bit floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    /// IEEE 754's binary16.
    F16,
    /// The upper half of an `f32`.
    Bf16,
}

/// Converts little-endian 16-bit floats, at any alignment, to `f32`.
pub fn widen_halves(format: Half, bytes: &[u8], out: &mut [f32], context: &Context) {
    let (halves, []) = bytes.as_chunks() else { panic!("the input ends inside a number") };
    match format {
        Half::F16 => for_runs(
            halves,
            out,
            |level, halves, out| vectorized!(level, |S| widen_run::<S>(halves, out)),
            context,
        ),
        Half::Bf16 => convert(halves, out, |half| widen_bf16(u16::from_le_bytes(half)), context),
    }
}

/// Rounds to the bits of the nearest 16-bit floats, with ties to even.
pub fn narrow_to_halves(format: Half, floats: &[f32], out: &mut [u16], context: &Context) {
    match format {
        Half::F16 => for_runs(
            floats,
            out,
            |level, floats, out| vectorized!(level, |S| narrow_run::<S>(floats, out)),
            context,
        ),
        Half::Bf16 => convert(floats, out, narrow_to_bf16, context),
    }
}

/// Writes the nearest 16-bit floats as `f32`. NaN stays as it is.
pub fn round_to_halves(format: Half, floats: &[f32], out: &mut [f32], context: &Context) {
    match format {
        Half::F16 => for_runs(
            floats,
            out,
            |level, floats, out| vectorized!(level, |S| round_run::<S>(floats, out)),
            context,
        ),
        Half::Bf16 => convert(
            floats,
            out,
            |float| {
                if float.is_nan() { float } else { widen_bf16(narrow_to_bf16(float)) }
            },
            context,
        ),
    }
}

/// The numbers of a run, which stay in the first-level cache.
const RUN: usize = 1024;

fn for_runs<A: Sync, B: Send>(
    from: &[A],
    out: &mut [B],
    task: impl Fn(Level, &[A], &mut [B]) + Sync,
    context: &Context,
) {
    assert_eq!(from.len(), out.len(), "the output has the wrong length");
    let level = Level::current();
    context.for_rows(out, 1, from.len().saturating_mul(MEMORY_COST), &|range, out, _| {
        for (from, out) in from[range].chunks(RUN).zip(out.chunks_mut(RUN)) {
            task(level, from, out);
        }
    });
}

fn convert<A: Copy + Sync, B: Send>(
    from: &[A],
    out: &mut [B],
    function: impl Fn(A) -> B + Sync,
    context: &Context,
) {
    for_runs(
        from,
        out,
        |level, from, out| {
            vectorized!(level, |S| for (out, &number) in out.iter_mut().zip(from) {
                *out = function(number);
            });
        },
        context,
    );
}

/// How many numbers of a run the CPU converts by itself.
#[inline(always)]
fn direct_length<S: Isa>(length: usize) -> usize {
    if S::CONVERTS_F16 { length - length % S::LANES } else { 0 }
}

/// Notes whether any of the vectors that it is shown has a NaN.
#[derive(Clone, Copy)]
struct NanWatch<S: Isa>(Vector<S>);

impl<S: Isa> NanWatch<S> {
    #[inline(always)]
    fn look_at(&mut self, floats: Vector<S>) {
        self.0 = self.0.or_bits(floats.eq(floats).select(0.0, 1.0));
    }

    #[inline(always)]
    fn has_seen_any(self) -> bool {
        self.0.greatest() > 0.0
    }
}

#[inline(always)]
fn widen_run<S: Isa>(halves: &[[u8; 2]], out: &mut [f32]) {
    let (direct, mut watch) = (direct_length::<S>(out.len()), NanWatch(Vector::<S>::splat(0.0)));
    for (out, halves) in out[..direct].chunks_exact_mut(S::LANES).zip(halves.chunks_exact(S::LANES))
    {
        // SAFETY: the chunk has the lanes.
        if let Some(floats) = unsafe { S::load_f16(halves.as_ptr().cast()) } {
            watch.look_at(floats);
            floats.write(out);
        }
    }
    let done = if watch.has_seen_any() { 0 } else { direct };
    for (out, &half) in out[done..].iter_mut().zip(&halves[done..]) {
        *out = widen_f16(u16::from_le_bytes(half).into());
    }
}

#[inline(always)]
fn narrow_run<S: Isa>(floats: &[f32], out: &mut [u16]) {
    let (direct, mut watch) = (direct_length::<S>(out.len()), NanWatch(Vector::<S>::splat(0.0)));
    for (out, floats) in out[..direct].chunks_exact_mut(S::LANES).zip(floats.chunks_exact(S::LANES))
    {
        let floats = Vector::read(floats);
        watch.look_at(floats);
        // SAFETY: the chunk has the lanes.
        unsafe { S::store_f16(floats, out.as_mut_ptr()) }
    }
    let done = if watch.has_seen_any() { 0 } else { direct };
    for (out, &float) in out[done..].iter_mut().zip(&floats[done..]) {
        *out = narrow_to_f16(float);
    }
}

#[inline(always)]
fn round_run<S: Isa>(floats: &[f32], out: &mut [f32]) {
    let (direct, mut halves) = (direct_length::<S>(out.len()), [0; MAX_LANES]);
    for (out, floats) in out[..direct].chunks_exact_mut(S::LANES).zip(floats.chunks_exact(S::LANES))
    {
        let floats = Vector::read(floats);
        // SAFETY: the array has the lanes.
        let rounded = unsafe {
            S::store_f16(floats, halves.as_mut_ptr());
            S::load_f16(halves.as_ptr())
        };
        floats.eq(floats).select(rounded.unwrap_or(floats), floats).write(out);
    }
    for (out, &float) in out[direct..].iter_mut().zip(&floats[direct..]) {
        *out = if float.is_nan() { float } else { widen_f16(narrow_to_f16(float).into()) };
    }
}

/// The bits of the fraction that an `f16` lacks.
const F16_SHIFT: u32 = 13;
/// The difference between the exponents' biases, at the place of an `f32`'s exponent.
const F16_REBIAS: u32 = (127 - 15) << 23;
const F16_INFINITY: u32 = 0x7c00;
const F16_LEAST_NORMAL: u32 = 0x0400;
/// The last bit of this `f32` is worth as much as that of a subnormal `f16`.
const SUBNORMAL_BASE: f32 = 0.5;

#[inline(always)]
pub(crate) fn widen_f16(half: u32) -> f32 {
    let (sign, magnitude) = (half & 0x8000, half & 0x7fff);
    let subnormal =
        (f32::from_bits(SUBNORMAL_BASE.to_bits() + magnitude) - SUBNORMAL_BASE).to_bits();
    let normal = (magnitude << F16_SHIFT)
        + if magnitude < F16_INFINITY { F16_REBIAS } else { 2 * F16_REBIAS };
    f32::from_bits(sign << 16 | if magnitude < F16_LEAST_NORMAL { subnormal } else { normal })
}

#[inline(always)]
pub(crate) fn narrow_to_f16(float: f32) -> u16 {
    let (sign, magnitude) = (float.to_bits() >> 16 & 0x8000, float.abs().to_bits());
    let subnormal = (float.abs() + SUBNORMAL_BASE).to_bits().wrapping_sub(SUBNORMAL_BASE.to_bits());
    let normal = shift_rounding(magnitude.wrapping_sub(F16_REBIAS), F16_SHIFT).min(F16_INFINITY);
    let number =
        if magnitude < F16_REBIAS + (F16_LEAST_NORMAL << F16_SHIFT) { subnormal } else { normal };
    let nan = F16_INFINITY | (magnitude >> F16_SHIFT & 0x03ff).max(1);
    (sign | if float.is_nan() { nan } else { number }) as u16
}

#[inline(always)]
pub(crate) fn widen_bf16(half: u16) -> f32 {
    f32::from_bits(u32::from(half) << 16)
}

#[inline(always)]
fn narrow_to_bf16(float: f32) -> u16 {
    let upper = float.to_bits() >> 16;
    let nan = upper | (upper & 0x7f).max(1);
    (if float.is_nan() { nan } else { shift_rounding(float.to_bits(), 16) }) as u16
}

/// `bits >> shift`, to the nearest with ties to even. A carry out of a float's fraction rightly
/// raises its exponent.
#[inline(always)]
fn shift_rounding(bits: u32, shift: u32) -> u32 {
    bits.wrapping_add((1 << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift
}
