//! Times each kind of layer: `cargo bench -p onnx-model-kernels -- [words of the names to keep]`.
//!
//! Each call of a layer takes the next of many copies of its weights, so that they come from main
//! memory as they do in a model. A figure is the median of the calls. Convolutions count the
//! operations of the direct method.

use std::hint::black_box;
use std::time::{Duration, Instant};

use onnx_model_kernels::*;

/// More than a last-level cache holds.
const COLD_BYTES: usize = 64 << 20;

fn main() {
    let memory = ModelMemory::default();
    let lease = memory.lease();
    let context = &lease.context();
    println!("{:56} {:>5} {:>9} {:>9}   on {}", "layer", "peak", "µs", "rate", instruction_set());
    products(context);
    convolutions(context);
    attentions(context);
    integer_products(context);
    block_products(context);
    memory_bound(context);
}

fn wanted(name: &str) -> bool {
    let words: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    words.is_empty() || words.iter().any(|word| name.contains(word))
}

/// Prints the time of `call` and the billions of `unit` a second that `amount` comes to.
fn time(name: &str, amount: usize, unit: &str, mut call: impl FnMut(usize)) {
    if !wanted(name) {
        return;
    }
    let (start, mut times, mut peaks) = (Instant::now(), Vec::new(), Vec::new());
    while times.len() < 5 || start.elapsed() < Duration::from_millis(120) {
        peaks.push(pulp::Arch::new().dispatch(Peak));
        let before = Instant::now();
        call(times.len());
        times.push(before.elapsed().as_secs_f64());
    }
    let [time, peak] = [times, peaks].map(|mut all| {
        all.sort_by(f64::total_cmp);
        all[all.len() / 2]
    });
    println!("{name:56} {peak:5.0} {:9.1} {:9.1} {unit}", time * 1e6, amount as f64 / time / 1e9);
}

/// Measures one core's GFLOPS on nothing but multiply-adds. On a shared machine they change from
/// second to second.
struct Peak;

impl pulp::WithSimd for Peak {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, simd: S) -> f64 {
        const STEPS: usize = 4000;
        let (start, half) = (Instant::now(), black_box(simd.splat_f32s(0.5)));
        let mut sums = black_box([half; 12]);
        for _ in 0..STEPS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(half, half, *sum);
            }
        }
        (2 * STEPS * black_box(sums).len() * S::F32_LANES) as f64
            / start.elapsed().as_secs_f64()
            / 1e9
    }
}

/// As [`time`], with cold copies of weights that `pack` makes from `size` bytes.
fn time_cold<W>(
    name: &str,
    operations: usize,
    size: usize,
    pack: impl Fn(&[u8]) -> W,
    mut call: impl FnMut(&W),
) {
    if !wanted(name) {
        return;
    }
    let bytes: Vec<u8> = floats(size / 4).into_iter().flat_map(f32::to_le_bytes).collect();
    let start = Instant::now();
    let copies: Vec<W> = (0..(COLD_BYTES / size).clamp(1, 200)).map(|_| pack(&bytes)).collect();
    let unit = format!("GFLOPS, packed in {:.2?}", start.elapsed() / copies.len() as u32);
    time(name, operations, &unit, |index| call(&copies[index % copies.len()]));
}

fn floats(count: usize) -> Vec<f32> {
    (0..count).map(|index| (index * 7919 % 1013) as f32 / 1013.0 - 0.5).collect()
}

fn products(context: &Context) {
    let shapes = [
        [1, 768, 3072],
        [1, 768, 50257],
        [4, 768, 3072],
        [16, 768, 3072],
        [128, 384, 384],
        [128, 384, 1536],
        [128, 1536, 384],
        [197, 768, 3072],
        [197, 3072, 768],
        [1500, 384, 1536],
    ];
    for [m, k, n] in shapes {
        let (a, bias, mut out) = (floats(m * k), floats(n), floats(m * n));
        let epilogue = Epilogue { bias: Some(&bias), ..Epilogue::default() };
        let pack = |bytes: &[u8]| PackedMatrix::new(bytes, k, n, n, 1, context);
        time_cold(&format!("matmul {m}×{k}×{n}"), 2 * m * k * n, 4 * k * n, pack, |b| {
            matmul_packed(Matrix::new(&a, m, k), b, &epilogue, &mut out, context);
        });
        for rounding in [Rounding::TO_16_BITS, Rounding::TO_8_BITS, Rounding::TO_4_BITS] {
            let pack = |bytes: &[u8]| {
                PackedMatrix::rounded(bytes, [k, n], [n, 1], rounding, LeftKind::Rows, context)
            };
            time_cold(
                &format!("matmul {m}×{k}×{n}, {rounding:?}"),
                2 * m * k * n,
                4 * k * n,
                pack,
                |b| {
                    matmul_packed(Matrix::new(&a, m, k), b, &epilogue, &mut out, context);
                },
            );
        }
    }
}

