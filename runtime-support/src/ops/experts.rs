//! Products in which each token chooses among several matrices. Only the chosen ones are read.

use crate::ops::prelude::*;

/// The variant of all experts' weights that has the parts of one expert's matrix, of this shape.
#[derive(Clone, PartialEq)]
struct ExpertMatrix(usize, [usize; 2]);

pub fn grouped_mat_mul(call: GroupedMatMul<Value>, run: &Run) -> Result<Value> {
    let GroupedMatMul { x, weights, choices, bias, transposes } = call;
    let ([tokens, _], [groups, rows, columns], [_, each]) =
        (x.dims()?, weights.dims()?, choices.dims()?);
    ensure!(
        choices.shape()[0] == tokens,
        "expected choices for {tokens} tokens, found {:?}",
        choices.shape()
    );
    let (choices, width) = (choices.sizes(run)?, if transposes { rows } else { columns });
    ensure!(
        choices.iter().all(|&group| group < groups),
        "a group is out of range for {groups} matrices"
    );
    let y = by_expert(&x, &choices, width, run, &|group, tokens| {
        let bias = bias.as_ref().map(|bias| bias.matrix_at(group, [1, width], run)).transpose()?;
        affine(tokens, weights.matrix_at(group, [rows, columns], run)?, transposes, bias, run)
    })?;
    y.reshape(&[tokens, each, width], run)
}

fn affine(a: Value, b: Value, trans_b: bool, c: Option<Value>, run: &Run) -> Result<Value> {
    gemm(
        Gemm { a, b, c, alpha: 1.0, beta: 1.0, trans_a: false, trans_b, epilogue: Epilogue::NONE },
        run,
    )
}

/// A row of `width` for each of the `choices`, of which each row of `x` has equally many. `run` gets
/// an expert and all the rows that chose it.
fn by_expert(
    x: &Value,
    choices: &[usize],
    width: usize,
    run: &Run,
    expert: &dyn Fn(usize, Value) -> Result<Value>,
) -> Result<Value> {
    let mut order = Vec::from_iter(0..choices.len());
    order.sort_by_key(|&at| choices[at]);
    let mut results = vec![x.empty(&[0, width], run)?];
    for group in order.chunk_by(|&a, &b| choices[a] == choices[b]) {
        let rows = Vec::from_iter(group.iter().map(|at| at / (choices.len() / x.shape()[0])));
        results.push(expert(choices[group[0]], x.clone().take(0, &rows, run)?)?);
    }
    let mut places = vec![0; choices.len()];
    order.iter().enumerate().for_each(|(place, &at)| places[at] = place);
    Value::concat(results, 0, run)?.take(0, &places, run)
}

pub fn mixture_of_experts(call: MixtureOfExperts<Value>, run: &Run) -> Result<Value> {
    let MixtureOfExperts { x, scores, shares, chosen, normalizes, up, activation, gating, down } =
        call;
    x.expect_float()?;
    let (element, shape, [tokens, experts]) = (x.element(), x.shape().to_vec(), scores.dims()?);
    let width = shape[x.axis(-1)?];
    let (x, scores) = (x.reshape(&[tokens, width], run)?, scores.widened(run)?);
    // In ONNX Runtime the later expert wins a tie.
    let last = experts as f64 - 1.0;
    let (k, reversed) = (x.vector([chosen], run)?, flipped(scores.clone(), 1, run)?);
    let [_, best] = unpack(top_k(TopK { k, x: reversed, axis: 1, largest: true }, run)?)?;
    let best = best.scalar(last, run)?.sub(best, run)?;
    let shares = shares.map_or_else(|| softmax_of_rows(scores, run), |x| x.widened(run))?;
    let mut shares = shares.gather_elements(best.clone(), 1, run)?;
    if normalizes {
        shares = shares.clone().div(shares.fold(Fold::Sum, &[1], run)?, run)?;
    }

    let (choices, inner) = (best.sizes(run)?, output_width(&up, experts, width)?);
    let y = x.in_pieces(0, [tokens, chosen * width / EXPERT_BATCH], run, &|range| {
        let choices = &choices[range.start * chosen..range.end * chosen];
        let results =
            by_expert(&x.part(0, range.clone(), run)?, choices, width, run, &|expert, rows| {
                let hidden = apply(&up, expert, rows, inner, run)?;
                let hidden = match gating {
                    Some(gating) => gated(hidden, activation, gating, run)?,
                    None => activated(hidden, activation, run)?,
                };
                apply(&down, expert, hidden, width, run)
            })?;
        let results = results.widened(run)?.reshape(&[range.len(), chosen, width], run)?;
        let shares = shares.part(0, range.clone(), run)?.reshape(&[range.len(), chosen, 1], run)?;
        results.mul(shares, run)?.fold(Fold::Sum, &[1], run)?.cast(element, run)
    })?;
    y.reshape(&shape, run)
}

