//! LSTM and GRU layers with their default activations.

use onnx_model_kernels::{PackedMatrix, Recurrence, RecurrentCell};

use super::packing::pack_from;
use super::prelude::*;

pub fn recur(
    cell: UsualCell,
    walks: &[Walk],
    steps: usize,
    lengths: &[usize],
    run: &Run,
) -> Option<Vec<[Value; 2]>> {
    let cell = match cell {
        UsualCell::Lstm => RecurrentCell::Lstm,
        UsualCell::Gru { linear_before_reset } => {
            RecurrentCell::Gru { resets_product: linear_before_reset }
        }
    };
    let [batch, hidden] = walks.first()?.states.first()?.dims().ok()?;
    let mut all = walks
        .iter()
        .map(|walk| Operands::new(walk, steps, hidden, run))
        .collect::<Option<Vec<_>>>()?;
    let mut recurrences = Vec::from_iter(all.iter_mut().map(Operands::recurrence));
    kernels::recur(cell, [steps, hidden], lengths, &mut recurrences, run.kernels());
    run.note("recur", None);
    let results = |(operands, walk): (Operands, &Walk)| {
        let rows = |out: Buffer, planes| {
            out.into_dense(&walk.projected, Element::F32, &[planes * batch, hidden])
        };
        Some([rows(operands.out, steps)?, rows(operands.states, walk.states.len())?])
    };
    all.into_iter().zip(walks).map(results).collect()
}

struct Operands<'a> {
    projected: Dense<'a>,
    weights: &'a [PackedMatrix],
    bias: Option<Dense<'a>>,
    reverse: bool,
    states: Buffer,
    out: Buffer,
}

impl<'a> Operands<'a> {
    fn new(walk: &'a Walk, steps: usize, hidden: usize, run: &Run) -> Option<Self> {
        let (projected, weights) =
            (View::floats(&walk.projected, run)?, View::floats(&walk.weights, run)?);
        let bias_fits = walk.bias.iter().all(|bias| bias.shape() == &weights.shape[..1]);
        let pack = |weights: View, run: &Run| {
            let rows = weights.row_major(run);
            let gates = rows.bytes().chunks_exact(hidden * hidden * size_of::<f32>());
            Vec::from_iter(
                gates.map(|gate| PackedMatrix::new(gate, hidden, hidden, 1, hidden, run.kernels())),
            )
        };
        let plane = walk.states[0].count();
        let mut states = Buffer::for_floats(&[walk.states.len(), plane], run);
        for (state, copy) in walk.states.iter().zip(states.as_mut::<f32>().chunks_exact_mut(plane))
        {
            copy.copy_from_slice(View::floats(state, run)?.row_major(run).data());
        }
        Some(Self {
            projected: projected.row_major(run),
            weights: walk
                .weights
                .prepared::<Vec<PackedMatrix>>(run, |run| pack_from(&walk.weights, run, pack))
                .ok()?,
            bias: optional_floats(walk.bias.as_ref(), run).filter(|_| bias_fits)?,
            reverse: walk.reverse,
            states,
            out: Buffer::for_floats(&[steps, plane], run),
        })
    }

    fn recurrence(&mut self) -> Recurrence<'_> {
        Recurrence {
            projected: self.projected.data(),
            weights: self.weights,
            bias: self.bias.as_ref().map(Dense::data),
            reverse: self.reverse,
            states: self.states.as_mut(),
            out: self.out.as_mut(),
        }
    }
}

/// What the queries read, and the last state.
pub fn delta_rule(
    DeltaRule { qkv: [q, k, v], gates, rates, state }: &DeltaRule,
    run: &Run,
) -> Option<[Value; 2]> {
    fn like<'a>(x: &'a Value, other: &'a Value, run: &Run) -> Option<Dense<'a>> {
        let view = View::floats(x, run)?;
        Some(
            View { shape: other.shape(), strides: view.broadcast_strides(4), ..view }
                .row_major(run),
        )
    }
    let ([batch, heads, tokens, key], [_, states, _, value]) = (q.dims().ok()?, v.dims().ok()?);
    let shape = [batch, heads, tokens, value];
    checked_count(&shape).ok().filter(|_| k.shape()[3] == key)?;
    let ones = Value::new(Element::F32, &[], k.device(), Storage::Host(vec![1.0].into()));
    let (queries, keys, values) = (like(q, q, run)?, like(k, k, run)?, like(v, v, run)?);
    let gates = like(gates.unwrap_or(&ones), k, run)?;
    let rates = rates.map_or(Some(None), |rates| like(rates, v, run).map(Some))?;
    let rule = kernels::DeltaRule {
        sizes: [batch * states, tokens, key, value],
        queries_per_state: heads / states,
        queries: queries.data(),
        keys: keys.data(),
        values: values.data(),
        gates: gates.data(),
        rates: rates.as_ref().map(Dense::data),
    };
    let (mut last, mut out) =
        (View::floats(state, run)?.copy_in(&[0, 1, 2, 3], run), Buffer::for_floats(&shape, run));
    kernels::delta_rule(&rule, last.as_mut(), out.as_mut(), run.kernels());
    run.note("delta_rule", None);
    Some([
        out.into_dense(q, Element::F32, &shape)?,
        last.into_dense(q, Element::F32, state.shape())?,
    ])
}
