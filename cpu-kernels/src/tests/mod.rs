//! Seeded property tests: each kernel against a plain loop, on every instruction set and on several
//! threads.

mod attention;
mod block_quantized;
mod buffer;
mod conv;
mod delta_rule;
mod distances;
mod elementwise;
mod elimination;
mod forest;
mod fourier;
mod gemm;
mod half;
mod integer;
mod numbers;
#[cfg(feature = "threads")]
mod parallel;
mod recurrent;
mod regions;
mod rounded;
mod rows;
mod selection;
mod slices;
mod truncation;

use alloc::vec;
use alloc::vec::Vec;
use core::fmt::Debug;
use core::ops::RangeInclusive;

use crate::simd::{FORCED_LEVEL, Level};
use crate::{Activation, Epilogue, Lease, ModelMemory, Strided};

const ACTIVATIONS: [Activation; 16] = [
    Activation::None,
    Activation::Relu,
    Activation::Clip { min: -0.25, max: 0.5 },
    Activation::LeakyRelu { alpha: 0.1 },
    Activation::Sigmoid,
    Activation::Tanh,
    Activation::HardSigmoid { alpha: 0.2, beta: 0.5 },
    Activation::HardSwish,
    Activation::Swish { alpha: 0.5 },
    Activation::Affine { alpha: 0.5, beta: 0.25 },
    Activation::Softsign,
    Activation::Gelu,
    Activation::GeluTanh,
    Activation::Elu { alpha: 0.7, gamma: 0.5 },
    Activation::Softplus,
    Activation::Mish,
];

/// All tests share one memory, so kernels find scratch space that others have left dirty.
fn lease() -> Lease<'static> {
    static MEMORY: std::sync::LazyLock<ModelMemory> = std::sync::LazyLock::new(Default::default);
    MEMORY.lease()
}

/// Runs `case` with `count` seeds, or with `ONNX_MODEL_SEEDS` if that is fewer.
fn for_seeds(count: u64, case: impl Fn(&mut Random)) {
    let most = std::env::var("ONNX_MODEL_SEEDS")
        .map_or(count, |most| most.parse().expect("a number of seeds"));
    let count = count.min(most);
    (1..=count).for_each(|seed| case(&mut Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15))));
}

/// Checks what `kernel` writes to a dirty output on each level, and that threads change no bit of
/// it.
#[track_caller]
fn check(
    case: impl Debug,
    expected: &[f64],
    [rtol, atol]: [f64; 2],
    kernel: impl Fn(&mut [f32]) + Sync,
) {
    for level in Level::available() {
        let run = || {
            FORCED_LEVEL.set(Some(level));
            let mut out = vec![f32::NAN; expected.len()];
            kernel(&mut out);
            out
        };
        let out = on_threads(1, run);
        for (index, (&got, &want)) in out.iter().zip(expected).enumerate() {
            let close =
                want.is_finite() && (f64::from(got) - want).abs() <= atol + rtol * want.abs();
            let same = got == want as f32 || (got.is_nan() && want.is_nan());
            assert!(close || same, "{case:?} on {level:?}: element {index} is {got}, not {want}");
        }
        for threads in [2, 5] {
            let same =
                |(a, b): (&f32, f32)| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
            assert!(
                out.iter().zip(on_threads(threads, run)).all(same),
                "{case:?} on {level:?}, {threads} threads"
            );
        }
    }
}

#[cfg(feature = "threads")]
fn on_threads<T: Send>(threads: usize, run: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(run)
}

#[cfg(not(feature = "threads"))]
fn on_threads<T>(_: usize, run: impl FnOnce() -> T) -> T {
    run()
}

struct Random(u64);

impl Random {
    fn bits(&mut self) -> u32 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 32) as u32
    }

    fn size(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.bits() as usize % (range.end() - range.start() + 1)
    }

    fn below(&mut self, end: usize) -> usize {
        self.size(0..=end - 1)
    }

    fn pair(&mut self, range: RangeInclusive<usize>) -> [usize; 2] {
        [self.size(range.clone()), self.size(range)]
    }

    fn flag(&mut self) -> bool {
        self.size(0..=1) == 1
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Uniform between `-bound` and `bound`.
    fn floats(&mut self, count: usize, bound: f32) -> Vec<f32> {
        (0..count).map(|_| self.bits().cast_signed() as f32 / i32::MAX as f32 * bound).collect()
    }

    fn bytes(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.bits() as u8).collect()
    }

    /// A view with its axes in any order and perhaps with gaps. Its data ends with its last
    /// element.
    fn view(&mut self, shape: &[usize], may_broadcast: bool) -> View {
        let mut order: Vec<usize> = (0..shape.len()).rev().collect();
        if self.flag() {
            (1..order.len()).for_each(|axis| order.swap(axis, self.size(0..=axis)));
        }
        let (mut strides, mut stride) = (vec![0; shape.len()], self.pick(&[1, 1, 1, 1, 2]));
        for axis in order {
            if !may_broadcast || self.size(0..=3) > 0 {
                strides[axis] = stride;
                stride = stride * shape[axis] + self.pick(&[0, 0, 3]);
            }
        }
        let last =
            || shape.iter().zip(&strides).map(|(size, stride)| (size - 1) * stride).sum::<usize>();
        View { data: self.floats(if shape.contains(&0) { 0 } else { last() + 1 }, 1.0), strides }
    }

    fn epilogue(&mut self, columns: usize, length: usize) -> OwnedEpilogue {
        let bias = self.flag().then(|| self.floats(columns, 1.0));
        let residual = self.flag().then(|| self.floats(length, 1.0));
        OwnedEpilogue { bias, residual, activation: self.pick(&ACTIVATIONS) }
    }
}

