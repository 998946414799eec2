//! Plans a recorded case for the sizes of one of its data sets. The build script uses this too.

use std::fs;
use std::path::{Path, PathBuf};

use onnx_model_file::proto::TensorProto;
use onnx_model_file::{ModelFile, Tensor, case};
use onnx_model_ir::{Element, Literal, Name, Options};
use onnx_model_plan::{Plan, Scalar};

/// Ours, and then ONNX's own if they are there.
pub fn suites() -> Vec<PathBuf> {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let node_tests = std::env::var_os("ONNX_NODE_TESTS")
        .map_or(tests.join("../../shared/onnx-node-tests"), PathBuf::from);
    [tests.join("cases"), node_tests].into_iter().filter(|suite| suite.is_dir()).collect()
}

pub fn folders_with(file: &str, folder: &Path) -> Vec<PathBuf> {
    if folder.join(file).exists() {
        return vec![folder.to_owned()];
    }
    let mut entries =
        Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    entries.sort();
    entries
        .iter()
        .filter(|entry| entry.is_dir())
        .flat_map(|entry| folders_with(file, entry))
        .collect()
}

pub struct Recorded {
    pub element: Element,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Recorded {
    /// For a tensor of numbers.
    pub fn read(file: &Path) -> Option<Self> {
        let proto: TensorProto = case::message(fs::read(file).ok()?.into()).ok()?;
        let tensor = Tensor::new(&proto).ok().filter(|tensor| tensor.element != Element::String)?;
        let numbers = ModelFile::from_bytes(Default::default()).numbers(&tensor).ok()?;
        Some(Self {
            element: tensor.element,
            bytes: numbers.into_raw(tensor.element.bits()).into(),
            shape: tensor.shape,
        })
    }

    pub fn numbers(&self) -> impl Iterator<Item = Scalar> {
        (0..self.shape.iter().product()).map(|at| Scalar::read(self.element, &self.bytes, at))
    }

    /// For what may be an option of an operator: a few integers or floats along at most one axis.
    fn literals(&self) -> Option<Vec<Literal>> {
        let literal = |number| match number {
            Scalar::Int(int) if self.element == Element::Bool => Literal::Bool(int != 0),
            Scalar::Int(int) => Literal::Int(int.into()),
            Scalar::Float(float) => Literal::Float(float.into()),
        };
        let is_small = matches!(self.shape[..], [] | [0..=8]);
        let is_plain =
            matches!(self.element, Element::I64 | Element::I32 | Element::Bool | Element::F32);
        (is_small && is_plain).then(|| self.numbers().map(literal).collect())
    }
}

pub struct Planned {
    #[allow(dead_code, reason = "the build script prints them")]
    pub options: Options,
    pub plan: Plan,
    /// The inputs that `forward` takes.
    pub inputs: Vec<Recorded>,
}

/// Where sizes hang on data, it tries again with the small inputs as `values`.
pub fn plan(data_set: &Path) -> Result<Planned, String> {
    let file = data_set.with_file_name("model.onnx");
    let import = |options: &Options| {
        // SAFETY: nothing writes the file meanwhile.
        unsafe { onnx_model_ir::import(&file, options) }.map_err(|it| it.to_string())
    };
    let name = |text: String| Name { text, id: 0 };
    let mut options = Options { has_fixed_sizes: true, ..Options::default() };
    let ports = import(&options)?.inputs;
    let mut inputs = Vec::new();
    for (position, port) in ports.iter().enumerate() {
        let input = Recorded::read(&case::file(data_set, "input", position))
            .filter(|_| port.shape().is_some());
        let input = input.ok_or("an input is no tensor of numbers with a rank")?;
        options.dims.extend(
            input
                .shape
                .iter()
                .enumerate()
                .map(|(axis, &size)| (name(format!("{}:{axis}", port.name)), size)),
        );
        inputs.push(input);
    }
    let plan = |options: &Options| Plan::new(&import(options)?).map_err(|error| error.0);
    match plan(&options) {
        Err(error) if error.contains("hang on data") => {
            let small = ports
                .iter()
                .zip(&inputs)
                .filter_map(|(port, input)| Some((name(port.name.into()), input.literals()?)));
            options.values = small.collect();
            inputs.retain(|input| input.literals().is_none());
            Ok(Planned { plan: plan(&options)?, options, inputs })
        }
        result => Ok(Planned { plan: result?, options, inputs }),
    }
}
