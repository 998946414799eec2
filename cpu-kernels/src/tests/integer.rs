//! Integer convolutions and quantisation.

use super::conv::{pads, taps, window};
use super::*;
use crate::integer::dot::FORCED_WIDENING;
use crate::{
    ByteFilters, ByteImage, ByteType, Codes, Combine, ConvGeometry, IntegerOutput, PackedByteConv,
    Pads, Pooling, Quantization, Rescale, Window, conv_int8, dequantize, dynamic_quantize,
    max_pool_bytes, quantize, requantize,
};

fn byte_type(random: &mut Random) -> ByteType {
    random.pick(&[ByteType::I8, ByteType::U8])
}

fn quantization(random: &mut Random) -> Quantization {
    Quantization {
        scale: random.pick(&[0.5, 0.0173]),
        zero_point: random.bits() as u8,
        byte_type: byte_type(random),
    }
}

fn value(byte: u8, byte_type: ByteType) -> i32 {
    if byte_type == ByteType::I8 { byte.cast_signed().into() } else { byte.into() }
}

fn nearest_byte(steps: f32, to: Quantization) -> u8 {
    let code = steps.round_ties_even() + value(to.zero_point, to.byte_type) as f32;
    if to.byte_type == ByteType::I8 { (code as i8).cast_unsigned() } else { code as u8 }
}

fn decoded(
    Codes { bytes, quantization: Quantization { scale, zero_point, byte_type } }: Codes,
) -> Vec<f32> {
    bytes
        .iter()
        .map(|&byte| (value(byte, byte_type) - value(zero_point, byte_type)) as f32 * scale)
        .collect()
}

fn check_conv(
    random: &mut Random,
    geometry: ConvGeometry,
    [batch, rows, cols]: [usize; 3],
    pads: Pads,
) {
    let ConvGeometry { in_channels, out_channels: count, groups, window } = geometry;
    let (inputs, zero_count) = (in_channels / groups, random.pick(&[0, 1, count]));
    let layout = random.view(&[count, inputs, window.taps()], false);
    let (mut data, mut weights) =
        (random.bytes(batch * rows * cols * in_channels), random.bytes(layout.data.len()));
    if random.size(0..=4) == 0 {
        // The extremes, at which a sum of two products overflows 16 bits.
        data.fill(random.pick(&[127, 255]));
        weights.fill(random.pick(&[0, 127, 128, 255]));
    }
    let weight_type = byte_type(random);
    if random.flag() {
        // Seven bits or one step more, but for the rare large weights of a trained layer.
        let (bound, flip) = (random.pick(&[64, 64, 65]), weight_type.to_unsigned(0) ^ 0x80);
        let small = |byte: u8| (byte ^ flip).cast_signed().clamp(-bound, bound).cast_unsigned();
        let rarity = random.pick(&[50, 200, 1 << 20]);
        for byte in weights.iter_mut().filter(|_| random.below(rarity) > 0) {
            *byte = small(*byte) ^ flip;
        }
    }
    let (shape, zero_points) = ([batch, rows, cols, in_channels], random.bytes(zero_count));
    let image = ByteImage {
        data: &data,
        shape,
        byte_type: byte_type(random),
        zero_point: random.bits() as u8,
    };
    let strides = layout.strides[..].try_into().unwrap();
    let filters =
        ByteFilters { data: &weights, strides, byte_type: weight_type, zero_points: &zero_points };
    let bias = random
        .flag()
        .then(|| Vec::from_iter((0..count).map(|_| random.bits().cast_signed() >> 16)));

    let [height, width] = window.output_size([rows, cols], pads);
    let sum = |[item, y, x, filter]: [usize; 4]| {
        let zero = if zero_count == 0 {
            0
        } else {
            value(zero_points[filter % zero_count], filters.byte_type)
        };
        let mut sum = bias.as_ref().map_or(0, |bias| bias[filter]);
        for (tap, [y, x]) in taps(window, [y, x]).enumerate() {
            let (y, x) = (y.wrapping_sub(pads.begin[0]), x.wrapping_sub(pads.begin[1]));
            for input in (0..inputs).filter(|_| y < rows && x < cols) {
                let byte = data[((item * rows + y) * cols + x) * in_channels
                    + filter / (count / groups) * inputs
                    + input];
                sum += (value(byte, image.byte_type) - value(image.zero_point, image.byte_type))
                    * (value(weights[layout.offset(&[filter, input, tap])], filters.byte_type)
                        - zero);
            }
        }
        sum
    };
    let sums = Vec::from_iter(indices([batch, height, width, count]).map(sum));
    let (scale_count, to) = (random.pick(&[1, count]), quantization(random));
    let (scales, epilogue) = (random.floats(scale_count, 1e-5), random.epilogue(count, sums.len()));
    let scaled = sums
        .iter()
        .zip(scales.iter().cycle())
        .map(|(&sum, &scale)| f64::from(sum) * f64::from(scale));
    let (expected, rescale) =
        (epilogue.apply(scaled), Rescale { scales: &scales, epilogue: epilogue.borrow() });

    for widens in [false, true] {
        check((geometry, shape, pads, widens), &expected, [1e-5, 1e-6], |floats| {
            FORCED_WIDENING.set(widens);
            let packed = PackedByteConv::new(filters, geometry, &lease().context());
            let (mut exact, mut bytes) = (vec![-1; sums.len()], vec![7; sums.len()]);
            conv_int8(
                image,
                &packed,
                pads,
                bias.as_deref(),
                IntegerOutput::Sums(&mut exact),
                &lease().context(),
            );
            conv_int8(
                image,
                &packed,
                pads,
                bias.as_deref(),
                IntegerOutput::Floats(rescale, floats),
                &lease().context(),
            );
            conv_int8(
                image,
                &packed,
                pads,
                bias.as_deref(),
                IntegerOutput::Bytes(rescale, to, &mut bytes),
                &lease().context(),
            );
            assert!(exact == sums, "{geometry:?} over {shape:?}");
            assert!(
                floats.iter().map(|float| nearest_byte(float * to.scale.recip(), to)).eq(bytes),
                "{geometry:?}"
            );
            for filter in (0..count).filter(|_| packed.can_unpack()) {
                let mut unpacked = vec![0; inputs * window.taps()];
                packed.unpack_filter(filter, &mut unpacked);
                let given = indices([inputs, window.taps()])
                    .map(|[input, tap]| layout.offset(&[filter, input, tap]));
                assert!(given.map(|offset| weights[offset]).eq(unpacked), "{geometry:?}");
            }
        });
    }
}

