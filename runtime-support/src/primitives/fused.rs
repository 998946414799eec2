//! Work that an executor may do in one go. Each function gives `None` if none takes it, and the
//! operator then goes on to its definition, which alone decides what is an error.
//!
//! One that gets an epilogue takes out of it what has been done, and its caller does the rest.

use onnx_model_ops::BitBlocks;

use super::prelude::*;
// Only the CPU has kernels for these.
pub use crate::cpu::{
    attention, average_pool, blend, conv, conv_integer, conv_pair, delta_rule, dequantize,
    determinants, dynamic_quantize, fill_rows, formula, inverses, layer_norm, log_softmax,
    mat_mul_by_matrix, mat_mul_integer, mat_mul_n_bits, max_pool, max_pool_bytes, pad, pairwise,
    pool_regions, quantize, quantized_max_pool, recur, repeats_along, requantize, rms_norm, rotate,
    row_distances, scaled_conv_integer, scaled_mat_mul_integer, scatter_elements, scatter_rows,
    softmax, sum_runs, sum_votes, take_slices, top_k, unary,
};

/// Dequantises the rows at `indices` of a table whose blocks run along its rows. `shape` is that of
/// the result.
pub fn gather_blocks(
    [table, scales]: [&Value; 2],
    zero_points: Option<&Value>,
    indices: &Value,
    format: BitBlocks,
    shape: &[usize],
) -> Option<Value> {
    let (&[rows, _], &[scaled_rows, _]) = (table.shape(), scales.shape()) else { return None };
    if !are_on_cpu([table]) || rows != scaled_rows || checked_count(shape).ok()? == 0 {
        return None;
    }
    let picks = indices.ints().ok()?.into_iter().map(|index| wrapped(index, rows));
    let picks = picks.collect::<Option<Vec<_>>>()?;
    let picked = scales.clone().take(0, &picks).and_then(Value::widened).ok()?;
    let floats = cpu::gather_blocks([table, &picked], zero_points, &picks, format, shape)?;
    floats.cast(scales.element()).ok()
}

/// The sum of the terms' rows of a matrix. Each term has an index and a weight for each result.
pub fn weighted_rows(matrix: &Value, terms: &[[&Value; 2]]) -> Option<Value> {
    let is_plain = are_on_cpu(terms.iter().flatten().copied().chain([matrix]));
    if !is_plain || matrix.element() != Element::F32 || terms[0][0].count() == 0 {
        return None;
    }
    let count = terms[0][0].count() * terms.len();
    let (mut indices, mut weights) = (vec![0; count], vec![0.0; count]);
    for (term, [index, weight]) in terms.iter().enumerate() {
        let pairs = index.ints().ok()?.into_iter().zip(weight.floats().ok()?);
        for (at, (index, weight)) in (term..).step_by(terms.len()).zip(pairs) {
            (indices[at], weights[at]) = (index as usize, weight);
        }
    }
    blend(matrix, 0, terms.len(), &indices, &weights)
}
