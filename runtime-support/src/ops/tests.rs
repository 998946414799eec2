//! Each tuned kernel runs for its operator, and not for a near miss, which must still succeed. A
//! closure gets whether to make the case that fits. The recorded cases check the numbers.

use burn::tensor::Device;
use onnx_model_file::{Encoded, Encoding};

use super::prelude::*;
use crate::run::{Attempt, Trace};
use crate::storage::FileTensor;

std::thread_local! {
    static TRACED: (&'static Trace, &'static Run<'static>) = {
        let trace = Box::leak(Box::default());
        (trace, Box::leak(Box::new(Run::endless().with_trace(trace))))
    };
}

/// One for each test.
fn run() -> &'static Run<'static> {
    TRACED.with(|&(_, run)| run)
}

fn attempts() -> Vec<Attempt> {
    TRACED.with(|(trace, _)| trace.take())
}

#[track_caller]
fn check<T>(kernel: &'static str, work: impl Fn(bool) -> Result<T>) {
    for fits in [true, false] {
        attempts();
        work(fits).unwrap();
        let ran = attempts();
        let has_run = ran.contains(&Attempt { kernel, declined: None });
        assert_eq!(has_run, fits, "{kernel}: these were tried: {ran:?}");
    }
}

#[test]
fn a_kernel_that_declines_says_why() {
    let x = Value::from_vec(vec![1.0_f64; 100], &[100], &Default::default()).unwrap();
    attempts();
    neg(x, run()).unwrap();
    assert_eq!(attempts()[0].to_string(), "not unary: an operand is not f32");
}

fn pick<T>(fits: bool, usual: T, near_miss: T) -> T {
    if fits { usual } else { near_miss }
}

fn filled(element: Element, shape: &[usize], number: f64) -> Value {
    Value::from_host(element, shape, &Device::flex(), vec![number; shape.iter().product()], run())
        .unwrap()
}

fn floats(shape: &[usize]) -> Value {
    filled(Element::F32, shape, 0.5)
}

/// Doubles are the near miss of a kernel that takes every tensor of `f32`.
fn floats_or_doubles(fits: bool, shape: &[usize]) -> Value {
    filled(pick(fits, Element::F32, Element::F64), shape, 0.5)
}

fn bytes(shape: &[usize]) -> Value {
    filled(Element::U8, shape, 3.0)
}

fn ints(numbers: &[i64]) -> Value {
    Value::from_host(Element::I64, &[numbers.len()], &Device::flex(), numbers.to_vec(), run())
        .unwrap()
}

fn transposed(x: Value) -> Value {
    x.swap_axes(0, 1, run()).unwrap()
}

fn quantized(shape: &[usize]) -> Quantized<Value> {
    Quantized { codes: bytes(shape), scale: floats(&[]), zero_point: Some(bytes(&[])) }
}

fn to_bytes() -> Quantizer<Value> {
    Quantizer::per_tensor(floats(&[]), bytes(&[]))
}

fn window(kernel: &'static [usize]) -> Window {
    Window { kernel: kernel.into(), ..Window::DEFAULT }
}

fn layer(weight: Value, groups: usize) -> ConvLayer<Value> {
    ConvLayer { weight, bias: None, window: Window::DEFAULT, groups, epilogue: Epilogue::NONE }
}

/// No kernel has it.
const UNUSUAL: Activation = Activation::Shrink { lambd: 0.5, bias: 0.0 };

#[test]
fn elementwise() {
    let x = |fits| floats_or_doubles(fits, &[9, 9]);
    check("unary", |fits| exp(x(fits), run()));
    check("unary", |fits| activate(Activate { x: x(fits), activation: Activation::Gelu }, run()));
    check("unary", |fits| pow(Pair { a: x(true), b: floats(pick(fits, &[], &[9])) }, run()));
    for operator in [add, max_of_two, prelu] {
        check("pairwise", |fits| operator(Pair { a: x(fits), b: x(fits) }, run()));
    }
    check("choose", |fits| {
        where_(Where { condition: filled(Element::Bool, &[9], 1.0), x: x(fits), y: x(fits) }, run())
    });
    check("formula", |fits| {
        let step =
            |operation, operands: &'static [_]| Step { operation, operands: operands.into() };
        let steps = vec![step(Operation::Exp, &[0]), step(Operation::Mul, &[0, 1])].into();
        formula(Formula { element: x(fits).element(), inputs: vec![x(fits)], steps }, run())
    });

    fn max_of_two(Pair { a, b }: Pair<Value>, _: &Run) -> Result<Value> {
        max(vec![a, b], run())
    }
}

