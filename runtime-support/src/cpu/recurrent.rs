//! LSTM and GRU layers with their default activations.

use onnx_model_kernels::{PackedMatrix, Recurrence, RecurrentCell};

use super::packing::pack_from;
use super::prelude::*;

pub fn recur(
    cell: UsualCell,
    walks: &[Walk],
    steps: usize,
    lengths: &[usize],
) -> Option<Vec<[Value; 2]>> {
    let cell = match cell {
        UsualCell::Lstm => RecurrentCell::Lstm,
        UsualCell::Gru { linear_before_reset } => {
            RecurrentCell::Gru { resets_product: linear_before_reset }
        }
    };
    let [batch, hidden] = walks.first()?.states.first()?.dims().ok()?;
    let mut all =
        walks.iter().map(|walk| Operands::new(walk, steps, hidden)).collect::<Option<Vec<_>>>()?;
    let mut recurrences = Vec::from_iter(all.iter_mut().map(Operands::recurrence));
    kernels::recur(cell, [steps, hidden], lengths, &mut recurrences);
    ran("recur");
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
    fn new(walk: &'a Walk, steps: usize, hidden: usize) -> Option<Self> {
        let (projected, weights) = (View::floats(&walk.projected)?, View::floats(&walk.weights)?);
        let bias_fits = walk.bias.iter().all(|bias| bias.shape() == &weights.shape[..1]);
        let pack = |weights: View| {
            let rows = weights.row_major();
            let gates = rows.bytes().chunks_exact(hidden * hidden * size_of::<f32>());
            Vec::from_iter(gates.map(|gate| PackedMatrix::new(gate, hidden, hidden, 1, hidden)))
        };
        let plane = walk.states[0].count();
        let mut states = Buffer::for_floats(&[walk.states.len(), plane]);
        for (state, copy) in walk.states.iter().zip(states.as_mut::<f32>().chunks_exact_mut(plane))
        {
            copy.copy_from_slice(View::floats(state)?.row_major().data());
        }
        let gates = &walk.weights.derived().packed.gates;
        Some(Self {
            projected: projected.row_major(),
            weights: gates.get_or_make(|| pack_from(&walk.weights, pack)).ok()?,
            bias: optional_floats(walk.bias.as_ref()).filter(|_| bias_fits)?,
            reverse: walk.reverse,
            states,
            out: Buffer::for_floats(&[steps, plane]),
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
) -> Option<[Value; 2]> {
    fn like<'a>(x: &'a Value, other: &'a Value) -> Option<Dense<'a>> {
        let view = View::floats(x)?;
        Some(View { shape: other.shape(), strides: view.broadcast_strides(4), ..view }.row_major())
    }
    let ([batch, heads, tokens, key], [_, states, _, value]) = (q.dims().ok()?, v.dims().ok()?);
    let shape = [batch, heads, tokens, value];
    checked_count(&shape).ok().filter(|_| k.shape()[3] == key)?;
    let ones = Value::new(Element::F32, &[], k.device(), Storage::Host(vec![1.0].into()));
    let (queries, keys, values) = (like(q, q)?, like(k, k)?, like(v, v)?);
    let gates = like(gates.unwrap_or(&ones), k)?;
    let rates = rates.map_or(Some(None), |rates| like(rates, v).map(Some))?;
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
        (View::floats(state)?.copy_in(&[0, 1, 2, 3]), Buffer::for_floats(&shape));
    kernels::delta_rule(&rule, last.as_mut(), out.as_mut());
    ran("delta_rule");
    Some([
        out.into_dense(q, Element::F32, &shape)?,
        last.into_dense(q, Element::F32, state.shape())?,
    ])
}
