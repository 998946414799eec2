//! Unary functions, formulas and copies.

use super::*;
use crate::{
    Binary, Formula, Inverse, Operand, Step, Unary, copy_strided, inverse, unary, unary_in_place,
};

fn all_magnitudes() -> Vec<f32> {
    let mut input = vec![
        0.0,
        -0.0,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::NAN,
        f32::MAX,
        f32::MIN,
        1e-45,
        88.7,
        -103.0,
    ];
    input.extend((0..=u32::MAX).step_by(100_003).map(f32::from_bits));
    input.extend((-12_000..12_000).map(|step| step as f32 / 1000.0));
    input
}

#[test]
fn inverse_functions_over_all_magnitudes() {
    let mut input = all_magnitudes();
    input.extend((1..40).flat_map(|step| [1.0 - 0.7f32.powi(step), 1.0 + 0.7f32.powi(step)]));
    for function in [
        Inverse::Asin,
        Inverse::Acos,
        Inverse::Atan,
        Inverse::Asinh,
        Inverse::Acosh,
        Inverse::Atanh,
        Inverse::Log1p,
    ] {
        let reference = match function {
            Inverse::Asin => f64::asin,
            Inverse::Acos => f64::acos,
            Inverse::Atan => f64::atan,
            Inverse::Asinh => f64::asinh,
            Inverse::Acosh => f64::acosh,
            Inverse::Atanh => libm::atanh,
            Inverse::Log1p => f64::ln_1p,
        };
        let expected: Vec<f64> = widen(&input).into_iter().map(reference).collect();
        check(function, &expected, [2e-6, 2e-45], |out| {
            inverse(function, &input, out, &lease().context())
        });
    }
}

#[test]
fn unary_functions_over_all_magnitudes() {
    let input = all_magnitudes();
    let smooth = [
        Unary::Exp,
        Unary::Erf,
        Unary::Sqrt,
        Unary::Log,
        Unary::Sin,
        Unary::Cos,
        Unary::Reciprocal,
    ];
    let plain = [
        Unary::Abs,
        Unary::Neg,
        Unary::Floor,
        Unary::Ceil,
        Unary::Round,
        Unary::Square,
        Unary::Cube,
        Unary::Activation(Activation::Threshold { alpha: 0.5 }),
    ];
    let powers = [0.5, -0.75, 0.3].map(Unary::FractionalPower);
    for function in [&smooth[..], &plain, &powers, &ACTIVATIONS.map(Unary::from)].concat() {
        let reference = |x: f64| match function {
            Unary::Activation(activation) => activate(activation, x),
            Unary::Exp => x.exp(),
            Unary::Erf => erf(x),
            Unary::Sqrt => x.sqrt(),
            Unary::Log => x.ln(),
            Unary::Abs => x.abs(),
            Unary::Neg => -x,
            Unary::Reciprocal => x.recip(),
            Unary::Floor => x.floor(),
            Unary::Ceil => x.ceil(),
            Unary::Round => x.round_ties_even(),
            Unary::Sin => x.sin(),
            Unary::Cos => x.cos(),
            Unary::Square => x * x,
            Unary::Cube => x * x * x,
            Unary::FractionalPower(power) => x.powf(power.into()),
        };
        let tolerance = match function {
            Unary::Activation(Activation::Gelu | Activation::GeluTanh) => [1e-5, 1e-8],
            Unary::Activation(Activation::HardSigmoid { .. } | Activation::HardSwish) => {
                [1e-6, 3e-7]
            }
            Unary::Activation(Activation::Sigmoid | Activation::Swish { .. }) => [1e-6, 1e-35],
            Unary::Activation(Activation::Softplus | Activation::Mish) => [2e-6, 1e-35],
            Unary::Activation(Activation::Elu { .. }) | Unary::Sin | Unary::Cos => [0.0, 3e-7],
            Unary::FractionalPower(_) => [1e-5, 0.0],
            Unary::Floor | Unary::Ceil | Unary::Round => [0.0; 2],
            _ => [2e-6, 2e-45],
        };
        let expected: Vec<f64> = widen(&input).into_iter().map(reference).collect();
        check(function, &expected, tolerance, |out| {
            unary(function, &input, out, &lease().context())
        });
        check(function, &expected[..37], tolerance, |out| {
            out.copy_from_slice(&input[..37]);
            unary_in_place(function, out, &lease().context());
        });
    }
}

fn shape(random: &mut Random) -> [usize; 4] {
    let most = random.pick(&[[2, 2, 2, 2], [3, 4, 5, 40], [2, 70, 3, 70], [3, 9, 150, 150]]);
    let least = random.pick(&[0, 1, 1, 1]);
    most.map(|most| random.size(least..=most))
}

