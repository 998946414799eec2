//! Recurrent layers. The steps of a cell repeat for each time, and change the states in place.

use super::activation::activate;
use super::prelude::*;
use super::product::{matrix, product};

/// One direction of a layer, at one time.
struct Cell<'a> {
    /// The input, as `[batch, features]`.
    x: Tensor,
    /// For the input and for the state, with a row for each unit of each gate.
    weights: [Tensor; 2],
    /// The same two, as one vector each.
    biases: [Tensor; 2],
    direction: usize,
    hidden: usize,
    activations: &'a [Activation],
    clip: Option<f64>,
}

impl Cell<'_> {
    /// `rows · weightsᵀ + bias` for `count` gates from `first` on. `which` is 0 for the input's weights.
    fn project(
        &self,
        plan: &mut Lowering,
        rows: &Tensor,
        which: usize,
        first: usize,
        count: usize,
    ) -> Result<Tensor> {
        let [weights, bias] = [&self.weights, &self.biases]
            .map(|all| all[which].narrowed(0, first * self.hidden, count * self.hidden));
        let sums = product(plan, rows, &matrix(weights?, true)?)?;
        plan.zip([&sums, &bias?], |[sum, bias]| sum + bias)
    }

    /// The first `count` gates of the input and the state together, before their activation.
    fn gates(&self, plan: &mut Lowering, h: &Tensor, count: usize) -> Result<Vec<Tensor>> {
        let [of_x, of_h] =
            [self.project(plan, &self.x, 0, 0, count)?, self.project(plan, h, 1, 0, count)?];
        let both = plan.zip([&of_h, &of_x], |[a, b]| a + b)?;
        let both = plan.stored(&both)?;
        (0..count).map(|gate| both.narrowed(1, gate * self.hidden, self.hidden)).collect()
    }

    fn activate(&self, index: usize, gate: &Tensor) -> Result<Tensor> {
        let clip = self
            .clip
            .map_or(Activation::None, |bound| Activation::Clip { min: -bound, max: bound });
        activate(&activate(gate, clip)?, self.activations[index])
    }
}

pub fn rnn(plan: &mut Lowering, layer: &Recurrent<Id>) -> Result<Vec<Tensor>> {
    walk(plan, layer, 1, [layer.initial_h], |plan, cell, [h]| {
        let gates = cell.gates(plan, h, 1)?;
        plan.write(h, &cell.activate(0, &gates[0])?);
        Ok(())
    })
}

pub fn gru(
    plan: &mut Lowering,
    Gru { layer, linear_before_reset }: &Gru<Id>,
) -> Result<Vec<Tensor>> {
    walk(plan, layer, 3, [layer.initial_h], |plan, cell, [h]| {
        let gates = cell.gates(plan, h, 2)?;
        let [update, reset] = [cell.activate(0, &gates[0])?, cell.activate(0, &gates[1])?];
        let recalled = if *linear_before_reset {
            let projected = cell.project(plan, h, 1, 2, 1)?;
            plan.zip([&projected, &reset], |[projected, reset]| projected * reset)?
        } else {
            let kept = plan.zip([h, &reset], |[h, reset]| h * reset)?;
            cell.project(plan, &kept, 1, 2, 1)?
        };
        let of_x = cell.project(plan, &cell.x, 0, 2, 1)?;
        let sum = plan.zip([&recalled, &of_x], |[a, b]| a + b)?;
        let candidate = plan.stored(&cell.activate(1, &sum)?)?;
        let next = plan.zip([h, &candidate, &update], |[h, candidate, update]| {
            (h - candidate.clone()) * update + candidate
        })?;
        plan.write(h, &next);
        Ok(())
    })
}

pub fn lstm(
    plan: &mut Lowering,
    Lstm { layer, initial_c, peepholes, input_forget }: &Lstm<Id>,
) -> Result<Vec<Tensor>> {
    let peepholes = plan.optional(*peepholes)?;
    walk(plan, layer, 4, [layer.initial_h, *initial_c], |plan, cell, [h, c]| {
        let gates = cell.gates(plan, h, 4)?;
        // ONNX has them in the order input, output, forget. A gate sees the cell state as it is when the gate is used.
        let gate = |plan: &mut Lowering, index: usize| {
            let Some(peepholes) = &peepholes else { return cell.activate(0, &gates[index]) };
            peepholes.expect_shape(&[directions_of(layer), 3 * cell.hidden])?;
            let own = peepholes.narrowed(0, cell.direction, 1)?.narrowed(
                1,
                index * cell.hidden,
                cell.hidden,
            )?;
            cell.activate(
                0,
                &plan.zip([&gates[index], c, &own], |[gate, c, weight]| gate + c * weight)?,
            )
        };
        let input = gate(plan, 0)?;
        let forget =
            if *input_forget { input.map(|input| input.like(1.0) - input) } else { gate(plan, 2)? };
        let candidate = cell.activate(1, &gates[3])?;
        let next = plan
            .zip([c, &forget, &input, &candidate], |[c, forget, input, candidate]| {
                forget * c + input * candidate
            })?;
        plan.write(c, &next);
        let output = gate(plan, 1)?;
        let next =
            plan.zip([&output, &activate(c, cell.activations[2])?], |[output, c]| output * c)?;
        plan.write(h, &next);
        Ok(())
    })
}

