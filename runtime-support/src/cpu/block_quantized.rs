//! Weights of a few bits, of which each block shares a scale. They are never expanded as a whole.

use alloc::sync::Arc;

use onnx_model_kernels::{BlockMatrix, PackedBlockMatrix, Precision};
use onnx_model_ops::{BitBlocks, Epilogue, NBits};

use super::linear::multiply_rows;
use super::packing::{free_file_bytes, pack_from};
use super::prelude::*;
use super::view::lasting_bytes;

/// `weights` is a sequence of the codes, the scales, the zero points and the groups. They stay
/// packed for as long as it lives.
pub fn mat_mul_n_bits(
    a: &Value,
    weights: &Value,
    options: NBits,
    epilogue: &mut Epilogue<Value>,
    run: &Run,
) -> Offer<Value> {
    let left = View::floats(a, run)?;
    let packed =
        weights.prepared(run, |run| Ok(pack(weights, options, run)))?.as_ref().map_err(|&it| it)?;
    let precision = if options.may_round { Precision::Bytes } else { Precision::Floats };
    multiply_rows(a, &left, [options.k, options.n], epilogue, run, |left, epilogue, out| {
        kernels::matmul_blocks(left, packed, precision, epilogue, out, run.kernels());
    })
}

fn pack(weights: &Value, options: NBits, run: &Run) -> Offer<Arc<PackedBlockMatrix>> {
    let NBits { format: BitBlocks { bits, block_size }, k, n, .. } = options;
    let Some([codes, scales, zero_points, groups]) = weights.as_sequence() else {
        return Err(Declined(MISFIT));
    };
    let blocks = k.div_ceil(block_size);
    let count = checked_count(&[n, blocks])?;
    let fits = codes.element() == Element::U8
        && Some(codes.count()) == count.checked_mul(block_size / 8 * bits);
    let is_held_as_f32 =
        |part: &Value| part.element().widened() == Element::F32 && part.count() == count;
    require(fits && is_held_as_f32(scales), MISFIT)?;
    require(groups.is_absent(), "the rows of a block are not neighbours")?;
    let zero_points = if zero_points.is_absent() {
        None
    } else if zero_points.element() == Element::U8 {
        let row = blocks.next_multiple_of(8 / bits);
        let codes = Codes::of(zero_points, bits, run)?;
        require(codes.count == n * row, MISFIT)?;
        let indices = (0..n).flat_map(|column| column * row..column * row + blocks);
        Some(Vec::from_iter(indices.map(|index| codes.at(index))))
    } else {
        require(is_held_as_f32(zero_points), MISFIT)?;
        Some(Dense::of(zero_points, run)?.data().to_vec())
    };
    let pack = |codes: View, scales: View, run: &Run| {
        let codes = codes.row_major(run)?;
        let scales = scales.row_major(run)?;
        let matrix = BlockMatrix {
            rows: k,
            cols: n,
            bits,
            block_size,
            codes: codes.bytes(),
            scales: scales.bytes(),
            zero_points: zero_points.as_deref(),
        };
        Ok(Arc::new(PackedBlockMatrix::new(matrix, run.kernels())))
    };
    let packed = pack_from(codes, run, |codes, run| {
        pack_from(scales, run, |scales, run| pack(codes, scales, run))
    })?;
    let [for_codes, for_scales] = [packed.clone(), packed.clone()];
    let by_column = |part: &Value| {
        Some(part.reshaped_handle(&[n, part.count().checked_div(n)?]))
            .filter(|_| matches!(part.storage(), Storage::File(_)))
    };
    if let Some(codes) = by_column(codes) {
        free_file_bytes(&codes, 0, move |column, out| for_codes.unpack_codes(column, out));
    }
    if let Some(scales) = by_column(scales) {
        free_file_bytes(&scales, 0, move |column, out| for_scales.unpack_scales(column, out));
    }
    Ok(packed)
}

