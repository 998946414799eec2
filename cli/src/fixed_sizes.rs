//! Whether `onnx-model-fixed` takes a model, and what it needs then.

use onnx_model_ir::Options;
use onnx_model_plan::{Misfit, Plan};
use serde::Serialize;

use crate::arguments::Inspect;
use crate::paste::name;
use crate::survey;
use crate::terminal::{Page, megabytes};

#[derive(Serialize)]
#[serde(untagged)]
pub enum FixedSizes {
    Fits { weight_bytes: usize, scratch_bytes: usize, steps: usize },
    Refused { problem: String },
}

impl FixedSizes {
    pub fn of(Inspect { model, sizes, values }: &Inspect) -> Self {
        let options = Options {
            has_fixed_sizes: true,
            dims: sizes.iter().map(|(text, size)| (name(text), *size)).collect(),
            values: values.iter().map(|(text, numbers)| (name(text), numbers.clone())).collect(),
            ..Options::default()
        };
        let imported = survey::import(model, &options).map_err(|error| Misfit(error.to_string()));
        match imported.and_then(|model| Plan::new(&model)) {
            Ok(plan) => Self::Fits {
                weight_bytes: plan.weight_bytes(),
                scratch_bytes: plan.scratch_bytes,
                steps: plan.steps.iter().map(|step| step.stores().len()).sum(),
            },
            Err(Misfit(problem)) => Self::Refused { problem },
        }
    }

    pub fn write(&self, page: &mut Page) {
        match *self {
            Self::Fits { weight_bytes, scratch_bytes, steps } => {
                let rows = [
                    [
                        megabytes(weight_bytes as u64),
                        format!("of flash for the weights, and the code of {steps} steps"),
                    ],
                    [
                        megabytes(scratch_bytes as u64),
                        "of RAM, beside the inputs and outputs".to_owned(),
                    ],
                ];
                page.table("It fits onnx-model-fixed", 1, rows);
            }
            Self::Refused { ref problem } => {
                page.title("It does not fit onnx-model-fixed, for which this command takes --dim and --values:");
                page.line(&format!("  {problem}"));
            }
        }
    }
}
