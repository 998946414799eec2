//! Recurrent layers. They share the walk over time, and differ in their cell.

use smallvec::SmallVec;

use crate::ops::prelude::*;

/// The variant of the weights that has `count` of the `total` gates of one direction.
#[derive(Clone, PartialEq)]
struct GateWeights {
    direction: usize,
    total: usize,
    first: usize,
    count: usize,
}

pub fn rnn(layer: Recurrent<Value>, run: &Run) -> Result<Vec<Value>> {
    run_layer(&layer, Variety::of(CellKind::Rnn), [], run, |cell, x, [h]| {
        Ok([cell.activate(0, cell.recur(&h, 0, 1, run)?.add(x, run)?, run)?])
    })
}

pub fn gru(Gru { layer, linear_before_reset }: Gru<Value>, run: &Run) -> Result<Vec<Value>> {
    run_layer(
        &layer,
        Variety::of(CellKind::Gru { linear_before_reset }),
        [],
        run,
        |cell, x, [h]| {
            let [x_update, x_reset, x_candidate] = cell.gates(x, run)?;
            let [h_update, h_reset] = cell.gates(cell.recur(&h, 0, 2, run)?, run)?;
            let (update, reset) = (
                cell.activate(0, h_update.add(x_update, run)?, run)?,
                cell.activate(0, h_reset.add(x_reset, run)?, run)?,
            );
            let recalled = if linear_before_reset {
                cell.recur(&h, 2, 1, run)?.mul(reset, run)?
            } else {
                cell.recur(&reset.mul(&h, run)?, 2, 1, run)?
            };
            let candidate = cell.activate(1, recalled.add(x_candidate, run)?, run)?;
            Ok([h.sub(&candidate, run)?.mul(update, run)?.add(candidate, run)?])
        },
    )
}

pub fn lstm(call: Lstm<Value>, run: &Run) -> Result<Vec<Value>> {
    lstm_by(call, None, run)
}

/// As in ONNX Runtime, the whole input is quantised at once, and the state at each step.
pub fn dynamic_quantize_lstm(call: DynamicQuantizeLstm<Value>, run: &Run) -> Result<Vec<Value>> {
    let DynamicQuantizeLstm { mut lstm, w_scale, w_zero_point, r_scale, r_zero_point } = call;
    let r = lstm.layer.r.clone();
    let weights =
        [[lstm.layer.w.clone(), w_scale, w_zero_point], [r.clone(), r_scale, r_zero_point]];
    lstm.layer.r = r.permute(&[0, 2, 1], run)?;
    let matrix = |direction, which: usize| {
        let [codes, scale, zero_point] = &weights[which];
        let [directions, rows, columns] = codes.dims()?;
        let own = |all: &Value| {
            all.matrix_at(direction, [1, all.count() / directions.max(1)], run)?.along(0, 1, run)
        };
        let codes = codes.matrix_at(direction, [rows, columns], run)?;
        Ok(Quantized { codes, scale: own(scale)?, zero_point: Some(own(zero_point)?) })
    };
    let in_bytes = InBytes {
        product: &|direction, which, a, bias| {
            dynamic_quantize_mat_mul(
                DynamicQuantizeMatMul { a, b: matrix(direction, which)?, bias },
                run,
            )
        },
        walk: &|walks, steps, lengths| {
            let codes =
                (0..walks.len()).map(|direction| matrix(direction, 1)).collect::<Result<Vec<_>>>();
            offer!(fused::recur_in_bytes(walks, &codes.ok()?, steps, lengths), run)
        },
    };
    lstm_by(lstm, Some(in_bytes), run)
}

/// What stands in for the work in floats. A program without it links no kernel for bytes.
#[derive(Clone, Copy)]
struct InBytes<'a> {
    /// With all gates of W or R. It gets the direction, 0 for W or 1 for R, the rows and the bias.
    product: &'a dyn Fn(usize, usize, Value, Option<Value>) -> Result<Value>,
    walk: &'a WalkKernel<'a>,
}

type WalkKernel<'a> = dyn Fn(&[Walk], usize, &[usize]) -> Option<SmallVec<[[Value; 2]; 2]>> + 'a;

