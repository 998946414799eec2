//! ONNX Runtime's quantised operators. Most `QLinear…` ones are missing here, because their rules
//! compose them.

use crate::ops::prelude::*;

/// The variant of the parts of a MatMulNBits that is their matrix of `f32`.
#[derive(Clone, PartialEq)]
struct Expanded;

/// The first `len` codes of each row of bytes, as floats. A byte's lowest bits come first.
pub(crate) fn unpacked_codes(
    format: BitBlocks,
    bytes: Value,
    len: usize,
    run: &Run,
) -> Result<Value> {
    bytes.expect_element(Element::U8)?;
    let (last, mask) = (bytes.axis(-1)?, (1 << format.bits) - 1);
    let shape = resized(bytes.shape(), last, bytes.shape()[last] * format.per_byte());
    let codes = (0..256)
        .flat_map(|byte: i64| (0..8).step_by(format.bits).map(move |shift| byte >> shift & mask));
    let table =
        bytes.new_tensor(Element::F32, &[256, format.per_byte()], Vec::from_iter(codes), run)?;
    table
        .select_in_range(0, bytes.cast(Element::I32, run)?, run)?
        .reshape(&shape, run)?
        .narrow(last, 0, len, run)
}

/// The parts of a matrix of codes as one value, on which the forms that are made from all of them
/// can hang. `groups` names each row's block.
pub fn n_bits_weights(call: NBitsWeights<Value>, _: &Run) -> Result<Value> {
    let NBitsWeights { packed, scales, zero_points, groups } = call;
    let device = packed.device().clone();
    let [zero_points, groups] =
        [zero_points, groups].map(|part| part.unwrap_or_else(|| Value::absent(&device)));
    Ok(Value::from_sequence(vec![packed, scales, zero_points, groups], &device))
}

/// [`n_bits_weights`] for the operands of a DequantizeLinear, whose blocks run down the columns.
pub fn blocks_by_column(call: BlocksByColumn<Value>, run: &Run) -> Result<Value> {
    let BlocksByColumn {
        x: Quantized { codes, scale, zero_point },
        options: NBits { format, k, n, .. },
    } = call;
    let is_signed = matches!(codes.element(), Element::I4 | Element::I8);
    let offset = if is_signed { format.middle() } else { 0.0 };
    let zero_points = match zero_point {
        Some(codes) => Some(codes.cast(Element::F32, run)?.add(offset, run)?.swap_axes(0, 1, run)?),
        None if is_signed => None,
        None => Some(scale.full(&[n, k / format.block_size], 0.0, run)?),
    };
    let per_byte = format.per_byte();
    let packed = codes.deferred(Element::U8, &[n, k / per_byte], run, move |codes, run| {
        let bytes = codes.in_pieces(0, [k / per_byte, 4 * n], run, &|rows| {
            let own = codes.part(0, rows.start * per_byte..rows.end * per_byte, run)?;
            let digits = own
                .cast(Element::I16, run)?
                .add(offset, run)?
                .reshape(&[rows.len(), per_byte, n], run)?;
            let mut bytes = digits.part(1, 0..1, run)?;
            if per_byte == 2 {
                bytes = digits.part(1, 1..2, run)?.mul(16.0, run)?.add(bytes, run)?;
            }
            bytes.cast(Element::U8, run)?.reshape(&[rows.len(), n], run)
        })?;
        bytes.swap_axes(0, 1, run)
    })?;
    n_bits_weights(
        NBitsWeights { packed, scales: scale.swap_axes(0, 1, run)?, zero_points, groups: None },
        run,
    )
}

pub fn mat_mul_n_bits(call: MatMulNBits<Value>, run: &Run) -> Result<Value> {
    let MatMulNBits { a, weights, bias, options, epilogue } = call;
    if a.product_element() != a.element() {
        let element = a.element();
        let wide =
            MatMulNBits { a: a.widened(run)?, weights, bias, options, epilogue: Epilogue::NONE };
        return finish(epilogue, mat_mul_n_bits(wide, run)?.cast(element, run)?, run);
    }
    let bias =
        column_bias(bias, options.n, run)?.map(|bias| bias.cast(a.element(), run)).transpose()?;
    let mut epilogue = epilogue.after(bias);
    if let Some(y) = offer!(fused::mat_mul_n_bits(&a, &weights, options, &mut epilogue), run) {
        return finish(epilogue, y, run);
    }
    // An expert that gets no tokens must not be left with its weights expanded.
    let matrix = match a.count() {
        0 => a.full(&[options.k, options.n], 0.0, run)?,
        _ => weights
            .variant(Expanded, run, |run| dequantize_n_bits(&weights, options, run))?
            .cast(a.element(), run)?,
    };
    mat_mul(MatMul { a, b: matrix, epilogue }, run)
}

