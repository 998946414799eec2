//! The models of the zoo, which `zoo.py` builds into the folder that `ONNX_MODEL_ZOO` names.

use onnx_model_harness::{Case, Load, Tolerance};

static ZOO: &[(&str, Load)] = include!(concat!(env!("OUT_DIR"), "/zoo.rs"));

/// Each model's name, its recorded data and its constructor.
pub fn models() -> impl Iterator<Item = (&'static str, Case, Load)> {
    ZOO.iter().map(|&(folder, load)| {
        let name = folder.rsplit(['/', '\\']).next().unwrap_or(folder);
        let is_quantized = name.ends_with("_int8") || name.ends_with("_int4");
        let tolerance = if is_quantized { Tolerance::QuantizedModel } else { Tolerance::Model };
        (name, Case { folder, inputs: &[], outputs: &[], tolerance }, load)
    })
}
