//! Tensors that Python has recorded as safetensors.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use burn::store::{ModuleStore, SafetensorsStore, bridge};
use burn::tensor::kind::Basic;
use burn::tensor::{Device, Tensor, TensorData};
use onnx_model::Value;
use onnx_model_harness::{Recorded, Tolerance};

pub fn model_path(name: &str) -> PathBuf {
    // The devices' tests have a package of their own, one folder further down.
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().find(|it| it.ends_with("tests")).unwrap().join("models").join(name)
}

pub struct Recording(pub BTreeMap<String, TensorData>);

impl Recording {
    pub fn open(name: &str) -> Self {
        let mut store = SafetensorsStore::from_file(model_path(name).with_extension("safetensors"));
        let tensors = store.get_all_tensors().unwrap().iter();
        Self(
            tensors
                .map(|(name, tensor)| (name.clone(), bridge::to_data(tensor).unwrap()))
                .collect(),
        )
    }

    pub fn tensor<const D: usize, K: Basic>(&self, name: &str, device: &Device) -> Tensor<D, K> {
        Tensor::from_data(self.0[name].clone(), device)
    }

    pub fn compare(&self, name: &str, found: impl Into<Value>) -> Result<(), String> {
        let expected = Value::from_data(self.0[name].clone(), &Device::flex()).unwrap();
        let compared =
            Tolerance::Operator.compare(&Recorded::of(&found.into()), &Recorded::of(&expected));
        compared.map_err(|difference| format!("{name}: {difference}"))
    }

    #[track_caller]
    pub fn assert_matches(&self, name: &str, found: impl Into<Value>) {
        self.compare(name, found).unwrap();
    }
}
