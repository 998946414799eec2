//! The transforms of Winograd's F(2×2, 3×3), on a unit of channels at a time.

use core::array::from_fn;

use super::operands::CHANNEL_UNIT;

/// The numbers of a unit of channels.
pub(super) type Unit<T> = [T; CHANNEL_UNIT];

#[inline(always)]
fn add<T: Copy + core::ops::Add<Output = T>>(a: Unit<T>, b: Unit<T>) -> Unit<T> {
    from_fn(|lane| a[lane] + b[lane])
}

#[inline(always)]
pub(super) fn sub<T: Copy + core::ops::Sub<Output = T>>(a: Unit<T>, b: Unit<T>) -> Unit<T> {
    from_fn(|lane| a[lane] - b[lane])
}

#[inline(always)]
pub(super) fn filter_points([a, b, c]: [Unit<i16>; 3]) -> [Unit<i16>; 4] {
    [add(a, a), add(add(a, c), b), sub(add(a, c), b), add(c, c)]
}

#[inline(always)]
pub(super) fn input_points([a, b, c, d]: [Unit<i16>; 4]) -> [Unit<i16>; 4] {
    [sub(a, c), add(b, c), sub(c, b), sub(b, d)]
}

#[inline(always)]
pub(super) fn outputs([a, b, c, d]: [Unit<Sum>; 4]) -> [Unit<Sum>; 2] {
    [add(add(a, b), c), sub(sub(b, c), d)]
}

/// Only the last sum has to fit, since the others are right but for multiples of 2³².
pub(super) type Sum = core::num::Wrapping<i32>;

/// Applies a transform of one axis along the rows of a square, and then down its columns. The
/// result is indexed by column first.
#[inline(always)]
pub(super) fn on_both_axes<T: Copy + Default, const FROM: usize, const TO: usize>(
    transform: impl Fn([Unit<T>; FROM]) -> [Unit<T>; TO],
    element: impl Fn(usize, usize) -> Unit<T>,
) -> [[Unit<T>; TO]; TO] {
    let zero = [T::default(); CHANNEL_UNIT];
    let (mut columns, mut out) = ([[zero; FROM]; TO], [[zero; TO]; TO]);
    for y in 0..FROM {
        let mut row = [zero; FROM];
        for (x, unit) in row.iter_mut().enumerate() {
            *unit = element(y, x);
        }
        for (column, unit) in columns.iter_mut().zip(transform(row)) {
            column[y] = unit;
        }
    }
    for (out, column) in out.iter_mut().zip(columns) {
        *out = transform(column);
    }
    out
}
