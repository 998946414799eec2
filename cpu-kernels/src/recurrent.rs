//! The walk of an LSTM or a GRU over time, with the usual activations.

use crate::context::Context;
use crate::memory::Scratch;
use crate::parallel::MEMORY_COST;
use crate::shape::volume;
use crate::simd::{Isa, Level, Vector, vectorized};
use crate::{Epilogue, Matrix, PackedMatrix, matmul_packed};

/// The kind of a recurrent layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecurrentCell {
    /// The gates are input, output, forget and candidate. The states are hidden and cell.
    Lstm,
    /// The gates are update, reset and candidate. The one state is hidden.
    Gru {
        /// Whether the reset gate scales the candidate's product, rather than the state that goes
        /// into it.
        resets_product: bool,
    },
}

impl RecurrentCell {
    /// The numbers of gates and of states.
    pub fn gates_and_states(self) -> [usize; 2] {
        if self == Self::Lstm { [4, 2] } else { [3, 1] }
    }
}

/// One direction of a recurrent layer.
pub struct Recurrence<'a> {
    /// What the input adds to the gates, as `[steps, batch, gates, hidden]`.
    pub projected: &'a [f32],
    /// For each gate, the square matrix that the hidden state is multiplied by.
    pub weights: &'a [PackedMatrix],
    /// What is added to those products, as `[gates, hidden]`.
    pub bias: Option<&'a [f32]>,
    /// Whether it goes from the last step to the first.
    pub reverse: bool,
    /// The initial states as `[states, batch, hidden]`, which become the last ones.
    pub states: &'a mut [f32],
    /// Gets each step's hidden state as `[steps, batch, hidden]`, and zeros past the end of a
    /// sequence.
    pub out: &'a mut [f32],
}

/// Runs the directions side by side, for `steps` steps of a batch of sequences with these
/// `lengths`.
pub fn recur(
    cell: RecurrentCell,
    [steps, hidden]: [usize; 2],
    lengths: &[usize],
    directions: &mut [Recurrence],
    context: &Context,
) {
    let ([gates, states], level) = (cell.gates_and_states(), Level::current());
    let plane = volume(&[lengths.len(), hidden]);
    for direction in &*directions {
        assert_eq!(direction.weights.len(), gates, "each gate needs a matrix");
        assert_eq!(
            direction.projected.len(),
            volume(&[steps, plane, gates]),
            "the input has the wrong length"
        );
        assert_eq!(
            direction.states.len(),
            volume(&[states, plane]),
            "the states have the wrong length"
        );
        assert_eq!(direction.out.len(), volume(&[steps, plane]), "the output has the wrong length");
        assert!(
            direction.bias.is_none_or(|bias| bias.len() == gates * hidden),
            "the bias has the wrong length"
        );
    }
    let work =
        [steps, plane, gates, hidden, MEMORY_COST].into_iter().fold(1, usize::saturating_mul);
    context.for_rows(directions, 1, work, &|_, directions, context| {
        for direction in directions {
            Walk { level, cell, hidden, lengths, recalled: context.scratch((gates + 1) * plane) }
                .run(direction, steps, context);
        }
    });
}

/// A small layer's step takes little longer than reading the clock.
const STEPS_BETWEEN_CHECKS: usize = 16;

struct Walk<'a> {
    level: Level,
    cell: RecurrentCell,
    hidden: usize,
    lengths: &'a [usize],
    /// What the hidden state adds to the gates, as `[gates, batch, hidden]`, and room for one more
    /// state.
    recalled: Scratch<'a>,
}

