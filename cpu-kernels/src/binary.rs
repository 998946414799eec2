//! Functions of two floats, over runs in memory.

use crate::simd::{Isa, Vector, for_vectors};

/// A function of two floats. A comparison gives 1 where it holds, and 0 elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// left + right.
    Add,
    /// left - right.
    Sub,
    /// left · right.
    Mul,
    /// left / right.
    Div,
    /// The greater, or NaN if either is.
    Max,
    /// The lesser, or NaN if either is.
    Min,
    /// left · right where left is negative, and left elsewhere.
    PRelu,
    /// left = right.
    Equal,
    /// left < right.
    Less,
    /// left ≤ right.
    LessOrEqual,
}

/// # Safety
/// The operands are readable and `to` is writable for `length` floats. It may be the same as an
/// operand.
#[inline(always)]
pub(crate) unsafe fn apply<S: Isa>(
    function: Binary,
    [left, right]: [*const f32; 2],
    to: *mut f32,
    length: usize,
) {
    macro_rules! each {
        (|$a:ident, $b:ident| $result:expr) => {
            for_vectors!(S, length, |lanes| {
                let (at, count) = (lanes.start, lanes.len());
                // SAFETY: the lanes lie within `length` in all three.
                let ($a, $b) = unsafe {
                    (
                        Vector::<S>::load_up_to(left.add(at), count),
                        Vector::<S>::load_up_to(right.add(at), count),
                    )
                };
                let result = $result;
                // SAFETY: as above.
                unsafe { result.store_up_to(to.add(at), count) }
            })
        };
    }
    match function {
        Binary::Add => each!(|a, b| a + b),
        Binary::Sub => each!(|a, b| a - b),
        Binary::Mul => each!(|a, b| a * b),
        Binary::Div => each!(|a, b| a / b),
        Binary::Max => each!(|a, b| a.max(b)),
        Binary::Min => each!(|a, b| a.min(b)),
        Binary::PRelu => each!(|a, b| a.lt(0.0).select(a * b, a)),
        Binary::Equal => each!(|a, b| a.eq(b).select(1.0, 0.0)),
        Binary::Less => each!(|a, b| a.lt(b).select(1.0, 0.0)),
        Binary::LessOrEqual => each!(|a, b| a.eq(b).select(1.0, a.lt(b).select(1.0, 0.0))),
    }
}
