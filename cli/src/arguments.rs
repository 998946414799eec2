//! The command line.

use std::path::PathBuf;

use anyhow::{Context, Result};
use burn::tensor::Device;
use clap::{Args, Parser, Subcommand, ValueEnum};
use onnx_model::{DynamicModel, DynamicOptions, Precision};
use onnx_model_ir::{Literal, Port};

const EXAMPLES: &str = "\
Examples:
  onnx-model inspect resnet.onnx
  onnx-model check tests/cases
  onnx-model bench bert.onnx --dim batch=1 --dim sequence=128
  onnx-model diff bert.onnx --reference recorded

Exit codes:
  0  The model imports, every output agrees, it ran or was written, or no node departs
  1  It does not import, an output differs, or a node departs
  2  The command could not get that far";

/// Looks inside an ONNX model and runs it, with the import and the kernels of the onnx-model macro
#[derive(Parser)]
#[command(name = "onnx-model", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Where to run
    #[arg(long, global = true, value_enum, default_value_t = Place::Cpu)]
    pub device: Place,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Place {
    /// With the tuned kernels; RAYON_NUM_THREADS sets the threads
    Cpu,
    /// Through wgpu, if the command was installed with `--features wgpu`
    #[value(alias = "wgpu")]
    Gpu,
}

impl Place {
    pub fn open(self) -> Result<Device> {
        match self {
            Self::Cpu => Ok(Device::flex()),
            #[cfg(feature = "wgpu")]
            Self::Gpu => Ok(Device::wgpu(burn::tensor::DeviceKind::DefaultDevice)),
            #[cfg(not(feature = "wgpu"))]
            Self::Gpu => anyhow::bail!("this build has no GPU; install it with `--features wgpu`"),
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Says what a model holds, whether it imports, and what to paste into a program
    #[command(after_help = "Example:\n  onnx-model inspect decoder.onnx --json")]
    Inspect(Inspect),
    /// Runs a model once, and writes its outputs
    #[command(
        after_help = "Example:\n  onnx-model run net.onnx --inputs case/test_data_set_0 --outputs results"
    )]
    Run(Run),
    /// Runs recorded cases, and reports each output that differs
    #[command(after_help = "Example:\n  onnx-model check onnx/backend/test/data/node/test_conv*")]
    Check(Check),
    /// Times loading and runs, in all and by operator and node
    #[command(after_help = "\
Examples:
  onnx-model bench bert.onnx --dim batch=1 --dim sequence=128
  onnx-model bench case/model.onnx --inputs case/test_data_set_0 --runs 100")]
    Bench(Bench),
    /// Names the first node whose result departs
    #[command(after_help = "\
Examples:
  onnx-model diff net.onnx                  the optimised graph from the unoptimised one
  onnx-model diff net.onnx --device gpu     the GPU from the CPU
  onnx-model diff net.onnx --precision int8 the nodes that add the most error

  onnx-model record-script > record.py
  python record.py net.onnx recorded
  onnx-model diff net.onnx --reference recorded")]
    Diff(Diff),
    /// Writes a smaller model, whose weights have fewer bits
    #[command(after_help = "\
Examples:
  onnx-model quantize bert.onnx small.onnx
  onnx-model quantize bert.onnx small.onnx --inputs first --inputs second --max-error 0.02")]
    Quantize(Quantize),
    /// Writes a model as a small graph file, from which a crate builds, and a file of weights
    #[command(after_help = "Example:\n  onnx-model split bert.onnx graph/bert.onnx")]
    Split(Split),
    /// Prints the Python script that records ONNX Runtime's tensors for `diff --reference`
    RecordScript,
}

#[derive(Args)]
pub struct Inspect {
    /// An ONNX file. Its external data need not be there
    pub model: PathBuf,
    /// For onnx-model-fixed: the size of an open axis, by its name or as INPUT:AXIS
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = size)]
    pub sizes: Vec<(String, usize)>,
    /// For onnx-model-fixed: make a small input a constant, as in sr=16000
    #[arg(long, value_name = "INPUT=NUMBERS", value_parser = values)]
    pub values: Vec<(String, Vec<Literal>)>,
}

#[derive(Args)]
pub struct Run {
    /// An ONNX file
    pub model: PathBuf,
    #[command(flatten)]
    pub inputs: Inputs,
    /// The folder to make, for output_0.pb, output_1.pb, …
    #[arg(long, value_name = "FOLDER")]
    pub outputs: PathBuf,
    #[command(flatten)]
    pub loading: Loading,
}

#[derive(Args)]
pub struct Quantize {
    /// An ONNX file, with its external data
    pub model: PathBuf,
    /// The file to write
    pub out: PathBuf,
    /// The narrowest type that weights get
    #[arg(long, value_enum, default_value_t = Width::Int8)]
    pub to: Width,
    /// A folder of input_0.pb, input_1.pb, … to measure the error on. It may be given several times
    #[arg(long = "inputs", value_name = "FOLDER")]
    pub samples: Vec<PathBuf>,
    /// Keep the worst layers wider until no output's error is above this share of its norm
    #[arg(long, requires = "samples", value_parser = share)]
    pub max_error: Option<f64>,
}

