//! Work that an executor may do in one go. Each function gives `None` if none takes it, and the
//! operator then goes on to its definition, which alone decides what is an error.
//!
//! One that gets an epilogue takes out of it what has been done, and its caller does the rest.

use onnx_model_ops::{BitBlocks, Epilogue, NBits};

use super::prelude::*;
// Only the CPU has kernels for these.
pub use crate::cpu::{
    blend, conv, conv_integer, conv_pair, delta_rule, dequantize, dequantized_mean, determinants,
    dynamic_quantize, fill_rows, formula, fourier, int_abs, int_sign, inverses, is_infinite,
    keep_columns, log_softmax, mat_mul_by_matrix, mat_mul_integer, max_pool_bytes, pad, pairwise,
    pool_regions, quantize, quantized_max_pool, repeats_along, requantize, row_distances,
    scaled_conv_integer, scaled_mat_mul_integer, scatter_elements, scatter_rows, sum_runs,
    sum_votes, take_grid, take_slices, unary, weighted_rows,
};
use crate::device::kernels as gpu;
// And only a GPU for these.
pub use crate::device::kernels::{are_floats as have_gpu_kernels, place_rows, rotate_latest};
use crate::storage::is_plain_gpu;

/// Each of the two takes only its own device's operands.
macro_rules! on_either {
    ($($name:ident($($operand:ident: $type:ty),*);)*) => {$(
        #[inline]
        pub fn $name($($operand: $type),*, run: &Run) -> Option<Value> {
            cpu::$name($($operand),*, run).or_else(|| gpu::$name($($operand),*, run))
        }
    )*};
}

on_either! {
    layer_norm(x: &Value, scale: &Value, bias: Option<&Value>, axis: usize, epsilon: f64);
    max_pool(x: &Value, geometry: &Geometry);
    rms_norm(x: &Value, scale: &Value, axis: usize, epsilon: f64);
    rotate(x: &Value, cos: &Value, sin: &Value, pairs: usize, interleaved: bool);
    softmax(x: &mut Value, axis: usize);
}

pub fn attention(operands: [&Value; 3], how: &Attending, run: &Run) -> Option<Value> {
    cpu::attention(operands, how, run)
        .or_else(|| gpu::attention(operands, how, run))
        .or_else(|| flash_attention(operands, how, run))
}

/// Burn's, which rounds `f32` to halves where it is fast, and has no use for a bias or a scale.
fn flash_attention([q, kt, v]: [&Value; 3], how: &Attending, run: &Run) -> Option<Value> {
    let is_plain = how.mask.is_none()
        && how.visible.is_none()
        && how.latest.is_none()
        && how.sinks.is_none()
        && how.softcap <= 0.0
        && !how.zeroes_nan;
    (is_plain && q.has_native_halves() && is_plain_gpu(q.device())).then_some(())?;
    let ([batch, heads, _, size], [_, _, keys, _]) = (q.dims().ok()?, v.dims().ok()?);
    let fits = [kt.element(), v.element()] == [q.element(); 2]
        && kt.shape() == [batch, heads, size, keys]
        && v.shape() == [batch, heads, keys, size]
        && q.count().min(keys) > 0;
    let q = fits.then(|| q.clone().mul(how.scale * libm::sqrt(size as f64), run))?.ok()?;
    let (k, v) = (
        kt.clone().swap_axes(2, 3, run).ok()?.into_tensor(run).ok()?,
        v.clone().into_tensor(run).ok()?,
    );
    q.apply_in_shape(run, |q| device::attention([q, k, v])).ok()
}

pub fn average_pool(x: &Value, geometry: &Geometry, count_pads: bool, run: &Run) -> Option<Value> {
    if are_on_cpu([x]) {
        return cpu::average_pool(x, geometry, count_pads, run);
    }
    let slides =
        device::plain_slides(geometry).filter(|_| x.element() == Element::F32 && x.count() > 0)?;
    x.clone().apply(&geometry.shape, run, |x| device::average_pool(x, slides, count_pads)).ok()
}