fn convolutions(context: &Context) {
    // The kind, then the input's side, the channels in and out, the kernel and the stride.
    let layers = [
        ("first", [224, 3, 64, 7, 2]),
        ("first", [224, 3, 16, 3, 2]),
        ("first", [224, 3, 768, 16, 16]),
        ("pointwise", [112, 16, 64, 1, 1]),
        ("pointwise", [56, 64, 256, 1, 1]),
        ("pointwise", [56, 256, 64, 1, 1]),
        ("pointwise", [28, 128, 512, 1, 1]),
        ("pointwise", [14, 1024, 256, 1, 1]),
        ("pointwise", [7, 512, 2048, 1, 1]),
        ("strided", [56, 128, 128, 3, 2]),
        ("strided", [14, 512, 512, 3, 2]),
        ("plain", [80, 32, 32, 3, 1]),
        ("plain", [56, 64, 64, 3, 1]),
        ("plain", [28, 128, 128, 3, 1]),
        ("plain", [14, 256, 256, 3, 1]),
        ("plain", [7, 512, 512, 3, 1]),
        ("depthwise", [112, 16, 16, 3, 1]),
        ("depthwise", [112, 64, 64, 3, 2]),
        ("depthwise", [28, 120, 120, 5, 1]),
        ("depthwise", [7, 960, 960, 5, 1]),
        ("depthwise", [56, 96, 96, 7, 1]),
    ];
    for (kind, [side, in_channels, out_channels, kernel, stride]) in layers {
        let groups = if kind == "depthwise" { in_channels } else { 1 };
        let window = Window { kernel: [kernel; 2], stride: [stride; 2], dilation: [1; 2] };
        let pad = if kernel == stride { 0 } else { kernel / 2 };
        let pads = Pads { begin: [pad; 2], end: [pad; 2] };
        let (size, weights) = (
            window.output_size([side; 2], pads),
            out_channels * in_channels / groups * kernel * kernel,
        );
        let (data, bias) = (floats(side * side * in_channels), floats(out_channels));
        let mut out = floats(size[0] * size[1] * out_channels);
        let image =
            Image { data: &data, batch: 1, height: side, width: side, channels: in_channels };
        let residual =
            (kind == "pointwise" && out_channels > in_channels).then(|| floats(out.len()));
        let epilogue = Epilogue {
            bias: Some(&bias),
            residual: residual.as_deref(),
            activation: Activation::Relu,
        };
        let name = format!(
            "conv {kind} {kernel}×{kernel}/{stride}, {side}², {in_channels}→{out_channels}"
        );
        let geometry = ConvGeometry { in_channels, out_channels, groups, window };
        for rounding in [None, Some(Rounding::TO_16_BITS), Some(Rounding::TO_8_BITS)] {
            let method = ConvMethod::fastest(&geometry, size, rounding);
            let pack = |bytes: &[u8]| match rounding {
                Some(rounding) => PackedConv::rounded(bytes, geometry, method, rounding, context),
                None => PackedConv::new(bytes, geometry, method, context),
            };
            let name = rounding.map_or(name.clone(), |rounding| format!("{name}, {rounding:?}"));
            time_cold(&name, 2 * weights * size[0] * size[1], 4 * weights, pack, |packed| {
                let direct = || unreachable!("the input is even");
                conv(ConvInput::Image(image), packed, &direct, pads, &epilogue, &mut out, context);
            });
        }
    }
}

fn attentions(context: &Context) {
    // The heads of the query and of the key, the queries, the keys and the size of a head.
    let layers = [
        ("full", [12, 12, 128, 128, 32]),
        ("full", [12, 12, 197, 197, 64]),
        ("full", [6, 6, 1500, 1500, 64]),
        ("causal", [9, 3, 512, 512, 64]),
        ("step", [12, 12, 1, 512, 64]),
        ("step", [32, 8, 1, 8192, 128]),
    ];
    for (kind, [heads, key_heads, queries, keys, size]) in layers {
        let (causal, visible) =
            (kind == "causal", Vec::from_iter((0..queries).map(|query| 0..query + 1)));
        // On a cache line, as a model's values are. Rows that straddle lines come from main memory
        // far more slowly.
        let (mut data, mut out) =
            (context.buffer(keys * heads * size), floats(queries * heads * size));
        data.copy_from_slice(&floats(keys * heads * size));
        let strides = [0, size, heads * size, 1];
        let view = Strided { data: &data, strides: &strides };
        let cached = &[0, keys * size, size, 1];
        let operands = Attention {
            batch: 1,
            heads,
            key_heads,
            queries,
            keys,
            key_size: size,
            value_size: size,
            query: view,
            key: Strided { data: &data, strides: cached },
            value: Strided { data: &data[data.len() - keys * key_heads * size..], strides: cached },
            mask: None,
            mask_replaces: false,
            visible: causal.then_some(&visible),
            scale: 0.125,
            softcap: None,
            sinks: None,
            zeroed: ZeroedRows::None,
            rounding: None,
        };
        let name = format!("attention {kind} {heads}/{key_heads}×{queries}×{keys}×{size}");
        time(&name, 4 * heads * queries * keys * size, "GFLOPS", |_| {
            attention(&operands, &mut out, &strides, context)
        });
        let rounded = Attention { rounding: Some(Rounding::TO_16_BITS), ..operands };
        time(&format!("{name}, to 16 bits"), 4 * heads * queries * keys * size, "GFLOPS", |_| {
            attention(&rounded, &mut out, &strides, context)
        });
    }
}

