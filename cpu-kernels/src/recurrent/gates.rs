//! One step of a cell with the usual activations, in one pass.

use crate::simd::{Functions, Isa, Vector};

/// The two terms of each gate, for one step of one sequence.
pub(super) struct GateSums<'a> {
    pub projected: &'a [f32],
    pub recalled: &'a [f32],
    /// The distance between gates in each.
    pub strides: [usize; 2],
}

impl GateSums<'_> {
    #[inline(always)]
    pub fn terms<S: Isa>(&self, gate: usize, first: usize) -> [Vector<S>; 2] {
        let [projected, recalled] =
            [gate * self.strides[0] + first, gate * self.strides[1] + first];
        [Vector::read(&self.projected[projected..]), Vector::read(&self.recalled[recalled..])]
    }

    #[inline(always)]
    pub fn sum<S: Isa>(&self, gate: usize, first: usize) -> Vector<S> {
        let [projected, recalled] = self.terms::<S>(gate, first);
        projected + recalled
    }

    #[inline(always)]
    pub fn advance_lstm<S: Isa>(&self, hidden: &mut [f32], cell: &mut [f32]) {
        for at in (0..hidden.len()).step_by(S::LANES) {
            let fresh = self.sum::<S>(0, at).sigmoid() * self.sum::<S>(3, at).tanh();
            let state =
                self.sum::<S>(2, at).sigmoid().mul_add(Vector::<S>::read(&cell[at..]), fresh);
            state.write(&mut cell[at..]);
            (self.sum::<S>(1, at).sigmoid() * state.tanh()).write(&mut hidden[at..]);
        }
    }

    #[inline(always)]
    pub fn reset<S: Isa>(&self, hidden: &[f32], out: &mut [f32]) {
        for at in (0..out.len()).step_by(S::LANES) {
            (self.sum::<S>(1, at).sigmoid() * Vector::<S>::read(&hidden[at..]))
                .write(&mut out[at..]);
        }
    }

    #[inline(always)]
    pub fn advance_gru<S: Isa>(&self, hidden: &mut [f32], resets_product: bool) {
        for at in (0..hidden.len()).step_by(S::LANES) {
            let [projected, recalled] = self.terms::<S>(2, at);
            let reset =
                if resets_product { self.sum::<S>(1, at).sigmoid() } else { Vector::splat(1.0) };
            let candidate = recalled.mul_add(reset, projected).tanh();
            let kept = Vector::<S>::read(&hidden[at..]) - candidate;
            kept.mul_add(self.sum::<S>(0, at).sigmoid(), candidate).write(&mut hidden[at..]);
        }
    }
}
