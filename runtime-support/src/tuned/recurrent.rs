//! LSTM and GRU layers with their default activations.

use onnx_model_kernels::{self as kernels, PackedMatrix, Recurrence, RecurrentCell};

use super::buffer::Buffer;
use super::packing::pack_from;
use super::view::{Dense, View};
use crate::ops::{UsualCell, Walk};
use crate::prelude::*;

/// For each walk, the hidden states of all steps as rows, and then its last states.
pub(crate) fn recur(
    cell: Option<UsualCell>,
    walks: &[Walk],
    steps: usize,
    lengths: &[usize],
) -> Option<Vec<Vec<Value>>> {
    let cell = match cell? {
        UsualCell::Lstm => RecurrentCell::Lstm,
        UsualCell::Gru { linear_before_reset } => {
            RecurrentCell::Gru { resets_product: linear_before_reset }
        }
    };
    let [batch, hidden] = walks.first()?.states.first()?.dims().ok()?;
    let mut all =
        walks.iter().map(|walk| Operands::new(walk, steps, hidden)).collect::<Option<Vec<_>>>()?;
    kernels::recur(
        cell,
        [steps, hidden],
        lengths,
        &mut Vec::from_iter(all.iter_mut().map(Operands::recurrence)),
    );
    let results = |(operands, walk): (Operands, &Walk)| {
        let (beside, count) = (&walk.projected, walk.states.len());
        let out = operands.out.into_dense(beside, Element::F32, &[steps * batch, hidden]);
        let states = operands.states.into_dense(beside, Element::F32, &[count * batch, hidden])?;
        [out]
            .into_iter()
            .chain((0..count).map(|state| states.clone().narrow(0, state * batch, batch).ok()))
            .collect()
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
        let bias = |bias| {
            Some(Some(
                View::floats(bias).filter(|bias| bias.shape == &weights.shape[..1])?.row_major(),
            ))
        };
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
        Some(Self {
            projected: projected.row_major(),
            weights: walk.weights.derived((), || pack_from(&walk.weights, pack)).ok()?,
            bias: walk.bias.as_ref().map_or(Some(None), bias)?,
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
