//! ONNX Runtime's quantised operators. Most `QLinear…` ones are missing here, because their rules
//! compose them.

use crate::ops::prelude::*;

/// The first `len` codes of each row of bytes, as floats. A byte's lowest bits come first.
pub(crate) fn unpacked_codes(format: BitBlocks, bytes: Value, len: usize) -> Result<Value> {
    bytes.expect_element(Element::U8)?;
    let (last, mask) = (bytes.axis(-1)?, (1 << format.bits) - 1);
    let shape = resized(bytes.shape(), last, bytes.shape()[last] * format.per_byte());
    let codes = (0..256)
        .flat_map(|byte: i64| (0..8).step_by(format.bits).map(move |shift| byte >> shift & mask));
    let table = bytes.new_tensor(Element::F32, &[256, format.per_byte()], Vec::from_iter(codes))?;
    table.select_in_range(0, bytes.cast(Element::I32)?)?.reshape(&shape)?.narrow(last, 0, len)
}

/// The parts of a matrix of codes as one value, on which the forms that are made from all of them
/// can hang. `groups` names each row's block.
pub fn n_bits_weights(call: NBitsWeights<Value>) -> Result<Value> {
    let NBitsWeights { packed, scales, zero_points, groups } = call;
    let device = packed.device().clone();
    let [zero_points, groups] =
        [zero_points, groups].map(|part| part.unwrap_or_else(|| Value::absent(&device)));
    Ok(Value::from_sequence(vec![packed, scales, zero_points, groups], &device))
}

pub fn mat_mul_n_bits(call: MatMulNBits<Value>) -> Result<Value> {
    let MatMulNBits { a, weights, bias, options, epilogue } = call;
    if a.is_narrow_float() && !a.has_native_halves() {
        let element = a.element();
        let wide =
            MatMulNBits { a: a.widened()?, weights, bias, options, epilogue: Epilogue::NONE };
        return finish(epilogue, mat_mul_n_bits(wide)?.cast(element)?);
    }
    let bias = column_bias(bias, options.n)?.map(|bias| bias.cast(a.element())).transpose()?;
    let mut epilogue = epilogue.after(bias);
    if let Some(y) = fused::mat_mul_n_bits(&a, &weights, options, &mut epilogue) {
        return finish(epilogue, y);
    }
    // An expert that gets no tokens must not be left with its weights expanded.
    let matrix = match a.count() {
        0 => a.full(&[options.k, options.n], 0.0)?,
        _ => weights
            .cached(Variant::Expanded, || dequantize_n_bits(&weights, options))?
            .cast(a.element())?,
    };
    mat_mul(MatMul { a, b: matrix, epilogue })
}

/// The matrix in `f32`.
fn dequantize_n_bits(weights: &Value, NBits { format, k, n, .. }: NBits) -> Result<Value> {
    let [packed, scales, zero_points, groups] =
        unpack(weights.as_sequence().unwrap_or_default().to_vec())?;
    let [zero_points, groups] =
        [zero_points, groups].map(|part| (!part.is_absent()).then_some(part));
    let (blocks, per_byte) = (k.div_ceil(format.block_size), format.per_byte());
    if packed.count() == 0 {
        // That is how a model leaves a projection out.
        return packed.new_tensor(Element::F32, &[], vec![0.0])?.expand(&[k, n]);
    }
    let codes = unpacked_codes(
        format,
        packed.reshape(&[n, blocks, format.block_size / per_byte])?,
        format.block_size,
    )?;
    let scales = scales.reshape(&[n, blocks])?.cast(Element::F32)?;
    let zero_points = match zero_points {
        Some(floats) if floats.element().is_float() => {
            floats.reshape(&[n, blocks])?.cast(Element::F32)?
        }
        Some(bytes) => {
            unpacked_codes(format, bytes.reshape(&[n, blocks.div_ceil(per_byte)])?, blocks)?
        }
        None => scales.full(&[n, blocks], format.middle())?,
    };
    let rows = |blocked: Value| blocked.reshape(&[n, blocks * format.block_size])?.narrow(1, 0, k);
    let transposed = match groups {
        Some(groups) => {
            let spread = |parameter: Value| {
                gather(Gather {
                    x: parameter,
                    indices: groups.clone().along(0, 1)?.narrow(0, 0, k)?,
                    axis: 1,
                })
            };
            rows(codes)?.sub(spread(zero_points)?)?.mul(spread(scales)?)?
        }
        None => {
            let centred = codes.sub(zero_points.reshape(&[n, blocks, 1])?)?;
            rows(centred.mul(scales.reshape(&[n, blocks, 1])?)?)?
        }
    };
    transposed.swap_axes(0, 1)
}