#[test]
fn products_are_exact() {
    for_seeds(80, |random| {
        let most = random.pick(&[3, 20, 70, 160]);
        let ([rows, in_channels], out_channels) =
            (random.pair(0..=most), random.size(0..=2 * most));
        let geometry = ConvGeometry { in_channels, out_channels, groups: 1, window: Window::POINT };
        check_conv(random, geometry, [rows, 1, 1], Pads::default());
    });
}

#[test]
fn convolutions_are_exact() {
    for_seeds(150, |random| {
        let groups = random.pick(&[1, 1, 1, 2, 5]);
        let (in_channels, out_channels) =
            (groups * random.size(0..=9), groups * random.size(0..=90 / groups));
        let geometry = ConvGeometry { in_channels, out_channels, groups, window: window(random) };
        let (size, pads) =
            ([random.size(1..=2), random.size(0..=15), random.size(0..=15)], pads(random));
        check_conv(random, geometry, size, pads);
    });
}

#[test]
fn weights_are_widened_only_if_many_pairs_are_large() {
    FORCED_LEVEL.set(Some(Level::Emulated));
    FORCED_WIDENING.set(true);
    let geometry = ConvGeometry { window: Window::POINT, ..plain_3x3(32, 1) };
    for (weight, count, adds_pairs) in
        [(64, 32, true), (-64, 32, true), (65, 8, true), (-65i8, 10, false)]
    {
        let mut data = [0; 32];
        data[..count].fill(weight.cast_unsigned());
        let (data, byte_type) = (&data, ByteType::I8);
        let filters = ByteFilters { data, strides: [32, 1, 0], byte_type, zero_points: &[] };
        assert_eq!(
            PackedByteConv::new(filters, geometry, &lease().context()).multiplier.adds_pairs,
            adds_pairs
        );
    }
}

fn plain_3x3(in_channels: usize, out_channels: usize) -> ConvGeometry {
    let window = Window { kernel: [3; 2], ..Window::POINT };
    ConvGeometry { in_channels, out_channels, groups: 1, window }
}

#[test]
fn winograd_is_exact() {
    for_seeds(16, |random| {
        let geometry = plain_3x3(random.pick(&[32, 48]), random.size(32..=140));
        let (size, pads) =
            ([random.size(1..=2), random.size(5..=14), random.size(5..=14)], pads(random));
        check_conv(random, geometry, size, pads);
    });
}

#[test]
fn winograd_runs_without_vnni_for_as_many_channels_as_stay_exact() {
    FORCED_LEVEL.set(Some(Level::Emulated));
    // The weight is 255 or 128 below its zero point, and the input 255 above its own.
    for (widens, inputs, zero_point, size, runs) in [
        (true, 912, 127, 6, true),
        (true, 928, 127, 6, false),
        (true, 1824, 0, 6, true),
        (true, 1840, 0, 6, false),
        (true, 32, 0, 3, false),
        (false, 32, 0, 6, false),
    ] {
        FORCED_WIDENING.set(widens);
        let (data, weights) =
            (vec![255; (size + 2) * (size + 2) * inputs], vec![128; 32 * inputs * 9]);
        let filters = ByteFilters {
            data: &weights,
            strides: [9 * inputs, 9, 1],
            byte_type: ByteType::I8,
            zero_points: &[zero_point],
        };
        let packed = PackedByteConv::new(filters, plain_3x3(inputs, 32), &lease().context());
        assert_eq!(packed.points_for(1, [size; 2]).is_some(), runs, "{inputs} inputs");

        let (shape, mut sums) = ([1, size + 2, size + 2, inputs], vec![0; size * size * 32]);
        let image = ByteImage { data: &data, shape, byte_type: ByteType::U8, zero_point: 0 };
        conv_int8(
            image,
            &packed,
            Pads::default(),
            None,
            IntegerOutput::Sums(&mut sums),
            &lease().context(),
        );
        let expected = 9 * inputs as i32 * 255 * (-128 - i32::from(zero_point));
        assert!(sums.iter().all(|&sum| sum == expected), "{inputs} inputs");
    }
}