/// What a layer has beside the operands that all share.
#[derive(Clone, Copy)]
struct Variety<'a> {
    kind: CellKind,
    peepholes: Option<&'a Value>,
    input_forget: bool,
    in_bytes: Option<InBytes<'a>>,
}

impl Variety<'_> {
    fn of(kind: CellKind) -> Self {
        Self { kind, peepholes: None, input_forget: false, in_bytes: None }
    }

    fn gate_count(self) -> usize {
        match self.kind {
            CellKind::Rnn => 1,
            CellKind::Gru { .. } => 3,
            CellKind::Lstm => 4,
        }
    }
}

fn lstm_by(call: Lstm<Value>, in_bytes: Option<InBytes>, run: &Run) -> Result<Vec<Value>> {
    let Lstm { layer, initial_c, peepholes, input_forget } = call;
    let variety =
        Variety { kind: CellKind::Lstm, peepholes: peepholes.as_ref(), input_forget, in_bytes };
    run_layer(&layer, variety, [initial_c], run, |cell, x, [h, c]| {
        let sizes = [3 * cell.hidden, cell.hidden];
        let [gates, candidate] =
            unpack(split_into(cell.recur(&h, 0, 4, run)?.add(x, run)?, 1, &sizes, run)?)?;
        // Without peepholes, the three gates are activated at once.
        let gates = if peepholes.is_some() { gates } else { cell.activate(0, gates, run)? };
        let finish = |gate: Value, index: usize, c: &Value| match &peepholes {
            Some(peepholes) => cell.activate(
                0,
                gate.add(c.clone().mul(cell.part(peepholes, 3, index, 1, run)?, run)?, run)?,
                run,
            ),
            None => Ok(gate),
        };
        let [input, output, forget] = cell.gates(gates, run)?;
        let input = finish(input, 0, &c)?;
        let forget = if input_forget {
            input.scalar(1.0, run)?.sub(&input, run)?
        } else {
            finish(forget, 2, &c)?
        };
        let c = forget.mul(c, run)?.add(input.mul(cell.activate(1, candidate, run)?, run)?, run)?;
        // As in ONNX Runtime, `clip` bounds the gates but not the cell state.
        let h = finish(output, 1, &c)?.mul(activated(c.clone(), cell.activations[2], run)?, run)?;
        Ok([h, c])
    })
}

/// One direction of a layer.
struct Cell<'a> {
    layer: &'a Recurrent<Value>,
    direction: usize,
    gate_count: usize,
    hidden: usize,
    activations: &'a [Activation],
    variety: Variety<'a>,
}

