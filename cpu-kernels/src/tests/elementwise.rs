//! Unary and binary functions, and copies.

use super::*;
use crate::{Binary, Side, Unary, binary, binary_in_place, copy_strided, unary, unary_in_place};

#[test]
fn unary_functions_over_all_magnitudes() {
    let mut input =
        vec![0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::MIN, 1e-45, 88.7, -103.0];
    input.extend((0..=u32::MAX).step_by(100_003).map(f32::from_bits));
    input.extend((-12_000..12_000).map(|step| step as f32 / 1000.0));
    let functions = [Unary::Exp, Unary::Erf, Unary::Sqrt, Unary::Log].into_iter().chain(ACTIVATIONS.map(Unary::from));
    for function in functions {
        let reference = |x: f64| match function {
            Unary::Activation(activation) => activate(activation, x),
            Unary::Exp => x.exp(),
            Unary::Erf => erf(x),
            Unary::Sqrt => x.sqrt(),
            Unary::Log => x.ln(),
        };
        let tolerance = match function {
            Unary::Activation(Activation::Gelu | Activation::GeluTanh) => [1e-5, 1e-8],
            Unary::Activation(Activation::HardSigmoid { .. } | Activation::HardSwish) => [1e-6, 3e-7],
            Unary::Activation(Activation::Sigmoid | Activation::Silu) => [1e-6, 1e-35],
            _ => [2e-6, 2e-45],
        };
        let expected: Vec<f64> = widen(&input).into_iter().map(reference).collect();
        check(function, &expected, tolerance, |out| unary(function, &input, out));
        check(function, &expected[..37], tolerance, |out| {
            out.copy_from_slice(&input[..37]);
            unary_in_place(function, out);
        });
    }
}

fn shape(random: &mut Random) -> [usize; 4] {
    let most = random.pick(&[[2, 2, 2, 2], [3, 4, 5, 40], [2, 70, 3, 70], [3, 9, 150, 150]]);
    let least = random.pick(&[0, 1, 1, 1]);
    most.map(|most| random.size(least..=most))
}

#[test]
fn binary_functions() {
    for_seeds(200, |random| {
        let (shape, op) = (shape(random), random.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Div]));
        let (left, right, target) = (random.view(&shape, true), random.view(&shape, true), random.view(&shape, false));
        let reference = |left: &View, right: &View| {
            let mut expected = widen(&target.data);
            for index in indices(shape) {
                let (a, b) = (left.at(&index), right.at(&index));
                expected[target.offset(&index)] = [a + b, a - b, a * b, a / b][op as usize];
            }
            expected
        };
        let side = random.pick(&[None, Some(Side::Left), Some(Side::Right)]);
        let operand = |own, view| if side == Some(own) { &target } else { view };
        let expected = reference(operand(Side::Left, &left), operand(Side::Right, &right));
        check((shape, op, side), &expected, [0.0; 2], |out| {
            out.copy_from_slice(&target.data);
            match side {
                None => binary(op, &shape, left.strided(), right.strided(), out, &target.strides),
                Some(Side::Left) => binary_in_place(op, &shape, Side::Left, out, &target.strides, right.strided()),
                Some(Side::Right) => binary_in_place(op, &shape, Side::Right, out, &target.strides, left.strided()),
            }
        });
    });
}

#[test]
fn copies() {
    for_seeds(300, |random| {
        let (shape, size) = (shape(random), random.pick(&[1, 2, 4, 4, 4, 8]));
        let (from, to) = (random.view(&shape, true), random.view(&shape, false));
        let (source, before) = (random.bytes(from.data.len() * size + 1), random.bytes(to.data.len() * size + 1));
        let mut expected = before.clone();
        for index in indices(shape) {
            expected[1 + to.offset(&index) * size..][..size]
                .copy_from_slice(&source[1 + from.offset(&index) * size..][..size]);
        }
        check(shape, &[], [0.0; 2], |_| {
            let mut out = before.clone();
            copy_strided(size, &shape, &source[1..], &from.strides, &mut out[1..], &to.strides);
            assert!(out == expected, "{shape:?} from {:?} to {:?}", from.strides, to.strides);
        });
    });
}

#[test]
#[should_panic(expected = "overlaps itself")]
fn an_overlapping_destination_is_refused() {
    copy_strided(1, &[3, 3], &[0; 9], &[3, 1], &mut [0; 9], &[2, 1]);
}
