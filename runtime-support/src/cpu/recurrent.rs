//! LSTM and GRU layers with their default activations.

use onnx_model_kernels::{PackedMatrix, Recurrence, RecurrentCell};

use super::packing::pack_from;
use super::prelude::*;

/// For each walk, the hidden states of all steps as rows, and its last states one below the other.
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
