//! Rotary position embeddings.

use crate::Strided;
use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::shape::{assert_in_bounds, volume};
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};

/// The operands of [`rotate`]. Every view has the four axes of `shape`, and its rows are
/// contiguous.
#[derive(Clone, Copy, Debug)]
pub struct Rotation<'a> {
    /// The shape of the input and of the output.
    pub shape: [usize; 4],
    /// The vectors to rotate.
    pub input: Strided<'a>,
    /// The pairs that the first columns of a row form. The other columns stay as they are.
    pub pairs: usize,
    /// Whether a pair is two neighbours, rather than a column of each half.
    pub interleaved: bool,
    /// The cosines, in rows that are `second + pairs` long.
    pub cos: Strided<'a>,
    /// The sines, likewise.
    pub sin: Strided<'a>,
    /// Where the angles for the second column of each pair start. At zero, both columns share one.
    pub second: usize,
}

/// Turns each pair (a, b) into (a·cos - b·sin, b·cos + a·sin), and writes the rows to `out` in
/// order.
pub fn rotate(rotation: &Rotation, out: &mut [f32], context: &Context) {
    let Rotation {
        shape: shape @ [outer, middle, inner, size],
        input,
        pairs,
        cos,
        sin,
        second,
        ..
    } = *rotation;
    assert_eq!(out.len(), volume(&shape), "the output has the wrong length");
    assert!(pairs <= size / 2, "there are more pairs than columns");
    for (view, length) in [(input, size), (cos, second + pairs), (sin, second + pairs)] {
        assert_in_bounds(
            "an operand",
            view.data.len(),
            &[outer, middle, inner, length],
            view.strides,
        );
        assert!(view.strides[3] == 1 || length <= 1, "the rows must be contiguous");
    }
    let level = Level::current();
    context.for_rows(out, size, out.len().saturating_mul(2 * MEMORY_COST), &|rows, out, _| {
        vectorized!(level, |S| {
            let (rotation, first) = (*rotation, rows.start);
            let mut index = [first / inner / middle, first / inner % middle, first % inner];
            for out in out.chunks_exact_mut(size) {
                rotation.rotate_row::<S>(index, out);
                index = match index {
                    [i, j, k] if k + 1 < inner => [i, j, k + 1],
                    [i, j, _] if j + 1 < middle => [i, j + 1, 0],
                    [i, ..] => [i + 1, 0, 0],
                };
            }
        });
    });
}

impl Rotation<'_> {
    #[inline(always)]
    fn rotate_row<S: Isa>(&self, index: [usize; 3], out: &mut [f32]) {
        let (pairs, second) = (self.pairs, self.second);
        let (input, cos, sin) =
            (row(self.input, index), row(self.cos, index), row(self.sin, index));
        let (front, rest) = out.split_at_mut(2 * pairs);
        if !rest.is_empty() {
            rest.copy_from_slice(&input[2 * pairs..][..rest.len()]);
        }
        if self.interleaved {
            for (pair, (out, &[a, b])) in
                front.as_chunks_mut().0.iter_mut().zip(input.as_chunks().0).enumerate()
            {
                *out = [
                    a * cos[pair] - b * sin[pair],
                    b * cos[second + pair] + a * sin[second + pair],
                ];
            }
            return;
        }
        let (input, front) = (input[..2 * pairs].as_ptr(), front.as_mut_ptr());
        let (cos, sin) = (cos[..second + pairs].as_ptr(), sin[..second + pairs].as_ptr());
        for_vectors!(S, pairs, |lanes| {
            let (at, count, load) = (lanes.start, lanes.len(), Vector::<S>::load_up_to);
            // SAFETY: the lanes lie in both halves of the slices above.
            unsafe {
                let (a, b) = (load(input.add(at), count), load(input.add(pairs + at), count));
                (a * load(cos.add(at), count) - b * load(sin.add(at), count))
                    .store_up_to(front.add(at), count);
                (b * load(cos.add(second + at), count) + a * load(sin.add(second + at), count))
                    .store_up_to(front.add(pairs + at), count);
            }
        });
    }
}

/// The elements from a row on.
#[inline(always)]
fn row(view: Strided<'_>, [i, j, k]: [usize; 3]) -> &[f32] {
    let offset = i * view.strides[0] + j * view.strides[1] + k * view.strides[2];
    view.data.get(offset..).unwrap_or_default()
}