/// The rows at `picks` of a table whose blocks run along its rows, read from the model file.
/// `scales` are those of the picked rows, and `shape` is that of the result.
pub fn gather_blocks(
    [table, scales]: [&Value; 2],
    zero_points: Option<&Value>,
    picks: &[usize],
    format: BitBlocks,
    shape: &[usize],
    run: &Run,
) -> Offer<Value> {
    let BitBlocks { bits, block_size } = format;
    let [rows, _] = table.dims()?;
    let &width = shape.last().or_decline(MISFIT)?;
    let codes = Codes::of(table, bits, run)?;
    let blocks = width.div_ceil(block_size);
    let is_packed = table.element() == Element::U8;
    let zero_row = if is_packed { blocks.next_multiple_of(8 / bits) } else { blocks };
    let zero_codes = |given| {
        let codes = Codes::of(given, bits, run)?;
        let fits = given.element() == table.element()
            && matches!(*given.shape(), [height, _] if height == rows);
        require(fits && codes.count == rows * zero_row, MISFIT).map(|()| codes)
    };
    let zero_points = zero_points.map(zero_codes).transpose()?;
    require(scales.shape() == [picks.len(), blocks], MISFIT)?;
    let scales = Dense::floats(scales, run)?;

    let mut out = Buffer::for_floats(shape, run)?;
    let default = if is_packed { format.middle() as f32 } else { 0.0 };
    fill_rows(out.as_mut::<f32>(), width, 4 * width, run, &|results, out| {
        for (result, out) in results.zip(out.chunks_mut(width)) {
            let row = picks[result];
            let scales = &scales.data()[result * blocks..];
            for (block, (out, scale)) in out.chunks_mut(block_size).zip(scales).enumerate() {
                let zero_point =
                    zero_points.as_ref().map_or(default, |all| all.at(row * zero_row + block));
                codes.decode(row * width + block * block_size, out, |code| {
                    (code - zero_point) * scale
                });
            }
        }
    });
    Ok(out.into_dense(table, Element::F32, shape))
}

/// Integers that share bytes, the lowest bits first.
struct Codes<'a> {
    bytes: Dense<'a>,
    count: usize,
    bits: usize,
    /// The sign bit, or zero.
    sign: u8,
}

impl<'a> Codes<'a> {
    /// From bytes that hold codes of `bits`, or from a weight of 4-bit integers that is still in
    /// the file.
    fn of(value: &'a Value, bits: usize, run: &Run) -> Offer<Self> {
        match (value.element(), value.storage()) {
            (Element::U8, _) => {
                let bytes = View::unaligned(value, run)?.row_major(run)?;
                Ok(Self { bytes, count: value.count() * (8 / bits), bits, sign: 0 })
            }
            (element @ (Element::I4 | Element::U4), Storage::File(file)) if value.is_unloaded() => {
                let sign = if element == Element::I4 { 8 } else { 0 };
                let bytes = Dense::Borrowed(lasting_bytes(
                    value,
                    file.raw_bytes().or_decline(MISFIT)?,
                    run,
                )?);
                Ok(Self { bytes, count: value.count(), bits: 4, sign })
            }
            _ => Err(Declined("the codes are neither bytes nor 4-bit integers in the model file")),
        }
    }

    fn number(&self, bits: u8) -> f32 {
        f32::from(bits & u8::MAX >> (8 - self.bits) ^ self.sign) - f32::from(self.sign)
    }

    fn at(&self, index: usize) -> f32 {
        let bit = index as u64 * self.bits as u64;
        self.number(self.bytes.bytes()[(bit / 8) as usize] >> (bit % 8))
    }

    /// Fills `out` with the `meaning` of each code from `start` on.
    fn decode(&self, start: usize, out: &mut [f32], meaning: impl Fn(f32) -> f32) {
        if self.bits == 4
            && start.is_multiple_of(2)
            && let (pairs, []) = out.as_chunks_mut()
        {
            for (pair, &byte) in pairs.iter_mut().zip(&self.bytes.bytes()[start / 2..]) {
                *pair = [byte, byte >> 4].map(|bits| meaning(self.number(bits)));
            }
        } else {
            (start..).zip(out).for_each(|(index, out)| *out = meaning(self.at(index)));
        }
    }
}
