use super::*;
use crate::{DeltaRule, delta_rule};

#[test]
fn linear_attention() {
    for_seeds(60, |random| {
        let most = random.pick(&[[2, 3, 3, 5], [3, 20, 40, 150]]);
        let sizes @ [states, tokens, key, value] = most.map(|most| random.size(0..=most));
        let (heads, rows) = (random.size(1..=3), states * tokens);
        let [queries, keys, gates] = [heads, 1, 1].map(|n| random.floats(n * rows * key, 0.3));
        let [values, rates] = [(); 2].map(|()| random.floats(rows * value, 1.0));
        let (rates, start) =
            (random.flag().then_some(&rates[..]), random.floats(states * key * value, 1.0));

        let (mut state, mut expected) = (widen(&start), vec![0.0; heads * rows * value]);
        for (at, column) in (0..rows).flat_map(|at| (0..value).map(move |column| (at, column))) {
            let (index, place) = (at / tokens, |row| (at / tokens * key + row) * value + column);
            let read = |state: &[f64], by: &[f32]| -> f64 {
                (0..key).map(|row| state[place(row)] * f64::from(by[row])).sum()
            };
            (0..key).for_each(|row| state[place(row)] *= f64::from(gates[at * key + row]));
            let mut change = f64::from(values[at * value + column]);
            if let Some(rates) = rates {
                change = (change - read(&state, &keys[at * key..]))
                    * f64::from(rates[at * value + column]);
            }
            (0..key).for_each(|row| state[place(row)] += change * f64::from(keys[at * key + row]));
            for row in (0..heads).map(|head| (index * heads + head) * tokens + at % tokens) {
                expected[row * value + column] = read(&state, &queries[row * key..]);
            }
        }
        let (queries, keys, values, gates) = (&queries[..], &keys[..], &values[..], &gates[..]);
        let rule =
            DeltaRule { sizes, queries_per_state: heads, queries, keys, values, gates, rates };
        check((sizes, heads), &[state, expected].concat(), [1e-4, 1e-5], |out| {
            let (state, out) = out.split_at_mut(start.len());
            state.copy_from_slice(&start);
            delta_rule(&rule, state, out, &lease().context());
        });
    });
}
