//! Recurrent layers. They share the walk over time, and differ in their cell.

use super::{Activation, Epilogue, Gemm, activate, gemm, split_into};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Reverse,
    Bidirectional,
}

/// The inputs and attributes that RNN, GRU and LSTM share.
pub struct Recurrent<'a> {
    pub x: Value,
    pub w: Value,
    pub r: Value,
    pub bias: Option<Value>,
    pub lengths: Option<Value>,
    pub initial_h: Option<Value>,
    pub direction: Direction,
    pub hidden_size: Option<usize>,
    /// Those of the first direction, then those of the second.
    pub activations: &'a [Activation],
    pub clip: Option<f64>,
    pub batch_first: bool,
}

pub fn rnn(layer: Recurrent) -> Result<Vec<Value>> {
    layer.run(1, [], |cell, x, [h]| Ok([cell.activate(0, cell.recur(&h, 0, 1)?.add(x)?)?]))
}

pub fn gru(layer: Recurrent, linear_before_reset: bool) -> Result<Vec<Value>> {
    layer.run(3, [], |cell, x, [h]| {
        let [x_update, x_reset, x_candidate] = cell.gates(x)?;
        let [h_update, h_reset] = cell.gates(cell.recur(&h, 0, 2)?)?;
        let (update, reset) = (cell.activate(0, h_update.add(x_update)?)?, cell.activate(0, h_reset.add(x_reset)?)?);
        let recalled =
            if linear_before_reset { cell.recur(&h, 2, 1)?.mul(reset)? } else { cell.recur(&reset.mul(&h)?, 2, 1)? };
        let candidate = cell.activate(1, recalled.add(x_candidate)?)?;
        Ok([h.sub(&candidate)?.mul(update)?.add(candidate)?])
    })
}

pub fn lstm(
    layer: Recurrent,
    initial_c: Option<Value>,
    peepholes: Option<Value>,
    input_forget: bool,
) -> Result<Vec<Value>> {
    layer.run(4, [initial_c], |cell, x, [h, c]| {
        let peep = |gate: Value, index: usize, c: &Value| match &peepholes {
            Some(peepholes) => gate.add(c.clone().mul(cell.part(peepholes, 3, index, 1)?)?),
            None => Ok(gate),
        };
        let [input, output, forget, candidate] = cell.gates(cell.recur(&h, 0, 4)?.add(x)?)?;
        let input = cell.activate(0, peep(input, 0, &c)?)?;
        let forget =
            if input_forget { input.scalar(1.0)?.sub(&input)? } else { cell.activate(0, peep(forget, 2, &c)?)? };
        let c = forget.mul(c)?.add(input.mul(cell.activate(1, candidate)?)?)?;
        // As in ONNX Runtime, `clip` bounds the gates but not the cell state.
        let h = cell.activate(0, peep(output, 1, &c)?)?.mul(activate(c.clone(), cell.activations[2])?)?;
        Ok([h, c])
    })
}

/// One direction of a layer.
struct Cell<'a> {
    layer: &'a Recurrent<'a>,
    direction: usize,
    gate_count: usize,
    hidden: usize,
    activations: &'a [Activation],
}

impl Cell<'_> {
    /// This direction's rows for `count` gates from `first` on, out of a tensor with rows for `total` gates.
    fn part(&self, weights: &Value, total: usize, first: usize, count: usize) -> Result<Value> {
        let expected = [self.layer.directions(), total * self.hidden];
        ensure!(
            weights.shape().starts_with(&expected),
            "expected weights for {expected:?}, found {:?}",
            weights.shape()
        );
        weights.kept((self.direction, total, first, count), || {
            let part =
                weights.clone().narrow(0, self.direction, 1)?.narrow(1, first * self.hidden, count * self.hidden)?;
            part.clone().reshape(&part.shape()[1..])?.widened()
        })
    }

    /// `x · weightsᵀ + bias` for some gates. Each half of the layer's bias belongs to one set of weights.
    fn project(&self, x: &Value, weights: &Value, bias_half: usize, first: usize, count: usize) -> Result<Value> {
        let total = self.gate_count;
        let bias = self.layer.bias.as_ref().map(|bias| self.part(bias, 2 * total, bias_half * total + first, count));
        let options = Gemm { alpha: 1.0, beta: 1.0, trans_a: false, trans_b: true };
        gemm(x.clone(), self.part(weights, total, first, count)?, bias.transpose()?, options, Epilogue::NONE)
    }

    fn recur(&self, h: &Value, first: usize, count: usize) -> Result<Value> {
        self.project(h, &self.layer.r, 1, first, count)
    }

    fn gates<const N: usize>(&self, joined: Value) -> Result<[Value; N]> {
        crate::model::unpack(split_into(joined, 1, &[self.hidden; N])?)
    }

    fn activate(&self, index: usize, gate: Value) -> Result<Value> {
        let clip = self.layer.clip.map_or(Activation::None, |bound| Activation::Clip { min: -bound, max: bound });
        activate(activate(gate, clip)?, self.activations[index])
    }
}

