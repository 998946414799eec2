//! Holds a module's gradients against PyTorch's.

use std::collections::BTreeMap;

use burn::module::{Module, ModuleVisitor, Param};
use burn::tensor::{Gradients, Tensor};
use onnx_model::Value;

use crate::recording::Recording;

/// The float parameters by their paths; or, given gradients, those of the parameters that have one.
pub fn by_path(module: &impl Module, gradients: Option<&Gradients>) -> BTreeMap<String, Value> {
    struct Collector<'a>(Vec<String>, Option<&'a Gradients>, BTreeMap<String, Value>);

    impl ModuleVisitor for Collector<'_> {
        fn enter_module(&mut self, name: &str, _: &str) {
            self.0.push(name.to_owned());
        }

        fn exit_module(&mut self, _: &str, _: &str) {
            self.0.pop();
        }

        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            let tensor =
                self.1.map_or_else(|| Some(param.val()), |gradients| param.grad(gradients));
            self.2.extend(tensor.map(|tensor| (self.0.join("."), tensor.into())));
        }
    }

    let mut collector = Collector(vec![], gradients, BTreeMap::new());
    module.visit(&mut collector);
    collector.2
}

/// `forward` runs the model on the recorded input.
#[track_caller]
pub fn assert_gradients<M: Module, const D: usize>(
    name: &str,
    net: &M,
    forward: impl Fn(&M, &Recording) -> Tensor<D>,
) {
    let mut recording = Recording::open(&format!("gradients/{name}"));
    let y = forward(net, &recording);
    recording.assert_matches("y", y.clone());
    let slope: Tensor<D> = recording.tensor("slope", &y.device());
    let found = by_path(net, Some(&(y * slope).sum().backward()));

    recording.0.retain(|name, _| !["x", "y", "slope"].contains(&&**name));
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(recording.0.keys()));
    let differences = Vec::from_iter(
        found.into_iter().filter_map(|(name, found)| recording.compare(&name, found).err()),
    );
    assert!(differences.is_empty(), "{differences:#?}");
}