/// Burn's linear interpolation of images, to a result of `shape`.
pub fn bilinear(x: &Value, shape: &[usize], aligns_corners: bool, run: &Run) -> Option<Value> {
    let &[_, _, height, width] = shape else { return None };
    (is_plain_gpu(x.device()) && x.element() == Element::F32 && x.shape()[..2] == shape[..2])
        .then_some(())?;
    x.clone().apply(shape, run, |x| device::bilinear(x, [height, width], aligns_corners)).ok()
}

/// Comes before a product of Burn's. Its fusion cannot join that with the work for an addend, and
/// while it waits for more of that work it leaves all later operations unfused.
pub fn settle_addends(epilogue: &mut Epilogue<Value>, run: &Run) {
    for addend in &mut epilogue.addends {
        *addend = gpu::behind_barrier(addend, run);
    }
}

/// Whether the bias for these `filters` should join their epilogue. On a GPU, Burn's product for 1×1
/// filters adds it in a launch that is fused with nothing, and its depthwise kernels take none.
pub fn bias_joins_epilogue(filters: &Value, epilogue: &Epilogue<Value>) -> bool {
    let [_, channels, taps @ ..] = filters.shape() else { return false };
    let is_thin = *channels == 1 || taps.iter().all(|&size| size == 1);
    is_plain_gpu(filters.device()) && is_thin && !epilogue.is_none()
}

pub fn mat_mul_n_bits(
    a: &Value,
    weights: &Value,
    options: NBits,
    epilogue: &mut Epilogue<Value>,
    run: &Run,
) -> Option<Value> {
    cpu::mat_mul_n_bits(a, weights, options, epilogue, run)
        .or_else(|| gpu::mat_mul_n_bits(a, weights, options, run))
}

/// For each walk, the hidden states of all steps as rows, and its last states one below the other.
pub fn recur(
    cell: UsualCell,
    walks: &[Walk],
    steps: usize,
    lengths: &[usize],
    run: &Run,
) -> Option<Vec<[Value; 2]>> {
    let on_gpu = |walk: &Walk| {
        lengths.iter().all(|&length| length == steps).then_some(())?;
        let (all, rows) = (gpu::recur(cell, walk, steps, run)?, steps * lengths.len());
        let states = all.clone().narrow(0, rows, walk.states.len() * lengths.len(), run).ok()?;
        Some([all.narrow(0, 0, rows, run).ok()?, states])
    };
    cpu::recur(cell, walks, steps, lengths, run).or_else(|| walks.iter().map(on_gpu).collect())
}

/// The indices of the best `k` along the last axis.
pub fn top_k(x: &Value, k: usize, largest: bool, run: &Run) -> Option<Value> {
    cpu::top_k(x, k, largest, run)
        .or_else(|| gpu::top_k(x, k, largest, run)?.cast(Element::I64, run).ok())
}

/// Dequantises the rows at `indices` of a table whose blocks run along its rows. `shape` is that of
/// the result.
pub fn gather_blocks(
    [table, scales]: [&Value; 2],
    zero_points: Option<&Value>,
    indices: &Value,
    format: BitBlocks,
    shape: &[usize],
    run: &Run,
) -> Option<Value> {
    if let Some(y) = gpu::gather_blocks([table, scales], zero_points, indices, format, shape, run) {
        return Some(y);
    }
    let (&[rows, _], &[scaled_rows, _]) = (table.shape(), scales.shape()) else { return None };
    if !are_on_cpu([table]) || rows != scaled_rows || checked_count(shape).ok()? == 0 {
        return None;
    }
    let picks = indices.ints(run).ok()?.into_iter().map(|index| wrapped(index, rows));
    let picks = picks.collect::<Option<Vec<_>>>()?;
    let picked = scales.clone().take(0, &picks, run).and_then(|x| x.widened(run)).ok()?;
    let floats = cpu::gather_blocks([table, &picked], zero_points, &picks, format, shape, run)?;
    floats.cast(scales.element(), run).ok()
}
