//! Recurrent layers, and linear attention.

use onnx_model_kernels::{
    LeftKind, PackedMatrix, Recurrence, RecurrentCell, RecurrentProduct, RecurrentWeights,
};
use onnx_model_ops::Quantized;

use super::functions::kernel_activation;
use super::integer::dynamic_product;
use super::packing::{pack_from, packed_matrix, rounding_of};
use super::prelude::*;

/// For each direction, the hidden states of all steps, and the last states.
type Walked = SmallVec<[[Value; 2]; 2]>;

pub fn recur(
    cell: CellKind,
    walks: &[Walk],
    steps: usize,
    lengths: &[usize],
    run: &Run,
) -> Offer<Walked> {
    let cell = match cell {
        CellKind::Rnn => RecurrentCell::Rnn,
        CellKind::Lstm => RecurrentCell::Lstm,
        CellKind::Gru { linear_before_reset } => {
            RecurrentCell::Gru { resets_product: linear_before_reset }
        }
    };
    let weights = walks.iter().map(|walk| packed_gates(cell, walk, run));
    walk_all(cell, walks, &weights.collect::<Offer<SmallVec<[_; 2]>>>()?, steps, lengths, run)
}

/// An LSTM whose state is quantised at each step, and multiplied by the `codes` of its direction.
pub fn recur_in_bytes(
    walks: &[Walk],
    codes: &[Quantized<Value>],
    steps: usize,
    lengths: &[usize],
    run: &Run,
) -> Offer<Walked> {
    let product = |(walk, codes): (&Walk, _)| {
        require(walk.projected.element() == Element::F32, "an operand is not f32")?;
        let [batch, hidden] = walk.states[0].dims()?;
        dynamic_product(codes, walk.bias.as_ref(), [batch, hidden, 4 * hidden], run)
    };
    let products = walks.iter().zip(codes).map(product).collect::<Offer<SmallVec<[_; 2]>>>()?;
    let weights =
        products.iter().map(|product| RecurrentWeights::Product(product as &RecurrentProduct));
    walk_all(
        RecurrentCell::Lstm,
        walks,
        &SmallVec::<[_; 2]>::from_iter(weights),
        steps,
        lengths,
        run,
    )
}

fn walk_all(
    cell: RecurrentCell,
    walks: &[Walk],
    weights: &[RecurrentWeights],
    steps: usize,
    lengths: &[usize],
    run: &Run,
) -> Offer<Walked> {
    let [batch, hidden] = walks[0].states[0].dims()?;
    let [gates, _] = cell.gates_and_states();
    let all = walks
        .iter()
        .zip(weights)
        .map(|(walk, &weights)| Operands::new(walk, weights, [steps, gates, hidden], run));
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

/// The recurrent weights of one direction, as a matrix for each gate or one for all.
struct PackedGates(Vec<PackedMatrix>);

/// Up to this size, an LSTM's gates stay in the first-level cache or nearly, and a call for each would show.
const MOST_JOINED: usize = 64;

fn packed_gates<'a>(cell: RecurrentCell, walk: &'a Walk, run: &Run) -> Offer<RecurrentWeights<'a>> {
    View::floats(&walk.projected, run)?;
    View::floats(&walk.weights, run)?;
    let [all_gates, hidden] = walk.weights.dims()?;
    let columns =
        if cell == RecurrentCell::Lstm && hidden <= MOST_JOINED { all_gates } else { hidden };
    let rounding = rounding_of(&walk.weights, run).map(|rounding| (rounding, LeftKind::Sensitive));
    let pack = |weights: View, run: &Run| {
        let rows = weights.row_major(run)?;
        let gates = rows.bytes().chunks_exact(hidden * columns * size_of::<f32>());
        let pack = |gate| packed_matrix(gate, [hidden, columns], [1, hidden], rounding, run);
        Ok(PackedGates(gates.map(pack).collect()))
    };
    let PackedGates(weights) =
        walk.weights.prepared(run, |run| pack_from(&walk.weights, run, pack))?;
    if weights.iter().any(PackedMatrix::is_rounded) {
        run.note("rounded_recurrence", None);
    }
    Ok(match &weights[..] {
        [all] => RecurrentWeights::Joined(all),
        each => RecurrentWeights::Matrices(each),
    })
}

struct Operands<'a> {
    projected: Dense<'a>,
    weights: RecurrentWeights<'a>,
    /// The peepholes join these for the call.
    options: Option<kernels::CellOptions<'a>>,
    peepholes: Option<Dense<'a>>,
    bias: Option<Dense<'a>>,
    reverse: bool,
    states: Buffer,
    out: Buffer,
}

impl<'a> Operands<'a> {
    fn new(
        walk: &'a Walk,
        weights: RecurrentWeights<'a>,
        [steps, gates, hidden]: [usize; 3],
        run: &Run,
    ) -> Offer<Self> {
        let projected = Dense::floats(&walk.projected, run)?;
        let peepholes = walk.options.as_ref().and_then(|options| options.peepholes.as_ref());
        require(walk.bias.iter().all(|bias| bias.shape() == [gates * hidden]), MISFIT)?;
        require(peepholes.is_none_or(|all| all.shape() == [3 * hidden]), MISFIT)?;
        let options = |&CellOptions { activations, clip, input_forget, .. }| {
            let [gate, candidate, cell] = activations.map(kernel_activation);
            Offer::Ok(kernels::CellOptions {
                activations: [gate?, candidate?, cell?],
                clip: clip.map(|bound| bound as f32),
                peepholes: None,
                couples_gates: input_forget,
            })
        };
        let plane = walk.states[0].count();
        require(projected.data().len() == steps * gates * plane, MISFIT)?;
        let mut states = Buffer::for_floats(&[walk.states.len(), plane], run)?;
        for (state, copy) in walk.states.iter().zip(states.as_mut::<f32>().chunks_exact_mut(plane))
        {
            copy.copy_from_slice(Dense::floats(state, run)?.data());
        }
        Ok(Self {
            projected,
            weights,
            options: walk.options.as_ref().map(options).transpose()?,
            peepholes: optional_floats(peepholes, run)?,
            bias: optional_floats(walk.bias.as_ref(), run)?,
            reverse: walk.reverse,
            states,
            out: Buffer::for_floats(&[steps, plane], run)?,
        })
    }

    fn recurrence(&mut self) -> Recurrence<'_> {
        let peepholes = self.peepholes.as_ref().map(Dense::data);
        Recurrence {
            projected: self.projected.data(),
            weights: self.weights,
            options: self.options.map(|options| kernels::CellOptions { peepholes, ..options }),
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