/// Pieces are this many times their usual size, since each reads the experts' weights anew.
const EXPERT_BATCH: usize = 32;

fn gated(
    x: Value,
    activation: Activation,
    Gating { beta, limit }: Gating,
    run: &Run,
) -> Result<Value> {
    let len = x.shape()[1] / 2;
    let [gate, linear] =
        [0, 1].map(|start| x.clone().slice_axis(1, Stride { start, len, step: 2 }, run));
    let (mut gate, mut linear) = (gate?, linear?);
    if let Some(limit) = limit {
        (gate, linear) = (gate.min(limit, run)?, linear.min(limit, run)?.max(-limit, run)?);
    }
    activated(gate, activation, run)?.mul(linear.add(beta, run)?, run)
}

/// By the number of weights, since older files give the two axes of a matrix in the wrong order.
fn output_width(layer: &ExpertLayer<Value>, experts: usize, inputs: usize) -> Result<usize> {
    let count = match (layer.codes, layer.weights.as_sequence()) {
        (Some(codes), Some([packed, ..])) => packed.count() * codes.format.per_byte(),
        _ => layer.weights.count(),
    };
    count
        .checked_div(experts)
        .and_then(|each| each.checked_div(inputs))
        .ok_or_else(|| error!("there are no experts, or no columns"))
}

fn apply(
    layer: &ExpertLayer<Value>,
    expert: usize,
    a: Value,
    n: usize,
    run: &Run,
) -> Result<Value> {
    let k = a.shape()[1];
    let bias = layer.bias.as_ref().map(|bias| bias.matrix_at(expert, [1, n], run)).transpose()?;
    let Some(ExpertCodes { format, may_round }) = layer.codes else {
        return affine(a, layer.weights.matrix_at(expert, [n, k], run)?, true, bias, run);
    };
    let key = ExpertMatrix(expert, [n, k]);
    let weights = layer
        .weights
        .variant(key, run, |run| codes_of(&layer.weights, expert, [n, k], format, run))?;
    let block_size = if format.block_size == 0 { ROW_BLOCK } else { format.block_size };
    let options = NBits { format: BitBlocks { block_size, ..format }, k, n, may_round };
    mat_mul_n_bits(MatMulNBits { a, weights, bias, options, epilogue: Epilogue::NONE }, run)
}

/// Rows with one scale are cut into blocks of this size, for the kernels.
const ROW_BLOCK: usize = 32;

/// One expert's part of `weights`, as MatMulNBits takes it.
fn codes_of(
    weights: &Value,
    expert: usize,
    [n, k]: [usize; 2],
    format: BitBlocks,
    run: &Run,
) -> Result<Value> {
    let [packed, scales, zero_points, _] =
        unpack(weights.as_sequence().unwrap_or_default().to_vec())?;
    let (zero_points, per_byte) =
        ((!zero_points.is_absent()).then_some(zero_points), format.per_byte());
    let packed = packed.matrix_at(expert, [n, k / per_byte], run)?;
    if let Some(blocks) = k.checked_div(format.block_size) {
        let scales = scales.matrix_at(expert, [n, blocks], run)?;
        let zero_points = zero_points
            .map(|all| all.matrix_at(expert, [n, blocks.div_ceil(per_byte)], run))
            .transpose()?;
        return n_bits_weights(NBitsWeights { packed, scales, zero_points, groups: None }, run);
    }
    let blocks = k.div_ceil(ROW_BLOCK);
    let packed = packed.clone().pad_axis(
        1,
        0,
        (blocks * ROW_BLOCK - k) / per_byte,
        &packed.scalar(0.0, run)?,
        run,
    )?;
    let scales = scales.matrix_at(expert, [n, 1], run)?.expand(&[n, blocks], run)?;
    let spread = |all: Value| {
        let bytes = all.matrix_at(expert, [1, n.div_ceil(per_byte)], run)?;
        unpacked_codes(format, bytes, n, run)?.along(0, 2, run)?.expand(&[n, blocks], run)
    };
    n_bits_weights(
        NBitsWeights {
            packed,
            scales,
            zero_points: zero_points.map(spread).transpose()?,
            groups: None,
        },
        run,
    )
}