#[test]
fn products() {
    let right = |fits| floats(pick(fits, &[9, 9], &[2, 9, 9]));
    check("mat_mul_by_matrix", |fits| {
        mat_mul(MatMul { a: floats(&[9, 9]), b: right(fits), epilogue: Epilogue::NONE }, run())
    });
    check("mat_mul_by_matrix", |fits| {
        let [a, b] = [(); 2].map(|()| floats_or_doubles(fits, &[9, 9]));
        let (alpha, beta, epilogue) = (1.0, 1.0, Epilogue::NONE);
        gemm(Gemm { a, b, c: None, alpha, beta, trans_a: false, trans_b: true, epilogue }, run())
    });
    check("mat_mul_n_bits", |fits| {
        let groups = (!fits).then(|| filled(Element::I32, &[32], 0.0));
        let (packed, scales) = (bytes(&[8, 1, 16]), floats(&[8]));
        let weights =
            n_bits_weights(NBitsWeights { packed, scales, zero_points: None, groups }, run())?;
        let format = BitBlocks { bits: 4, block_size: 32 };
        let options = NBits { format, k: 32, n: 8, may_round: false };
        let (a, epilogue) = (floats(&[3, 32]), Epilogue::NONE);
        mat_mul_n_bits(MatMulNBits { a, weights, bias: None, options, epilogue }, run())
    });
}

#[test]
fn convolutions_and_pools() {
    check("conv", |fits| {
        let [x, weight] = [[1, 4, 9, 9], [4, 4, 3, 3]].map(|shape| floats_or_doubles(fits, &shape));
        conv(Conv { x, layer: layer(weight, 1) }, run())
    });
    check("conv_over_residual", |fits| {
        let points = || layer(floats(&[64, 1, 1, 1]), 1);
        let x = floats(&[4, 1, 128, 128]);
        let residual = conv(Conv { x: x.clone(), layer: points() }, run())?;
        let _another_reader = (!fits).then(|| residual.clone());
        let epilogue = Epilogue::NONE.after(Some(residual));
        conv(Conv { x, layer: ConvLayer { epilogue, ..points() } }, run())
    });
    check("conv_pair", |fits| {
        let window =
            Window { strides: pick(fits, vec![1, 1], vec![1, 2]).into(), ..Window::DEFAULT };
        let first = ConvLayer { window, ..layer(floats(&[96, 1, 1, 1]), 1) };
        let second = layer(floats(&[96, 1, 3, 3]), 96);
        conv_pair(ConvPair { x: floats(&[1, 1, 64, 64]), first, second }, run())
    });
    let images = |fits| floats(pick(fits, &[1, 4, 9, 9], &[1, 4, 3, 3, 3]));
    let window = |fits| window(pick(fits, &[2, 2], &[2, 2, 2]));
    check("max_pool", |fits| max_pool(MaxPool { x: images(fits), window: window(fits) }, run()));
    check("average_pool", |fits| {
        average_pool(
            AveragePool {
                x: images(fits),
                window: window(fits),
                divisor: PoolDivisor::InputAndPadding,
            },
            run(),
        )
    });
}

