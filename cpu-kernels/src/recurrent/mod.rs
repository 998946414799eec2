//! The walk of a recurrent layer over time.

mod cell;
mod gates;
mod staged;

pub use cell::{CellOptions, RecurrentCell};
use gates::GateSums;
use staged::{STAGES, Stages};

use crate::context::Context;
use crate::memory::Scratch;
use crate::parallel::MEMORY_COST;
use crate::shape::volume;
use crate::simd::{Level, vectorized};
use crate::{Epilogue, Matrix, PackedMatrix, matmul_packed};

/// Takes the hidden states as `[batch, hidden]`, and writes `[batch, gates, hidden]`.
pub type RecurrentProduct<'a> = dyn Fn(&[f32], &mut [f32], &Context) + Sync + 'a;

/// What the hidden state is multiplied by.
#[derive(Clone, Copy)]
pub enum RecurrentWeights<'a> {
    /// A square matrix for each gate.
    Matrices(&'a [PackedMatrix]),
    /// One matrix with the gates side by side, which saves a small layer its calls. It is not for a GRU that resets
    /// its state.
    Joined(&'a PackedMatrix),
    /// The caller's own product for all gates, with their bias. It is not for a GRU that resets its state.
    Product(&'a RecurrentProduct<'a>),
}

/// One direction of a recurrent layer.
pub struct Recurrence<'a> {
    /// What the input adds to the gates, as `[steps, batch, gates, hidden]`.
    pub projected: &'a [f32],
    /// What the hidden state is multiplied by.
    pub weights: RecurrentWeights<'a>,
    /// Without them, gates have the sigmoid and all else has tanh.
    pub options: Option<CellOptions<'a>>,
    /// What is added to the products with matrices, as `[gates, hidden]`.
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
        match direction.weights {
            RecurrentWeights::Matrices(all) => {
                assert_eq!(all.len(), gates, "each gate needs a matrix")
            }
            RecurrentWeights::Joined(_) | RecurrentWeights::Product(_) => {
                assert_ne!(cell, RecurrentCell::Gru { resets_product: false })
            }
        }
        let peepholes = direction.options.and_then(|options| options.peepholes);
        assert!(
            peepholes.is_none_or(|all| all.len() == 3 * hidden),
            "the peepholes have the wrong length"
        );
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
            Walk {
                level,
                cell,
                hidden,
                lengths,
                recalled: context.scratch((gates + 1) * plane + STAGES * hidden),
            }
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
    /// What the hidden state adds to the gates, with room for one more state and for the stages of a step.
    recalled: Scratch<'a>,
}

impl Walk<'_> {
    fn run(&mut self, direction: &mut Recurrence, steps: usize, context: &Context) {
        let Self { level, cell, hidden, lengths, .. } = *self;
        let [gates, _] = cell.gates_and_states();
        let plane = lengths.len() * hidden;
        let resets_state = cell == RecurrentCell::Gru { resets_product: false };
        let options =
            direction.options.or((cell == RecurrentCell::Rnn).then_some(CellOptions::TANH));
        let (hidden_states, cell_states) = direction.states.split_at_mut(plane);
        let (recalled, rest) = self.recalled.split_at_mut(gates * plane);
        let (reset_states, stages) = rest.split_at_mut(plane);
        let recall =
            |matrices: &[PackedMatrix], gate: usize, states: &[f32], recalled: &mut [f32]| {
                let bias = direction.bias.map(|bias| &bias[gate * hidden..][..hidden]);
                let epilogue = Epilogue { bias, ..Epilogue::default() };
                let out = &mut recalled[gate * plane..][..plane];
                matmul_packed(
                    Matrix::new(states, lengths.len(), hidden),
                    &matrices[gate],
                    &epilogue,
                    out,
                    context,
                );
            };
        let [item_stride, gate_stride] = match direction.weights {
            RecurrentWeights::Matrices(_) => [hidden, plane],
            RecurrentWeights::Joined(_) | RecurrentWeights::Product(_) => [gates * hidden, hidden],
        };
        for count in 0..steps {
            if count % STEPS_BETWEEN_CHECKS == 0 && context.is_cancelled() {
                return;
            }
            let time = if direction.reverse { steps - 1 - count } else { count };
            let projected = &direction.projected[time * gates * plane..];
            macro_rules! sums {
                ($item:expr) => {
                    GateSums {
                        projected: &projected[$item * gates * hidden..],
                        recalled: &recalled[$item * item_stride..],
                        strides: [hidden, gate_stride],
                    }
                };
            }
            match direction.weights {
                RecurrentWeights::Product(product) => product(hidden_states, recalled, context),
                RecurrentWeights::Joined(matrix) => {
                    let states = Matrix::new(hidden_states, lengths.len(), hidden);
                    let epilogue = Epilogue { bias: direction.bias, ..Epilogue::default() };
                    matmul_packed(states, matrix, &epilogue, recalled, context);
                }
                RecurrentWeights::Matrices(matrices) => {
                    // Going to and fro over the matrices, a step starts with those that are still in the cache.
                    let early = gates - usize::from(resets_state);
                    for gate in 0..early {
                        recall(
                            matrices,
                            if count % 2 == 0 { gate } else { early - 1 - gate },
                            hidden_states,
                            recalled,
                        );
                    }
                    if resets_state {
                        for item in 0..lengths.len() {
                            let sums = sums!(item);
                            let state = &hidden_states[item * hidden..];
                            let out = &mut reset_states[item * hidden..][..hidden];
                            match options {
                                Some(options) => {
                                    vectorized!(level, |S| Stages { level, options, sums }
                                        .reset::<S>(state, out))
                                }
                                None => vectorized!(level, |S| sums.reset::<S>(state, out)),
                            }
                        }
                        recall(matrices, early, reset_states, recalled);
                    }
                }
            }
            for (item, &length) in lengths.iter().enumerate() {
                let own = item * hidden..(item + 1) * hidden;
                let out = &mut direction.out[time * plane..][own.clone()];
                if time >= length {
                    out.fill(0.0);
                    continue;
                }
                let sums = sums!(item);
                let state = &mut hidden_states[own.clone()];
                let cell_state = cell_states.get_mut(own).unwrap_or_default();
                match (options, cell) {
                    (Some(options), _) => {
                        let staged = Stages { level, options, sums };
                        vectorized!(level, |S| staged.advance::<S>(cell, state, cell_state, stages))
                    }
                    (_, RecurrentCell::Gru { resets_product }) => {
                        vectorized!(level, |S| sums.advance_gru::<S>(state, resets_product))
                    }
                    _ => vectorized!(level, |S| sums.advance_lstm::<S>(state, cell_state)),
                }
                out.copy_from_slice(state);
            }
        }
    }
}
