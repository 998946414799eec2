//! ONNX Runtime's quantised operators. A `QLinear…` one is the float operator between dequantising
//! and quantising.

use super::linear::product;
use super::prelude::*;
use super::quantize::{dequantize_linear, quantize_linear, quantized};
use super::slicing::any_sizes;
use super::window;

pub const RULES: &[Rule] = &[
    rule(Onnx::MsDequantizeLinear, 1, dequantize_linear),
    rule(Onnx::MsDynamicQuantizeMatMul, 1, dynamic_quantize_mat_mul),
    rule(Onnx::MsGatherBlockQuantized, 1, gather_block_quantized)
        .limits("`u8` data must be quantised along its last axis."),
    rule(Onnx::MsMatMulBnb4, 1, mat_mul_bnb4).limits("The weights are expanded to f32."),
    rule(Onnx::MsMatMulIntegerToFloat, 1, mat_mul_integer_to_float),
    rule(Onnx::MsMatMulNBits, 1, mat_mul_n_bits).limits(
        "On other devices than Flex, under autodiff and with `g_idx`, the weights are expanded to \
         f32. No `weight_prepacked`. With `g_idx`, packed zero points count, as in the quantiser that \
         wrote them; ONNX Runtime takes 8 for all.",
    ),
    rule(Onnx::MsQGemm, 1, q_gemm).limits("Takes both `y_scale` and `y_zero_point`, or neither."),
    rule(Onnx::MsQLinearAdd, 1, |node| q_linear_binary(node, Call::Add)),
    rule(Onnx::MsQLinearAveragePool, 1, q_linear_average_pool),
    rule(Onnx::MsQLinearConcat, 1, q_linear_concat),
    rule(Onnx::MsQLinearGlobalAveragePool, 1, q_linear_global_average_pool),
    rule(Onnx::MsQLinearLeakyRelu, 1, q_linear_leaky_relu),
    rule(Onnx::MsQLinearMul, 1, |node| q_linear_binary(node, Call::Mul)),
    rule(Onnx::MsQLinearSigmoid, 1, |node| q_linear_activation(node, Activation::Sigmoid)),
    rule(Onnx::MsQLinearSoftmax, 1, q_linear_softmax),
    rule(Onnx::MsQLinearWhere, 1, q_linear_where),
    rule(Onnx::MsQuantizeLinear, 1, quantize_linear),
];

fn bit_blocks(node: &mut Reader, block_size: usize) -> Result<BitBlocks> {
    let bits = node.int("bits", 4)?;
    ensure!(matches!(bits, 2 | 4 | 8), "attribute \"bits\": expected 2, 4 or 8, found {bits}");
    Ok(BitBlocks { bits: bits as usize, block_size })
}

/// The weights are gathered by a call of their own. If they are constants it runs once, and so does
/// their packing.
fn mat_mul_n_bits(node: &mut Reader) -> Result<Lowered> {
    let [a, packed, scales] = node.inputs()?;
    let [zero_points, groups, bias] = [3, 4, 5].map(|position| node.optional_input(position));
    let (k, n, block_size): (usize, usize, usize) =
        (node.required("K")?, node.required("N")?, node.required("block_size")?);
    let fits = block_size >= 16 && block_size.is_power_of_two();
    ensure!(
        fits,
        "attribute \"block_size\": expected a power of two from 16 on, found {block_size}"
    );
    ensure!(
        node.int("weight_prepacked", 0)? == 0,
        "weights that are prepacked for CUDA are not supported"
    );
    // It is the least accuracy that will do. `f32` meets every level, and only the last allows 8
    // bits.
    let level = node.int("accuracy_level", 0)?;
    ensure!(
        (0..=4).contains(&level),
        "attribute \"accuracy_level\": expected 0 to 4, found {level}"
    );

    let weights =
        node.first_call(NBitsWeights { packed, scales, zero_points, groups }, Fact::default());
    let options = NBits { format: bit_blocks(node, block_size)?, k, n, may_round: level == 4 };
    let output = product(&node.fact(a), &Fact::new(None, vec![k.into(), n.into()]));
    MatMulNBits { a, weights, bias, options, epilogue: Epilogue::NONE }.returns(output)
}

fn mat_mul_bnb4(node: &mut Reader) -> Result<Lowered> {
    let [a, packed, scales] = node.inputs()?;
    let (k, n, block_size) =
        (node.required("K")?, node.required("N")?, node.positive("block_size", None)?);
    // It only says whether the weights may be kept expanded.
    node.flag("training_mode", false)?;
    let (is_normal, transposes) = (node.required("quant_type")?, node.flag("transB", true)?);
    let call = Bnb4Weights { packed, scales, k, n, block_size, is_normal, transposes };
    let shape = if transposes { [k, n] } else { [n, k] };
    let b = node.first_call(call, node.fact(scales).with_shape(shape.map(Dim::from).to_vec()));
    MatMul { a, b, epilogue: Epilogue::NONE }.returns(product(&node.fact(a), &node.fact(b)))
}