#[test]
fn depthwise_convolutions_are_exact() {
    for_seeds(60, |random| {
        let groups = random.size(2..=150);
        let geometry = ConvGeometry {
            in_channels: groups,
            out_channels: groups,
            groups,
            window: window(random),
        };
        let (size, pads) =
            ([random.size(1..=2), random.size(0..=20), random.size(0..=20)], pads(random));
        check_conv(random, geometry, size, pads);
    });
}

#[test]
fn pooling_finds_the_greatest_byte() {
    for_seeds(80, |random| {
        let (shape, window, pads) = (
            [2, random.size(1..=30), random.size(1..=30), random.size(1..=70)],
            window(random),
            pads(random),
        );
        let ([batch, rows, cols, channels], data, byte_type) =
            (shape, random.bytes(shape.iter().product()), byte_type(random));
        let output_size @ [height, width] = window.output_size([rows, cols], pads);
        let greatest = |[item, y, x, channel]: [usize; 4]| {
            let inside = taps(window, [y, x])
                .map(|[y, x]| [y.wrapping_sub(pads.begin[0]), x.wrapping_sub(pads.begin[1])]);
            let bytes = inside
                .filter(|&[y, x]| y < rows && x < cols)
                .map(|[y, x]| data[((item * rows + y) * cols + x) * channels + channel]);
            bytes
                .max_by_key(|&byte| value(byte, byte_type))
                .unwrap_or(if byte_type == ByteType::I8 { 0x80 } else { 0 })
        };
        let expected = Vec::from_iter(indices([batch, height, width, channels]).map(greatest));
        check(shape, &[], [0.0; 2], |_| {
            let (image, mut out) = (
                ByteImage { data: &data, shape, byte_type, zero_point: 0 },
                vec![7; expected.len()],
            );
            max_pool_bytes(
                image,
                &Pooling { window, pads, output_size },
                &mut out,
                &lease().context(),
            );
            assert!(out == expected, "{window:?} over {shape:?}");
        });
    });
}

#[test]
fn bytes_follow_the_formulas() {
    for_seeds(60, |random| {
        let most = random.pick(&[2, 70, 5000, 200_000]);
        let length = random.size(0..=most);
        let (left, right, to) = (random.bytes(length), random.bytes(length), quantization(random));
        let [a, b] =
            [&left, &right].map(|bytes| Codes { bytes, quantization: quantization(random) });
        let combine = random.pick(&[None, Some(Combine::Add(b)), Some(Combine::Mul(b))]);
        let activation = random.pick(&ACTIVATIONS[..3]);
        let combined = decoded(a).into_iter().zip(decoded(b)).map(|(a, b)| match combine {
            None => a,
            Some(Combine::Add(_)) => a + b,
            Some(Combine::Mul(_)) => a * b,
        });
        let floats =
            Vec::from_iter(combined.map(|float| activate(activation, float.into()) as f32));
        let expected =
            Vec::from_iter(floats.iter().map(|float| nearest_byte(float / to.scale, to)));
        check(length, &widen(&decoded(a)), [0.0; 2], |out| {
            dequantize(a, out, &lease().context());
            let (mut apart, mut fused) = (vec![7; length], vec![7; length]);
            quantize(&floats, to, &mut apart, &lease().context());
            requantize(a, combine, activation, to, &mut fused, &lease().context());
            assert!(apart == expected && fused == expected, "{length} bytes to {to:?}");
        });
    });
}

#[test]
fn dynamic_quantisation_follows_the_formula() {
    for_seeds(60, |random| {
        let most = random.pick(&[2, 70, 400_000]);
        let (length, offset) = (random.size(0..=most), random.pick(&[0.0, 0.3, 2.0, -2.0]));
        let mut input: Vec<f32> = random.floats(length, 1.0).iter().map(|x| x + offset).collect();
        if random.flag() {
            // With a scale of one, these are ties.
            input = (0..length).map(|index| (index % 511) as f32 / 2.0 - 101.0).collect();
        }
        let (min, max) =
            input.iter().fold((0.0_f32, 0.0_f32), |(min, max), &x| (min.min(x), max.max(x)));
        let scale = if min == max { 1.0 } else { (max - min) / 255.0 };
        let to = Quantization {
            scale,
            zero_point: (-min / scale).round_ties_even() as u8,
            byte_type: ByteType::U8,
        };
        let expected: Vec<u8> = input.iter().map(|x| nearest_byte(x / scale, to)).collect();
        check(length, &[], [0.0; 2], |_| {
            let mut out = vec![7; length];
            assert_eq!(dynamic_quantize(&input, &mut out, &lease().context()), to);
            assert!(out == expected, "{length} floats");
        });
    });
}
