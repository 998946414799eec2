//! The inverse functions of one float. Few models have them, so they are linked apart from `unary`.

use core::f32::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, PI, SQRT_2};

use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::simd::{Functions, Isa, Level, MAX_LANES, SIGN_BIT, Vector, for_vectors, vectorized};

/// The inverse of a circular or hyperbolic function, or of eˣ - 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names are the functions")]
pub enum Inverse {
    Asin,
    Acos,
    Atan,
    Asinh,
    Acosh,
    Atanh,
    Log1p,
}

/// From here on, x² ± 1 rounds to x².
const HUGE: f32 = 1e5;

/// Writes `function` of each element of `input` to `out`, which has the same length.
pub fn inverse(function: Inverse, input: &[f32], out: &mut [f32], context: &Context) {
    assert_eq!(input.len(), out.len(), "the input and the output differ in length");
    let (level, work) = (Level::current(), input.len().saturating_mul(4 * MEMORY_COST));
    context.for_rows(out, MAX_LANES, work, &|rows, out, _| {
        let input = &input[rows.start * MAX_LANES..];
        vectorized!(level, |S| for_vectors!(S, out.len(), |lanes| {
            apply(function, Vector::<S>::read(&input[lanes.clone()])).write(&mut out[lanes]);
        }));
    });
}

#[inline(always)]
fn apply<S: Isa>(function: Inverse, x: Vector<S>) -> Vector<S> {
    let (one, size, sign) = (Vector::<S>::splat(1.0), x.abs(), x.and_bits(SIGN_BIT));
    match function {
        Inverse::Asin => angle(size, ((one - x) * (one + x)).sqrt()).or_bits(sign),
        Inverse::Acos => {
            let acute = angle(((one - x) * (one + x)).sqrt(), size);
            x.lt(0.0).select(-acute + PI, acute)
        }
        Inverse::Atan => angle(size, one).or_bits(sign),
        Inverse::Asinh => {
            let excess = size + size * size / (size.mul_add(size, 1.0).sqrt() + 1.0);
            hyperbolic_angle(size, excess).or_bits(sign)
        }
        Inverse::Acosh => {
            let above = x - 1.0;
            let angle = hyperbolic_angle(x, above + (above * (x + 1.0)).sqrt());
            x.lt(1.0).select(f32::NAN, angle)
        }
        Inverse::Atanh => {
            let finite = ln_1p((size + size) / (one - size)) * 0.5;
            one.lt(size).select(f32::NAN, finite).or_bits(sign)
        }
        Inverse::Log1p => ln_1p(x),
    }
}

/// Of a point in the first quadrant. It is measured from the nearest axis or diagonal, within an
/// eighth of a half turn, where the series is short.
#[inline(always)]
fn angle<S: Isa>(y: Vector<S>, x: Vector<S>) -> Vector<S> {
    let (is_flat, is_steep) = (y.lt(x * (SQRT_2 - 1.0)), (x * (SQRT_2 + 1.0)).lt(y));
    let rise = is_flat.select(y, is_steep.select(-x, y - x));
    let run = is_flat.select(x, is_steep.select(y, y + x));
    let tangent = rise / run;
    let series = [1.0 / 13.0, -1.0 / 11.0, 1.0 / 9.0, -1.0 / 7.0, 0.2, -1.0 / 3.0, 1.0];
    let start = is_flat.select(0.0, is_steep.select(FRAC_PI_2, FRAC_PI_4));
    tangent.mul_add((tangent * tangent).polynomial(series), start)
}

/// ln(1 + `excess`), which overflows where `x` is huge and is ln 2x there.
#[inline(always)]
fn hyperbolic_angle<S: Isa>(x: Vector<S>, excess: Vector<S>) -> Vector<S> {
    let is_usual = x.lt(HUGE);
    ln_1p(is_usual.select(excess, x - 1.0)) + is_usual.select(0.0, LN_2)
}

/// The factor makes up for the rounding of 1 + x.
#[inline(always)]
fn ln_1p<S: Isa>(x: Vector<S>) -> Vector<S> {
    let (sum, kept) = (x + 1.0, x + 1.0 - 1.0);
    kept.eq(0.0).select(x, sum.ln() * kept.eq(x).select(1.0, x / kept))
}
