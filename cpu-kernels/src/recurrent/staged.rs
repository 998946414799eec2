//! One step of a cell with any options, in a pass for each stage.
//!
//! Each pass writes whole vectors, since a wide load of what narrow stores have just written has to wait for them.

use super::cell::{CellOptions, RecurrentCell};
use super::gates::GateSums;
use crate::simd::{Isa, Level, Vector};
use crate::{Activation, unary};

/// The rows of scratch space that a step takes.
pub(super) const STAGES: usize = 4;

pub(super) struct Stages<'a> {
    pub level: Level,
    pub options: CellOptions<'a>,
    pub sums: GateSums<'a>,
}

/// Writes a vector for each position `at` of a slice.
macro_rules! fill {
    ($out:expr, |$at:ident| $vector:expr) => {
        for $at in (0..$out.len()).step_by(S::LANES) {
            $vector.write(&mut $out[$at..]);
        }
    };
}

#[inline(always)]
fn read<S: Isa>(row: &[f32], at: usize) -> Vector<S> {
    Vector::read(&row[at..])
}

impl Stages<'_> {
    #[inline(always)]
    pub fn advance<S: Isa>(
        &self,
        kind: RecurrentCell,
        hidden: &mut [f32],
        cell: &mut [f32],
        scratch: &mut [f32],
    ) {
        let (first, rest) = scratch.split_at_mut(hidden.len());
        let (second, rest) = rest.split_at_mut(hidden.len());
        let (third, rest) = rest.split_at_mut(hidden.len());
        let fourth = &mut rest[..hidden.len()];
        match kind {
            RecurrentCell::Rnn => self.gate::<S>(0, 0, None, hidden),
            RecurrentCell::Lstm => {
                self.advance_lstm::<S>(hidden, cell, [first, second, third, fourth])
            }
            RecurrentCell::Gru { resets_product } => {
                self.advance_gru::<S>(hidden, resets_product, [first, second])
            }
        }
    }

    #[inline(always)]
    pub fn reset<S: Isa>(&self, hidden: &[f32], out: &mut [f32]) {
        self.gate::<S>(1, 0, None, out);
        fill!(out, |at| read::<S>(out, at) * read::<S>(hidden, at));
    }

    #[inline(always)]
    fn advance_lstm<S: Isa>(
        &self,
        hidden: &mut [f32],
        cell: &mut [f32],
        [input, forget, candidate, output]: [&mut [f32]; STAGES],
    ) {
        self.gate::<S>(3, 1, None, candidate);
        self.gate::<S>(0, 0, Some(cell), input);
        if self.options.couples_gates {
            fill!(forget, |at| Vector::<S>::splat(1.0) - read::<S>(input, at));
        } else {
            self.gate::<S>(2, 0, Some(cell), forget);
        }
        fill!(cell, |at| {
            let fresh = read::<S>(input, at) * read::<S>(candidate, at);
            read::<S>(forget, at).mul_add(read::<S>(cell, at), fresh)
        });
        fill!(hidden, |at| read::<S>(cell, at));
        self.apply(self.options.activations[2], hidden);
        self.gate::<S>(1, 0, Some(cell), output);
        fill!(hidden, |at| read::<S>(hidden, at) * read::<S>(output, at));
    }

    #[inline(always)]
    fn advance_gru<S: Isa>(
        &self,
        hidden: &mut [f32],
        resets_product: bool,
        [update, candidate]: [&mut [f32]; 2],
    ) {
        self.gate::<S>(0, 0, None, update);
        if resets_product {
            self.gate::<S>(1, 0, None, candidate);
            fill!(candidate, |at| {
                let [projected, recalled] = self.sums.terms::<S>(2, at);
                read::<S>(candidate, at).mul_add(recalled, projected)
            });
            self.activate(1, candidate);
        } else {
            self.gate::<S>(2, 1, None, candidate);
        }
        fill!(hidden, |at| {
            let candidate = read::<S>(candidate, at);
            (read::<S>(hidden, at) - candidate).mul_add(read::<S>(update, at), candidate)
        });
    }

    /// `cell` is what the gate's peepholes see.
    #[inline(always)]
    fn gate<S: Isa>(&self, gate: usize, activation: usize, cell: Option<&[f32]>, out: &mut [f32]) {
        fill!(out, |at| self.sums.sum::<S>(gate, at));
        if let Some((cell, peepholes)) = cell.zip(self.options.peepholes) {
            let weights = &peepholes[gate * out.len()..];
            fill!(out, |at| read::<S>(cell, at)
                .mul_add(read::<S>(weights, at), read::<S>(out, at)));
        }
        self.activate(activation, out);
    }

    fn activate(&self, activation: usize, values: &mut [f32]) {
        if let Some(bound) = self.options.clip {
            self.apply(Activation::Clip { min: -bound, max: bound }, values);
        }
        self.apply(self.options.activations[activation], values);
    }

    fn apply(&self, activation: Activation, values: &mut [f32]) {
        let start = values.as_mut_ptr();
        // SAFETY: the slice has this length.
        unsafe { unary::apply(self.level, activation.into(), start, start, values.len()) }
    }
}