fn gather_block_quantized(node: &mut Reader) -> Result<Lowered> {
    let ([data, indices, scales], zero_points) = (node.inputs()?, node.optional_input(3));
    let (gather_axis, quantize_axis) = (node.int("gather_axis", 0)?, node.int("quantize_axis", 1)?);
    let block_size = node.get_or("block_size", 128usize)?;
    let format = bit_blocks(node, block_size)?;
    let shape = || {
        let (Fact { element, shape, .. }, picked) = (node.fact(data), node.fact(indices).shape?);
        let mut shape = shape?;
        if element? == Element::U8 {
            let last = shape.last_mut()?;
            *last = *last * format.per_byte().into();
        }
        let axis = axis_index(gather_axis, shape.len())?;
        Some([&shape[..axis], &picked, &shape[axis + 1..]].concat())
    };
    GatherBlockQuantized { data, indices, scales, zero_points, format, gather_axis, quantize_axis }
        .returns(node.fact(scales).with_shape(shape()))
}

fn dynamic_quantize_mat_mul(node: &mut Reader) -> Result<Lowered> {
    let ([a, b, scale], zero_point, bias) =
        (node.inputs()?, node.optional_input(3), node.optional_input(4));
    let output = scaled_product(node, [a, b], &[scale], bias);
    DynamicQuantizeMatMul { a, b: Quantized { codes: b, scale, zero_point }, bias }.returns(output)
}

fn mat_mul_integer_to_float(node: &mut Reader) -> Result<Lowered> {
    let [a, b, a_scale, b_scale] = node.inputs()?;
    let [a_zero, b_zero, bias] = [4, 5, 6].map(|position| node.optional_input(position));
    let output = scaled_product(node, [a, b], &[a_scale, b_scale], bias);
    let a = Quantized { codes: a, scale: a_scale, zero_point: a_zero };
    let b = Quantized { codes: b, scale: b_scale, zero_point: b_zero };
    MatMulIntegerToFloat { a, b, bias }.returns(output)
}

/// The result of `a · b * scales + bias`. Its shape is the product's, unless the others broadcast
/// it.
fn scaled_product(
    node: &Reader,
    [a, b]: [ValueId; 2],
    scales: &[ValueId],
    bias: Option<ValueId>,
) -> Fact {
    let bare = product(&node.fact(a), &node.fact(b)).with_element(node.fact(scales[0]).element);
    let whole = scales
        .iter()
        .chain(&bias)
        .fold(bare.like(), |whole, &other| whole.broadcast(&node.fact(other)));
    whole.either(&bare)
}

fn q_gemm(node: &mut Reader) -> Result<Lowered> {
    let mut operand = |position, transposes| -> Result<_> {
        let mut codes = node.input(position)?;
        let mut shape = [0, 1].map(|axis| node.fact(codes).dim(axis));
        if node.flag(transposes, false)? {
            shape.reverse();
            let call = Transpose { x: codes, order: None };
            codes = node.first_call(call, node.fact(codes).with_shape(None));
        }
        Ok((quantized(node, codes, position)?, shape))
    };
    let ((a, [rows, _]), (b, [_, columns])) = (operand(0, "transA")?, operand(3, "transB")?);
    let [c, scale, zero_point] = [6, 7, 8].map(|position| node.optional_input(position));
    ensure!(
        scale.is_some() == zero_point.is_some(),
        "it needs both y_scale and y_zero_point, or neither"
    );
    let element = zero_point.map_or(Some(Element::F32), |zero_point| node.fact(zero_point).element);
    QGemm { a, b, c, alpha: node.float("alpha", 1.0)?, scale, zero_point }
        .returns(Fact::new(element, vec![rows, columns]))
}

/// The floats that the input at `position` stands for.
fn dequantized(node: &mut Reader, position: usize) -> Result<ValueId> {
    let codes = node.input(position)?;
    dequantized_as(node, codes, position)
}

/// The floats that `codes` stand for, by the scale and the zero point that follow the input at
/// `position`.
fn dequantized_as(node: &mut Reader, codes: ValueId, position: usize) -> Result<ValueId> {
    let (scale, zero_point) = (node.input(position + 1)?, node.optional_input(position + 2));
    Ok(node.dequantized(Quantized { codes, scale, zero_point }))
}