fn step(random: &mut Random, known: usize) -> Step {
    use Binary::*;
    let [a, b, c] = [(); 3].map(|()| random.size(0..=known - 1));
    match random.size(0..=5) {
        0 => Step::Unary(Unary::Abs, a),
        1 => Step::Select([a, b, c]),
        _ => Step::Binary(
            random.pick(&[Add, Sub, Mul, Div, Max, Min, PRelu, Equal, Less, LessOrEqual]),
            [a, b],
        ),
    }
}

fn plain_step(step: Step, values: &[f32]) -> f32 {
    let (function, [a, b]) = match step {
        Step::Unary(_, x) => return values[x].abs(),
        Step::Select([condition, yes, no]) => {
            return values[if values[condition] == 0.0 { no } else { yes }];
        }
        Step::Binary(function, operands) => (function, operands.map(|at| values[at])),
    };
    match function {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Max if a < b || b.is_nan() => b,
        Binary::Min if a > b || b.is_nan() => b,
        Binary::PRelu if a < 0.0 => a * b,
        Binary::Max | Binary::Min | Binary::PRelu => a,
        Binary::Equal => (a == b).into(),
        Binary::Less => (a < b).into(),
        Binary::LessOrEqual => (a <= b).into(),
    }
}

#[test]
fn formulas() {
    for_seeds(200, |random| {
        let shape = if random.size(0..=9) == 0 { [1, 2, 3, 1500] } else { shape(random) };
        let (mut strides, mut length, first) = ([0; 4], 1, random.size(0..=3));
        for axis in (0..4).rev().map(|axis| (axis + first) % 4) {
            (strides[axis], length) = (length, length * shape[axis]);
        }
        let target = View { data: random.floats(length, 1.0), strides: strides.into() };
        let dense = View { data: random.floats(length, 1.0), strides: strides.into() };
        let [mut left, right, signs] = [(); 3].map(|()| random.view(&shape, true));
        left.data.iter_mut().step_by(23).for_each(|value| *value = f32::NAN);
        let flags = Vec::from_iter(signs.data.iter().map(|&sign| 3 * u8::from(sign > 0.0)));
        let floats = [&dense, &left, &right].map(|view| Operand::Floats(view.strided()));
        let operands =
            [&floats[..], &[Operand::Output, Operand::Flags(&flags, &signs.strides)]].concat();
        let mut steps = Vec::new();
        for _ in 0..random.size(1..=4) {
            let known = operands.len() + steps.len();
            if random.below(4) == 0 {
                let mut terms = [known, random.size(0..=known)];
                terms.rotate_left(random.below(2));
                steps.push(Step::Binary(Binary::Mul, random.pair(0..=known - 1)));
                steps.push(Step::Binary(Binary::Add, terms));
            } else {
                steps.push(step(random, known));
            }
        }

        let (mut expected, mut values) = (vec![0.0; length], Vec::new());
        for index in indices(shape) {
            values.clear();
            values.extend([&dense, &left, &right, &target].map(|view| view.at(&index) as f32));
            values.push((signs.at(&index) > 0.0).into());
            steps.iter().for_each(|&step| values.push(plain_step(step, &values)));
            expected[target.offset(&index)] = values[values.len() - 1].into();
        }
        check((shape, &steps), &expected, [0.0; 2], |out| {
            out.copy_from_slice(&target.data);
            Formula { shape: &shape, operands: &operands, steps: &steps }.evaluate(
                out,
                &strides,
                &lease().context(),
            );
        });
    });
}

#[test]
fn copies() {
    for_seeds(300, |random| {
        let (shape, size) = (shape(random), random.pick(&[1, 2, 4, 4, 4, 8]));
        let (from, to) = (random.view(&shape, true), random.view(&shape, false));
        let (source, before) =
            (random.bytes(from.data.len() * size + 1), random.bytes(to.data.len() * size + 1));
        let mut expected = before.clone();
        for index in indices(shape) {
            expected[1 + to.offset(&index) * size..][..size]
                .copy_from_slice(&source[1 + from.offset(&index) * size..][..size]);
        }
        check(shape, &[], [0.0; 2], |_| {
            let mut out = before.clone();
            copy_strided(
                size,
                &shape,
                &source[1..],
                &from.strides,
                &mut out[1..],
                &to.strides,
                &lease().context(),
            );
            assert!(out == expected, "{shape:?} from {:?} to {:?}", from.strides, to.strides);
        });
    });
}

#[test]
#[should_panic(expected = "overlaps itself")]
fn an_overlapping_destination_is_refused() {
    copy_strided(1, &[3, 3], &[0; 9], &[3, 1], &mut [0; 9], &[2, 1], &lease().context());
}
