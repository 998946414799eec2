//! LSTM and GRU.

use super::*;
use crate::{PackedMatrix, Recurrence, RecurrentCell, recur};

/// The next states of one sequence. `recall` gives a gate's product with a state, bias included.
fn plain_step(
    cell: RecurrentCell,
    x: &[f64],
    states: &mut [Vec<f64>],
    recall: impl Fn(usize, &[f64]) -> Vec<f64>,
) {
    let (old, hidden) = (states[0].clone(), states[0].len());
    let gate = |gate: usize, activation| -> Vec<f64> {
        recall(gate, &old)
            .iter()
            .zip(&x[gate * hidden..])
            .map(|(a, b)| activate(activation, a + b))
            .collect()
    };
    let [first, second, third] = [0, 1, 2].map(|index| gate(index, Activation::Sigmoid));
    let RecurrentCell::Gru { resets_product } = cell else {
        for (i, candidate) in gate(3, Activation::Tanh).into_iter().enumerate() {
            states[1][i] = third[i] * states[1][i] + first[i] * candidate;
            states[0][i] = second[i] * states[1][i].tanh();
        }
        return;
    };
    let reset = |values: &[f64]| {
        Vec::from_iter(values.iter().zip(&second).map(|(value, reset)| value * reset))
    };
    let recalled = if resets_product { reset(&recall(2, &old)) } else { recall(2, &reset(&old)) };
    for (i, state) in states[0].iter_mut().enumerate() {
        *state = (1.0 - first[i]) * (x[2 * hidden + i] + recalled[i]).tanh() + first[i] * old[i];
    }
}

#[test]
fn both_directions() {
    for_seeds(60, |random| {
        let gru = RecurrentCell::Gru { resets_product: random.flag() };
        let cell = random.pick(&[RecurrentCell::Lstm, gru, gru]);
        let ([gates, state_count], steps, hidden) =
            (cell.gates_and_states(), random.size(0..=9), random.size(1..=70));
        let lengths = Vec::from_iter((0..random.size(0..=4)).map(|_| random.size(0..=steps)));
        let (batch, plane) = (lengths.len(), lengths.len() * hidden);
        let (projected, initial) =
            (random.floats(steps * plane * gates, 1.0), random.floats(state_count * plane, 1.0));
        let weights = random.floats(gates * hidden * hidden, (2.0 / hidden as f32).sqrt());
        let bias = random.flag().then(|| random.floats(gates * hidden, 1.0));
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
                plain_step(cell, &x, &mut states, recall);
                record(time, &states[0]);
            }
            (steps..).zip(&states).for_each(|(slot, state)| record(slot, state));
        }
        check((cell, hidden, &lengths), &expected, [0.0, 1e-5], |out| {
            let pack = |gate: &[f32]| {
                PackedMatrix::new(
                    &misaligned(gate)[1..],
                    hidden,
                    hidden,
                    1,
                    hidden,
                    &lease().context(),
                )
            };
            let weights = &Vec::from_iter(weights.chunks(hidden * hidden).map(pack));
            let (forward, backward) = out.split_at_mut(own_length);
            let mut directions = [(forward, false), (backward, true)].map(|(own, reverse)| {
                let (out, states) = own.split_at_mut(steps * plane);
                states.copy_from_slice(&initial);
                Recurrence {
                    projected: &projected,
                    weights,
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