#[test]
fn attention_and_rotations() {
    let options = || DotProduct { mask: ScoreMask::None, scale: 0.5, zeroes_nan: false };
    check("attention", |fits| {
        // Keys that add items to the batch.
        let kt = floats(&[pick(fits, 1, 2), 2, 8, 9]);
        let (q, v) = (floats(&[1, 2, 9, 8]), floats(&[1, 2, 9, 8]));
        scaled_dot_product(ScaledDotProduct { q, kt, v, options: options() }, run())
    });
    check("grouped_attention", |fits| {
        // Heads that take turns, where a group's are neighbours.
        let heads = floats(&pick(fits, [1, 2, 1, 9, 8], [1, 1, 2, 9, 8]));
        let (x, target) = (heads.expand(&[1, 2, 2, 9, 8], run())?, ints(&[1, 4, 9, 8]));
        let (k, q) = (Reshape { x, target, allow_zero: false }, floats(&[1, 4, 9, 8]));
        let call = RepeatedScaledDotProduct { q, v: k.clone(), k, options: options() };
        repeated_scaled_dot_product(call, run())
    });
    check("grouped_attention", |fits| {
        let [q, k] = [4, 2].map(|heads| floats(&[1, heads, 9, 8]));
        attention(
            Attention {
                q,
                v: k.clone(),
                k,
                mask: None,
                past_key: None,
                past_value: None,
                pads_mask: false,
                lengths: None,
                left: None,
                right: Some(0),
                heads: None,
                key_heads: None,
                scale: None,
                softcap: 0.0,
                shown: pick(fits, None, Some(ScoreStage::Weights)),
            },
            run(),
        )
    });
    check("rotate", |fits| {
        let angles = floats(&[9, pick(fits, 8, 1)]);
        rotate_halves(
            RotateHalves { x: floats(&[1, 2, 9, 8]), cos: angles.clone(), sin: angles },
            run(),
        )
    });
    check("rotate", |fits| {
        let [x, cos] = [&[1, 2, 9, 8][..], &[1, 9, 4]].map(|shape| floats_or_doubles(fits, shape));
        let tables = RotaryTables { sin: cos.clone(), cos, positions: None, interleaved: true };
        rotary_embedding(RotaryEmbedding { x, tables, heads: None, width: 0 }, run())
    });
}

#[test]
fn recurrent_layers() {
    use Activation::{Relu, Sigmoid, Tanh};
    let layer = |gates: usize, activations: Vec<Activation>| Recurrent {
        x: floats(&[3, 2, 16]),
        w: floats(&[1, gates * 16, 16]),
        r: floats(&[1, gates * 16, 16]),
        bias: None,
        lengths: None,
        initial_h: None,
        direction: Direction::Forward,
        hidden_size: None,
        activations: activations.into(),
        clip: None,
        batch_first: false,
    };
    // The kernel lacks only this activation.
    let activation = |fits| pick(fits, Relu, Activation::Shrink { lambd: 0.5, bias: 0.0 });
    check("recur", |fits| rnn(layer(1, vec![activation(fits)]), run()));
    check("recur", |fits| {
        let layer = layer(3, vec![Sigmoid, activation(fits)]);
        gru(Gru { layer, linear_before_reset: true }, run())
    });
    check("recur", |fits| {
        let layer = layer(4, vec![Sigmoid, Tanh, activation(fits)]);
        lstm(
            Lstm { layer, initial_c: None, peepholes: Some(floats(&[1, 48])), input_forget: true },
            run(),
        )
    });
    check("recur_in_bytes", |fits| {
        let codes = || floats(&[1, 16, 64]).cast(Element::I8, run()).unwrap();
        let zero = || floats(&[1]).cast(Element::I8, run()).unwrap();
        let layer =
            Recurrent { w: codes(), r: codes(), ..layer(4, vec![Sigmoid, Tanh, activation(fits)]) };
        let lstm = Lstm { layer, initial_c: None, peepholes: None, input_forget: false };
        let [w_scale, r_scale] = [floats(&[1]), floats(&[1])];
        dynamic_quantize_lstm(
            DynamicQuantizeLstm {
                lstm,
                w_scale,
                w_zero_point: zero(),
                r_scale,
                r_zero_point: zero(),
            },
            run(),
        )
    });
}

