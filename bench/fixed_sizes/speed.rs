//! Times small models through `onnx-model-fixed` and through a rival, in turns, after checking that they agree.

use std::array::from_fn;
use std::hint::black_box;
use std::time::{Duration, Instant};

use burn::tensor::{Device, Tensor, TensorData};

macro_rules! both {
    ($fixed:ident, $module:ident, $($options:tt)*) => {
        #[onnx_model_fixed::onnx_model($($options)*)]
        struct $fixed;
        #[onnx_model::onnx_model($($options)*)]
        struct $module;
    };
}

both!(Digits, DigitsModule, "../examples/digits/digits.onnx", dims(batch = 1));
both!(Perceptron, PerceptronModule, "$ONNX_MODEL_SMALL/perceptron/model.onnx");
both!(Lstm, LstmModule, "$ONNX_MODEL_SMALL/lstm/model.onnx");
both!(Spotter, SpotterModule, "$ONNX_MODEL_SMALL/keyword_spotter/model.onnx");
both!(
    Silero,
    SileroModule,
    "$ONNX_MODEL_SMALL/silero_vad/model.onnx",
    dims("input:0" = 1, "input:1" = 576, "state:1" = 1),
    values(sr = 16000)
);

/// A layer as one would write it for speed: weights by input, so that the compiler vectorises over the outputs.
struct Dense<const INPUTS: usize, const OUTPUTS: usize>([[f32; OUTPUTS]; INPUTS], [f32; OUTPUTS]);

impl<const INPUTS: usize, const OUTPUTS: usize> Dense<INPUTS, OUTPUTS> {
    fn read(layer: usize) -> Self {
        let [weights, bias] = ["weight", "bias"].map(|part| {
            let bytes =
                std::fs::read(format!("{}/perceptron/{layer}.{part}", env!("ONNX_MODEL_SMALL")))
                    .unwrap();
            Vec::from_iter(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes))
        });
        Self(
            from_fn(|input| from_fn(|output| weights[input * OUTPUTS + output])),
            from_fn(|output| bias[output]),
        )
    }

    fn apply(&self, x: &[f32; INPUTS]) -> [f32; OUTPUTS] {
        let mut sums = self.1;
        for (x, weights) in x.iter().zip(&self.0) {
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += x * weight);
        }
        sums
    }
}

fn signal<const N: usize>() -> [f32; N] {
    from_fn(|at| (at as f32 * 0.37 + 1.0).sin() / 2.0)
}

fn tensor<const D: usize>(numbers: &[f32], shape: [usize; D]) -> Tensor<D> {
    Tensor::from_data(TensorData::new(numbers.to_vec(), shape), &Device::flex())
}

fn array<const D: usize, const N: usize>(tensor: Tensor<D>) -> [f32; N] {
    tensor.into_data().as_slice().unwrap().try_into().unwrap()
}

/// What `run` writes.
fn written<const N: usize>(run: impl FnOnce(&mut [f32; N])) -> [f32; N] {
    let mut y = [0.0; N];
    run(&mut y);
    y
}

fn microseconds<T>(run: &mut impl FnMut() -> T) -> f64 {
    const BATCH: u32 = 100;
    let start = Instant::now();
    let mut runs = 0;
    while start.elapsed() < Duration::from_millis(50) {
        (0..BATCH).for_each(|_| _ = black_box(run()));
        runs += BATCH;
    }
    1e6 * start.elapsed().as_secs_f64() / f64::from(runs)
}

fn race<const N: usize>(
    name: &str,
    mut fixed: impl FnMut() -> [f32; N],
    mut rival: impl FnMut() -> [f32; N],
) {
    let [own, other] = [fixed(), rival()];
    assert!(
        own.iter().zip(other).all(|(a, b)| (a - b).abs() <= 1e-5 + 1e-3 * b.abs()),
        "{name}: {own:?} against {other:?}"
    );
    let mut rounds: [_; 9] = from_fn(|_| [microseconds(&mut fixed), microseconds(&mut rival)]);
    rounds.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    let [own, other] = rounds[rounds.len() / 2];
    println!("| {name} | {other:.3} | {own:.3} | **{:.2}** |", own / other);
}

fn main() {
    println!(
        "| Model and rival | The rival's microseconds | onnx-model-fixed | Ratio |\n|---|--:|--:|--:|"
    );
    let x = signal();
    let mut net = Perceptron::new();
    let mut fixed = || written(|y| net.forward(black_box(&x), y));
    let layers = (Dense::<8, 32>::read(0), Dense::<32, 32>::read(2), Dense::<32, 2>::read(4));
    let relu = |x: [f32; 32]| x.map(|x| x.max(0.0));
    race("A perceptron of 8-32-32-2, written by hand", &mut fixed, || {
        layers.2.apply(&relu(layers.1.apply(&relu(layers.0.apply(black_box(&x))))))
    });
    let module = PerceptronModule::default();
    race("The same through onnx-model", fixed, || array(module.forward(tensor(&x, [1, 8]))));

    let x = signal();
    let mut net = Digits::new();
    let module = DigitsModule::default();
    race(
        "The digits",
        || written(|y| net.forward(black_box(&x), y)),
        || array(module.forward(tensor(&x, [1, 1, 8, 8]))),
    );

    let x = signal();
    let state = signal();
    let mut next = [[0.0; 16]; 2];
    let [h, c] = &mut next;
    let mut net = Lstm::new();
    let module = LstmModule::default();
    race(
        "An LSTM of 16 units on one sample",
        || {
            written(|y| {
                net.forward(
                    black_box(&x),
                    &state,
                    &state,
                    y,
                    black_box(&mut *h),
                    black_box(&mut *c),
                )
            })
        },
        || {
            array(
                module
                    .forward(
                        tensor(&x, [1; 3]),
                        tensor(&state, [1, 1, 16]),
                        tensor(&state, [1, 1, 16]),
                    )
                    .0,
            )
        },
    );

    let x = signal();
    let state = signal();
    let mut next = [0.0; 256];
    let mut net = Silero::new();
    let module = SileroModule::default();
    race(
        "silero_vad",
        || written(|y| net.forward(black_box(&x), &state, y, black_box(&mut next))),
        || array(module.forward(tensor(&x, [1, 576]), tensor(&state, [2, 1, 128])).0),
    );

    let x = signal();
    let mut net = Spotter::new();
    let module = SpotterModule::default();
    race(
        "The keyword spotter in int8",
        || written(|y| net.forward(black_box(&x), y)),
        || array(module.forward(tensor(&x, [1, 1, 49, 10]))),
    );
}
