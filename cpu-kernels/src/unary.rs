//! Functions of one float, over a slice.

use onnx_model_math::{Apply, Unary};

use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::simd::{Isa, Level, MAX_LANES, Vector, for_vectors, vectorized};

/// Writes `function` of each element of `input` to `out`, which has the same length.
pub fn unary(function: Unary, input: &[f32], out: &mut [f32], context: &Context) {
    assert_eq!(input.len(), out.len(), "the input and the output differ in length");
    let level = Level::current();
    context.for_rows(
        out,
        MAX_LANES,
        input.len().saturating_mul(2 * MEMORY_COST),
        &|rows, out, _| {
            let input = &input[rows.start * MAX_LANES..][..out.len()];
            // SAFETY: both slices have this length.
            unsafe { apply(level, function, input.as_ptr(), out.as_mut_ptr(), out.len()) }
        },
    );
}

/// Replaces each element of `values` by `function` of it.
pub fn unary_in_place(function: Unary, values: &mut [f32], context: &Context) {
    let level = Level::current();
    context.for_rows(
        values,
        MAX_LANES,
        values.len().saturating_mul(2 * MEMORY_COST),
        &|_, values, _| {
            let (length, start) = (values.len(), values.as_mut_ptr());
            // SAFETY: the slice has this length.
            unsafe { apply(level, function, start, start, length) }
        },
    );
}

/// # Safety
/// `from` is readable and `to` is writable for `length` floats. They may be the same.
pub(crate) unsafe fn apply(
    level: Level,
    function: Unary,
    from: *const f32,
    to: *mut f32,
    length: usize,
) {
    vectorized!(level, |S| function.apply::<Vector<S>, _>(Span { from, to, length }))
}

/// The arguments of [`apply`], whose caller vouches for them.
struct Span {
    from: *const f32,
    to: *mut f32,
    length: usize,
}

impl<S: Isa> Apply<Vector<S>> for Span {
    type Output = ();

    #[inline(always)]
    fn apply(self, function: impl Fn(Vector<S>) -> Vector<S>) {
        let Self { from, to, length } = self;
        for_vectors!(S, length, |lanes| {
            // SAFETY: the lanes lie within `length` on both sides.
            unsafe {
                function(Vector::load_up_to(from.add(lanes.start), lanes.len()))
                    .store_up_to(to.add(lanes.start), lanes.len())
            }
        })
    }
}