#[test]
fn rows_and_reductions() {
    let x = |fits| floats_or_doubles(fits, &[9, 9]);
    check("softmax", |fits| {
        softmax(AlongAxis { x: x(fits), axis: 0, joins_later_axes: false }, run())
    });
    let scale = |fits| floats(pick(fits, &[9], &[9, 1]));
    check("layer_norm", |fits| {
        layer_norm(
            LayerNorm { x: x(true), scale: scale(fits), bias: None, axis: 1, epsilon: 0.1 },
            run(),
        )
    });
    check("rms_norm", |fits| {
        rms_norm(RmsNorm { x: x(true), scale: scale(fits), axis: 1, epsilon: 0.1 }, run())
    });
    check("fold", |fits| {
        let reduction = pick(fits, Reduction::Sum, Reduction::Prod);
        reduce(
            Reduce { x: x(true), reduction, axes: None, keep_dims: true, none_means_none: false },
            run(),
        )
    });
    check("squared_distances", |fits| {
        let [x, scale] = [&[1, 4, 20][..], &[4]].map(|shape| floats_or_doubles(fits, shape));
        instance_norm(InstanceNorm { x, bias: scale.clone(), scale, epsilon: 0.1 }, run())
    });
    check("first_extreme", |fits| {
        arg_extreme(
            ArgExtreme { x: x(fits), axis: 1, largest: true, last: false, keep_dims: true },
            run(),
        )
    });
}

#[test]
fn gathers() {
    check("rows_of_weight", |fits| {
        let zeros = Encoded { bytes: vec![0; 9 * 9 * 4].into(), encoding: Encoding::Raw };
        let table = FileTensor::encoded(Element::F32, vec![9, 9].into(), zeros);
        let x = Value::from_file(&table, &Device::flex());
        gather(Gather { x, indices: ints(&[2, 5]), axis: pick(fits, 0, 1) }, run())
    });
    check("take_slices", |fits| {
        let x = floats(&[20, 20, 8]);
        let (x, indices) = (pick(fits, transposed(x.clone()), x), ints(&[2, 5]));
        gather_nd(GatherNd { x, indices, batch_dims: 0 }, run())
    });
    check("gather_elements", |fits| {
        // So few elements stay on the host.
        let shape = [pick(fits, 9, 3); 2];
        let indices = filled(Element::I64, &shape, 2.0);
        gather_elements(GatherElements { x: floats(&shape), indices, axis: 1 }, run())
    });
    check("gather_blocks", |fits| {
        gather_block_quantized(
            GatherBlockQuantized {
                data: bytes(pick(fits, &[9, 16], &[9, 1, 16])),
                indices: ints(&[2, 5]),
                scales: floats(pick(fits, &[9, 1], &[9, 1, 1])),
                zero_points: None,
                format: BitBlocks { bits: 4, block_size: 32 },
                gather_axis: 0,
                quantize_axis: -1,
            },
            run(),
        )
    });
    let enlarged = |is_linear| {
        let options = Resizing {
            mode: pick(is_linear, ResizeMode::Linear, ResizeMode::Nearest),
            coordinates: ResizeCoordinates::HalfPixel,
            nearest: ResizeRounding::Floor,
            aspect: ResizeAspect::Stretch,
            axes: None,
            antialias: false,
            exclude_outside: false,
            cubic_a: -0.75,
            extrapolation: 0.0,
        };
        let sizes = Some(ints(&[12, 20]));
        resize(Resize { x: floats(&[9, 9]), roi: None, scales: None, sizes, options }, run())
    };
    check("blend", enlarged);
    check("take_grid", |fits| enlarged(!fits));
    check("truncate", |fits| floats(&[9, 9]).cast(pick(fits, Element::U8, Element::U64), run()));
}

