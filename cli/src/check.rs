//! `check`: runs folders in the layout of ONNX's tests.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use burn::tensor::Device;
use onnx_model::{DynamicModel, Precision};
use serde::Serialize;

use crate::arguments::Check;
use crate::compare::{Tolerance, Verdict};
use crate::inputs::named;
use crate::recorded::{entries, read_all};
use crate::survey::Survey;
use crate::terminal::{Page, Report, progress};

/// Beyond so many nodes, a case is a whole model.
const FEW_NODES: usize = 32;

#[derive(Serialize)]
pub struct Checks {
    passed: usize,
    failed: usize,
    cases: Vec<Case>,
}

#[derive(Serialize)]
struct Case {
    folder: String,
    /// Each difference and error. It passes without any.
    faults: Vec<String>,
}

pub fn run(options: &Check, device: &Device) -> Result<Checks> {
    let mut folders = Vec::new();
    for folder in &options.folders {
        let before = folders.len();
        find_cases(folder, &mut folders)?;
        ensure!(folders.len() > before, "there is no model.onnx in or below {folder:?}");
    }
    let bar = progress("Checking", Some(folders.len()));
    let case = |folder: &PathBuf| {
        let faults =
            check(folder, options, device).unwrap_or_else(|error| vec![format!("{error:#}")]);
        Case { folder: folder.to_string_lossy().into(), faults }
    };
    let cases = Vec::from_iter(bar.wrap_iter(folders.iter()).map(case));
    let passed = cases.iter().filter(|case| case.faults.is_empty()).count();
    Ok(Checks { passed, failed: cases.len() - passed, cases })
}

fn find_cases(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    let is_case = |folder: &Path| folder.join("model.onnx").exists();
    if is_case(folder) {
        found.push(folder.to_owned());
        return Ok(());
    }
    // A link may lead in a circle.
    let leads_on = |entry: &&PathBuf| entry.is_dir() && (!entry.is_symlink() || is_case(entry));
    entries(folder)?.iter().filter(leads_on).try_for_each(|entry| find_cases(entry, found))
}

fn check(folder: &Path, options: &Check, device: &Device) -> Result<Vec<String>> {
    let file = folder.join("model.onnx");
    let model = options.loading.options().load_file(&file, device)?;
    let survey = Survey::of(&file)?;
    let tolerance = match (options.rtol, options.atol) {
        (None, None) if let Some(most) = most_error(options.loading.precision) => {
            Tolerance::Norm(most)
        }
        (None, None) if survey.nodes() <= FEW_NODES => Tolerance::Operator,
        (None, None) if survey.is_quantized() => Tolerance::QuantizedModel,
        (None, None) => Tolerance::Model,
        (rtol, atol) => {
            Tolerance::Given { relative: rtol.unwrap_or(1e-3), absolute: atol.unwrap_or(1e-5) }
        }
    };
    let name = |set: &Path| set.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut sets = entries(folder)?;
    sets.retain(|set| set.is_dir() && name(set).starts_with("test_data_set_"));
    ensure!(!sets.is_empty(), "it has no folder test_data_set_0");
    let mut faults = Vec::new();
    for set in sets {
        let found = differences(&model, &survey, &set, tolerance, device);
        let found = found.unwrap_or_else(|error| vec![format!("{error:#}")]);
        faults.extend(found.iter().map(|fault| format!("{}: {fault}", name(&set))));
    }
    Ok(faults)
}

/// Several times what real models have, so that a case fails for a fault and not for the precision.
fn most_error(precision: Precision) -> Option<f64> {
    match precision {
        Precision::High => Some(0.01),
        Precision::Int8 => Some(0.2),
        Precision::Int4 => Some(0.6),
        _ => None,
    }
}

fn differences(
    model: &DynamicModel,
    Survey { inputs, outputs, .. }: &Survey,
    set: &Path,
    tolerance: Tolerance,
    device: &Device,
) -> Result<Vec<String>> {
    let found = model.run(named(inputs, read_all(set, "input", inputs, device)?))?;
    let mut differences = Vec::new();
    for ((name, found), expected) in
        found.iter().zip(read_all(set, "output", outputs, &Device::flex())?)
    {
        if let Verdict::Differs(how) = tolerance.compare(found, &expected)? {
            differences.push(format!("output {name:?}: {how}"));
        }
    }
    Ok(differences)
}

impl Report for Checks {
    fn is_good(&self) -> bool {
        self.failed == 0
    }

    fn write(&self, page: &mut Page) {
        for Case { folder, faults } in self.cases.iter().filter(|case| !case.faults.is_empty()) {
            page.title(&format!("FAILED {folder}"));
            faults
                .iter()
                .flat_map(|it| it.split('\n'))
                .for_each(|it| page.line(&format!("  {it}")));
        }
        page.title(&format!("{} passed, {} failed", self.passed, self.failed));
    }
}
