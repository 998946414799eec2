//! Writes a test for each recorded case: ours in `cases/`, and ONNX's own operator tests.
//!
//! All run in the interpreter. A case also goes through the macro and rustc if it is the first with
//! some operator or kind of argument, or if `ONNX_MODEL_COMPILE_ALL` is set.

use std::collections::HashSet;
use std::fmt::Write;
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::{env, fs};

use onnx_model_file::case::Container;
use onnx_model_ir::{Graph, Model, Options, Port, ValueId};
use onnx_model_ops::Term;

fn main() {
    // The crate in `devices/` builds with this script too.
    let manifest = PathBuf::from(env::var("CARGO_MANIFEST_DIR").unwrap());
    let root = manifest.ancestors().find(|folder| folder.join("cases").is_dir()).unwrap();
    let node_tests = variable("ONNX_NODE_TESTS")
        .map_or(root.join("../../shared/onnx-node-tests"), PathBuf::from);
    let ours = variable("ONNX_MODEL_CASES").map_or(root.join("cases"), PathBuf::from);

    let mut met =
        Met { features: HashSet::new(), wants_all: variable("ONNX_MODEL_COMPILE_ALL").is_some() };
    let mut code = module("cases", &ours, &[true, false], &mut met);
    if node_tests.is_dir() {
        code += &module("onnx", &node_tests, &[true], &mut met);
    } else {
        code += "#[test] #[ignore = \"skipped ONNX's operator tests: set ONNX_NODE_TESTS to their \
                 folder\"] fn onnx() {}";
    }
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("recorded.rs"), code).unwrap();
}

fn variable(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok()
}

fn module(name: &str, root: &Path, optimize: &[bool], met: &mut Met) -> String {
    println!("cargo::rerun-if-changed={}", root.display());
    let only = variable("ONNX_MODEL_ONLY").unwrap_or_default();
    let mut code = format!("mod {name} {{\n");
    for folder in case_folders(root) {
        let path = folder.strip_prefix(root).unwrap().to_str().unwrap();
        if only.split(',').any(|part| format!("{name}/{path}").contains(part)) {
            let function = path.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            writeln!(code, "#[test] fn {function}() {{ {} }}", body(&folder, optimize, met))
                .unwrap();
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

fn body(folder: &Path, optimize: &[bool], met: &mut Met) -> String {
    let file = folder.join("model.onnx");
    let (mut structs, mut variants, mut ports) = (String::new(), String::new(), String::new());
    for (index, &optimize) in optimize.iter().enumerate() {
        // One compile error would hide every other result, so a model that the macro would refuse
        // is kept from it.
        // SAFETY: nothing writes the file meanwhile.
        let model = match unsafe {
            onnx_model_ir::import(&file, &Options { skips_passes: !optimize, ..Options::default() })
        } {
            Ok(model) => model,
            Err(error) => {
                return format!("crate::checks::refused({folder:?}, {:?});", error.to_string());
            }
        };
        ports = format!("&[{}], &[{}]", containers(&model.inputs), containers(&model.outputs));
        if met.has_news(&model) {
            let attribute = format!("#[onnx_model::onnx_model({file:?}, optimize = {optimize})]");
            structs += &format!("{attribute} struct Net{index};");
            variants += &format!("({optimize}, Some(onnx_model_harness::load!(Net{index}))),");
        } else {
            variants += &format!("({optimize}, None),");
        }
    }
    format!("{structs} crate::checks::check({folder:?}, {ports}, &[{variants}]);")
}

/// What the macro has had to print so far.
struct Met {
    features: HashSet<String>,
    wants_all: bool,
}

impl Met {
    fn has_news(&mut self, model: &Model) -> bool {
        let before = self.features.len();
        for port in model.inputs.iter().chain(&model.outputs) {
            let kind = port.kind.to_string().replace(|c: char| !"[,]".contains(c), "");
            self.features.insert(format!("{} {kind}", containers(std::slice::from_ref(port))));
        }
        self.graph(model, &model.graph);
        self.wants_all || self.features.len() > before
    }

    fn graph(&mut self, model: &Model, graph: &Graph) {
        // The macro cuts a long graph into parts.
        self.features.insert(format!("is long: {}", graph.nodes.len() > 100));
        for node in &graph.nodes {
            self.features.insert(node.call.signature().function.into());
            self.term(model, &node.call.argument().term());
        }
    }

    fn term(&mut self, model: &Model, term: &Term<ValueId, Graph>) {
        let detail = match term {
            Term::Value(id) => format!(
                "{:?}",
                model.values.constant(**id).map(|constant| {
                    let onnx_model_ir::Tensor { element, data, .. } = &constant.tensor;
                    (*element, discriminant(data), constant.parameter.is_some())
                })
            ),
            Term::Graph(graph) => return self.graph(model, graph),
            Term::Option(Some(inner)) => return self.term(model, inner),
            Term::Vec(items) | Term::List(items) => {
                items.iter().for_each(|item| self.term(model, item));
                items.len().min(2).to_string()
            }
            Term::Record(path, fields) => {
                fields.iter().for_each(|(_, field)| self.term(model, field));
                path.join("::")
            }
            Term::Float(float) => format!("{:?} {}", float.classify(), float.is_sign_negative()),
            Term::Int(int) => format!("{} {}", int.signum(), i32::try_from(*int).is_ok()),
            Term::Element(element) => element.to_string(),
            Term::Bool(_) | Term::Text(_) | Term::Option(None) => String::new(),
        };
        self.features.insert(format!("{:?} {detail}", discriminant(term)));
    }
}

fn containers(ports: &[Port]) -> String {
    let container =
        |port: &Port| format!("onnx_model_harness::Container::{:?},", Container::from(port.kind));
    ports.iter().map(container).collect()
}
