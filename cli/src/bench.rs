//! `bench`: where the time and the memory go.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use burn::tensor::Device;
use onnx_model::__private::Attempt;
use onnx_model::{DynamicModel, Precision, Value};
use serde::Serialize;

use crate::arguments::Bench;
use crate::error;
use crate::inputs::Named;
use crate::survey::Survey;
use crate::terminal::{Page, Report, megabytes, progress};

const USUAL_TIME: Duration = Duration::from_secs(2);
const LEAST_RUNS: usize = 3;

#[derive(Serialize)]
pub struct Timings {
    inputs: Vec<[String; 2]>,
    load_ms: f64,
    /// It packs the weights.
    first_run_ms: f64,
    runs: usize,
    median_ms: f64,
    least_ms: f64,
    /// The process's resident set, where the system tells.
    peak_memory_bytes: Option<u64>,
    /// Under a lower precision: the same median under the highest, and the error of each output.
    highest_median_ms: Option<f64>,
    errors: BTreeMap<String, f64>,
    operators: Vec<Total>,
    nodes: Vec<Total>,
    #[serde(skip)]
    shown_nodes: usize,
}

/// In a mean run.
#[derive(Serialize)]
struct Total {
    name: String,
    calls: f64,
    ms: f64,
    /// The kernels that ran, and those that declined with their reasons.
    kernels: Vec<String>,
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub fn run(options: &Bench, device: &Device) -> Result<Timings> {
    let bar = progress("Loading", None);
    let ports = options.loading.interface.fed(Survey::of(&options.model)?.inputs);
    let inputs = options.inputs.values(&ports, device)?;
    let start = Instant::now();
    let model = options.loading.options().load_file(&options.model, device)?;
    let load_ms = milliseconds(start.elapsed());

    bar.set_message("Running");
    let first_run_ms = time(&model, &inputs).with_context(|| options.inputs.blame(&ports))?;
    let times = steady_times(&model, &inputs, options.runs)?;
    let peak_memory_bytes = peak_memory();

    bar.set_message("Timing each node");
    let [operators, nodes] = profile(&model, &inputs, times.len().div_ceil(3), device)?;
    let mut highest_median_ms = None;
    let mut errors = BTreeMap::new();
    if options.loading.precision != Precision::Highest {
        bar.set_message("Running with the highest precision");
        let exact = options
            .loading
            .options()
            .precision(Precision::Highest)
            .load_file(&options.model, device)?;
        errors.extend(error::of_outputs(&model.run(inputs.clone())?, &exact.run(inputs.clone())?)?);
        highest_median_ms = Some(median(&steady_times(&exact, &inputs, options.runs)?));
    }
    Ok(Timings {
        highest_median_ms,
        errors,
        inputs: inputs.iter().map(|(name, value)| [name.clone(), format!("{value:?}")]).collect(),
        load_ms,
        first_run_ms,
        runs: times.len(),
        median_ms: median(&times),
        least_ms: times[0],
        peak_memory_bytes,
        operators,
        nodes,
        shown_nodes: options.nodes,
    })
}

/// The milliseconds of so many runs, or of the usual number, from the least on.
pub fn steady_times(model: &DynamicModel, inputs: &Named, runs: Option<u32>) -> Result<Vec<f64>> {
    let start = Instant::now();
    let mut times = Vec::new();
    while runs.map_or_else(
        || times.len() < LEAST_RUNS || start.elapsed() < USUAL_TIME,
        |runs| times.len() < runs as usize,
    ) {
        times.push(time(model, inputs)?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

pub fn median(sorted: &[f64]) -> f64 {
    sorted[sorted.len() / 2]
}

/// Until the outputs are on the host.
fn time(model: &DynamicModel, inputs: &Named) -> Result<f64> {
    fn fetch(value: &Value) -> Result<()> {
        match value.as_sequence() {
            Some(items) => items.iter().try_for_each(fetch),
            None if value.is_absent() || value.as_map().is_some() => Ok(()),
            None if value.as_strings().is_some() => Ok(()),
            None => Ok(value.to_data().map(drop)?),
        }
    }
    let start = Instant::now();
    model.run(inputs.clone())?.iter().try_for_each(|(_, output)| fetch(output))?;
    Ok(milliseconds(start.elapsed()))
}

struct Stopwatch {
    start: Instant,
    /// By operator and by node.
    sums: [HashMap<String, Sum>; 2],
}

#[derive(Default)]
struct Sum {
    calls: usize,
    time: Duration,
    attempts: Vec<Attempt>,
}

/// Runs of their own, since waiting for a device after each node slows it. A node with subgraphs
/// gets only the time that their nodes do not take.
fn profile(
    model: &DynamicModel,
    inputs: &Named,
    runs: usize,
    device: &Device,
) -> Result<[Vec<Total>; 2]> {
    let watch = Arc::new(Mutex::new(Stopwatch { start: Instant::now(), sums: Default::default() }));
    let (shared, device) = (watch.clone(), device.clone());
    let model = model.observed(move |node, attempts, _| {
        // A device that has failed fails the run too.
        let _ = device.sync();
        let mut watch = shared.lock().unwrap();
        let time = watch.start.elapsed();
        for (sums, name) in watch.sums.iter_mut().zip([&node.operator, &node.label]) {
            let sum = sums.entry(name.clone()).or_default();
            sum.calls += 1;
            sum.time += time;
            for attempt in attempts {
                if !sum.attempts.contains(attempt) {
                    sum.attempts.push(*attempt);
                }
            }
        }
        watch.start = Instant::now();
    });
    for _ in 0..runs {
        watch.lock().unwrap().start = Instant::now();
        time(&model, inputs)?;
    }
    let sums = std::mem::take(&mut watch.lock().unwrap().sums);
    Ok(sums.map(|sums| {
        let total = |(name, Sum { calls, time, attempts }): (String, Sum)| Total {
            name,
            calls: calls as f64 / runs as f64,
            ms: milliseconds(time) / runs as f64,
            kernels: attempts.iter().map(Attempt::to_string).collect(),
        };
        let mut totals = Vec::from_iter(sums.into_iter().map(total));
        totals.sort_by(|a, b| b.ms.total_cmp(&a.ms));
        totals
    }))
}

/// On Linux.
fn peak_memory() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

impl Report for Timings {
    fn is_good(&self) -> bool {
        true
    }

    fn write(&self, page: &mut Page) {
        page.table("Inputs", 0, self.inputs.clone());
        let times = [
            (self.load_ms, "Loading".to_owned()),
            (self.first_run_ms, "The first run".to_owned()),
            (self.median_ms, format!("A steady run, as the median of {}", self.runs)),
            (self.least_ms, "The fastest of those".to_owned()),
        ];
        let highest = self
            .highest_median_ms
            .map(|ms| (ms, "A steady run with the highest precision".to_owned()));
        let times =
            times.into_iter().chain(highest).map(|(ms, what)| [format!("{ms:.3} ms"), what]);
        let memory = self.peak_memory_bytes.map(|it| [megabytes(it), "Peak memory".to_owned()]);
        page.table("In all", 1, times.chain(memory));
        let errors = self.errors.iter().map(|(name, error)| [format!("{error:.1e}"), name.clone()]);
        page.table("The error of each output, as a share of its norm", 1, errors);
        let all: f64 = self.operators.iter().map(|total| total.ms).sum();
        let row = |Total { name, calls, ms, .. }: &Total| {
            [
                format!("{ms:.3} ms"),
                format!("{:.1}%", 100.0 * ms / all),
                format!("{calls:.0}×"),
                name.clone(),
            ]
        };
        page.table("By operator", 3, self.operators.iter().map(row));
        let with_kernels = |total: &Total| {
            let [ms, share, calls, name] = row(total);
            [
                ms,
                share,
                calls,
                name + &String::from_iter(total.kernels.iter().map(|it| format!(" [{it}]"))),
            ]
        };
        page.table(
            "The slowest nodes",
            3,
            self.nodes.iter().take(self.shown_nodes).map(with_kernels),
        );
    }
}
