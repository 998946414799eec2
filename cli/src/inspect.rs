//! `inspect`: what a model holds, and whether it imports.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use onnx_model_ir::{Graph, Model, Options, Port, Skipping};
use serde::Serialize;

use crate::arguments::Inspect;
use crate::fixed_sizes::FixedSizes;
use crate::paste::{Paste, name};
use crate::survey::{self, Survey};
use crate::terminal::{Page, Report, megabytes};

#[derive(Default, Serialize)]
pub struct Inspection {
    imports: bool,
    /// Why it does not.
    problems: Vec<String>,
    unsupported_operators: Vec<String>,
    inputs: Vec<Declared>,
    outputs: Vec<Declared>,
    opsets: BTreeMap<String, i64>,
    operators: BTreeMap<String, usize>,
    fusions: Vec<Fusion>,
    weight_bytes: u64,
    weight_bytes_by_type: BTreeMap<String, u64>,
    external_data: BTreeMap<String, u64>,
    metadata: BTreeMap<String, String>,
    /// Whether it skips padding as it is.
    skips_padding: bool,
    /// The input with which the option `padding` would let it.
    padding: Option<String>,
    paste: Option<Paste>,
    fixed: Option<FixedSizes>,
}

#[derive(Serialize)]
struct Declared {
    name: String,
    r#type: String,
}

#[derive(Serialize)]
struct Fusion {
    operators: String,
    into: &'static str,
    count: usize,
}

pub fn run(options: &Inspect) -> Result<Inspection> {
    let path = &options.model;
    let survey = match Survey::decode(&survey::open(path)?) {
        Ok(survey) => survey,
        Err(error) => {
            return Ok(Inspection { problems: vec![error.to_string()], ..Default::default() });
        }
    };
    let declared = |ports: &[Port]| {
        let each =
            |port: &Port| Declared { name: port.name.to_owned(), r#type: port.kind.to_string() };
        ports.iter().map(each).collect()
    };
    let mut report = Inspection {
        inputs: declared(&survey.inputs),
        outputs: declared(&survey.outputs),
        weight_bytes: survey.weight_bytes(),
        opsets: survey.opsets,
        operators: survey.operators,
        weight_bytes_by_type: survey.weights,
        external_data: survey.external_data,
        metadata: survey.metadata,
        ..Default::default()
    };
    if let Some(model) = report.import(path) {
        let mut counts = BTreeMap::new();
        count_fusions(&model.graph, &mut counts);
        let fusion = |((operators, into), count)| Fusion { operators, into, count };
        report.fusions = counts.into_iter().map(fusion).collect();
        report.fusions.sort_by_key(|fusion| Reverse(fusion.count));
        report.skips_padding = model.skipping == Some(Skipping::Padding);
        report.padding = (!report.skips_padding).then(|| likely_mask(path, &model)).flatten();
        let missing = &report.unsupported_operators;
        report.paste = Some(Paste::new(path, &model, report.weight_bytes, missing));
    }
    report.imports = report.problems.is_empty();
    report.fixed = report.imports.then(|| FixedSizes::of(options));
    Ok(report)
}

impl Inspection {
    /// Where operators are missing, it goes on as if the user had supplied them, to find what else
    /// is wrong.
    fn import(&mut self, path: &Path) -> Option<Model> {
        let operators = self.unsupported_operators.iter().map(|text| name(text)).collect();
        let options = Options { has_external_weights: true, operators, ..Options::default() };
        let error = match survey::import(path, &options) {
            Ok(model) => return Some(model),
            Err(error) => error,
        };
        self.problems.push(error.to_string());
        if error.missing_operators.is_empty() || !self.unsupported_operators.is_empty() {
            return None;
        }
        self.unsupported_operators = error.missing_operators;
        self.import(path)
    }
}

fn likely_mask(path: &Path, model: &Model) -> Option<String> {
    let mask = model.inputs.iter().find(|port| port.name.to_lowercase().contains("mask"))?.name;
    let options =
        Options { has_external_weights: true, padding: Some(name(mask)), ..Options::default() };
    (survey::import(path, &options).ok()?.skipping == Some(Skipping::Padding))
        .then(|| mask.to_owned())
}

fn count_fusions(graph: &Graph, counts: &mut BTreeMap<(String, &'static str), usize>) {
    for node in &graph.nodes {
        if node.operator.contains(" + ") {
            *counts.entry((node.operator.clone(), node.call.signature().function)).or_default() +=
                1;
        }
        node.subgraphs().into_iter().for_each(|graph| count_fusions(graph, counts));
    }
}

impl Report for Inspection {
    fn is_good(&self) -> bool {
        self.imports
    }

    fn write(&self, page: &mut Page) {
        /// Metadata may hold a whole vocabulary.
        const LONGEST: usize = 100;
        for (title, ports) in [("Inputs", &self.inputs), ("Outputs", &self.outputs)] {
            page.table(title, 0, ports.iter().map(|port| [port.name.clone(), port.r#type.clone()]));
        }
        page.table(
            "Opsets",
            0,
            self.opsets.iter().map(|(domain, it)| [domain.clone(), it.to_string()]),
        );
        let mut operators = Vec::from_iter(&self.operators);
        operators.sort_by_key(|&(_, count)| Reverse(count));
        let title = format!("Operators, in {} nodes", self.operators.values().sum::<usize>());
        page.table(
            &title,
            1,
            operators.iter().map(|&(name, count)| [count.to_string(), name.clone()]),
        );
        let fused = |it: &Fusion| [it.count.to_string(), it.into.to_owned(), it.operators.clone()];
        page.table("Fused", 1, self.fusions.iter().map(fused));
        let sized = |(name, &bytes): (&String, &u64)| [megabytes(bytes), name.clone()];
        let title = format!("Weights, {}", megabytes(self.weight_bytes));
        page.table(&title, 1, self.weight_bytes_by_type.iter().map(sized));
        page.table("External data", 1, self.external_data.iter().map(sized));
        let cut = |text: &str| match text.char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.to_owned(),
        };
        page.table("Metadata", 0, self.metadata.iter().map(|(key, value)| [cut(key), cut(value)]));

        if let Some(Paste { attribute, forward, step }) = &self.paste {
            page.title("In a program");
            page.line(&format!("  {attribute}"));
            page.lines("  struct Net;\n");
            [forward].into_iter().chain(step).for_each(|it| page.line(&format!("  // {it}")));
        }
        self.fixed.iter().for_each(|fixed| fixed.write(page));
        if self.skips_padding {
            page.title("It skips the tokens that are padding.");
        }
        if let Some(mask) = &self.padding {
            page.title(&format!(
                "With padding({mask:?}), it gives zeros for padding and skips those tokens."
            ));
        }
        page.title(if self.imports { "The model imports." } else { "The model does not import:" });
        self.problems.iter().for_each(|problem| page.lines(problem));
    }
}
