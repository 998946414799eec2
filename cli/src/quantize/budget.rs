//! Finds the weights that must stay wider for the outputs to keep to an error.
//!
//! Each weight is narrowed by itself, and the outputs' error is measured. Such errors are nearly
//! independent, so their squares add up. The weights that save the most of that sum for each byte are widened first.

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use onnx_model::{DynamicModel, Value};

use super::source::Source;
use crate::arguments::{Quantize, Width};
use crate::error::of_outputs;
use crate::inputs::{Named, named};
use crate::recorded::read_all;
use crate::terminal::progress;

/// What one more width leaves of a squared error: each has at least four more bits.
const LEFT_BY_WIDENING: f64 = 1.0 / 256.0;
/// The estimate aims this far below the budget, so that few rounds are needed.
const MARGIN: f64 = 0.95;

/// Inputs, and what the original model gives for them.
pub struct Samples {
    pub original: DynamicModel,
    pub inputs: Vec<Named>,
    outputs: Vec<Vec<(&'static str, Value)>>,
    device: Device,
}

impl Samples {
    pub fn read(options: &Quantize, device: &Device) -> Result<Self> {
        let _bar = progress("Running the model", None);
        let original = DynamicModel::from_file(&options.model, device)?;
        let mut samples =
            Self { original, inputs: vec![], outputs: vec![], device: device.clone() };
        for folder in &options.samples {
            let ports = samples.original.inputs();
            let inputs = named(ports, read_all(folder, "input", ports, device)?);
            let outputs = samples.original.run(inputs.clone());
            let outputs =
                outputs.with_context(|| format!("the model does not run on {folder:?}"))?;
            ensure!(
                !of_outputs(&outputs, &outputs)?.is_empty(),
                "the model has no output of floats, whose error could be measured"
            );
            samples.inputs.push(inputs);
            samples.outputs.push(outputs);
        }
        Ok(samples)
    }

    /// The largest of any output on any sample.
    pub fn error_of(&self, model: &DynamicModel) -> Result<f64> {
        let mut worst = 0.0;
        for (inputs, exact) in self.inputs.iter().zip(&self.outputs) {
            let errors = of_outputs(&model.run(inputs.clone())?, exact)?;
            worst = errors.into_iter().map(|(_, error)| error).fold(worst, f64::max);
        }
        Ok(worst)
    }

    fn error_with(&self, source: &mut Source, widths: &[Width]) -> Result<f64> {
        self.error_of(&DynamicModel::from_bytes(source.encode(widths)?, &self.device)?)
    }
}

/// Widens some of the `widths` until the error is at `most` this.
pub fn widen(
    widths: &mut [Width],
    source: &mut Source,
    samples: &Samples,
    most: f64,
) -> Result<()> {
    let mut error = samples.error_with(source, widths)?;
    if error <= most {
        return Ok(());
    }
    let bar = progress("Measuring each weight", Some(widths.len()));
    let mut squares = Vec::new();
    for (at, &width) in bar.wrap_iter(widths.iter().enumerate()) {
        let mut alone = vec![Width::Unchanged; widths.len()];
        alone[at] = width;
        // An output that changes its shape has an infinite error, which no sum could lose again.
        squares.push(samples.error_with(source, &alone)?.clamp(1e-9, 1e3).powi(2));
    }
    drop(bar);

    let _bar = progress("Widening the worst", None);
    while error > most {
        let mut estimate: f64 = squares.iter().sum();
        let aim = estimate * (MARGIN * most / error).max(0.5).powi(2);
        let mut has_widened = false;
        while estimate > aim
            && let Some(at) = most_worth_widening(widths, &squares, source)
        {
            widths[at] = source.weights[at].wider_than(widths[at]);
            let left =
                if widths[at] == Width::Unchanged { 0.0 } else { squares[at] * LEFT_BY_WIDENING };
            estimate -= std::mem::replace(&mut squares[at], left) - left;
            has_widened = true;
        }
        ensure!(
            has_widened,
            "the outputs differ by {error:.1e} even with the weights unchanged; the model may draw at random"
        );
        error = samples.error_with(source, widths)?;
    }
    Ok(())
}

fn most_worth_widening(widths: &[Width], squares: &[f64], source: &Source) -> Option<usize> {
    let worth = |at: usize| {
        let weight = &source.weights[at];
        squares[at]
            / (weight.bytes_as(weight.wider_than(widths[at])) - weight.bytes_as(widths[at])) as f64
    };
    let narrow = (0..widths.len()).filter(|&at| widths[at] != Width::Unchanged);
    narrow.max_by(|&a, &b| worth(a).total_cmp(&worth(b)))
}
