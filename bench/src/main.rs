//! Our timing program for one model of the zoo. `programs.py` describes the dialogue.
//!
//! With `--check`, it compares the outputs of every data set with the recorded ones, and prints its
//! instruction set. With `BENCH_DYNAMIC` set, the model runs in the interpreter, and need not be in
//! the zoo. `--tokens` has a dialogue of its own. `--cancel` and `--after LARGE` print the two figures of a
//! function in `latency`, and `--camera` those of `camera`. The macro reads `BENCH_PRECISION` in the build, and the
//! interpreter at the start. The interpreter also takes the options in `BENCH_PADDING` and `BENCH_LAST`,
//! and skips no token if `BENCH_ALL_TOKENS` is set.

mod camera;
mod latency;
mod tokens;

use std::cell::LazyCell;
use std::error::Error;
use std::io::stdin;
use std::num::ParseIntError;
use std::time::Instant;

use burn::tensor::{Bool, Device, Int, Tensor};
use onnx_model::{DynamicModel, DynamicOptions, Element, Precision, Value};
use onnx_model_harness::{Case, Load, Model};

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let (model, data) =
        args.next().zip(args.next()).ok_or("usage: onnx-model-bench MODEL DATA [MODE]")?;
    let in_zoo = onnx_model_bench::models().find(|(_, case, _)| case.folder == model);
    let (tolerance, compiled) = (onnx_model_bench::tolerance_of(&model), in_zoo.map(|it| it.2));
    let case = Case { folder: &data, inputs: &[], outputs: &[], tolerance };
    let device = Device::default();
    let precision =
        std::env::var("BENCH_PRECISION").map_or(Ok(Precision::Highest), |it| it.parse());
    let options = DynamicModel::options().precision(precision.map_err(|_| "no such precision")?);
    let options = std::env::var("BENCH_PADDING").into_iter().fold(options, DynamicOptions::padding);
    let options = std::env::var("BENCH_LAST").into_iter().fold(options, DynamicOptions::last);
    let options = match std::env::var_os("BENCH_ALL_TOKENS") {
        Some(_) => options.computing_all_tokens(),
        None => options,
    };
    let interpreted: Load = &|device| Model::with_options(&model, &options, device).unwrap();
    let is_dynamic = std::env::var_os("BENCH_DYNAMIC").is_some();
    let mode = args.next().unwrap_or_default();
    if mode == "--cancel" || mode == "--after" {
        let [first, second] = match args.next() {
            Some(large) => latency::after_another(&case, &Case { folder: &large, ..case }, &device),
            None => latency::after_deadline(&case, &device),
        }?;
        println!("{first} {second}");
        return Ok(());
    }
    let load = if is_dynamic { interpreted } else { compiled.ok_or("no such model")? };
    if mode == "--tokens" {
        return tokens::serve(&model, &device);
    }
    if mode == "--camera" {
        let [preparing, running] = camera::times(&load(&device), &device)?;
        println!("{preparing} {running}");
        return Ok(());
    }
    if mode == "--error" {
        println!("{}", case.error_of(&load(&device), &device)?);
        return Ok(());
    }
    if mode == "--check" {
        case.check(load, &device)?;
        if is_dynamic && let Some(compiled) = compiled {
            case.assert_same_bits([compiled, interpreted], &device);
        }
        println!("{}", onnx_model_kernels::instruction_set());
        return Ok(());
    }
    serve(&case, load, &device)
}

/// Like ONNX Runtime, ends with an output in row-major order on the host, as a caller of `forward`
/// would get it there.
fn deliver(output: Value) -> Result<(), onnx_model::Error> {
    fn of_rank<const D: usize>(output: Value) -> Result<(), onnx_model::Error> {
        drop(match output.element() {
            Element::Bool => Tensor::<D, Bool>::try_from(output)?.into_data(),
            element if element.is_float() => Tensor::<D>::try_from(output)?.into_data(),
            _ => Tensor::<D, Int>::try_from(output)?.into_data(),
        });
        Ok(())
    }
    match output.shape().len() {
        _ if output.as_strings().is_some() => Ok(()),
        1 => of_rank::<1>(output),
        2 => of_rank::<2>(output),
        3 => of_rank::<3>(output),
        4 => of_rank::<4>(output),
        5 => of_rank::<5>(output),
        _ => output.to_data().map(drop),
    }
}

fn numbers(line: &str) -> Result<Vec<usize>, ParseIntError> {
    line.split_whitespace().map(str::parse).collect()
}

fn serve(case: &Case, load: Load, device: &Device) -> Result<(), Box<dyn Error>> {
    let (mut set, mut inputs, model) =
        (0, case.input_values(0, device), LazyCell::new(|| load(device)));
    let time = |inputs: &[Value]| -> Result<f64, onnx_model::Error> {
        let start = Instant::now();
        for (_, output) in (model.run)(model.named(inputs.to_vec()))? {
            deliver(output)?;
        }
        Ok(start.elapsed().as_secs_f64())
    };
    for line in stdin().lines() {
        let numbers = numbers(&line?)?;
        let (count, wanted) =
            (*numbers.first().ok_or("expected a count")?, numbers.get(1).copied().unwrap_or(0));
        if wanted != set {
            (set, inputs) = (wanted, case.input_values(wanted, device));
            // The heap would keep the steps of decoding, which are no part of the runtime.
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            // SAFETY: the call has no conditions.
            unsafe {
                libc::malloc_trim(0);
            }
        }
        let seconds = (0..count).map(|_| time(&inputs)).collect::<Result<Vec<_>, _>>()?;
        println!("{}", Vec::from_iter(seconds.iter().map(f64::to_string)).join(" "));
    }
    Ok(())
}
