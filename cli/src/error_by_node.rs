//! `diff --precision`: the nodes that add the most error.
//!
//! Each node gets the exact results of those before it, and so answers for its own error alone.

use std::mem;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use burn::tensor::Device;
use onnx_model::__private::NodeInfo;
use onnx_model::{Precision, Value};
use serde::Serialize;

use crate::arguments::Diff;
use crate::baseline::Baseline;
use crate::error::{of_outputs, relative_error};
use crate::survey::Survey;
use crate::terminal::{Page, Report, progress};

const SHOWN: usize = 15;

#[derive(Serialize)]
pub struct Errors {
    precision: String,
    /// With the errors of all nodes together.
    outputs: Vec<Named>,
    /// Those that have any, the largest first.
    nodes: Vec<Named>,
}

#[derive(Serialize)]
struct Named {
    name: String,
    error: f64,
}

struct Observer {
    baseline: Baseline,
    nodes: Vec<Named>,
    failure: Option<anyhow::Error>,
}

impl Observer {
    fn see(&mut self, node: &NodeInfo, results: &mut [Value]) -> Result<()> {
        let mut worst = 0.0;
        for (output, result) in node.outputs.iter().zip(results) {
            let Some((number, name)) = output else { continue };
            let Some(exact) = self.baseline.next(*number, name)? else { continue };
            worst = relative_error(result, &exact)?.unwrap_or(0.0).max(worst);
            // A weight stays, since it is rounded only where the model knows it for one.
            if worst > 0.0 {
                *result = exact;
            }
        }
        if worst > 0.0 && !node.draws_at_random {
            self.nodes.push(Named { name: node.label.clone(), error: worst });
        }
        Ok(())
    }
}

pub fn run(options: &Diff, precision: Precision, device: &Device) -> Result<Errors> {
    let _bar = progress("Comparing", None);
    let ports = options.interface.fed(Survey::of(&options.model)?.inputs);
    let inputs = options.inputs.values(&ports, device)?;
    let load = |precision| {
        options
            .interface
            .options()
            .computing_all_tokens()
            .precision(precision)
            .load_file(&options.model, device)
    };
    let exact = load(Precision::Highest)?;
    let rounded = load(precision)?;
    let expected = exact.run(inputs.clone()).with_context(|| options.inputs.blame(&ports))?;
    let outputs = of_outputs(&rounded.run(inputs.clone())?, &expected)?;

    let baseline = Baseline::of_run(&exact, inputs.clone())?;
    let observer = Arc::new(Mutex::new(Observer { baseline, nodes: vec![], failure: None }));
    let shared = observer.clone();
    let see = move |node: &NodeInfo, _: &[_], results: &mut [Value]| {
        let mut observer = shared.lock().unwrap();
        if let Err(failure) = observer.see(node, results) {
            observer.failure.get_or_insert(failure);
        }
    };
    rounded.observed(see).run(inputs)?;
    let mut observer = observer.lock().unwrap();
    observer.failure.take().map_or(Ok(()), Err)?;
    let mut nodes = mem::take(&mut observer.nodes);
    nodes.sort_by(|a, b| b.error.total_cmp(&a.error));
    let outputs = outputs.into_iter().map(|(name, error)| Named { name, error }).collect();
    Ok(Errors { precision: precision.to_string(), outputs, nodes })
}

impl Report for Errors {
    fn is_good(&self) -> bool {
        true
    }

    fn write(&self, page: &mut Page) {
        let row = |Named { name, error }: &Named| [format!("{error:.1e}"), name.clone()];
        let title =
            format!("The error of each output under {:?}, as a share of its norm", self.precision);
        page.table(&title, 1, self.outputs.iter().map(row));
        page.table("The nodes that add the most", 1, self.nodes.iter().take(SHOWN).map(row));
        if self.nodes.is_empty() {
            page.title("No node adds any.");
        }
    }
}
