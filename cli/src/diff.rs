//! `diff`: the first node whose result departs from a baseline.
//!
//! A result that has drifted is replaced by the baseline's, so that each node answers for its own
//! error alone.

use std::mem;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use onnx_model::__private::{NodeInfo, moved_to};
use onnx_model::{DynamicModel, Value};
use serde::Serialize;

use crate::arguments::Diff;
use crate::baseline::Baseline;
use crate::compare::{Tolerance, Verdict};
use crate::inputs::{Named, named};
use crate::recorded::read_all;
use crate::survey::Survey;
use crate::terminal::{Page, Report, progress};

/// Up to this share of the tolerance a result stays, and with it its layout, on which a fault may
/// hang. None may where the next node would magnify it: in a model that rounds to integers or to 16
/// bits.
const DRIFT: f64 = 0.1;
const SHOWN: usize = 10;

#[derive(Default, Serialize)]
pub struct Comparison {
    what: &'static str,
    values_compared: usize,
    /// In the order of the run.
    departures: Vec<Departure>,
}

#[derive(Serialize)]
struct Departure {
    node: String,
    value: String,
    how: String,
}

struct Judge {
    baseline: Baseline,
    tolerance: Tolerance,
    is_quantized: bool,
    device: Device,
    found: Comparison,
    failure: Option<anyhow::Error>,
}

impl Judge {
    fn see(&mut self, node: &NodeInfo, results: &mut [Value]) -> Result<()> {
        for (output, result) in node.outputs.iter().zip(results) {
            let Some((number, name)) = output else { continue };
            let Some(expected) = self.baseline.next(*number, name)? else { continue };
            self.found.values_compared += 1;
            let is_coarse = self.is_quantized || expected.element().bits() <= 16;
            match self.tolerance.compare(result, &expected)? {
                Verdict::Agrees(share) if share <= if is_coarse { 0.0 } else { DRIFT } => continue,
                Verdict::Differs(how) if !node.draws_at_random => {
                    let (node, value) = (node.label.clone(), name.clone());
                    self.found.departures.push(Departure { node, value, how });
                }
                _ => {}
            }
            // The nodes that follow rely on the type and the shape.
            if format!("{result:?}") == format!("{expected:?}") {
                *result = moved_to(&expected, &self.device)?;
            }
        }
        Ok(())
    }
}

pub fn run(options: &Diff, device: &Device) -> Result<Comparison> {
    let _bar = progress("Comparing", None);
    let survey = Survey::of(&options.model)?;
    let is_quantized = survey.is_quantized();
    let ports = options.interface.fed(survey.inputs);
    let cpu = Device::flex();
    let load = |optimizes, device| {
        options
            .interface
            .options()
            .computing_all_tokens()
            .optimize(optimizes)
            .load_file(&options.model, device)
    };
    let compare = |what, baseline, optimizes, inputs| {
        let (tolerance, found) =
            (Tolerance::Node { relative: options.rtol }, Comparison { what, ..Default::default() });
        let (model, device) = (load(optimizes, device)?, device.clone());
        let judge = Judge { baseline, tolerance, is_quantized, device, found, failure: None };
        judged(&model, inputs, judge)
    };

    if let Some(folder) = &options.reference {
        let against_files = |what, optimizes| {
            let inputs = named(&ports, read_all(folder, "input", &ports, device)?);
            compare(what, Baseline::of_folder(folder)?, optimizes, inputs)
        };
        // The unoptimised graph has each of the file's nodes, and so can name the very one.
        let unoptimised = against_files("the unoptimised graph from the reference", false)?;
        ensure!(
            unoptimised.values_compared > 0,
            "no tensor in {folder:?} has the name of a node's output"
        );
        if !unoptimised.is_good() {
            return Ok(unoptimised);
        }
        return against_files("the optimised graph from the reference", true);
    }
    let is_on_cpu = *device == cpu;
    let baseline = Baseline::of_run(&load(!is_on_cpu, &cpu)?, options.inputs.values(&ports, &cpu)?);
    let what = if is_on_cpu {
        "the optimised graph from the unoptimised one"
    } else {
        "the device from the CPU"
    };
    compare(
        what,
        baseline.with_context(|| options.inputs.blame(&ports))?,
        true,
        options.inputs.values(&ports, device)?,
    )
}

fn judged(model: &DynamicModel, inputs: Named, judge: Judge) -> Result<Comparison> {
    let judge = Arc::new(Mutex::new(judge));
    let shared = judge.clone();
    let observer = move |node: &NodeInfo, _: &[_], results: &mut [Value]| {
        let mut judge = shared.lock().unwrap();
        if let Err(failure) = judge.see(node, results) {
            judge.failure.get_or_insert(failure);
        }
    };
    let ran = model.observed(observer).run(inputs);
    let mut judge = judge.lock().unwrap();
    judge.failure.take().map_or(Ok(()), Err)?;
    // A node that departs may well make a later one fail.
    if judge.found.is_good() {
        ran.context("the run fails, where the baseline's did not")?;
    }
    Ok(mem::take(&mut judge.found))
}

impl Report for Comparison {
    fn is_good(&self) -> bool {
        self.departures.is_empty()
    }

    fn write(&self, page: &mut Page) {
        page.line(&format!(
            "Compared {} values, for a departure of {}.",
            self.values_compared, self.what
        ));
        let [first, later @ ..] = &self.departures[..] else {
            return page.line("No node departs.");
        };
        page.title(&format!("The first node that departs is {}.", first.node));
        page.line(&format!("  value {:?}: {}", first.value, first.how));
        let rows = later.iter().take(SHOWN).map(|it| [it.node.clone(), it.how.clone()]);
        page.table(&format!("{} later values depart too", later.len()), 0, rows);
    }
}
