//! LSTM and GRU layers with their default activations.

use onnx_model_kernels::{LeftKind, PackedMatrix, Recurrence, RecurrentCell};

use super::packing::{pack_from, packed_matrix, rounding_of};
use super::prelude::*;

pub fn recur(
    cell: UsualCell,
    walks: &[Walk],
    steps: usize,
    lengths: &[usize],
    run: &Run,
) -> Offer<SmallVec<[[Value; 2]; 2]>> {
    let cell = match cell {
        UsualCell::Lstm => RecurrentCell::Lstm,
        UsualCell::Gru { linear_before_reset } => {
            RecurrentCell::Gru { resets_product: linear_before_reset }
        }
    };
    let [batch, hidden] = walks[0].states[0].dims()?;
    let all = walks.iter().map(|walk| Operands::new(walk, steps, hidden, run));
    let mut all: SmallVec<[_; 2]> = all.collect::<Offer<_>>()?;
    let mut recurrences = SmallVec::<[_; 2]>::from_iter(all.iter_mut().map(Operands::recurrence));
    kernels::recur(cell, [steps, hidden], lengths, &mut recurrences, run.kernels());
    drop(recurrences);
    let results = |(operands, walk): (Operands, &Walk)| {
        let rows = |out: Buffer, planes| {
            out.into_dense(&walk.projected, Element::F32, &[planes * batch, hidden])
        };
        [rows(operands.out, steps), rows(operands.states, walk.states.len())]
    };
    Ok(all.into_iter().zip(walks).map(results).collect())
}

/// The recurrent weights of one direction, as a matrix for each gate.
struct PackedGates(Vec<PackedMatrix>);

struct Operands<'a> {
    projected: Dense<'a>,
    weights: &'a [PackedMatrix],
    bias: Option<Dense<'a>>,
    reverse: bool,
    states: Buffer,
    out: Buffer,
}

impl<'a> Operands<'a> {
    fn new(walk: &'a Walk, steps: usize, hidden: usize, run: &Run) -> Offer<Self> {
        let projected = Dense::floats(&walk.projected, run)?;
        let rows = View::floats(&walk.weights, run)?.shape[0];
        require(walk.bias.iter().all(|bias| bias.shape() == [rows]), MISFIT)?;
        let rounding =
            rounding_of(&walk.weights, run).map(|rounding| (rounding, LeftKind::Sensitive));
        let pack = |weights: View, run: &Run| {
            let rows = weights.row_major(run)?;
            let gates = rows.bytes().chunks_exact(hidden * hidden * size_of::<f32>());
            let pack = |gate| packed_matrix(gate, [hidden, hidden], [1, hidden], rounding, run);
            Ok(PackedGates(gates.map(pack).collect()))
        };
        let plane = walk.states[0].count();
        let mut states = Buffer::for_floats(&[walk.states.len(), plane], run)?;
        for (state, copy) in walk.states.iter().zip(states.as_mut::<f32>().chunks_exact_mut(plane))
        {
            copy.copy_from_slice(Dense::floats(state, run)?.data());
        }
        let PackedGates(weights) =
            walk.weights.prepared(run, |run| pack_from(&walk.weights, run, pack))?;
        if weights.iter().any(PackedMatrix::is_rounded) {
            run.note("rounded_recurrence", None);
        }
        Ok(Self {
            projected,
            weights,
            bias: optional_floats(walk.bias.as_ref(), run)?,
            reverse: walk.reverse,
            states,
            out: Buffer::for_floats(&[steps, plane], run)?,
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
) -> Offer<[Value; 2]> {
    fn like<'a>(x: &'a Value, other: &'a Value, run: &Run) -> Offer<Dense<'a>> {
        let view = View::floats(x, run)?;
        Ok(View { shape: other.shape(), strides: view.broadcast_strides(4), ..view }
            .row_major(run)?)
    }
    let [batch, heads, tokens, key] = q.dims()?;
    let [_, states, _, value] = v.dims()?;
    let shape = [batch, heads, tokens, value];
    checked_count(&shape)?;
    require(k.shape()[3] == key, MISFIT)?;
    let one = Value::new(Element::F32, &[], k.device(), Storage::Host(vec![1.0].into()));
    let queries = like(q, q, run)?;
    let keys = like(k, k, run)?;
    let values = like(v, v, run)?;
    let gates = like(gates.unwrap_or(&one), k, run)?;
    let rates = rates.map(|rates| like(rates, v, run)).transpose()?;
    let rule = kernels::DeltaRule {
        sizes: [batch * states, tokens, key, value],
        queries_per_state: heads / states,
        queries: queries.data(),
        keys: keys.data(),
        values: values.data(),
        gates: gates.data(),
        rates: rates.as_ref().map(Dense::data),
    };
    let mut last = View::floats(state, run)?.copy_in(&[0, 1, 2, 3], run)?;
    let mut out = Buffer::for_floats(&shape, run)?;
    kernels::delta_rule(&rule, last.as_mut(), out.as_mut(), run.kernels());
    Ok([out.into_dense(q, Element::F32, &shape), last.into_dense(q, Element::F32, state.shape())])
}
