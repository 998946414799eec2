//! Work that a kernel may do in one go, where an operator's definition takes several primitives.
//!
//! An operator calls these through [`offer!`]. One that gets an epilogue takes out of it what has been
//! done, and its caller does the rest.

use burn::backend::DispatchTensor;
use onnx_model_ops::{BitBlocks, Epilogue, NBits};
use smallvec::SmallVec;

use super::placement::are_on_cpu;
use crate::axes::{Dims, checked_count, resized, wrapped};
// Only the CPU has kernels for these.
pub use crate::cpu::{
    blend, choose, conv, conv_integer, conv_pair, delta_rule, dequantize, dequantized_mean,
    determinants, dynamic_quantize, fill_rows, first_extreme, fold, formula, gather_elements,
    int_abs, int_extreme, int_sign, inverse, inverses, is_infinite, keep_columns, log_softmax,
    mat_mul_integer, max_pool_bytes, pad, pairwise, pool_regions, quantize, quantized_max_pool,
    recur_in_bytes, repeats_along, requantize, round_to_halves, row_distances, scaled_conv_integer,
    scaled_mat_mul_integer, scatter_elements, scatter_rows, squared_distances, sum_runs, sum_votes,
    take_grid, take_slices, unary, weighted_rows,
};
use crate::device::kernels as gpu;
// And only a GPU for these.
pub use crate::device::kernels::{place_rows, rotate_latest, unrounded_product};
use crate::prelude::*;
use crate::run::Run;
use crate::storage::Value;
use crate::storage::is_inference_gpu;
use crate::work::*;
use crate::{cpu, device};

/// `offer!(fused::kernel(operands…), run)` gives the result of that function of this module, or `None` if it
/// declines. The run's trace learns which it was, and why.
macro_rules! offer {
    (fused::$kernel:ident($($operand:expr),* $(,)?), $run:expr $(,)?) => {
        $crate::primitives::fused::noted(
            stringify!($kernel),
            $crate::primitives::fused::$kernel($($operand,)* $run),
            $run,
        )
    };
}
pub(crate) use offer;

#[inline]
pub fn noted<T>(kernel: &'static str, answer: Offer<T>, run: &Run) -> Option<T> {
    run.note(kernel, answer.as_ref().err().map(|declined| declined.0));
    answer.ok()
}

#[inline]
fn is_on_gpu(x: &Value) -> bool {
    is_inference_gpu(x.device())
}