/// The matrix in `f32`.
fn dequantize_n_bits(
    weights: &Value,
    NBits { format, k, n, .. }: NBits,
    run: &Run,
) -> Result<Value> {
    let [packed, scales, zero_points, groups] =
        unpack(weights.as_sequence().unwrap_or_default().to_vec())?;
    let [zero_points, groups] =
        [zero_points, groups].map(|part| (!part.is_absent()).then_some(part));
    let (blocks, per_byte) = (k.div_ceil(format.block_size), format.per_byte());
    if packed.count() == 0 {
        // That is how a model leaves a projection out.
        return packed.new_tensor(Element::F32, &[], vec![0.0], run)?.expand(&[k, n], run);
    }
    let codes = unpacked_codes(
        format,
        packed.reshape(&[n, blocks, format.block_size / per_byte], run)?,
        format.block_size,
        run,
    )?;
    let scales = scales.reshape(&[n, blocks], run)?.cast(Element::F32, run)?;
    let zero_points = match zero_points {
        Some(floats) if floats.element().is_float() => {
            floats.reshape(&[n, blocks], run)?.cast(Element::F32, run)?
        }
        Some(bytes) => unpacked_codes(
            format,
            bytes.reshape(&[n, blocks.div_ceil(per_byte)], run)?,
            blocks,
            run,
        )?,
        None => scales.full(&[n, blocks], format.middle(), run)?,
    };
    let rows = |blocked: Value| {
        blocked.reshape(&[n, blocks * format.block_size], run)?.narrow(1, 0, k, run)
    };
    let transposed = match groups {
        Some(groups) => {
            let spread = |parameter: Value| {
                gather(
                    Gather {
                        x: parameter,
                        indices: groups.clone().along(0, 1, run)?.narrow(0, 0, k, run)?,
                        axis: 1,
                    },
                    run,
                )
            };
            rows(codes)?.sub(spread(zero_points)?, run)?.mul(spread(scales)?, run)?
        }
        None => {
            let centred = codes.sub(zero_points.reshape(&[n, blocks, 1], run)?, run)?;
            rows(centred.mul(scales.reshape(&[n, blocks, 1], run)?, run)?)?
        }
    };
    transposed.swap_axes(0, 1, run)
}

/// The floats of bitsandbytes' codes, in blocks over the flat matrix of `n` rows and `k` columns. A
/// byte's highest bits come first.
pub fn bnb4_weights(call: Bnb4Weights<Value>, run: &Run) -> Result<Value> {
    /// In twelfths. The highest bit is the sign.
    const FP4: [f64; 8] = [0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0];
    /// Quantiles of the normal distribution.
    const NF4: [f32; 16] = [
        -1.0,
        -0.696_192_8,
        -0.525_073_05,
        -0.394_917_5,
        -0.284_441_38,
        -0.184_773_43,
        -0.091_050_036,
        0.0,
        0.079_580_3,
        0.160_930_2,
        0.246_112_3,
        0.337_915_24,
        0.440_709_83,
        0.562_617,
        0.722_956_84,
        1.0,
    ];
    let Bnb4Weights { packed, scales, k, n, block_size, is_normal, transposes } = call;
    packed.expect_element(Element::U8)?;
    let count = checked_count(&[n, k])?;
    let (packed, scales) = (
        packed.reshape(&[count.div_ceil(2)], run)?,
        scales.reshape(&[count.div_ceil(block_size)], run)?,
    );
    let number = |code: usize| match code {
        _ if is_normal => NF4[code].into(),
        ..8 => FP4[code] / 12.0,
        _ => -FP4[code - 8] / 12.0,
    };
    let pairs = Vec::from_iter((0..256).flat_map(|byte| [number(byte >> 4), number(byte & 15)]));
    let table = scales.new_tensor(scales.element(), &[256, 2], pairs, run)?;
    let flat = packed.in_pieces(0, [packed.count(), 2], run, &|bytes| {
        let codes = 2 * bytes.start..count.min(2 * bytes.end);
        let numbers = table.clone().select_in_range(
            0,
            packed.part(0, bytes, run)?.cast(Element::I32, run)?,
            run,
        )?;
        let factors = scales.clone().take(
            0,
            &Vec::from_iter(codes.clone().map(|at| at / block_size)),
            run,
        )?;
        numbers.along(0, 1, run)?.narrow(0, 0, codes.len(), run)?.mul(factors, run)
    })?;
    let matrix = flat.reshape(&[n, k], run)?;
    if transposes { matrix.swap_axes(0, 1, run) } else { Ok(matrix) }
}

/// A number to add to each column of a product.
fn column_bias(bias: Option<Value>, columns: usize, run: &Run) -> Result<Option<Value>> {
    bias.map(|bias| bias.reshape(&[columns], run)?.widened(run)).transpose()
}

