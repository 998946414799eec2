//! Writes a test for each recorded case: ours in `cases/`, and ONNX's own operator tests.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use onnx_model_ir::{Options, Port, Type};

fn main() {
    // The crate in `devices/` builds with this script too.
    let manifest = PathBuf::from(env::var("CARGO_MANIFEST_DIR").unwrap());
    let root = manifest.ancestors().find(|folder| folder.join("cases").is_dir()).unwrap();
    let node_tests = variable("ONNX_NODE_TESTS")
        .map_or(root.join("../../shared/onnx-node-tests"), PathBuf::from);
    let ours = variable("ONNX_MODEL_CASES").map_or(root.join("cases"), PathBuf::from);

    let mut code = module("cases", &ours, &[true, false]);
    if node_tests.is_dir() {
        code += &module("onnx", &node_tests, &[true]);
    } else {
        code += "#[test] #[ignore = \"skipped ONNX's operator tests: set ONNX_NODE_TESTS to their folder\"] fn onnx() {}";
    }
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("recorded.rs"), code).unwrap();
}

fn variable(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok()
}

fn module(name: &str, root: &Path, optimize: &[bool]) -> String {
    println!("cargo::rerun-if-changed={}", root.display());
    let only = variable("ONNX_MODEL_ONLY").unwrap_or_default();
    let mut code = format!("mod {name} {{\n");
    for folder in case_folders(root) {
        let path = folder.strip_prefix(root).unwrap().to_str().unwrap();
        if only.split(',').any(|part| format!("{name}/{path}").contains(part)) {
            let function = path.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            writeln!(code, "#[test] fn {function}() {{ {} }}", body(&folder, optimize)).unwrap();
        }
    }
    code + "}\n"
}

fn case_folders(folder: &Path) -> Vec<PathBuf> {
    if folder.join("model.onnx").exists() {
        return vec![folder.to_owned()];
    }
    let mut entries: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries.iter().filter(|entry| entry.is_dir()).flat_map(|entry| case_folders(entry)).collect()
}

fn body(folder: &Path, optimize: &[bool]) -> String {
    let file = folder.join("model.onnx");
    // One compile error would hide every other result, so a model that the macro would refuse is
    // kept from it.
    let model =
        match onnx_model_ir::import(&file, &Options { skips_passes: true, ..Options::default() }) {
            Ok(model) => model,
            Err(error) => {
                return format!(
                    "crate::checks::judge({folder:?}, Err({:?}.to_owned()));",
                    error.to_string()
                );
            }
        };
    let (mut structs, mut loads) = (String::new(), String::new());
    for (index, optimize) in optimize.iter().enumerate() {
        writeln!(
            structs,
            "#[onnx_model::onnx_model({file:?}, optimize = {optimize})] struct Net{index};"
        )
        .unwrap();
        write!(loads, "onnx_model_harness::load!(Net{index}),").unwrap();
    }
    let (inputs, outputs) = (containers(&model.inputs), containers(&model.outputs));
    format!("{structs} crate::checks::check({folder:?}, &[{inputs}], &[{outputs}], &[{loads}]);")
}

fn containers(ports: &[Port]) -> String {
    let container = |port: &Port| match port.kind {
        Type::Sequence(_) => "onnx_model_harness::Container::Sequence,",
        Type::Optional(_) => "onnx_model_harness::Container::Optional,",
        _ => "onnx_model_harness::Container::Tensor,",
    };
    ports.iter().map(container).collect()
}