/// The floats of bitsandbytes' codes, in blocks over the flat matrix of `n` rows and `k` columns. A
/// byte's highest bits come first.
pub fn bnb4_weights(call: Bnb4Weights<Value>) -> Result<Value> {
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
    let (packed, scales) =
        (packed.reshape(&[count.div_ceil(2)])?, scales.reshape(&[count.div_ceil(block_size)])?);
    let number = |code: usize| match code {
        _ if is_normal => NF4[code].into(),
        ..8 => FP4[code] / 12.0,
        _ => -FP4[code - 8] / 12.0,
    };
    let pairs = Vec::from_iter((0..256).flat_map(|byte| [number(byte >> 4), number(byte & 15)]));
    let table = scales.new_tensor(scales.element(), &[256, 2], pairs)?;
    let flat = packed.in_pieces(0, [packed.count(), 2], &|bytes| {
        let codes = 2 * bytes.start..count.min(2 * bytes.end);
        let numbers =
            table.clone().select_in_range(0, packed.part(0, bytes)?.cast(Element::I32)?)?;
        let factors =
            scales.clone().take(0, &Vec::from_iter(codes.clone().map(|at| at / block_size)))?;
        numbers.along(0, 1)?.narrow(0, 0, codes.len())?.mul(factors)
    })?;
    let matrix = flat.reshape(&[n, k])?;
    if transposes { matrix.swap_axes(0, 1) } else { Ok(matrix) }
}

/// A number to add to each column of a product.
fn column_bias(bias: Option<Value>, columns: usize) -> Result<Option<Value>> {
    bias.map(|bias| bias.reshape(&[columns])?.widened()).transpose()
}

/// Dequantises only the slices that it takes. An index that is out of range gives zeros.
pub fn gather_block_quantized(call: GatherBlockQuantized<Value>) -> Result<Value> {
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
        && let Some(y) =
            fused::gather_blocks(parts, zero_points.as_ref(), &indices, format, &output)
    {
        return Ok(y);
    }
    let indices = indices.along(0, 1)?;
    let indices = indices.clone().less(0.0)?.choose(indices.clone().add(size)?, indices)?;
    let is_outside = indices.is_outside(0.0, size - 1.0)?;
    let indices = is_outside.clone().choose(0.0, indices)?;
    // Along the blocks, each slice that is taken has a scale to itself.
    let (block_indices, block_size) = if axis == blocked {
        (indices.clone().div(block_size as f64)?, 1)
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
        parameter.expand(&expected)?.select(axis, block_indices.clone())
    };

    let (mut codes, scales) = (data.select(axis, indices)?, take(scales, blocks)?);
    let mut zero_points =
        zero_points.map(|zero_points| take(zero_points, blocks.div_ceil(per_byte))).transpose()?;
    if is_packed {
        codes = unpacked_codes(format, codes, len)?;
        zero_points = Some(zero_points.map_or_else(
            || codes.scalar(format.middle()),
            |bytes| unpacked_codes(format, bytes, blocks),
        )?);
    }
    let x = Quantized { codes, scale: scales, zero_point: zero_points };
    let granularity = Granularity { axis: call.quantize_axis, block_size };
    let y = dequantize_linear(DequantizeLinear { x, granularity, to: None })?;
    is_outside.along(axis, shape.len())?.choose(0.0, y)?.reshape(&output)
}

fn centred_operands(a: Quantized<Value>, b: Quantized<Value>) -> MatMulInteger<Value> {
    MatMulInteger { a: a.codes, b: b.codes, a_zero: a.zero_point, b_zero: b.zero_point }
}

/// As in ONNX Runtime, both scales broadcast against the product.
pub fn mat_mul_integer_to_float(call: MatMulIntegerToFloat<Value>) -> Result<Value> {
    let MatMulIntegerToFloat { a, b, bias } = call;
    let epilogue = Epilogue::NONE.after(column_bias(bias, b.codes.shape()[b.codes.axis(-1)?])?);
    let (element, scale) =
        (a.scale.element(), a.scale.clone().widened()?.mul(b.scale.clone().widened()?)?);
    let scale = if scale.count() == 1 { lone_scale(scale)? } else { scale };
    let product = centred_operands(a, b);
    scaled_mat_mul_integer(ScaledMatMulInteger { product, scale, epilogue })?.cast(element)
}

pub fn dynamic_quantize_mat_mul(call: DynamicQuantizeMatMul<Value>) -> Result<Value> {
    let [codes, scale, zero_point] = unpack(dynamic_quantize_linear(call.a)?)?;
    let a = Quantized { codes, scale, zero_point: Some(zero_point) };
    mat_mul_integer_to_float(MatMulIntegerToFloat { a, b: call.b, bias: call.bias })
}

/// `c` counts in steps of the product's scale. Without a scale and a zero point, the result stays
/// in floats.
pub fn q_gemm(QGemm { a, b, c, alpha, scale, zero_point }: QGemm<Value>) -> Result<Value> {
    let shape = [a.codes.dims::<2>()?[0], b.codes.dims::<2>()?[1]];
    let factor = product_scale(&a, &b)?.mul(alpha)?;
    let sums = mat_mul_integer(centred_operands(a, b))?;
    let sums =
        c.into_iter().try_fold(sums, |sums, c| sums.add(c.expand(&shape)?))?.cast(Element::F32)?;
    match scale.zip(zero_point) {
        Some((scale, zero_point)) => {
            quantize_steps(sums.mul(factor.div(lone_scale(scale)?)?)?, zero_point)
        }
        None => sums.mul(factor),
    }
}