#[test]
fn layouts() {
    check("reshape_as_view", |fits| {
        transposed(floats(&[8, 12])).reshape(pick(fits, &[3, 4, 8], &[96]), run())
    });
    check("untransposed", |fits| {
        let x = floats(&[9, 9]);
        pick(fits, transposed(x.clone()), x).into_typed::<2, burn::tensor::Float>(run())
    });
    check("compacted", |fits| {
        Ok(floats(&[20, 20]).narrow(0, 0, pick(fits, 5, 19), run())?.compacted(run()))
    });
    let grown = |cache: Value, is_state| {
        let addresses = [cache.address()];
        let run = run().carrying(pick(is_state, &addresses[..], &[]));
        concat(Concat { inputs: vec![cache, floats(&[2, 1, 8])], axis: 1 }, &run)
    };
    check("append", |fits| grown(floats(&[2, 9, 8]), fits));
    let [longest, overtaken] = [(); 2].map(|()| grown(floats(&[2, 9, 8]), true).unwrap());
    grown(overtaken.clone(), false).unwrap();
    check("append_in_place", |fits| grown(pick(fits, &longest, &overtaken).clone(), false));
}

#[test]
fn conversions_of_bytes() {
    let along_columns = Granularity::along(1);
    let scale = |fits| floats(pick(fits, &[], &[9]));
    check("quantize", |fits| {
        let (scale, granularity) = (floats(&[9]), along_columns);
        let to = Quantizer { scale, zero_point: None, granularity, ..to_bytes() };
        quantize_linear(QuantizeLinear { x: floats(&[2, 9, pick(fits, 32, 31)]), to }, run())
    });
    check("quantize", |fits| {
        let (scale, granularity) = (scale(fits), along_columns);
        let to = Quantizer { scale, zero_point: None, granularity, ..to_bytes() };
        quantize_linear(QuantizeLinear { x: floats(&[9, 9]), to }, run())
    });
    check("dequantize", |fits| {
        let x = Quantized { codes: bytes(&[9, 9]), scale: scale(fits), zero_point: None };
        dequantize_linear(DequantizeLinear { x, granularity: along_columns, to: None }, run())
    });
    check("dynamic_quantize", |fits| {
        dynamic_quantize_linear(floats(&[pick(fits, 9, 0), 9]), run())
    });
    check("requantize", |fits| {
        let combine = Combine::Add { other: quantized(pick(fits, &[9, 9], &[9])) };
        let (x, activation) = (quantized(&[9, 9]), Activation::Relu);
        requantize(Requantize { x, combine, activation, to: to_bytes() }, run())
    });
    check("quantized_max_pool", |fits| {
        let to = Quantizer { scale: filled(Element::F32, &[], pick(fits, 0.5, 2.0)), ..to_bytes() };
        let (x, window) = (quantized(&[1, 4, 9, 9]), window(&[2, 2]));
        quantized_max_pool(QuantizedMaxPool { x, window, to }, run())
    });
}

