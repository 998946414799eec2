//! Convolution and pooling.

use alloc::sync::Arc;
use core::cell::Cell;

use super::*;
use crate::conv::Method;
use crate::shape::volume;
use crate::{
    ConvGeometry, ConvInput, ConvMethod, Image, PackedConv, Pads, Pooling, Window, average_pool,
    conv, max_pool,
};

const PLAIN_3X3: Window = Window { kernel: [3, 3], stride: [1, 1], dilation: [1, 1] };

pub(super) fn window(random: &mut Random) -> Window {
    Window { kernel: random.pair(1..=5), stride: random.pair(1..=3), dilation: random.pair(1..=2) }
}

pub(super) fn pads(random: &mut Random) -> Pads {
    if random.size(0..=3) == 0 {
        Pads::default()
    } else {
        Pads { begin: random.pair(0..=3), end: random.pair(0..=3) }
    }
}

/// Where each tap of a window lies, counted from the start of the padding.
pub(super) fn taps(window: Window, at: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    indices(window.kernel)
        .map(move |tap| [0, 1].map(|i| at[i] * window.stride[i] + tap[i] * window.dilation[i]))
}

fn pixel<'a>(image: Image<'a>, item: usize, at: [usize; 2], pads: Pads) -> Option<&'a [f32]> {
    let y = at[0].checked_sub(pads.begin[0]).filter(|&y| y < image.height)?;
    let x = at[1].checked_sub(pads.begin[1]).filter(|&x| x < image.width)?;
    Some(
        &image.data[((item * image.height + y) * image.width + x) * image.channels..]
            [..image.channels],
    )
}

/// For weights that are not Winograd's.
fn never_direct() -> Arc<PackedConv> {
    unreachable!()
}

/// Each output's sum, and the largest magnitude in its window.
pub(super) fn plain_conv(
    image: Image,
    weights: &[f32],
    geometry: ConvGeometry,
    pads: Pads,
) -> Vec<(f64, f64)> {
    let ConvGeometry { out_channels, window, .. } = geometry;
    let ([height, width], inputs) =
        (window.output_size([image.height, image.width], pads), geometry.group_inputs());
    let output = |[item, y, x, output]: [usize; 4]| {
        let (first, mut sum, mut peak) = (output / geometry.group_outputs() * inputs, 0.0, 0.0_f64);
        for (tap, at) in taps(window, [y, x]).enumerate() {
            let Some(pixel) = pixel(image, item, at, pads) else { continue };
            for (input, value) in widen(&pixel[first..][..inputs]).into_iter().enumerate() {
                sum += value * f64::from(weights[(output * inputs + input) * window.taps() + tap]);
                peak = peak.max(value.abs());
            }
        }
        (sum, peak)
    };
    indices([image.batch, height, width, out_channels]).map(output).collect()
}

fn check_conv(
    random: &mut Random,
    geometry: ConvGeometry,
    size: [usize; 2],
    method: Option<Method>,
) {
    let pads = pads(random);
    check_padded_conv(random, geometry, size, pads, method);
}

#[test]
fn windows_that_lie_mostly_on_the_padding() {
    for_seeds(40, |random| {
        let (kernel, dilation, groups) =
            (random.pair(2..=3), random.pair(4..=12), random.size(1..=2));
        let window = Window { kernel, stride: random.pair(1..=2), dilation };
        let [in_channels, out_channels] =
            [random.pick(&[32, 400]), random.size(1..=70)].map(|it| it * groups);
        let (pads, size) = (Pads { begin: dilation, end: dilation }, random.pair(1..=14));
        let geometry = ConvGeometry { in_channels, out_channels, groups, window };
        check_padded_conv(random, geometry, size, pads, Some(Method::Direct));
    });
}

#[test]
fn patches_of_one_pixel_with_many_filters() {
    let window = Window { dilation: [4; 2], ..PLAIN_3X3 };
    let geometry = ConvGeometry { in_channels: 32, out_channels: 300, groups: 1, window };
    let pads = Pads { begin: [4; 2], end: [4; 2] };
    for_seeds(3, |random| check_padded_conv(random, geometry, [5, 5], pads, Some(Method::Direct)));
}

/// Only a tap that is left out keeps its weight's NaN from the sum.
#[test]
fn taps_on_the_padding_are_left_out() {
    let window = Window { dilation: [8; 2], ..PLAIN_3X3 };
    let geometry = ConvGeometry { in_channels: 32, out_channels: 1, groups: 1, window };
    let weights = Vec::from_iter((0..32 * 9).map(|at| if at % 9 == 4 { 1.0 } else { f32::NAN }));
    let packed = PackedConv::new(
        &misaligned(&weights)[1..],
        geometry,
        ConvMethod::DIRECT,
        &lease().context(),
    );
    let image = Image { data: &[1.0; 4 * 32], batch: 1, height: 2, width: 2, channels: 32 };
    let (pads, mut out) = (Pads { begin: [8; 2], end: [8; 2] }, [0.0; 4]);
    conv(
        ConvInput::Image(image),
        &packed,
        &never_direct,
        pads,
        &Epilogue::default(),
        &mut out,
        &lease().context(),
    );
    assert_eq!(out, [32.0; 4]);
}