impl Recurrent<'_> {
    fn directions(&self) -> usize {
        if self.direction == Direction::Bidirectional { 2 } else { 1 }
    }

    /// Between the node's layout and the one with the batch second.
    fn swap_batch(&self, x: Value) -> Result<Value> {
        if self.batch_first { x.swap_axes(0, 1) } else { Ok(x) }
    }

    /// Returns Y and the last states. `step` gets the projected input and the `N` states, of which H is the first.
    fn run<const MORE: usize, const N: usize>(
        &self,
        gate_count: usize,
        more_states: [Option<Value>; MORE],
        step: impl Fn(&Cell, Value, [Value; N]) -> Result<[Value; N]>,
    ) -> Result<Vec<Value>> {
        let (x, directions) = (self.swap_batch(self.x.clone().widened()?)?, self.directions());
        let ([steps, batch, features], [.., hidden]) = (x.dims()?, self.r.dims::<3>()?);
        ensure!(
            self.hidden_size.is_none_or(|size| size == hidden),
            "R has the shape {:?}, against hidden_size",
            self.r.shape()
        );
        let state_shape = [directions, batch, hidden];
        let initial = |state: &Option<Value>| {
            let state =
                state.clone().map_or_else(|| x.full(&state_shape, 0.0), |state| self.swap_batch(state.widened()?))?;
            ensure!(state.shape() == state_shape, "expected a state for {state_shape:?}, found {:?}", state.shape());
            Ok(state)
        };
        let initial = [&self.initial_h].into_iter().chain(&more_states).map(initial).collect::<Result<Vec<_>>>()?;
        let lengths = self.lengths.as_ref().map_or_else(|| Ok(vec![steps; batch]), Value::sizes)?;
        let fits = lengths.len() == batch && lengths.iter().all(|&length| length <= steps);
        ensure!(fits, "expected {batch} sequence lengths of at most {steps}, found {lengths:?}");
        // Takes `new` for the sequences that have a step `time`, and `old` for the others.
        let if_running = |time: usize, new: Value, old: Value| {
            let running = Vec::from_iter(lengths.iter().map(|&length| i64::from(time < length)));
            if running.contains(&0) { x.beside(Element::Bool, &[batch, 1], running)?.choose(new, old) } else { Ok(new) }
        };

        let (rows, zero) = (x.clone().reshape(&[steps * batch, features])?, x.scalar(0.0)?);
        let mut results = vec![Vec::new(); N + 1];
        for (direction, activations) in self.activations.chunks(self.activations.len() / directions).enumerate() {
            let cell = Cell { layer: self, direction, gate_count, hidden, activations };
            let projected = cell.project(&rows, &self.w, 0, 0, gate_count)?;
            let own = |state: &Value| state.clone().narrow(0, direction, 1)?.reshape(&[batch, hidden]);
            let mut states: [Value; N] = crate::model::unpack(initial.iter().map(own).collect::<Result<_>>()?)?;
            let mut outputs = vec![x.empty(&[0, hidden])?; steps + 1];
            for count in 0..steps {
                let time =
                    if direction == 1 || self.direction == Direction::Reverse { steps - 1 - count } else { count };
                let next = step(&cell, projected.clone().narrow(0, time * batch, batch)?, states.clone())?;
                outputs[time] = if_running(time, next[0].clone(), zero.clone())?;
                for (state, next) in states.iter_mut().zip(next) {
                    *state = if_running(time, next, state.clone())?;
                }
            }
            results[0].push(Value::concat(outputs, 0)?.reshape(&[steps, 1, batch, hidden])?);
            for (result, state) in results[1..].iter_mut().zip(states) {
                // ONNX Runtime gives an empty sequence a state of zeros.
                result.push(if_running(0, state, zero.clone())?.with_rank(3)?);
            }
        }

        let finish = |(index, parts): (usize, Vec<Value>)| match index {
            0 if self.batch_first => Value::concat(parts, 1)?.permute(&[2, 0, 1, 3]),
            0 => Value::concat(parts, 1),
            _ => self.swap_batch(Value::concat(parts, 0)?),
        };
        results.into_iter().enumerate().map(|result| finish(result)?.cast(self.x.element())).collect()
    }
}
