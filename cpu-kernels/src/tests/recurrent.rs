//! LSTM and GRU.

use super::*;
use crate::{CellOptions, PackedMatrix, Recurrence, RecurrentCell, RecurrentWeights, recur};

/// The next states of one sequence. `recall` gives a gate's product with a state, bias included.
fn plain_step(
    cell: RecurrentCell,
    options: CellOptions,
    x: &[f64],
    states: &mut [Vec<f64>],
    recall: impl Fn(usize, &[f64]) -> Vec<f64>,
) {
    let old = states[0].clone();
    let hidden = old.len();
    let bound = options.clip.map_or(f64::INFINITY, f64::from);
    let [on_gates, on_candidate, on_cell] = options.activations;
    let finish = |activation, sum: f64| activate(activation, sum.clamp(-bound, bound));
    let gate = |gate: usize, activation, cell: &[f64]| {
        let seen = |i: usize| {
            options
                .peepholes
                .zip(cell.get(i))
                .map_or(0.0, |(all, cell)| f64::from(all[gate * hidden + i]) * cell)
        };
        let sums = recall(gate, &old).into_iter().enumerate();
        Vec::from_iter(
            sums.map(|(i, sum)| finish(activation, sum + x[gate * hidden + i] + seen(i))),
        )
    };
    match cell {
        RecurrentCell::Rnn => states[0] = gate(0, on_gates, &[]),
        RecurrentCell::Lstm => {
            let [input, forget] = [0, 2].map(|index| gate(index, on_gates, &states[1]));
            for (i, candidate) in gate(3, on_candidate, &[]).into_iter().enumerate() {
                let forget = if options.couples_gates { 1.0 - input[i] } else { forget[i] };
                states[1][i] = forget * states[1][i] + input[i] * candidate;
            }
            for (i, output) in gate(1, on_gates, &states[1]).into_iter().enumerate() {
                states[0][i] = output * activate(on_cell, states[1][i]);
            }
        }
        RecurrentCell::Gru { resets_product } => {
            let [update, resets] = [0, 1].map(|index| gate(index, on_gates, &[]));
            let reset = |values: &[f64]| {
                Vec::from_iter(values.iter().zip(&resets).map(|(value, reset)| value * reset))
            };
            let recalled =
                if resets_product { reset(&recall(2, &old)) } else { recall(2, &reset(&old)) };
            for (i, state) in states[0].iter_mut().enumerate() {
                *state = (1.0 - update[i]) * finish(on_candidate, x[2 * hidden + i] + recalled[i])
                    + update[i] * old[i];
            }
        }
    }
}

#[test]
fn both_directions() {
    for_seeds(120, |random| {
        let gru = RecurrentCell::Gru { resets_product: random.flag() };
        let cell =
            random.pick(&[RecurrentCell::Rnn, RecurrentCell::Lstm, RecurrentCell::Lstm, gru, gru]);
        let ([gates, state_count], steps, hidden) =
            (cell.gates_and_states(), random.size(0..=9), random.size(1..=70));
        let lengths = Vec::from_iter((0..random.size(0..=4)).map(|_| random.size(0..=steps)));
        let (batch, plane) = (lengths.len(), lengths.len() * hidden);
        let (projected, initial) =
            (random.floats(steps * plane * gates, 1.0), random.floats(state_count * plane, 1.0));
        let weights = random.floats(gates * hidden * hidden, (2.0 / hidden as f32).sqrt());
        let bias = random.flag().then(|| random.floats(gates * hidden, 1.0));
        let peepholes = random.floats(3 * hidden, 0.5);
        let usual = CellOptions {
            activations: [
                if cell == RecurrentCell::Rnn { Activation::Tanh } else { Activation::Sigmoid },
                Activation::Tanh,
                Activation::Tanh,
            ],
            clip: None,
            peepholes: None,
            couples_gates: false,
        };
        let options = random.flag().then(|| CellOptions {
            activations: [
                Activation::HardSigmoid { alpha: 0.2, beta: 0.5 },
                Activation::Softsign,
                Activation::Relu,
            ],
            clip: random.flag().then_some(0.8),
            peepholes: (cell == RecurrentCell::Lstm && random.flag()).then_some(&peepholes[..]),
            couples_gates: random.flag(),
        });
        let recall = |gate: usize, state: &[f64]| {
            let terms = |row: usize| {
                state.iter().zip(&weights[row * hidden..]).map(|(x, &w)| x * f64::from(w))
            };
            let bias = |row: usize| bias.as_ref().map_or(0.0, |bias| f64::from(bias[row]));
            Vec::from_iter(
                (gate * hidden..(gate + 1) * hidden).map(|row| terms(row).sum::<f64>() + bias(row)),
            )
        };

        // Each direction has its outputs, and then its last states.
        let own_length = (steps + state_count) * plane;
        let mut expected = vec![0.0; 2 * own_length];
        for [direction, item] in indices([2, batch]) {
            let mut record = |slot: usize, state: &[f64]| {
                expected[direction * own_length + slot * plane + item * hidden..][..hidden]
                    .copy_from_slice(state);
            };
            let own = |state: usize| widen(&initial[state * plane + item * hidden..][..hidden]);
            let mut states = Vec::from_iter((0..state_count).map(own));
            for count in 0..lengths[item] {
                let time = if direction == 0 { count } else { lengths[item] - 1 - count };
                let x =
                    widen(&projected[(time * batch + item) * gates * hidden..][..gates * hidden]);
                plain_step(cell, options.unwrap_or(usual), &x, &mut states, recall);
                record(time, &states[0]);
            }
            (steps..).zip(&states).for_each(|(slot, state)| record(slot, state));
        }
        check((cell, hidden, &lengths), &expected, [0.0, 1e-5], |out| {
            let pack = |rows: &[f32]| {
                let columns = rows.len() / hidden;
                PackedMatrix::new(
                    &misaligned(rows)[1..],
                    hidden,
                    columns,
                    1,
                    hidden,
                    &lease().context(),
                )
            };
            let joined = &pack(&weights);
            let each = &Vec::from_iter(weights.chunks(hidden * hidden).map(pack));
            let (forward, backward) = out.split_at_mut(own_length);
            let mut directions = [(forward, false), (backward, true)].map(|(own, reverse)| {
                let (out, states) = own.split_at_mut(steps * plane);
                states.copy_from_slice(&initial);
                Recurrence {
                    projected: &projected,
                    weights: match reverse && cell != (RecurrentCell::Gru { resets_product: false })
                    {
                        true => RecurrentWeights::Joined(joined),
                        false => RecurrentWeights::Matrices(each),
                    },
                    options,
                    bias: bias.as_deref(),
                    reverse,
                    states,
                    out,
                }
            });
            recur(cell, [steps, hidden], &lengths, &mut directions, &lease().context());
        });
    });
}