/// The type of a weight in a file, from the narrowest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Width {
    Int4,
    Int8,
    F16,
    #[value(skip)]
    Unchanged,
}

/// The options of the macro that a command takes too.
#[derive(Args, Clone)]
pub struct Loading {
    /// How exactly to multiply by the weights: highest, high, int8 or int4
    #[arg(long, default_value_t, value_parser = precision)]
    pub precision: Precision,
    #[command(flatten)]
    pub interface: Interface,
    /// Make one call of each ONNX node
    #[arg(long)]
    pub no_optimize: bool,
}

/// The options that change a model's inputs and outputs.
#[derive(Args, Clone)]
pub struct Interface {
    /// Make a small input a constant, as in sr=16000 or size=8,8. It may be given several times
    #[arg(long, value_name = "INPUT=NUMBERS", value_parser = values)]
    pub values: Vec<(String, Vec<Literal>)>,
    /// Make the outputs zeros where this input is zero, and skip those tokens
    #[arg(long, value_name = "INPUT")]
    pub padding: Option<String>,
    /// Keep only the last position of this output. It may be given several times
    #[arg(long, value_name = "OUTPUT")]
    pub last: Vec<String>,
}

impl Interface {
    /// Those of a file's inputs that a run still takes.
    pub fn fed(&self, mut inputs: Vec<Port>) -> Vec<Port> {
        inputs.retain(|port| self.values.iter().all(|(name, _)| name != port.name));
        inputs
    }

    pub fn options(&self) -> DynamicOptions {
        let options = DynamicModel::options().values(self.values.clone());
        let options = self.padding.iter().fold(options, DynamicOptions::padding);
        self.last.iter().fold(options, DynamicOptions::last)
    }
}

impl Loading {
    pub fn options(&self) -> DynamicOptions {
        self.interface.options().precision(self.precision).optimize(!self.no_optimize)
    }
}

#[derive(Args)]
pub struct Split {
    /// An ONNX file, with its external data
    pub model: PathBuf,
    /// The graph file to write. The weights go beside it, with `.data` after its name
    pub graph: PathBuf,
}

#[derive(Args)]
pub struct Check {
    /// Folders that hold model.onnx and test_data_set_K/{input,output}_I.pb, or hold such folders
    #[arg(required = true, value_name = "CASE_FOLDER")]
    pub folders: Vec<PathBuf>,
    /// The relative tolerance. Without this and --atol, it follows from the type and the model
    #[arg(long)]
    pub rtol: Option<f64>,
    /// The absolute tolerance
    #[arg(long)]
    pub atol: Option<f64>,
    #[command(flatten)]
    pub loading: Loading,
}

#[derive(Args)]
pub struct Bench {
    /// An ONNX file
    pub model: PathBuf,
    #[command(flatten)]
    pub inputs: Inputs,
    /// How many steady runs to time [default: those of two seconds, and at least three]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: Option<u32>,
    /// How many of the slowest nodes to list. JSON has all
    #[arg(long, default_value_t = 15)]
    pub nodes: usize,
    #[command(flatten)]
    pub loading: Loading,
}

#[derive(Args)]
pub struct Diff {
    /// An ONNX file
    pub model: PathBuf,
    #[command(flatten)]
    pub inputs: Inputs,
    /// A folder of inputs and named tensors, as the record script writes it
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["folder", "sizes"])]
    pub reference: Option<PathBuf>,
    /// The relative tolerance, also as a share of a tensor's usual magnitude [default: 1e-3, and
    /// 1e-2 for 16-bit floats]
    #[arg(long)]
    pub rtol: Option<f64>,
    /// List the nodes that add the most error under this precision instead
    #[arg(long, value_parser = precision, conflicts_with_all = ["reference", "rtol"])]
    pub precision: Option<Precision>,
    #[command(flatten)]
    pub interface: Interface,
}

#[derive(Args)]
pub struct Inputs {
    /// A folder of input_0.pb, input_1.pb, … Without it, inputs are made up
    #[arg(long = "inputs", value_name = "FOLDER")]
    pub folder: Option<PathBuf>,
    /// The size of an open axis of made-up inputs, by its name or as INPUT:AXIS [default: 1]
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = size, conflicts_with = "folder")]
    pub sizes: Vec<(String, usize)>,
}

fn precision(text: &str) -> Result<Precision> {
    text.parse().ok().context("expected highest, high, int8 or int4")
}

fn share(text: &str) -> Result<f64> {
    Some(text.parse()?)
        .filter(|share| (0.0..=1.0).contains(share))
        .context("expected a number from 0 to 1, as in 0.02")
}

fn size(text: &str) -> Result<(String, usize)> {
    let (name, size) =
        text.rsplit_once('=').context("expected a name and a size, as in batch=8")?;
    Ok((name.to_owned(), size.parse()?))
}

fn values(text: &str) -> Result<(String, Vec<Literal>)> {
    let (name, numbers) =
        text.rsplit_once('=').context("expected an input and its numbers, as in sr=16000")?;
    Ok((name.to_owned(), Literal::list(numbers)?))
}