impl Cell<'_> {
    /// This direction's rows for `count` gates from `first` on, out of a tensor with rows for
    /// `total` gates.
    fn part(
        &self,
        weights: &Value,
        total: usize,
        first: usize,
        count: usize,
        run: &Run,
    ) -> Result<Value> {
        let expected = [directions_of(self.layer), total * self.hidden];
        ensure!(
            weights.shape().starts_with(&expected),
            "expected weights for {expected:?}, found {:?}",
            weights.shape()
        );
        weights.variant(
            GateWeights { direction: self.direction, total, first, count },
            run,
            |run| {
                let own = weights.clone().narrow(0, self.direction, 1, run)?;
                let part = own.narrow(1, first * self.hidden, count * self.hidden, run)?;
                part.clone().reshape(&part.shape()[1..], run)?.widened(run)
            },
        )
    }

    /// `x · weightsᵀ + bias` for some gates. Each half of the layer's bias belongs to one set of
    /// weights.
    fn project(
        &self,
        x: &Value,
        weights: &Value,
        bias_half: usize,
        first: usize,
        count: usize,
        run: &Run,
    ) -> Result<Value> {
        let (a, c) = (x.clone(), self.bias(bias_half, first, count, run)?);
        if let Some(InBytes { product, .. }) = self.variety.in_bytes {
            return product(self.direction, bias_half, a, c);
        }
        let (b, epilogue) =
            (self.part(weights, self.gate_count, first, count, run)?, Epilogue::NONE);
        gemm(Gemm { a, b, c, alpha: 1.0, beta: 1.0, trans_a: false, trans_b: true, epilogue }, run)
    }

    fn bias(&self, half: usize, first: usize, count: usize, run: &Run) -> Result<Option<Value>> {
        let total = self.gate_count;
        let part = |bias| self.part(bias, 2 * total, half * total + first, count, run);
        self.layer.bias.as_ref().map(part).transpose()
    }

    /// `rows` is the input, and `initial` the states of all directions.
    fn start(&self, rows: &Value, initial: &[Value], run: &Run) -> Result<Walk> {
        let own = |state: &Value| {
            state.clone().narrow(0, self.direction, 1, run)?.reshape(&state.shape()[1..], run)
        };
        Ok(Walk {
            projected: self.project(rows, &self.layer.w, 0, 0, self.gate_count, run)?,
            weights: self.part(&self.layer.r, self.gate_count, 0, self.gate_count, run)?,
            bias: self.bias(1, 0, self.gate_count, run)?,
            states: initial.iter().map(own).collect::<Result<_>>()?,
            reverse: self.direction == 1 || self.layer.direction == Direction::Reverse,
            options: self.options(run)?,
        })
    }

    fn options(&self, run: &Run) -> Result<Option<CellOptions>> {
        const USUAL: [Activation; 3] = [Activation::Sigmoid, Activation::Tanh, Activation::Tanh];
        let Variety { kind, peepholes, input_forget, .. } = self.variety;
        let clip = self.layer.clip;
        let activations = core::array::from_fn(|at| {
            self.activations.get(at).copied().unwrap_or(Activation::Tanh)
        });
        let is_usual = activations == USUAL
            && !matches!(kind, CellKind::Rnn)
            && clip.is_none()
            && peepholes.is_none()
            && !input_forget;
        let peepholes = peepholes.map(|all| self.part(all, 3, 0, 3, run)).transpose()?;
        Ok((!is_usual).then_some(CellOptions { activations, clip, peepholes, input_forget }))
    }

    fn recur(&self, h: &Value, first: usize, count: usize, run: &Run) -> Result<Value> {
        self.project(h, &self.layer.r, 1, first, count, run)
    }

    fn gates<const N: usize>(&self, joined: Value, run: &Run) -> Result<[Value; N]> {
        unpack(split_into(joined, 1, &[self.hidden; N], run)?)
    }

    fn activate(&self, index: usize, gate: Value, run: &Run) -> Result<Value> {
        let clip = self
            .layer
            .clip
            .map_or(Activation::None, |bound| Activation::Clip { min: -bound, max: bound });
        activated(activated(gate, clip, run)?, self.activations[index], run)
    }
}

fn directions_of(layer: &Recurrent<Value>) -> usize {
    if layer.direction == Direction::Bidirectional { 2 } else { 1 }
}

/// Between the node's layout and the one with the batch second.
fn swap_batch(layer: &Recurrent<Value>, x: Value, run: &Run) -> Result<Value> {
    if layer.batch_first { x.swap_axes(0, 1, run) } else { Ok(x) }
}

