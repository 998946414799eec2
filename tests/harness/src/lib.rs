//! Runs a model on recorded inputs and compares its outputs with recorded ones.
//!
//! A case has the layout of ONNX's backend tests: `model.onnx` beside
//! `test_data_set_K/{input,output}_I.pb`.

mod compare;
mod hostile;
mod recorded;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use burn::tensor::Device;
pub use compare::Tolerance;
use onnx_model::{DynamicModel, DynamicOptions, Error, Port, Value};
use onnx_model_file::case;
pub use onnx_model_file::case::Container;
pub use recorded::Recorded;

/// Starts the message of a check that failed on a result, rather than on an error of the model.
pub const DIFFERS: &str = "differs from the recording";

/// Names and values, as `run` takes and returns them.
pub type Named = Vec<(&'static str, Value)>;

/// A model on a device, whatever its struct.
pub struct Model {
    /// The struct's `INPUTS`.
    pub inputs: Vec<Port>,
    /// The struct's `run`.
    pub run: Box<dyn Fn(Named) -> Result<Named, Error> + Send + Sync>,
}

impl Model {
    /// Through the interpreter.
    pub fn interpreted(folder: &str, optimizes: bool, device: &Device) -> Result<Self, Error> {
        Self::with_options(folder, &DynamicModel::options().optimize(optimizes), device)
    }

    /// Through the interpreter, with any of its options.
    pub fn with_options(
        folder: &str,
        options: &DynamicOptions,
        device: &Device,
    ) -> Result<Self, Error> {
        let net = options.load_file(Path::new(folder).join("model.onnx"), device)?;
        Ok(Self { inputs: net.inputs().into(), run: Box::new(move |inputs| net.run(inputs)) })
    }

    /// Gives the inputs, in the graph's order, their names.
    pub fn named(&self, inputs: Vec<Value>) -> Named {
        self.inputs.iter().map(Port::name).zip(inputs).collect()
    }
}

/// Makes a model on a device.
pub type Load<'a> = &'a (dyn Fn(&Device) -> Model + Sync);

/// The [`Load`] of an `#[onnx_model]` struct, with its own weights or those of a file.
#[macro_export]
macro_rules! load {
    (@model $net:ty, $made:expr) => {{
        let net = $made;
        $crate::Model { inputs: <$net>::INPUTS.into(), run: Box::new(move |inputs| net.run(inputs)) }
    }};
    ($net:ty) => {
        &|device| $crate::load!(@model $net, <$net>::new(device))
    };
    ($net:ty, $file:expr) => {
        &|device| $crate::load!(@model $net, <$net>::from_file($file, device).unwrap())
    };
}

/// A folder with a model and its data sets.
pub struct Case<'a> {
    /// The folder.
    pub folder: &'a str,
    /// What each input's file holds. Those past the end of the list hold tensors.
    pub inputs: &'a [Container],
    /// The same for the outputs.
    pub outputs: &'a [Container],
    /// When two results agree.
    pub tolerance: Tolerance,
}