/// Quantises the result of `call` by the scale at `position` and the zero point after it.
fn requantized(node: &mut Reader, call: Call, floats: Fact, position: usize) -> Result<Lowered> {
    let (y, scale) = (node.first_call(call, floats), node.input(position)?);
    let zero_point = match node.optional_input(position + 1) {
        Some(zero_point) => zero_point,
        None => {
            let (zero, x) = (node.constant(Tensor::int(0)), node.input(0)?);
            node.cast_like(zero, x)
        }
    };
    let output = node.fact(y).with_element(node.fact(zero_point).element);
    QuantizeLinear { x: y, to: Quantizer::per_tensor(scale, zero_point) }.returns(output)
}

fn q_linear_activation(node: &mut Reader, activation: Activation) -> Result<Lowered> {
    let x = dequantized(node, 0)?;
    requantized(node, Activate { x, activation }.into(), node.fact(x), 3)
}

fn q_linear_binary(node: &mut Reader, operator: fn(Pair<ValueId>) -> Call) -> Result<Lowered> {
    let (a, b) = (dequantized(node, 0)?, dequantized(node, 3)?);
    requantized(node, operator(Pair { a, b }), node.fact(a).broadcast(&node.fact(b)), 6)
}

fn q_linear_leaky_relu(node: &mut Reader) -> Result<Lowered> {
    let alpha = node.float("alpha", 0.01)?;
    q_linear_activation(node, Activation::LeakyRelu { alpha })
}

fn q_linear_softmax(node: &mut Reader) -> Result<Lowered> {
    let (axis, joins_later_axes) = (node.int("axis", -1)?, node.required::<i64>("opset")? < 13);
    let x = dequantized(node, 0)?;
    requantized(node, Call::Softmax(AlongAxis { x, axis, joins_later_axes }), node.fact(x), 3)
}

fn q_linear_where(node: &mut Reader) -> Result<Lowered> {
    let (condition, x, y) = (node.input(0)?, dequantized(node, 1)?, dequantized(node, 4)?);
    // The result's type must not default to the condition's.
    node.input(8)?;
    let floats = node.fact(x).broadcast(&node.fact(y)).broadcast(&node.fact(condition));
    requantized(node, Where { condition, x, y }.into(), floats, 7)
}

fn q_linear_concat(node: &mut Reader) -> Result<Lowered> {
    let count = node.variadic()?.len();
    ensure!(count >= 5 && count % 3 == 2, "expected 2 inputs and 3 for each tensor, found {count}");
    // Part by part, since the floats of all would take eight times the memory of the result.
    let ([scale, zero_point], mut parts) = (node.inputs()?, vec![]);
    for position in (2..count).step_by(3) {
        let floats = dequantized(node, position)?;
        let call = QuantizeLinear { x: floats, to: Quantizer::per_tensor(scale, zero_point) };
        parts.push(
            node.first_call(call, node.fact(floats).with_element(node.fact(zero_point).element)),
        );
    }
    let output = any_sizes(&node.fact(parts[0]));
    Concat { inputs: parts, axis: node.required::<i64>("axis")? }.returns(output)
}

fn q_linear_average_pool(node: &mut Reader) -> Result<Lowered> {
    let window = window::read_for_pool(node)?;
    let divisor = match node.flag("count_include_pad", false)? {
        true => PoolDivisor::Window,
        false => PoolDivisor::Input,
    };
    q_linear_pool(node, |node, codes| {
        Ok(AveragePool { x: dequantized_as(node, codes, 0)?, window, divisor }.into())
    })
}

fn q_linear_global_average_pool(node: &mut Reader) -> Result<Lowered> {
    q_linear_pool(node, |node, codes| {
        let x = Quantized { codes, scale: node.input(1)?, zero_point: node.optional_input(2) };
        Ok(Call::DequantizedGlobalMean(x))
    })
}

/// `pool` gets the codes with their channels second, and gives floats.
fn q_linear_pool(
    node: &mut Reader,
    pool: impl FnOnce(&mut Reader, ValueId) -> Result<Call>,
) -> Result<Lowered> {
    let x = node.input(0)?;
    let (codes, floats) =
        (any_sizes(&node.fact(x)), any_sizes(&node.fact(x)).with_element(Element::F32));
    if !node.flag("channels_last", false)? {
        let call = pool(node, x)?;
        return requantized(node, call, floats, 3);
    }
    let x = node.first_call(Call::WithChannelsSecond(x), codes);
    let call = pool(node, x)?;
    let y = node.first_call(call, floats.like());
    requantized(node, Call::WithChannelsLast(y), floats, 3)
}