fn check_padded_conv(
    random: &mut Random,
    geometry: ConvGeometry,
    size: [usize; 2],
    pads: Pads,
    method: Option<Method>,
) {
    let ConvGeometry { in_channels: channels, out_channels, window, .. } = geometry;
    let (batch, depth) = (random.size(1..=2), geometry.group_inputs() * window.taps());
    let data = random.floats(batch * size[0] * size[1] * channels, 1.0);
    let image = Image { data: &data, batch, height: size[0], width: size[1], channels };
    // Outputs then have about the spread that a trained network's have.
    let weights = random.floats(out_channels * depth, (6.0 / depth as f32).sqrt());
    let out_size = window.output_size(size, pads);
    let epilogue = random.epilogue(out_channels, batch * volume(&out_size) * out_channels);
    let expected =
        epilogue.apply(plain_conv(image, &weights, geometry, pads).into_iter().map(|(sum, _)| sum));
    let (bytes, method) = (
        misaligned(&weights),
        method.map_or(ConvMethod::fastest(&geometry, out_size, None), ConvMethod),
    );
    let pack =
        |method| Arc::new(PackedConv::new(&bytes[1..], geometry, method, &lease().context()));
    check((geometry, size, pads, method), &expected, [1e-4, 1e-5], |out| {
        conv(
            ConvInput::Image(image),
            &pack(method),
            &|| pack(ConvMethod::DIRECT),
            pads,
            &epilogue.borrow(),
            out,
            &lease().context(),
        );
        let (direct, mut filter) = (pack(ConvMethod::DIRECT), vec![0.0; depth]);
        for index in 0..out_channels {
            direct.unpack_filter(index, &mut filter);
            assert_eq!(filter, weights[index * depth..][..depth]);
        }
    });
}

fn any_winograd(random: &mut Random) -> (Method, Window) {
    let (kernel, stride) = ([random.size(1..=3), random.size(3..=8)], [random.size(1..=2), 1]);
    let along_rows =
        (Method::WinogradRows, Window { kernel, stride, dilation: random.pair(1..=3) });
    random.pick(&[
        (Method::Winograd2, PLAIN_3X3),
        (Method::Winograd4, PLAIN_3X3),
        along_rows,
        along_rows,
    ])
}

#[test]
fn an_output_feels_only_its_own_window() {
    for_seeds(120, |random| {
        let ((method, window), [channels, out_channels]) =
            (any_winograd(random), random.pair(1..=24));
        let (geometry, pads) =
            (ConvGeometry { in_channels: channels, out_channels, groups: 1, window }, pads(random));
        let ([height, width], scale) =
            ([random.size(1..=12), random.size(1..=40)], random.pick(&[0.0, 1e-25, 1.0]));
        let mut data = random.floats(2 * height * width * channels, scale);
        for _ in 0..random.size(1..=4) {
            let (start, length) =
                (random.size(0..=data.len() - 1), random.pick(&[1, channels, 5 * channels]));
            let stray = random.pick(&[
                f32::NAN,
                f32::INFINITY,
                f32::MIN,
                1e20,
                -1e4,
                300.0,
                1.0,
                1e-25,
                0.0,
            ]);
            data[start..].iter_mut().take(length).for_each(|value| *value = stray);
        }
        let image = Image { data: &data, batch: 2, height, width, channels };
        // No sum then overflows unless an input is infinite.
        let weights = random.floats(
            out_channels * channels * window.taps(),
            1.0 / (channels * window.taps()) as f32,
        );
        let (sums, bytes) = (plain_conv(image, &weights, geometry, pads), misaligned(&weights));
        let in_units =
            |sum: f64, peak: f64| if peak.is_normal() { sum / peak } else { sum * f64::MAX };
        let expected = Vec::from_iter(sums.iter().map(|&(sum, peak)| in_units(sum, peak)));
        let pack = |method| {
            Arc::new(PackedConv::new(&bytes[1..], geometry, ConvMethod(method), &lease().context()))
        };
        check((geometry, height, width, pads, method), &expected, [0.0, 1e-5], |out| {
            conv(
                ConvInput::Image(image),
                &pack(method),
                &|| pack(Method::Direct),
                pads,
                &Epilogue::default(),
                out,
                &lease().context(),
            );
            out.iter_mut()
                .zip(&sums)
                .for_each(|(out, &(_, peak))| *out = in_units((*out).into(), peak) as f32);
        });
    });
}

