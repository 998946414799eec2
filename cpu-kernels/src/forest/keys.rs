//! Turns numbers into keys, so that one comparison of integers decides every kind of branch.

use core::hint::select_unpredictable;
use core::iter::zip;

/// The most rows that have their keys together, or trees that one row walks together.
pub(super) const BLOCK: usize = 256;
/// How many members of sets one key has bits for. The next bit stands for NaN.
pub(super) const MEMBERS: usize = 30;

pub(super) struct Column {
    pub feature: usize,
    pub meaning: Meaning,
}

pub(super) enum Meaning {
    /// The keys have the order of the numbers.
    Order { nan_key: i32 },
    /// A key has the bit of the member that the number equals. Vacant places hold NaN.
    Members(alloc::boxed::Box<[f32; MEMBERS]>),
}

/// Both zeros have one key, and the least and the greatest integer are no number's.
pub(super) fn ordered(number: f32) -> i32 {
    let bits = number.to_bits().cast_signed();
    select_unpredictable(bits < 0, i32::MIN.wrapping_sub(bits), bits)
}

/// The key of the greatest `f32` that is below `threshold`, or may equal it.
pub(super) fn greatest_below(threshold: f64, equal_is_allowed: bool) -> i32 {
    let nearest = threshold as f32;
    let fits =
        f64::from(nearest) < threshold || equal_is_allowed && f64::from(nearest) == threshold;
    ordered(nearest) - i32::from(!fits)
}

/// A row of keys for each row of `x`.
#[inline(always)]
pub(super) fn write(columns: &[Column], x: &[f32], width: usize, keys: &mut [i32]) {
    for (row, keys) in zip(x.chunks(width), keys.chunks_mut(columns.len())) {
        for (Column { feature, meaning }, key) in zip(columns, keys) {
            let number = row[*feature];
            *key = match meaning {
                Meaning::Order { nan_key } => {
                    select_unpredictable(number.is_nan(), *nan_key, ordered(number))
                }
                Meaning::Members(members) => {
                    let bits = (0..MEMBERS).map(|at| i32::from(members[at] == number) << at);
                    bits.fold(i32::from(number.is_nan()) << MEMBERS, |all, bit| all | bit)
                }
            };
        }
    }
}