/// Returns Y and the last states. `step` gets the projected input and the `N` states, of which
/// H is the first.
fn run_layer<const MORE: usize, const N: usize>(
    layer: &Recurrent<Value>,
    variety: Variety,
    more_states: [Option<Value>; MORE],
    run: &Run,
    step: impl Fn(&Cell, Value, [Value; N]) -> Result<[Value; N]>,
) -> Result<Vec<Value>> {
    let (x, directions) =
        (swap_batch(layer, layer.x.clone().widened(run)?, run)?, directions_of(layer));
    let ([steps, batch, features], [.., hidden]) = (x.dims()?, layer.r.dims::<3>()?);
    ensure!(
        layer.hidden_size.is_none_or(|size| size == hidden),
        "R has the shape {:?}, against hidden_size",
        layer.r.shape()
    );
    let state_shape = [directions, batch, hidden];
    let initial = |state: &Option<Value>| {
        let state = state.clone().map_or_else(
            || x.full(&state_shape, 0.0, run),
            |state| swap_batch(layer, state.widened(run)?, run),
        )?;
        ensure!(
            state.shape() == state_shape,
            "expected a state for {state_shape:?}, found {:?}",
            state.shape()
        );
        Ok(state)
    };
    let initial = [&layer.initial_h]
        .into_iter()
        .chain(&more_states)
        .map(initial)
        .collect::<Result<Vec<_>>>()?;
    let whole = || Ok(vec![steps; checked_count(&[batch])?]);
    let lengths = layer.lengths.as_ref().map_or_else(whole, |x| x.sizes(run))?;
    let fits = lengths.len() == batch && lengths.iter().all(|&length| length <= steps);
    ensure!(fits, "expected {batch} sequence lengths of at most {steps}, found {lengths:?}");

    let (rows, zero) = (x.clone().reshape(&[steps * batch, features], run)?, x.scalar(0.0, run)?);
    let cell = |(direction, activations)| Cell {
        layer,
        direction,
        gate_count: variety.gate_count(),
        hidden,
        activations,
        variety,
    };
    let cells = Vec::from_iter(
        layer.activations.chunks(layer.activations.len() / directions).enumerate().map(cell),
    );
    let walks =
        cells.iter().map(|cell| cell.start(&rows, &initial, run)).collect::<Result<Vec<_>>>()?;
    let mut results = vec![Vec::new(); N + 1];
    for walked in walk_all(variety, &cells, &walks, steps, &lengths, run, step)? {
        for (index, part) in walked.into_iter().enumerate() {
            results[index].push(match index {
                0 => part.reshape(&[steps, 1, batch, hidden], run)?,
                // ONNX Runtime gives an empty sequence a state of zeros.
                _ => if_running(0, &lengths, part, zero.clone(), run)?.with_rank(3, run)?,
            });
        }
    }

    let finish = |(index, parts): (usize, Vec<Value>)| match index {
        0 if layer.batch_first => Value::concat(parts, 1, run)?.permute(&[2, 0, 1, 3], run),
        0 => Value::concat(parts, 1, run),
        _ => swap_batch(layer, Value::concat(parts, 0, run)?, run),
    };
    results
        .into_iter()
        .enumerate()
        .map(|result| finish(result)?.cast(layer.x.element(), run))
        .collect()
}

/// For each direction, the hidden states of all steps as rows, and then the last states.
fn walk_all<const N: usize>(
    variety: Variety,
    cells: &[Cell],
    walks: &[Walk],
    steps: usize,
    lengths: &[usize],
    run: &Run,
    step: impl Fn(&Cell, Value, [Value; N]) -> Result<[Value; N]>,
) -> Result<Vec<Vec<Value>>> {
    let by_kernel = match variety.in_bytes {
        Some(InBytes { walk, .. }) => walk(walks, steps, lengths),
        None => offer!(fused::recur(variety.kind, walks, steps, lengths), run),
    };
    if let Some(walked) = by_kernel {
        let apart = |[y, states]: [Value; 2]| {
            Ok([vec![y], split_into(states, 0, &[lengths.len(); N], run)?].concat())
        };
        return walked.into_iter().map(apart).collect();
    }
    let walk = |(cell, Walk { projected, states, reverse, .. }): (&Cell, &Walk)| {
        let (batch, zero) = (lengths.len(), projected.scalar(0.0, run)?);
        let mut states: [Value; N] = unpack(states.clone())?;
        let mut outputs = vec![zero.empty(&[0, cell.hidden], run)?; checked_items(steps)? + 1];
        for count in 0..steps {
            let time = if *reverse { steps - 1 - count } else { count };
            let next =
                step(cell, projected.clone().narrow(0, time * batch, batch, run)?, states.clone())?;
            outputs[time] = if_running(time, lengths, next[0].clone(), zero.clone(), run)?;
            for (state, next) in states.iter_mut().zip(next) {
                *state = if_running(time, lengths, next, state.clone(), run)?;
            }
        }
        Ok([Value::concat(outputs, 0, run)?].into_iter().chain(states).collect())
    };
    cells.iter().zip(walks).map(walk).collect()
}

/// Takes `new` for the sequences that have a step `time`, and `old` for the others.
fn if_running(time: usize, lengths: &[usize], new: Value, old: Value, run: &Run) -> Result<Value> {
    let running = Vec::from_iter(lengths.iter().map(|&length| i64::from(time < length)));
    if running.contains(&0) {
        new.new_tensor(Element::Bool, &[lengths.len(), 1], running, run)?.choose(new, old, run)
    } else {
        Ok(new)
    }
}