/// Dequantises only the slices that it takes. An index that is out of range gives zeros.
pub fn gather_block_quantized(call: GatherBlockQuantized<Value>, run: &Run) -> Result<Value> {
    let GatherBlockQuantized { data, indices, scales, zero_points, format, .. } = call;
    let (axis, blocked, is_packed) = (
        data.axis(call.gather_axis)?,
        data.axis(call.quantize_axis)?,
        data.element() == Element::U8,
    );
    let fits = !is_packed || blocked == data.rank() - 1 && axis != blocked;
    ensure!(fits, "bytes must be quantised along their last axis, and gathered along another");
    let per_byte = if is_packed { format.per_byte() } else { 1 };
    let shape = resized(data.shape(), blocked, data.shape()[blocked] * per_byte);
    let (size, len) = (shape[axis] as f64, shape[blocked]);
    let block_size = if format.block_size == 0 { len } else { format.block_size.min(len) }.max(1);
    let blocks = len.div_ceil(block_size);

    let output = [&shape[..axis], indices.shape(), &shape[axis + 1..]].concat();
    let (parts, format) = ([&data, &scales], BitBlocks { block_size, ..format });
    if (axis, blocked) == (0, 1)
        && let Some(y) = offer!(
            fused::gather_blocks(parts, zero_points.as_ref(), &indices, format, &output),
            run
        )
    {
        return Ok(y);
    }
    let indices = indices.along(0, 1, run)?;
    let indices =
        indices.clone().less(0.0, run)?.choose(indices.clone().add(size, run)?, indices, run)?;
    let is_outside = indices.is_outside(0.0, size - 1.0, run)?;
    let indices = is_outside.clone().choose(0.0, indices, run)?;
    // Along the blocks, each slice that is taken has a scale to itself.
    let (block_indices, block_size) = if axis == blocked {
        (indices.clone().div(block_size as f64, run)?, 1)
    } else {
        (indices.clone(), block_size)
    };
    let take = |parameter: Value, len| {
        let expected = resized(&shape, blocked, len);
        let fits = parameter.rank() == shape.len() && parameter.shape()[blocked] == len;
        ensure!(
            fits,
            "expected scales or zero points of shape {expected:?}, found {:?}",
            parameter.shape()
        );
        parameter.expand(&expected, run)?.select(axis, block_indices.clone(), run)
    };

    let (mut codes, scales) = (data.select(axis, indices, run)?, take(scales, blocks)?);
    let mut zero_points =
        zero_points.map(|zero_points| take(zero_points, blocks.div_ceil(per_byte))).transpose()?;
    if is_packed {
        codes = unpacked_codes(format, codes, len, run)?;
        zero_points = Some(zero_points.map_or_else(
            || codes.scalar(format.middle(), run),
            |bytes| unpacked_codes(format, bytes, blocks, run),
        )?);
    }
    let x = Quantized { codes, scale: scales, zero_point: zero_points };
    let granularity = Granularity { axis: call.quantize_axis, block_size };
    let y = dequantize_linear(DequantizeLinear { x, granularity, to: None }, run)?;
    is_outside.along(axis, shape.len(), run)?.choose(0.0, y, run)?.reshape(&output, run)
}

fn centred_operands(a: Quantized<Value>, b: Quantized<Value>) -> MatMulInteger<Value> {
    MatMulInteger { a: a.codes, b: b.codes, a_zero: a.zero_point, b_zero: b.zero_point }
}

/// As in ONNX Runtime, both scales broadcast against the product.
pub fn mat_mul_integer_to_float(call: MatMulIntegerToFloat<Value>, run: &Run) -> Result<Value> {
    let MatMulIntegerToFloat { a, b, bias } = call;
    let epilogue =
        Epilogue::NONE.after(column_bias(bias, b.codes.shape()[b.codes.axis(-1)?], run)?);
    let (element, scale) =
        (a.scale.element(), a.scale.clone().widened(run)?.mul(b.scale.clone().widened(run)?, run)?);
    let scale = if scale.count() == 1 { lone_scale(scale, run)? } else { scale };
    let product = centred_operands(a, b);
    scaled_mat_mul_integer(ScaledMatMulInteger { product, scale, epilogue }, run)?
        .cast(element, run)
}

pub fn dynamic_quantize_mat_mul(call: DynamicQuantizeMatMul<Value>, run: &Run) -> Result<Value> {
    let [codes, scale, zero_point] = unpack(dynamic_quantize_linear(call.a, run)?)?;
    let a = Quantized { codes, scale, zero_point: Some(zero_point) };
    mat_mul_integer_to_float(MatMulIntegerToFloat { a, b: call.b, bias: call.bias }, run)
}

/// `c` counts in steps of the product's scale. Without a scale and a zero point, the result stays
/// in floats.
pub fn q_gemm(
    QGemm { a, b, c, alpha, scale, zero_point }: QGemm<Value>,
    run: &Run,
) -> Result<Value> {
    let shape = [a.codes.dims::<2>()?[0], b.codes.dims::<2>()?[1]];
    let factor = product_scale(&a, &b, run)?.mul(alpha, run)?;
    let sums = mat_mul_integer(centred_operands(a, b), run)?;
    let sums = c
        .into_iter()
        .try_fold(sums, |sums, c| sums.add(c.expand(&shape, run)?, run))?
        .cast(Element::F32, run)?;
    match scale.zip(zero_point) {
        Some((scale, zero_point)) => quantize_steps(
            sums.mul(factor.div(lone_scale(scale, run)?, run)?, run)?,
            zero_point,
            run,
        ),
        None => sums.mul(factor, run),
    }
}