impl Case<'_> {
    fn data_set(&self, index: usize) -> PathBuf {
        Path::new(self.folder).join(format!("test_data_set_{index}"))
    }

    /// The numbers of the data sets.
    pub fn data_sets(&self) -> impl Iterator<Item = usize> {
        (0..).take_while(|&set| self.data_set(set).exists())
    }

    fn read(&self, set: usize, prefix: &str, containers: &[Container]) -> Vec<Recorded> {
        let files = case::files(&self.data_set(set), prefix).into_iter();
        let containers = containers.iter().chain(std::iter::repeat(&Container::Tensor));
        files
            .zip(containers)
            .map(|(file, container)| Recorded::decode(case::read(&file, *container).unwrap()))
            .collect()
    }

    /// The inputs of a data set.
    pub fn input_values(&self, set: usize, device: &Device) -> Vec<Value> {
        self.read(set, "input", self.inputs)
            .into_iter()
            .map(|input| input.into_value(device))
            .collect()
    }

    /// Runs every data set on one model, so that later sets meet what earlier ones left in its
    /// caches.
    pub fn check(&self, load: Load, device: &Device) -> Result<(), String> {
        self.check_model(&load(device), device)
    }

    /// The first data set with each input spoiled in many ways, and what was done to it.
    fn bad_inputs(&self, device: &Device) -> Vec<(Vec<Value>, String)> {
        let file = std::fs::read(Path::new(self.folder).join("model.onnx")).unwrap();
        if file.windows(4).any(|name| name == b"Loop") {
            // A loop whose inputs tell it to go on for ever rightly does so.
            return vec![];
        }
        let (mut all, values) = (vec![], self.input_values(0, device));
        for (position, input) in self.read(0, "input", self.inputs).iter().enumerate() {
            for bad in input.misshapen().into_iter().chain(input.with_awkward_numbers()) {
                let (mut inputs, what) = (values.clone(), format!("input {position}: {bad:?}"));
                inputs[position] = bad.into_value(device);
                all.push((inputs, format!("{what:.200}")));
            }
        }
        all
    }

    /// First runs the model on bad inputs. Any result or error will do, but no panic.
    pub fn check_after_bad_input(&self, load: Load, device: &Device) -> Result<(), String> {
        let model = load(device);
        for (inputs, what) in self.bad_inputs(device) {
            let run = AssertUnwindSafe(|| drop((model.run)(model.named(inputs))));
            catch_unwind(run).map_err(|_| format!("it panics on {device:?} at {what}"))?;
        }
        self.check_model(&model, device)
    }

    /// Panics unless two models give the same bits for every data set.
    pub fn assert_same_bits(&self, loads: [Load; 2], device: &Device) {
        let models = loads.map(|load| load(device));
        assert_eq!(models[0].inputs, models[1].inputs);
        for set in self.data_sets() {
            let [first, second] = models.each_ref().map(|model| {
                let outputs = (model.run)(model.named(self.input_values(set, device)))?;
                let bits = outputs.iter().map(|(name, value)| (*name, Recorded::of(value).bits()));
                Ok::<_, Error>(Vec::from_iter(bits))
            });
            let is_same = first == second || self.tolerance == Tolerance::Random;
            assert!(is_same, "{} differs in data set {set} on {device:?}", self.folder);
        }
    }

    /// Panics unless two models give the same errors for bad inputs.
    pub fn assert_same_errors(&self, loads: [Load; 2], device: &Device) {
        let models = loads.map(|load| load(device));
        for (inputs, what) in self.bad_inputs(device) {
            let [first, second] =
                models.each_ref().map(|it| (it.run)(it.named(inputs.clone())).err());
            assert_eq!(first, second, "at {what}");
        }
    }

    /// The largest [error](Recorded::error_from) of an output on the first data set.
    pub fn error_of(&self, model: &Model, device: &Device) -> Result<f64, Error> {
        let found = (model.run)(model.named(self.input_values(0, device)))?;
        let pairs = found.iter().zip(self.read(0, "output", self.outputs));
        let errors = pairs.map(|((_, found), exact)| Recorded::of(found).error_from(&exact));
        Ok(errors.max_by(f64::total_cmp).unwrap_or(0.0))
    }

    /// Runs every data set on a model that is loaded already.
    pub fn check_model(&self, model: &Model, device: &Device) -> Result<(), String> {
        assert!(self.data_set(0).exists(), "{} has no data set", self.folder);
        for set in self.data_sets() {
            let found = (model.run)(model.named(self.input_values(set, device)))
                .map_err(|error| error.to_string())?;
            let expected = self.read(set, "output", self.outputs);
            assert_eq!(found.len(), expected.len(), "the number of outputs");
            for ((name, found), expected) in found.iter().zip(&expected) {
                let located = |difference| {
                    format!(
                        "{DIFFERS} on {device:?}, data set {set}, output {name:?}: {difference}"
                    )
                };
                self.tolerance.compare(&Recorded::of(found), expected).map_err(located)?;
            }
        }
        Ok(())
    }
}
