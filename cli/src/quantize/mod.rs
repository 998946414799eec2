//! `quantize`: writes a model whose weights have fewer bits.
//!
//! Nodes of ONNX's own operators widen each weight again, so the rest of the graph stays as it was, and any
//! runtime runs the file.

mod budget;
mod encoding;
mod source;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use onnx_model::{DynamicModel, Precision};
use serde::Serialize;

use self::budget::Samples;
use self::source::Source;
use crate::arguments::{Quantize, Width};
use crate::bench::{median, steady_times};
use crate::staged;
use crate::survey::Survey;
use crate::terminal::{Page, Report, megabytes, progress};

/// Protobuf's limit.
const MOST_BYTES: usize = i32::MAX as usize;

#[derive(Serialize)]
pub struct Written {
    file: PathBuf,
    bytes_before: u64,
    bytes_after: u64,
    /// How many weights have each type.
    widths: BTreeMap<Width, usize>,
    /// Those that are wider than was asked for.
    kept_wider: BTreeMap<String, Width>,
    /// The rest needs sample inputs.
    #[serde(flatten)]
    measured: Option<Measured>,
}

#[derive(Serialize)]
struct Measured {
    /// The largest of any output on any sample.
    error: f64,
    median_ms_before: f64,
    median_ms_after: f64,
    /// The same two for the new file under the precision `"int8"`.
    int8_error: f64,
    int8_median_ms: f64,
}

pub fn run(options: &Quantize, device: &Device) -> Result<Written> {
    staged::expect_absent(&options.out)?;
    let bar = progress("Reading", None);
    let survey = Survey::of(&options.model)?;
    let mut source = Source::open(&options.model)?;
    let mut widths =
        Vec::from_iter(source.weights.iter().map(|weight| weight.narrowest(options.to)));
    ensure!(
        widths.iter().any(|&width| width != Width::Unchanged),
        "the model's main graph has no large weight of floats for a product, a convolution or a lookup that could be narrower"
    );
    drop(bar);
    let samples =
        (!options.samples.is_empty()).then(|| Samples::read(options, device)).transpose()?;
    if let Some((samples, most)) = samples.as_ref().zip(options.max_error) {
        budget::widen(&mut widths, &mut source, samples, most)?;
    }

    let _bar = progress("Writing", None);
    let bytes = source.encode(&widths)?;
    ensure!(
        bytes.len() <= MOST_BYTES,
        "the new model has {}, and a file holds at most 2 GiB",
        megabytes(bytes.len() as u64)
    );
    let mut file = staged::beside(&options.out)?;
    file.write_all(&bytes).with_context(|| format!("cannot write {:?}", options.out))?;
    let measured = samples.map(|samples| measure(&samples, &bytes, device)).transpose()?;
    staged::publish(file, &options.out)?;

    let mut counts = BTreeMap::new();
    widths.iter().for_each(|&width| *counts.entry(width).or_default() += 1);
    let named = source.weights.iter().map(|weight| weight.name.clone()).zip(widths);
    Ok(Written {
        file: options.out.clone(),
        bytes_before: fs::metadata(&options.model)?.len()
            + survey.external_data.values().sum::<u64>(),
        bytes_after: bytes.len() as u64,
        widths: counts,
        kept_wider: named.filter(|&(_, width)| width > options.to).collect(),
        measured,
    })
}

fn measure(samples: &Samples, bytes: &[u8], device: &Device) -> Result<Measured> {
    let time =
        |model: &DynamicModel| anyhow::Ok(median(&steady_times(model, &samples.inputs[0], None)?));
    let under = |precision| {
        let model = DynamicModel::options().precision(precision).load_bytes(bytes, device)?;
        anyhow::Ok((samples.error_of(&model)?, time(&model)?))
    };
    let (error, median_ms_after) = under(Precision::Highest)?;
    let (int8_error, int8_median_ms) = under(Precision::Int8)?;
    Ok(Measured {
        error,
        median_ms_before: time(&samples.original)?,
        median_ms_after,
        int8_error,
        int8_median_ms,
    })
}

impl Report for Written {
    fn is_good(&self) -> bool {
        true
    }

    fn write(&self, page: &mut Page) {
        let share = self.bytes_after as f64 / self.bytes_before as f64;
        let [before, after] = [self.bytes_before, self.bytes_after].map(megabytes);
        page.line(&format!("Wrote {:?}, of {after}: {share:.2} of {before}.", self.file));
        let count = |(width, count): (&Width, &usize)| {
            [count.to_string(), format!("{width:?}").to_lowercase()]
        };
        page.table("Weights by type", 1, self.widths.iter().map(count));
        let Some(measured) = &self.measured else {
            return page.title("Give --inputs to measure its error and its speed.");
        };
        let rows = [
            (0.0, measured.median_ms_before, "Before"),
            (measured.error, measured.median_ms_after, "After"),
            (measured.int8_error, measured.int8_median_ms, "After, with precision = \"int8\""),
        ];
        let row = |(error, ms, what): (f64, f64, &str)| {
            [format!("{error:.1e}"), format!("{ms:.3} ms"), what.into()]
        };
        page.table(
            "The largest error of an output, as a share of its norm, and a steady run",
            2,
            rows.map(row),
        );
    }
}