impl Walk<'_> {
    fn run(&mut self, direction: &mut Recurrence, steps: usize, context: &Context) {
        let (gates, batch, hidden) = (direction.weights.len(), self.lengths.len(), self.hidden);
        let (plane, resets_state) =
            (batch * hidden, self.cell == RecurrentCell::Gru { resets_product: false });
        let (hidden_states, cell_states) = direction.states.split_at_mut(plane);
        let (recalled, reset_states) = self.recalled.split_at_mut(gates * plane);
        let recall = |gate: usize, states: &[f32], recalled: &mut [f32]| {
            let bias = direction.bias.map(|bias| &bias[gate * hidden..][..hidden]);
            let (epilogue, out) =
                (Epilogue { bias, ..Epilogue::default() }, &mut recalled[gate * plane..][..plane]);
            matmul_packed(
                Matrix::new(states, batch, hidden),
                &direction.weights[gate],
                &epilogue,
                out,
                context,
            );
        };
        for count in 0..steps {
            if count % STEPS_BETWEEN_CHECKS == 0 && context.is_cancelled() {
                return;
            }
            let time = if direction.reverse { steps - 1 - count } else { count };
            let projected = &direction.projected[time * gates * plane..];
            // Going to and fro over the matrices, a step starts with those that are still in the
            // cache.
            let early = gates - usize::from(resets_state);
            for gate in 0..early {
                recall(
                    if count % 2 == 0 { gate } else { early - 1 - gate },
                    hidden_states,
                    recalled,
                );
            }
            if resets_state {
                for item in 0..batch {
                    let sums = GateSums::of(item, [gates, batch, hidden], projected, recalled);
                    let (state, out) = (
                        &hidden_states[item * hidden..],
                        &mut reset_states[item * hidden..][..hidden],
                    );
                    vectorized!(self.level, |S| sums.reset::<S>(state, out));
                }
                recall(early, reset_states, recalled);
            }
            for (item, &length) in self.lengths.iter().enumerate() {
                let (own, out) =
                    (item * hidden..(item + 1) * hidden, &mut direction.out[time * plane..]);
                if time >= length {
                    out[own].fill(0.0);
                    continue;
                }
                let sums = GateSums::of(item, [gates, batch, hidden], projected, recalled);
                let state = &mut hidden_states[own.clone()];
                vectorized!(self.level, |S| match self.cell {
                    RecurrentCell::Lstm =>
                        sums.advance_lstm::<S>(state, &mut cell_states[own.clone()]),
                    RecurrentCell::Gru { resets_product } =>
                        sums.advance_gru::<S>(state, resets_product),
                });
                out[own].copy_from_slice(state);
            }
        }
    }
}

/// The two terms of each gate, for one step of one sequence.
struct GateSums<'a> {
    projected: &'a [f32],
    recalled: &'a [f32],
    /// The distance between gates in each.
    strides: [usize; 2],
}

impl<'a> GateSums<'a> {
    fn of(
        item: usize,
        [gates, batch, hidden]: [usize; 3],
        projected: &'a [f32],
        recalled: &'a [f32],
    ) -> Self {
        let (projected, recalled) =
            (&projected[item * gates * hidden..], &recalled[item * hidden..]);
        Self { projected, recalled, strides: [hidden, batch * hidden] }
    }

    #[inline(always)]
    fn terms<S: Isa>(&self, gate: usize, first: usize) -> [Vector<S>; 2] {
        let [projected, recalled] =
            [gate * self.strides[0] + first, gate * self.strides[1] + first];
        [Vector::read(&self.projected[projected..]), Vector::read(&self.recalled[recalled..])]
    }

    #[inline(always)]
    fn sum<S: Isa>(&self, gate: usize, first: usize) -> Vector<S> {
        let [projected, recalled] = self.terms::<S>(gate, first);
        projected + recalled
    }

    #[inline(always)]
    fn advance_lstm<S: Isa>(&self, hidden: &mut [f32], cell: &mut [f32]) {
        for at in (0..hidden.len()).step_by(S::LANES) {
            let fresh = self.sum::<S>(0, at).sigmoid() * self.sum::<S>(3, at).tanh();
            let state =
                self.sum::<S>(2, at).sigmoid().mul_add(Vector::<S>::read(&cell[at..]), fresh);
            state.write(&mut cell[at..]);
            (self.sum::<S>(1, at).sigmoid() * state.tanh()).write(&mut hidden[at..]);
        }
    }

    #[inline(always)]
    fn reset<S: Isa>(&self, hidden: &[f32], out: &mut [f32]) {
        for at in (0..out.len()).step_by(S::LANES) {
            (self.sum::<S>(1, at).sigmoid() * Vector::<S>::read(&hidden[at..]))
                .write(&mut out[at..]);
        }
    }

    #[inline(always)]
    fn advance_gru<S: Isa>(&self, hidden: &mut [f32], resets_product: bool) {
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
