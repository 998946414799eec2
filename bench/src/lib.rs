//! The models of the zoo, which `zoo.py` builds into the folder that `ONNX_MODEL_ZOO` names.

use onnx_model_harness::{Case, Load, Tolerance};

/// Each model by `new` and by `from_file`.
static ZOO: &[(&str, [Load; 2])] = include!(concat!(env!("OUT_DIR"), "/zoo.rs"));

/// Each model's name, its recorded data and its constructor, which is `from_file` if
/// `BENCH_FROM_FILE` is set.
pub fn models() -> impl Iterator<Item = (&'static str, Case<'static>, Load<'static>)> {
    let is_from_file = std::env::var_os("BENCH_FROM_FILE").is_some();
    ZOO.iter().map(move |&(folder, loads)| {
        let name = folder.rsplit(['/', '\\']).next().unwrap_or(folder);
        (
            name,
            Case { folder, inputs: &[], outputs: &[], tolerance: tolerance_of(name) },
            loads[usize::from(is_from_file)],
        )
    })
}

/// The name of a quantised model says so.
pub fn tolerance_of(name: &str) -> Tolerance {
    let is_quantized = name.ends_with("_int8") || name.ends_with("_int4");
    if is_quantized { Tolerance::QuantizedModel } else { Tolerance::Model }
}