struct View {
    data: Vec<f32>,
    strides: Vec<usize>,
}

impl View {
    fn offset(&self, index: &[usize]) -> usize {
        index.iter().zip(&self.strides).map(|(position, stride)| position * stride).sum()
    }

    fn at(&self, index: &[usize]) -> f64 {
        self.data[self.offset(index)].into()
    }

    fn strided(&self) -> Strided<'_> {
        Strided { data: &self.data, strides: &self.strides }
    }
}

struct OwnedEpilogue {
    bias: Option<Vec<f32>>,
    residual: Option<Vec<f32>>,
    activation: Activation,
}

impl OwnedEpilogue {
    fn borrow(&self) -> Epilogue<'_> {
        Epilogue {
            bias: self.bias.as_deref(),
            residual: self.residual.as_deref(),
            activation: self.activation,
        }
    }

    fn apply(&self, sums: impl Iterator<Item = f64>) -> Vec<f64> {
        let term = |terms: &Option<Vec<f32>>, index: usize| {
            terms.as_ref().map_or(0.0, |all| all[index % all.len()].into())
        };
        let finish = |(index, sum)| {
            activate(self.activation, sum + term(&self.bias, index) + term(&self.residual, index))
        };
        sums.enumerate().map(finish).collect()
    }
}

/// Every index of `shape`, row by row.
fn indices<const N: usize>(shape: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    let position = move |index: usize, axis: usize| {
        index / shape[axis + 1..].iter().product::<usize>() % shape[axis]
    };
    (0..shape.iter().product()).map(move |index| core::array::from_fn(|axis| position(index, axis)))
}

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

/// The bytes of `values` after one more, so that `[1..]` is not aligned.
fn misaligned(values: &[f32]) -> Vec<u8> {
    core::iter::once(0).chain(values.iter().flat_map(|value| value.to_le_bytes())).collect()
}

fn activate(activation: Activation, x: f64) -> f64 {
    match activation {
        Activation::None => x,
        Activation::Relu => x.clamp(0.0, f64::INFINITY),
        Activation::Clip { min, max } => x.clamp(min.into(), max.into()),
        Activation::LeakyRelu { alpha } => x * if x < 0.0 { alpha.into() } else { 1.0 },
        Activation::Threshold { alpha } if x > alpha.into() => x,
        Activation::Threshold { .. } => 0.0,
        Activation::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Activation::Tanh => x.tanh(),
        Activation::HardSigmoid { alpha, beta } => {
            (f64::from(alpha) * x + f64::from(beta)).clamp(0.0, 1.0)
        }
        Activation::HardSwish => x * (x / 6.0 + 0.5).clamp(0.0, 1.0),
        Activation::Swish { alpha } => x / (1.0 + (-x * f64::from(alpha)).exp()),
        Activation::Affine { alpha, beta } => x * f64::from(alpha) + f64::from(beta),
        Activation::Softsign => x / (1.0 + x.abs()),
        Activation::Elu { alpha, .. } if x < 0.0 => f64::from(alpha) * x.exp_m1(),
        Activation::Elu { gamma, .. } => x * f64::from(gamma),
        Activation::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
        Activation::Mish => x * activate(Activation::Softplus, x).tanh(),
        Activation::Gelu => x * (1.0 + erf(x / core::f64::consts::SQRT_2)) / 2.0,
        Activation::GeluTanh => {
            x * (1.0 + (core::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh())
                / 2.0
        }
    }
}

/// By the series whose terms all have one sign.
fn erf(x: f64) -> f64 {
    if x.abs() > 6.0 {
        return x.signum();
    }
    let terms = (1..).scan(x, |term, n| {
        Some(core::mem::replace(term, *term * 2.0 * x * x / f64::from(2 * n + 1)))
    });
    core::f64::consts::FRAC_2_SQRT_PI
        * (-x * x).exp()
        * terms.take_while(|term| term.abs() > x.abs() * 1e-17).sum::<f64>()
}

fn plain_softmax(row: &[f64]) -> Vec<f64> {
    let greatest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total: f64 = row.iter().map(|x| (x - greatest).exp()).sum();
    row.iter().map(|x| (x - greatest).exp() / total).collect()
}
