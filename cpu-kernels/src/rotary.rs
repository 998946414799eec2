//! Rotary position embeddings.

use crate::Strided;
use crate::parallel::{self, MEMORY_COST};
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
pub fn rotate(rotation: &Rotation, out: &mut [f32]) {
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
    parallel::for_rows(out, size, out.len().saturating_mul(2 * MEMORY_COST), &|rows, out| {
        vectorized!(level, |S| {
            for (row, out) in rows.zip(out.chunks_exact_mut(size)) {
                let index = [row / inner / middle, row / inner % middle, row % inner];
                rotation.rotate_row::<S>(index, out);
            }
        });
    });
}

impl Rotation<'_> {
    #[inline(always)]
    fn rotate_row<S: Isa>(&self, index: [usize; 3], out: &mut [f32]) {
        let (pairs, second) = (self.pairs, self.second);
        let [input, cos, sin] = [self.input, self.cos, self.sin].map(|view| {
            let offset: usize =
                index.iter().zip(view.strides).map(|(position, stride)| position * stride).sum();
            view.data.get(offset..).unwrap_or_default()
        });
        let (front, rest) = out.split_at_mut(2 * pairs);
        rest.copy_from_slice(&input[2 * pairs..][..rest.len()]);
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
        for_vectors!(S, pairs, |lanes| {
            let read = Vector::<S>::read;
            let (a, b) = (read(&input[lanes.clone()]), read(&input[pairs..][lanes.clone()]));
            (a * read(&cos[lanes.clone()]) - b * read(&sin[lanes.clone()]))
                .write(&mut front[lanes.clone()]);
            let (cos, sin) =
                (read(&cos[second..][lanes.clone()]), read(&sin[second..][lanes.clone()]));
            (b * cos + a * sin).write(&mut front[pairs..][lanes]);
        });
    }
}