fn directions_of(layer: &Recurrent<Id>) -> usize {
    if layer.direction == Direction::Bidirectional { 2 } else { 1 }
}

/// The tensor at one position of the first axis.
fn item(x: &Tensor, position: Index) -> Result<Tensor> {
    Tensor::new(&x.shape()[1..], |at| x.at(&[&[position], at].concat()))
}

/// Gives Y and the last states. `advance` adds the steps that update the `N` states, of which H is the first.
fn walk<const N: usize>(
    plan: &mut Lowering,
    layer: &Recurrent<Id>,
    gates: usize,
    initial: [Option<Id>; N],
    advance: impl Fn(&mut Lowering, &Cell, &[Tensor; N]) -> Result<()>,
) -> Result<Vec<Tensor>> {
    let batch_second =
        |x: Tensor| x.permuted(if layer.batch_first { &[1, 0, 2] } else { &[0, 1, 2] });
    let x = batch_second(plan.get_floats(layer.x)?)?;
    let x = plan.reusable(&x)?;
    let [w, r] = plan.all([layer.w, layer.r])?;
    let [times, batch, features] = x.dims()?;
    let [.., hidden] = r.dims::<3>()?;
    let directions = directions_of(layer);
    ensure!(x.count() > 0 && r.count() > 0, "it has an empty tensor");
    w.expect_shape(&[directions, gates * hidden, features])?;
    r.expect_shape(&[directions, gates * hidden, layer.hidden_size.unwrap_or(hidden)])?;
    let bias_shape = [directions, 2 * gates * hidden];
    let bias = plan
        .optional(layer.bias)?
        .map_or_else(|| Tensor::filled(Element::F32, &bias_shape, 0.0), Ok)?;
    bias.expect_shape(&bias_shape)?;
    let lengths = plan.optional_ints(layer.lengths)?.unwrap_or_default();
    ensure!(
        lengths.iter().all(|&length| length == times as i64),
        "there is no step for sequences of several lengths"
    );
    // What is stored within the loop is computed at each turn.
    let [w, r, bias] = [plan.reusable(&w)?, plan.reusable(&r)?, plan.reusable(&bias)?];

    let shape = [directions, batch, hidden];
    let mut states = Vec::new();
    for id in initial {
        let first = plan
            .optional(id)?
            .map_or_else(|| Tensor::filled(Element::F32, &shape, 0.0), batch_second)?;
        first.expect_shape(&shape)?;
        let state = plan.scratch(Element::F32, &shape)?;
        plan.write(&state, &first);
        states.push(state);
    }
    let y = plan.scratch(Element::F32, &[times, directions, batch, hidden])?;
    for (direction, activations) in
        layer.activations.chunks(layer.activations.len() / directions).enumerate()
    {
        let own = |x: &Tensor| item(x, direction.into());
        let turn = Axis::new(times);
        let is_reversed = direction == 1 || layer.direction == Direction::Reverse;
        let time = if is_reversed { Index::from(turn) * -1 + (times - 1) } else { turn.into() };
        let half = |which: usize| own(&bias)?.narrowed(0, which * gates * hidden, gates * hidden);
        let cell = Cell {
            x: item(&x, time.clone())?,
            weights: [own(&w)?, own(&r)?],
            biases: [half(0)?, half(1)?],
            direction,
            hidden,
            activations,
            clip: layer.clip,
        };
        let own_states = states.iter().map(own).collect::<Result<Vec<_>>>()?;
        let first = plan.steps.len();
        advance(plan, &cell, &std::array::from_fn(|at| own_states[at].clone()))?;
        plan.write(&own(&item(&y, time)?)?, &own_states[0]);
        plan.repeat_from(first, turn);
    }
    let y = if layer.batch_first { y.permuted(&[2, 0, 1, 3]) } else { Ok(y) };
    [y].into_iter().chain(states.into_iter().map(batch_second)).collect()
}
