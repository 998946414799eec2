//! The ways to combine many numbers into one, and their loops.

use core::ops::{Add, Mul};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Sum,
    Prod,
    Max,
    Min,
}

/// A number whose sums and products wrap around, if it is an integer.
pub trait Foldable: Copy + PartialOrd {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! foldable {
    ($plus:ident, $times:ident: $($type:ty),*) => {$(
        impl Foldable for $type {
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

foldable!(add, mul: f64, f32);
foldable!(wrapping_add, wrapping_mul: i64, i32, i8, u64, u32, u8);

/// Folds each block of `elements` into one row of `out`. `shape` is that of a block, and has no
/// zero.
pub fn fold_rows<T: Foldable>(fold: Fold, elements: &[T], shape: [usize; 2], out: &mut [T]) {
    // A NaN always wins.
    let pick = |is_beyond, a: T, b: T| if is_beyond || b.partial_cmp(&b).is_none() { b } else { a };
    match fold {
        Fold::Sum => combine_rows(elements, shape, out, T::plus),
        Fold::Prod => combine_rows(elements, shape, out, T::times),
        Fold::Max => combine_rows(elements, shape, out, |a, b| pick(b > a, a, b)),
        Fold::Min => combine_rows(elements, shape, out, |a, b| pick(b < a, a, b)),
    }
}

fn combine_rows<T: Copy>(
    elements: &[T],
    [rows, length]: [usize; 2],
    out: &mut [T],
    combine: impl Fn(T, T) -> T,
) {
    for (block, out) in elements.chunks_exact(rows * length).zip(out.chunks_exact_mut(length)) {
        let (first, others) = block.split_at(length);
        if length == 1 {
            out[0] = others.iter().copied().fold(first[0], &combine);
            continue;
        }
        out.copy_from_slice(first);
        for row in others.chunks_exact(length) {
            out.iter_mut().zip(row).for_each(|(so_far, &next)| *so_far = combine(*so_far, next));
        }
    }
}
