//! Writes a test for each recorded case that makes the macro print something new, or for all that it takes if
//! `ONNX_MODEL_COMPILE_ALL` is set.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "tests/recorded/cases.rs"]
mod cases;

use std::collections::HashSet;
use std::fmt::Write;
use std::mem::discriminant;
use std::path::Path;
use std::{env, fs};

use cases::Planned;
use onnx_model_ir::{Literal, Options};
use onnx_model_plan::{Form, Function, Plan, Step};

fn main() {
    println!("cargo::rerun-if-env-changed=ONNX_MODEL_COMPILE_ALL");
    println!("cargo::rerun-if-env-changed=ONNX_NODE_TESTS");
    let wants_all = env::var_os("ONNX_MODEL_COMPILE_ALL").is_some();
    let mut met = HashSet::new();
    let mut code = String::new();
    for suite in cases::suites() {
        println!("cargo::rerun-if-changed={}", suite.display());
        for folder in cases::folders_with("model.onnx", &suite) {
            let data_set = folder.join("test_data_set_0");
            let Ok(Planned { options, plan, .. }) = cases::plan(&data_set) else { continue };
            let before = met.len();
            met.extend(features(&plan));
            if wants_all || met.len() > before {
                let name = folder
                    .strip_prefix(&suite)
                    .unwrap()
                    .to_str()
                    .unwrap()
                    .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                let file = folder.join("model.onnx");
                let arguments = "arrays.next(), ".repeat(plan.inputs.len() + plan.outputs.len());
                writeln!(
                    code,
                    "#[test] fn {name}() {{
                        #[onnx_model_fixed::onnx_model({file:?} {})] struct Net;
                        static NET: std::sync::Mutex<Net> = std::sync::Mutex::new(Net::new());
                        crate::compiled::check({data_set:?}, |registers, arrays| NET.lock().unwrap().__forward(registers, {arguments}));
                    }}",
                    spelled(&options)
                )
                .unwrap();
            }
        }
    }
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("compiled.rs"), code).unwrap();
}

fn spelled(options: &Options) -> String {
    let literal = |number: &Literal| match number {
        Literal::Int(int) => format!("{int},"),
        Literal::Float(float) => format!("{float:?},"),
        Literal::Bool(flag) => format!("{flag},"),
    };
    let dims =
        String::from_iter(options.dims.iter().map(|(name, size)| format!("{name} = {size},")));
    let values = options
        .values
        .iter()
        .map(|(name, all)| format!("{name} = [{}],", String::from_iter(all.iter().map(literal))));
    let lists = [("dims", dims), ("values", values.collect())]
        .into_iter()
        .filter(|(_, list)| !list.is_empty());
    lists.map(|(option, list)| format!(", {option}({list})")).collect()
}

fn features(plan: &Plan) -> Vec<String> {
    let mut all = Vec::from_iter(
        plan.inputs.iter().chain(&plan.outputs).map(|array| array.element.to_string()),
    );
    for (step, store) in
        plan.steps.iter().flat_map(|step| step.stores().iter().map(move |store| (step, store)))
    {
        let tile = store
            .tile
            .map(|tile| [tile.rows.size > 6, tile.lanes.size > 16, tile.lanes.size % 4 == 0]);
        let around = format!("{} {tile:?}", matches!(step, Step::Repeat(..)));
        store.value.visit(&mut |part| {
            let detail = match &*part.form {
                Form::Apply(Function::Library(name, _), _) => name.to_string(),
                Form::Apply(function, operands) => format!("{function:?} {}", operands[0].element)
                    .replace(|c: char| "0123456789.-".contains(c), ""),
                Form::Fold { join, guards, term, .. } => {
                    format!("{around} {join:?} {} {}", guards.is_empty(), term.fold().is_some())
                }
                other => format!("{:?}", discriminant(other)),
            };
            all.push(format!("{} {detail}", part.element));
        });
    }
    all
}