#[test]
fn products_of_bytes() {
    let product = |fits| {
        let b = bytes(pick(fits, &[9, 9], &[2, 9, 9]));
        MatMulInteger { a: bytes(&[9, 9]), b, a_zero: None, b_zero: None }
    };
    check("integer_sums", |fits| mat_mul_integer(product(fits), run()));
    check("integers_to_floats", |fits| {
        let (scale, epilogue) = (floats(pick(fits, &[9], &[9, 1])), Epilogue::NONE);
        scaled_mat_mul_integer(
            ScaledMatMulInteger { product: product(true), scale, epilogue },
            run(),
        )
    });
    check("integers_to_bytes", |fits| {
        let (a, b) = (quantized(&[9, 9]), quantized(pick(fits, &[9, 9], &[2, 9, 9])));
        q_linear_mat_mul(QLinearMatMul { a, b, scale: floats(&[]), zero_point: bytes(&[]) }, run())
    });
    let epilogue =
        |fits| Epilogue { activation: pick(fits, Activation::Relu, UNUSUAL), addends: vec![] };
    check("integers_to_bytes", |fits| {
        let (a, b, to) = (quantized(&[9, 9]), quantized(&[9, 9]), Some(to_bytes()));
        let epilogue = epilogue(fits);
        quantized_mat_mul(
            QuantizedMatMul { a, b, c: None, transposes_b: true, epilogue, to },
            run(),
        )
    });

    let images = |fits| quantized(pick(fits, &[1, 4, 9, 9], &[1, 4, 3, 3, 3]));
    let filters = |fits| quantized(pick(fits, &[4, 4, 3, 3], &[4, 4, 3, 3, 3]));
    check("integer_sums", |fits| {
        let x = bytes(&[pick(fits, 1, 0), 4, 9, 9]);
        let (weight, window) = (filters(true).codes, Window::DEFAULT);
        conv_integer(
            ConvInteger { x, weight, x_zero: None, weight_zero: None, window, groups: 1 },
            run(),
        )
    });
    check("integers_to_bytes", |fits| {
        let (x, weight, window) = (images(fits), filters(fits), Window::DEFAULT);
        let (scale, zero_point) = (floats(&[]), bytes(&[]));
        q_linear_conv(
            QLinearConv { x, weight, bias: None, scale, zero_point, window, groups: 1 },
            run(),
        )
    });
    check("integers_to_bytes", |fits| {
        let (x, weight, window) = (images(true), filters(true), Window::DEFAULT);
        let (epilogue, to) = (epilogue(fits), Some(to_bytes()));
        quantized_conv(
            QuantizedConv { x, weight, bias: None, window, groups: 1, epilogue, to },
            run(),
        )
    });
}

#[test]
fn trees() {
    check("sum_votes", |fits| {
        let column = |tensor| Column::Tensor { tensor };
        let one = |number| column(ints(&[number]));
        let trees = Trees {
            features: one(0),
            modes: one(0),
            thresholds: column(floats(&[1])),
            members: None,
            missing_is_true: None,
            true_children: one(0),
            false_children: one(0),
            vote_targets: one(0),
            vote_weights: column(floats(&[1])),
            links: TreeLinks::Positions {
                roots: one(0),
                true_leaves: one(1),
                false_leaves: one(1),
            },
        };
        let (x, aggregate) = (floats_or_doubles(fits, &[9, 9]), Aggregate::Sum);
        let (transform, keeps_type) = (ScoreTransform::None, true);
        tree_regressor(
            TreeRegressor { x, trees, targets: 1, aggregate, base: None, transform, keeps_type },
            run(),
        )
    });
}

#[test]
fn rarer_operators() {
    let x = |fits| floats_or_doubles(fits, &[9, 9]);
    check("inverse", |fits| atan(x(fits), run()));
    check("unary", |fits| {
        activate(Activate { x: x(fits), activation: Activation::Swish { alpha: 1.702 } }, run())
    });
    check("log_softmax", |fits| {
        log_softmax(AlongAxis { x: x(fits), axis: 0, joins_later_axes: false }, run())
    });
    check("weighted_rows", |fits| {
        let (mode, padding) = (pick(fits, GridMode::Linear, GridMode::Nearest), GridPadding::Zeros);
        let sampler = GridSampler { mode, padding, align_corners: false };
        grid_sample(
            GridSample { x: floats(&[1, 4, 9, 9]), grid: floats(&[1, 9, 9, 2]), sampler },
            run(),
        )
    });
    check("row_distances", |fits| squared_distances(Pair { a: x(fits), b: x(fits) }, run()));
    check("int_extreme", |fits| max(vec![pick(fits, bytes(&[9, 9]), x(false)); 2], run()));
    let signed = |fits| filled(pick(fits, Element::I8, Element::U8), &[9, 9], 3.0);
    check("int_abs", |fits| abs(signed(fits), run()));
    check("int_sign", |fits| sign(signed(fits), run()));
    check("is_infinite", |fits| {
        is_inf(IsInf { x: x(fits), negative: true, positive: true }, run())
    });
    check("keep_columns", |fits| {
        trilu(Trilu { x: floats(&[9, pick(fits, 9, 2)]), k: None, upper: true }, run())
    });
    check("fourier", |fits| {
        let x = floats(&[2, pick(fits, 400, 64), 1]);
        dft(Dft { x, length: None, axis: None, inverse: false, onesided: true }, run())
    });
    check("dequantized_mean", |fits| {
        let codes = filled(pick(fits, Element::U8, Element::U16), &[1, 4, 9, 9], 3.0);
        dequantized_global_mean(Quantized { codes, scale: floats(&[]), zero_point: None }, run())
    });
    check("max_pool_bytes", |fits| {
        let x = filled(pick(fits, Element::I8, Element::I32), &[1, 4, 9, 9], 3.0);
        max_pool(MaxPool { x, window: window(&[2, 2]) }, run())
    });
    check("pad", |fits| {
        let (pads, mode) = (ints(&[1, 0, 2, 3]), pick(fits, PadMode::Constant, PadMode::Edge));
        pad(Pad { x: x(true), pads, value: None, axes: None, mode }, run())
    });
    check("delta_rule", |fits| {
        let [q, k, v] = [(); 3].map(|()| floats(&[1, 9, 8]));
        let (past, decay, beta, scale) = (None, None, Some(floats(&[1, 9, 2])), None);
        linear_attention(
            LinearAttention {
                q,
                k,
                v,
                past,
                decay,
                beta,
                heads: 2,
                value_heads: 2,
                scale,
                keeps_states: !fits,
            },
            run(),
        )
    });
}

