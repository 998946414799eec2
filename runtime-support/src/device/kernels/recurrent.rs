//! LSTM and GRU layers, in one launch for each step.

use super::prelude::*;
use crate::work::{CellKind, Walk};

/// The threads that share the products of one hidden number.
const WIDTH: usize = 32;
/// Each sequence reads all the weights, so a step of more products is left to Burn's tiles.
const MOST_PRODUCTS: usize = 1 << 24;

/// The hidden states of all steps as rows, and below them the last states. Every sequence has all
/// the steps.
pub fn recur(cell: CellKind, walk: &Walk, steps: usize, run: &Run) -> Offer<Value> {
    let Walk { projected, weights, bias, states, reverse, options } = walk;
    require(options.is_none(), "the cell has other activations, a clip or peepholes")?;
    let gates = match cell {
        CellKind::Rnn => return Err(Declined("it is a plain RNN")),
        CellKind::Lstm => 4,
        CellKind::Gru { linear_before_reset } => linear_before_reset
            .then_some(3)
            .or_decline("the reset gate comes before the product")?,
    };
    let (h, c, [batch, hidden]) =
        (states.first().or_decline(MISFIT)?, states.last().or_decline(MISFIT)?, states[0].dims()?);
    let operands = [projected, weights, bias.as_ref().unwrap_or(weights), h, c];
    let fits = operands.iter().all(|it| it.element() == Element::F32 && is_operand(it))
        && projected.shape() == [steps * batch, gates * hidden]
        && weights.shape() == [gates * hidden, hidden]
        && bias.iter().all(|bias| bias.shape() == [gates * hidden]);
    require(fits, MISFIT)?;
    require(
        batch.saturating_mul(weights.count()) <= MOST_PRODUCTS,
        "so large a step is faster as a matrix product",
    )?;
    let shape = [(steps + states.len()) * batch, hidden];
    let (has_bias, reverse) = (bias.is_some(), *reverse);
    queued("recur", operands, (Element::F32, &shape), run, move |operands, dtype| {
        let (out, operands) = (blank(&operands[0], &shape, dtype), operands.map(into_contiguous));
        let mut before = None;
        for time in (0..steps).map(|count| if reverse { steps - 1 - count } else { count }) {
            let [projected, weights, bias, h, c] = operands.clone().map(|it| it.into_tensor_arg());
            advance_cell::launch(
                &out.client,
                cubes_for(batch * hidden * WIDTH),
                cube_dim(),
                projected,
                weights,
                bias,
                h,
                c,
                out.clone().into_tensor_arg(),
                batch,
                steps,
                time,
                before.unwrap_or_default(),
                before.is_none(),
                gates,
                has_bias,
            );
            before = Some(time);
        }
        out
    })
}

/// With four `gates` it is an LSTM's. The states are the initial ones, or those of the step `before`.
#[cube(launch)]
fn advance_cell(
    projected: &Tensor<f32>,
    weights: &Tensor<f32>,
    bias: &Tensor<f32>,
    initial_h: &Tensor<f32>,
    initial_c: &Tensor<f32>,
    out: &mut Tensor<f32>,
    batch: usize,
    steps: usize,
    time: usize,
    before: usize,
    #[comptime] is_first: bool,
    #[comptime] gates: usize,
    #[comptime] has_bias: bool,
) {
    let hidden = out.shape(1);
    let plane = batch * hidden;
    let own = min(ABSOLUTE_POS / WIDTH, plane - 1);
    let (sequence, number) = (own / hidden, own % hidden);
    let mut recalled = Array::<f32>::new(gates);
    let mut given = Array::<f32>::new(gates);
    #[unroll]
    for gate in 0..gates {
        let row = gate * hidden + number;
        let mut sum = 0.0f32;
        for column in range_stepped(ABSOLUTE_POS % WIDTH, hidden, WIDTH) {
            let at = sequence * hidden + column;
            let h = if is_first { initial_h[at] } else { out[before * plane + at] };
            sum += h * weights[row * hidden + column];
        }
        recalled[gate] = across_units(sum, WIDTH, true);
        if has_bias {
            recalled[gate] += bias[row];
        }
        given[gate] = projected[(time * batch + sequence) * gates * hidden + row];
    }
    if ABSOLUTE_POS == own * WIDTH {
        let first = sigmoid(recalled[0] + given[0]);
        let second = sigmoid(recalled[1] + given[1]);
        let h = if comptime![gates == 4] {
            let at = (steps + 1) * plane + own;
            let kept = if is_first { initial_c[own] } else { out[at] };
            let c = sigmoid(recalled[2] + given[2]) * kept + first * tanh(recalled[3] + given[3]);
            out[at] = c;
            second * tanh(c)
        } else {
            let kept = if is_first { initial_h[own] } else { out[before * plane + own] };
            let candidate = tanh(recalled[2] * second + given[2]);
            (kept - candidate) * first + candidate
        };
        out[time * plane + own] = h;
        out[steps * plane + own] = h;
    }
}

/// A shader leaves the result of an overflow open. Unlike `clamp`, this keeps a NaN.
#[cube]
fn within(x: f32, bound: f32) -> f32 {
    select(x > bound, bound, select(x < -bound, -bound, x))
}

#[cube]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + within(-x, 87.0).exp())
}

#[cube]
fn tanh(x: f32) -> f32 {
    within(x, 20.0).tanh()
}