#[test]
fn only_uneven_inputs_and_extreme_weights_need_the_direct_method() {
    let geometry = ConvGeometry { in_channels: 16, out_channels: 16, groups: 1, window: PLAIN_3X3 };
    let needs_direct = |pixel: f32, weight: f32| {
        let random = &mut Random(1);
        let (mut data, mut weights) =
            (random.floats(20 * 20 * 16, 1.0), random.floats(16 * 16 * 9, 0.1));
        (data[3000], weights[100]) = (pixel, weight);
        let pack = |method| {
            Arc::new(PackedConv::new(
                &misaligned(&weights)[1..],
                geometry,
                ConvMethod(method),
                &lease().context(),
            ))
        };
        let (image, is_needed) = (
            Image { data: &data, batch: 1, height: 20, width: 20, channels: 16 },
            Cell::new(false),
        );
        let direct = || {
            is_needed.set(true);
            pack(Method::Direct)
        };
        let (pads, out) = (Pads { begin: [1; 2], end: [1; 2] }, &mut vec![0.0; data.len()]);
        conv(
            ConvInput::Image(image),
            &pack(Method::Winograd4),
            &direct,
            pads,
            &Epilogue::default(),
            out,
            &lease().context(),
        );
        is_needed.get()
    };
    assert!(!needs_direct(4.0, 4.0));
    assert!(
        needs_direct(100.0, 0.0) && needs_direct(0.0, f32::INFINITY) && needs_direct(0.0, f32::MAX)
    );
}

#[test]
fn direct_and_grouped() {
    for_seeds(200, |random| {
        let groups = random.pick(&[1, 1, 1, 2, 5]);
        let (in_channels, out_channels) =
            (groups * random.size(0..=9), groups * random.size(0..=70 / groups));
        let (geometry, size) = (
            ConvGeometry { in_channels, out_channels, groups, window: window(random) },
            random.pair(0..=15),
        );
        check_conv(random, geometry, size, None);
    });
}

#[test]
fn depthwise() {
    for_seeds(150, |random| {
        let (groups, most) = (random.size(2..=50), random.pick(&[8, 30]));
        let geometry = ConvGeometry {
            in_channels: groups,
            out_channels: groups,
            groups,
            window: window(random),
        };
        let size = random.pair(0..=most);
        check_conv(random, geometry, size, None);
    });
}

#[test]
fn winograd() {
    for_seeds(60, |random| {
        let ([in_channels, out_channels], size) = (random.pair(1..=70), random.pair(1..=14));
        let method = random.pick(&[Method::Winograd2, Method::Winograd4]);
        check_conv(
            random,
            ConvGeometry { in_channels, out_channels, groups: 1, window: PLAIN_3X3 },
            size,
            Some(method),
        );
    });
}

#[test]
fn winograd_along_rows() {
    for_seeds(80, |random| {
        let ([in_channels, out_channels], most) =
            (random.pair(1..=40), random.pick(&[[1, 300], [6, 25]]));
        let (kernel, stride) = ([random.size(1..=3), random.size(1..=11)], [random.size(1..=2), 1]);
        let (window, size) = (
            Window { kernel, stride, dilation: random.pair(1..=4) },
            most.map(|most| random.size(0..=most)),
        );
        check_conv(
            random,
            ConvGeometry { in_channels, out_channels, groups: 1, window },
            size,
            Some(Method::WinogradRows),
        );
    });
}

#[test]
fn layers_in_blocks() {
    let strided =
        |kernel, stride| Window { kernel: [kernel; 2], stride: [stride; 2], dilation: [1, 1] };
    let layers = [
        (3, 24, 1, strided(7, 2), [61, 57]),
        (3, 70, 1, strided(16, 16), [48, 50]),
        (200, 40, 1, strided(3, 2), [11, 12]),
        (600, 20, 1, strided(3, 2), [7, 8]),
        (24, 33, 1, PLAIN_3X3, [41, 45]),
        (130, 150, 1, PLAIN_3X3, [7, 7]),
        (96, 96, 12, PLAIN_3X3, [20, 21]),
        (3, 5, 1, strided(3, 2), [210, 211]),
        (16, 72, 1, strided(1, 1), [40, 41]),
        (20, 20, 1, Window { kernel: [1, 7], ..PLAIN_3X3 }, [1, 6000]),
        (24, 24, 24, Window { kernel: [1, 17], ..PLAIN_3X3 }, [1, 2000]),
        (35, 35, 35, strided(5, 2), [40, 41]),
        (35, 35, 35, strided(5, 1), [12, 17]),
        (9, 9, 9, strided(3, 2), [30, 31]),
        (70, 70, 70, PLAIN_3X3, [9, 50]),
        (40, 40, 40, strided(7, 1), [33, 28]),
    ];
    for (in_channels, out_channels, groups, window, size) in layers {
        for_seeds(1, |random| {
            check_conv(
                random,
                ConvGeometry { in_channels, out_channels, groups, window },
                size,
                None,
            )
        });
    }
}