#[test]
fn scatters() {
    let (x, reduction) = (|fits| floats_or_doubles(fits, &[9, 9]), ScatterReduction::Max);
    check("scatter_elements", |fits| {
        let indices = filled(Element::I64, &[9, 9], -2.0);
        scatter_elements(
            ScatterElements { x: x(fits), indices, updates: x(fits), axis: 1, reduction },
            run(),
        )
    });
    check("scatter_rows", |fits| {
        let indices = filled(Element::I64, &[9, pick(fits, 1, 9)], 2.0).expand(&[9, 9], run())?;
        scatter_elements(
            ScatterElements { x: x(true), indices, updates: x(true), axis: 0, reduction },
            run(),
        )
    });
    check("scatter_rows", |fits| {
        let (x, indices) = (floats(&[pick(fits, 9, 2), 9]), filled(Element::I64, &[2, 1], 1.0));
        scatter_nd(ScatterNd { x, indices, updates: floats(&[2, 9]), reduction }, run())
    });
}

#[test]
fn lanes_and_regions() {
    let x = |fits| floats_or_doubles(fits, &[1, 9, 9]);
    check("top_k", |fits| top_k(TopK { x: x(fits), k: ints(&[2]), axis: 1, largest: true }, run()));
    check("accumulate", |fits| {
        let x = filled(pick(fits, Element::I32, Element::I16), &[9, 9], 1.0);
        let axis = ints(&[1]);
        cumulative(
            Cumulative { x, axis, multiplies: false, exclusive: false, reverse: false },
            run(),
        )
    });
    let matrices = |fits| floats(&[pick(fits, 2, 0), 9, 9]);
    check("determinants", |fits| det(matrices(fits), run()));
    check("inverses", |fits| matrix_inverse(matrices(fits), run()));
    check("pool_regions", |fits| {
        let (x, output) = (floats_or_doubles(fits, &[1, 4, 9, 9]), vec![2, 2].into());
        max_roi_pool(MaxRoiPool { x, rois: floats(&[3, 5]), output, scale: 1.0 }, run())
    });
    check("sum_runs", |fits| {
        let (image, block) = (ints(&[5, 5]), ints(&[3, 3]));
        col2im(Col2Im { x: x(fits), image, block, window: Window::DEFAULT }, run())
    });
    check("scatter_rows", |fits| {
        let side = pick(fits, 4, 32);
        conv_transpose(
            ConvTranspose {
                x: floats(&[1, 64, side, side]),
                weight: floats(&[64, 64, 2, 2]),
                bias: None,
                window: Window::DEFAULT,
                groups: 1,
                output_padding: vec![].into(),
                output_shape: vec![].into(),
            },
            run(),
        )
    });
}