fn integer_products(context: &Context) {
    for [m, k, n] in [[1, 768, 3072], [128, 384, 384], [128, 384, 1536], [128, 1536, 384]] {
        let (data, mut out) = (vec![3; m * k], floats(m * n));
        let (byte_type, rescale) =
            (ByteType::I8, Rescale { scales: &[0.01], epilogue: Epilogue::default() });
        let a =
            ByteImage { data: &data, shape: [m, 1, 1, k], byte_type: ByteType::U8, zero_point: 1 };
        let geometry =
            ConvGeometry { in_channels: k, out_channels: n, groups: 1, window: Window::POINT };
        let pack = |data: &[u8]| {
            PackedByteConv::new(
                ByteFilters { data, strides: [1, n, 0], byte_type, zero_points: &[] },
                geometry,
                context,
            )
        };
        time_cold(&format!("int8 {m}×{k}×{n}"), 2 * m * k * n, k * n, pack, |b| {
            conv_int8(
                a,
                b,
                Pads::default(),
                None,
                IntegerOutput::Floats(rescale, &mut out),
                context,
            );
        });
    }
}

fn block_products(context: &Context) {
    for [m, k, n] in
        [[1, 576, 1536], [1, 4096, 4096], [7, 576, 1536], [16, 576, 1536], [256, 1536, 576]]
    {
        for precision in [Precision::Bytes, Precision::Floats] {
            let (a, mut out) = (floats(m * k), floats(m * n));
            let pack = |bytes: &[u8]| {
                let (codes, scales) = bytes.split_at(k * n / 2);
                PackedBlockMatrix::new(
                    BlockMatrix {
                        rows: k,
                        cols: n,
                        bits: 4,
                        block_size: 32,
                        codes,
                        scales,
                        zero_points: None,
                    },
                    context,
                )
            };
            time_cold(
                &format!("int4 {m}×{k}×{n} on {precision:?}"),
                2 * m * k * n,
                k * n * 5 / 8,
                pack,
                |b| {
                    matmul_blocks(
                        Matrix::new(&a, m, k),
                        b,
                        precision,
                        &Epilogue::default(),
                        &mut out,
                        context,
                    );
                },
            );
        }
    }
}

fn memory_bound(context: &Context) {
    const UNIT: &str = "G elements/s";
    let (shape @ [rows, columns], count) = ([28 * 28, 256], 28 * 28 * 256);
    let (input, row, mut out, mut bytes) =
        (floats(count), floats(columns), floats(count), vec![0; 4 * count]);
    for function in [
        Activation::Gelu.into(),
        Activation::Swish { alpha: 1.0 }.into(),
        Activation::Tanh.into(),
        Unary::Exp,
    ] {
        time(&format!("unary {function:?}"), count, UNIT, |_| {
            unary(function, &input, &mut out, context)
        });
    }
    time("softmax", count, UNIT, |_| softmax(&mut out, columns, context));
    time("layer norm", count, UNIT, |_| {
        layer_norm(&input, &row, Some(&row), 1e-5, &mut out, context)
    });
    time("sum over pixels", count, UNIT, |_| {
        reduce(Reduction::Sum, &input, [1, rows, columns], &mut out[..columns], context)
    });
    let (left, right) = (
        Strided { data: &input, strides: &[columns, 1] },
        Strided { data: &row, strides: &[0, 1] },
    );
    let (operands, steps) =
        (&[left, right].map(Operand::Floats), &[Step::Binary(Binary::Add, [0, 1])]);
    time("add a row", count, UNIT, |_| {
        Formula { shape: &shape, operands, steps }.evaluate(&mut out, left.strides, context)
    });
    let source = vec![1; 4 * count];
    time("transpose", count, UNIT, |_| {
        copy_strided(4, &shape, &source, &[1, rows], &mut bytes, left.strides, context)
    });
    time("quantise", count, UNIT, |_| {
        _ = black_box(dynamic_quantize(&input, &mut bytes[..count], context))
    });
    let image = Image { data: &input, batch: 1, height: 56, width: 56, channels: 64 };
    let window = Window { kernel: [3; 2], stride: [2; 2], dilation: [1; 2] };
    let pooling =
        Pooling { window, pads: Pads { begin: [1; 2], end: [1; 2] }, output_size: [28; 2] };
    time("max pool 3×3/2", count, UNIT, |_| {
        max_pool(image, &pooling, &mut out[..count / 4], context)
    });
}