/// The first operand's device decides.
macro_rules! on_either {
    ($($name:ident($x:ident: $first:ty $(, $operand:ident: $type:ty)*);)*) => {$(
        #[inline]
        pub fn $name($x: $first, $($operand: $type,)* run: &Run) -> Offer<Value> {
            match is_on_gpu($x) {
                true => gpu::$name($x, $($operand,)* run),
                false => cpu::$name($x, $($operand,)* run),
            }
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

pub fn attention(operands: [&Value; 3], how: &Attending, run: &Run) -> Offer<Value> {
    if !is_on_gpu(operands[0]) {
        return cpu::attention(operands, how, run);
    }
    let by_burn = || noted("flash_attention", flash_attention(operands, how, run), run);
    gpu::attention(operands, how, run).or_else(|declined| by_burn().ok_or(declined))
}

/// Burn's, which rounds `f32` to halves where it is fast, and has no use for a bias or a scale.
fn flash_attention([q, kt, v]: [&Value; 3], how: &Attending, run: &Run) -> Offer<Value> {
    let is_plain = how.mask.is_none()
        && how.visible.is_none()
        && how.latest.is_none()
        && how.sinks.is_none()
        && how.softcap <= 0.0
        && !how.zeroes_nan;
    require(is_plain, "it has a mask, sinks or a cap")?;
    require(q.has_native_halves(), "the operands are not halves")?;
    let [batch, heads, _, size] = q.dims()?;
    let [_, _, keys, _] = v.dims()?;
    let fits = [kt.element(), v.element()] == [q.element(); 2]
        && kt.shape() == [batch, heads, size, keys]
        && v.shape() == [batch, heads, keys, size]
        && q.count().min(keys) > 0;
    require(fits, MISFIT)?;
    let q = q.clone().mul(how.scale * libm::sqrt(size as f64), run)?;
    let k = kt.clone().swap_axes(2, 3, run)?.into_tensor(run)?;
    let v = v.clone().into_tensor(run)?;
    Ok(q.apply_in_shape(run, |q| device::attention([q, k, v]))?)
}

/// Whether attention on these operands can leave the lengths of its sequences on their device.
pub fn attends_by_device_lengths(operands: [&Value; 3], last_positions: &Value) -> bool {
    gpu::are_floats(operands) && !last_positions.is_cheap_to_read()
}

pub fn average_pool(x: &Value, geometry: &Geometry, count_pads: bool, run: &Run) -> Offer<Value> {
    if are_on_cpu([x]) {
        return cpu::average_pool(x, geometry, count_pads, run);
    }
    require(x.element() == Element::F32 && x.count() > 0, "the operand is empty, or not f32")?;
    let slides = device::burn_slides(geometry).or_decline("Burn has no such window")?;
    Ok(x.clone().apply(&geometry.shape, run, |x| device::average_pool(x, slides, count_pads))?)
}

/// Burn's linear interpolation of images, to a result of `shape`.
pub fn bilinear(x: &Value, shape: &[usize], aligns_corners: bool, run: &Run) -> Offer<Value> {
    require(is_on_gpu(x), "only a GPU has it")?;
    let &[_, _, height, width] = shape else { return Err(Declined("the operand is no image")) };
    require(x.element() == Element::F32 && x.shape()[..2] == shape[..2], MISFIT)?;
    Ok(x.clone().apply(shape, run, |x| device::bilinear(x, [height, width], aligns_corners))?)
}

/// The first `bins` of the spectra of signals `[rows, length, 1 or 2]`, as `f64`.
pub fn fourier(x: &Value, bins: usize, run: &Run) -> Offer<Value> {
    require(are_on_cpu([x]), "only the CPU has it, without gradients")?;
    cpu::fourier(&x.clone().cast(Element::F64, run)?, bins, run)
}

/// `factor` times the product of rows of any number of axes and one matrix.
pub fn mat_mul_by_matrix(
    a: &Value,
    b: &Value,
    transposes_b: bool,
    factor: f64,
    epilogue: &mut Epilogue<Value>,
    run: &Run,
) -> Offer<Value> {
    if is_on_gpu(a) {
        // Burn's product comes next. Its fusion cannot join that with the work for an addend, and while
        // it waits for more of that work it leaves all later operations unfused.
        for addend in &mut epilogue.addends {
            *addend = gpu::behind_barrier(addend, run);
        }
    }
    require(factor == 1.0, "the product has a factor")?;
    cpu::mat_mul_by_matrix(a, b, transposes_b, epilogue, run)
}

pub fn mat_mul_n_bits(
    a: &Value,
    weights: &Value,
    options: NBits,
    epilogue: &mut Epilogue<Value>,
    run: &Run,
) -> Offer<Value> {
    match is_on_gpu(a) {
        true => gpu::mat_mul_n_bits(a, weights, options, run),
        false => cpu::mat_mul_n_bits(a, weights, options, epilogue, run),
    }
}

/// For each walk, the hidden states of all steps as rows, and its last states one below the other.
pub fn recur(
    cell: CellKind,
    walks: &[Walk],
    steps: usize,
    lengths: &[usize],
    run: &Run,
) -> Offer<SmallVec<[[Value; 2]; 2]>> {
    if !is_on_gpu(&walks[0].projected) {
        return cpu::recur(cell, walks, steps, lengths, run);
    }
    require(lengths.iter().all(|&length| length == steps), "the sequences differ in length")?;
    let on_gpu = |walk: &Walk| {
        let all = gpu::recur(cell, walk, steps, run)?;
        let rows = steps * lengths.len();
        let states = all.clone().narrow(0, rows, walk.states.len() * lengths.len(), run)?;
        Ok([all.narrow(0, 0, rows, run)?, states])
    };
    walks.iter().map(on_gpu).collect()
}

/// The indices of the best `k` along the last axis.
pub fn top_k(x: &Value, k: usize, largest: bool, run: &Run) -> Offer<Value> {
    match is_on_gpu(x) {
        true => Ok(gpu::top_k(x, k, largest, run)?.cast(Element::I64, run)?),
        false => cpu::top_k(x, k, largest, run),
    }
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
) -> Offer<Value> {
    if is_on_gpu(table) {
        return gpu::gather_blocks([table, scales], zero_points, indices, format, shape, run);
    }
    require(are_on_cpu([table]), "the table is on another device, or needs a gradient")?;
    let [rows, _] = table.dims()?;
    require(scales.dims::<2>()?[0] == rows && checked_count(shape)? > 0, MISFIT)?;
    let picks = indices.ints(run)?.into_iter().map(|index| wrapped(index, rows));
    let picks = picks.collect::<Option<Vec<_>>>().or_decline("an index is out of range")?;
    let picked = scales.clone().take(0, &picks, run)?.widened(run)?;
    let floats = cpu::gather_blocks([table, &picked], zero_points, &picks, format, shape, run)?;
    Ok(floats.cast(scales.element(), run)?)
}

/// Replaces the element along `axis` that each of ONNX's `indices` names by its update, or `adds` that.
/// The indices stay on their GPU.
pub fn scatter_elements_on_gpu(
    x: &mut Value,
    indices: &Value,
    updates: &Value,
    axis: usize,
    adds: bool,
    run: &Run,
) -> Offer<Value> {
    require_gpu_scatter(x, indices)?;
    let size = x.shape()[axis];
    require(
        resized(indices.shape(), axis, size)[..] == *x.shape(),
        "the indices cover only some lanes",
    )?;
    let indices = indices.clone().counted_from_front(size, run)?.into_tensor(run)?;
    let updates = updates.clone().widened(run)?.into_tensor(run)?;
    let shape = Dims::from_slice(x.shape());
    written_in_place(x, &shape, run, |x| device::scatter([x, indices, updates], axis, adds))
}

/// The same for the rows at `targets`, which are in range, of the matrix that has the first `axes` of `x`
/// down and the others across.
pub fn scatter_rows_on_gpu(
    x: &mut Value,
    axes: usize,
    targets: &Value,
    updates: &Value,
    adds: bool,
    run: &Run,
) -> Offer<Value> {
    require_gpu_scatter(x, targets)?;
    require(updates.element() == x.element(), MISFIT)?;
    let width: usize = x.shape()[axes..].iter().product();
    let updates =
        updates.clone().widened(run)?.reshape(&[targets.count(), width], run)?.into_tensor(run)?;
    let targets = targets.clone().reshape(&[targets.count()], run)?.into_tensor(run)?;
    let rows = [x.count() / width, width];
    written_in_place(x, &rows, run, |x| device::update([x, targets, updates], 0, adds))
}

/// Gives up `x` before `write` gets it in `shape`, so that Burn can reuse its buffer.
fn written_in_place(
    x: &mut Value,
    shape: &[usize],
    run: &Run,
    write: impl FnOnce(DispatchTensor) -> DispatchTensor,
) -> Offer<Value> {
    let element = x.element();
    let own_shape = Dims::from_slice(x.shape());
    let target = x.clone().widened(run)?.reshape(shape, run)?.loaded(run)?;
    *x = Value::absent(target.device());
    Ok(target.apply(shape, run, write)?.reshape(&own_shape, run)?.cast(element, run)?)
}

/// A GPU's threads take the updates of a lane in their order, so the last of equal indices wins.
fn require_gpu_scatter(x: &Value, indices: &Value) -> Offer<()> {
    require(is_on_gpu(x) && !indices.is_cheap_to_read(), "the host has the indices")?;
    let is_held_exactly = !x.is_too_wide() && x.element().widened().bits() >= 32;
    require(is_held_exactly && x.count() > 0, "the operand is empty, or the device lacks its type")
}