/// Bands change no bit, so the convolutions of whole images, which are tested above, serve as the
/// reference.
#[test]
fn bands() {
    for_seeds(40, |random| {
        let (channels, most) = (random.size(1..=40), random.pick(&[[6, 9], [50, 150]]));
        let [batch, height, width] =
            [random.size(1..=2), random.size(0..=most[0]), random.size(0..=most[1])];
        let (groups, window, pads) = (random.pick(&[1, channels]), window(random), pads(random));
        let first = ConvGeometry {
            in_channels: 3,
            out_channels: channels,
            groups: 1,
            window: Window::POINT,
        };
        let second = ConvGeometry { in_channels: channels, out_channels: channels, groups, window };
        let filters = [3, channels / groups * window.taps()]
            .map(|depth| misaligned(&random.floats(depth * channels, 1.0)));
        let (pixels, out_pixels) =
            (batch * height * width, batch * volume(&window.output_size([height, width], pads)));
        let epilogues =
            [pixels, out_pixels].map(|pixels| random.epilogue(channels, pixels * channels));
        let data = random.floats(pixels * 3, 1.0);
        let image = Image { data: &data, batch, height, width, channels: 3 };
        let method = if second.is_depthwise() { Method::Depthwise } else { Method::Direct };
        check((second, height, width, pads), &[], [0.0; 2], |_| {
            let first =
                PackedConv::new(&filters[0][1..], first, ConvMethod::DIRECT, &lease().context());
            let second =
                PackedConv::new(&filters[1][1..], second, ConvMethod(method), &lease().context());
            let result = |input| {
                let mut out = vec![f32::NAN; out_pixels * channels];
                conv(
                    input,
                    &second,
                    &never_direct,
                    pads,
                    &epilogues[1].borrow(),
                    &mut out,
                    &lease().context(),
                );
                out
            };
            let mut middle = vec![0.0; pixels * channels];
            conv(
                ConvInput::Image(image),
                &first,
                &never_direct,
                Pads::default(),
                &epilogues[0].borrow(),
                &mut middle,
                &lease().context(),
            );
            let planes = Vec::from_iter(
                indices([channels, pixels]).map(|[channel, at]| middle[at * channels + channel]),
            );
            let planar = Strided { data: &planes, strides: &[height * width, width, 1, pixels] };
            let whole = result(ConvInput::Image(Image { data: &middle, channels, ..image }));
            assert!(whole == result(ConvInput::Pointwise(image, &first, epilogues[0].borrow())));
            assert!(whole == result(ConvInput::Strided([batch, height, width, channels], planar)));
        });
    });
}

#[test]
fn pooling() {
    for_seeds(150, |random| {
        let (window, pads, size, channels) =
            (window(random), pads(random), random.pair(0..=24), random.size(1..=80));
        let mut data = random.floats(2 * size[0] * size[1] * channels, 1.0);
        data.iter_mut().step_by(97).for_each(|value| *value = f32::NAN);
        let image = Image { data: &data, batch: 2, height: size[0], width: size[1], channels };
        let output_size = window.output_size(size, pads).map(|size| size + random.size(0..=1));
        let (pooling, count_pads) = (Pooling { window, pads, output_size }, random.flag());
        let reference = |[item, y, x, channel]: [usize; 4]| {
            let pixels = taps(window, [y, x]).filter_map(|at| pixel(image, item, at, pads));
            let values: Vec<f64> = pixels.map(|pixel| pixel[channel].into()).collect();
            let padded = taps(window, [y, x])
                .filter(|at| (0..2).all(|axis| at[axis] < pads.around(size, axis)));
            let max = values
                .iter()
                .fold(f64::NEG_INFINITY, |max, &x| if x > max || x.is_nan() { x } else { max });
            (
                max,
                values.iter().sum::<f64>()
                    / if count_pads { padded.count() } else { values.len() } as f64,
            )
        };
        let (maxima, means): (Vec<_>, Vec<_>) =
            indices([2, output_size[0], output_size[1], channels]).map(reference).unzip();
        check(pooling, &maxima, [0.0; 2], |out| max_pool(image, &pooling, out, &lease().context()));
        check(pooling, &means, [0.0, 1e-6], |out| {
            average_pool(image, &pooling, count_pads, out, &lease().context())
        });
    });
}
