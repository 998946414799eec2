//! The lines of Rust with which a program takes a model in.

use std::path::Path;

use onnx_model_file::limits::MAX_EMBEDDED;
use onnx_model_ir::{
    Model, Name, Port, RustType, argument_names, pair_state, state_positions, without,
};
use onnx_model_ops::Kind;
use serde::Serialize;

#[derive(Serialize)]
pub struct Paste {
    pub attribute: String,
    pub forward: String,
    /// If the attribute suggests a state.
    pub step: Option<String>,
}

pub fn name(text: &str) -> Name {
    Name { text: text.to_owned(), id: 0 }
}

impl Paste {
    pub fn new(
        path: &Path,
        model: &Model,
        weight_bytes: u64,
        missing_operators: &[String],
    ) -> Self {
        let Model { inputs, outputs, .. } = model;
        let mut options = vec![format!("{:?}", path.to_string_lossy())];
        if weight_bytes > MAX_EMBEDDED {
            options.push(r#"weights = "external""#.to_owned());
        }
        let state = likely_state(inputs, outputs);
        let mut flags = vec![name("use_cache_branch")];
        if state.is_empty() || pair_state(inputs, outputs, &state, &flags).is_err() {
            flags.clear();
        }
        let mut list = |option: &str, entries: Vec<String>| {
            options
                .extend((!entries.is_empty()).then(|| format!("{option}({})", entries.join(", "))));
        };
        let pairs = state.iter().map(|(to, from)| format!("{to} = {from}"));
        list("state", pairs.chain(flags.iter().map(|flag| format!("{flag} = true"))).collect());
        list(
            "ops",
            missing_operators.iter().map(|name| format!("{name:?} = my_function")).collect(),
        );

        let step = pair_state(inputs, outputs, &state, &flags)
            .ok()
            .filter(|_| !state.is_empty())
            .map(|pairs| {
                let [fed, feeding] = state_positions(&pairs);
                let (arguments, result) = (
                    arguments(&without(inputs, &fed), &["state"]),
                    result(&without(outputs, &feeding)),
                );
                format!(
                    "pub fn step(&self, state: &mut State{arguments}) -> Result<{result}, Error>"
                )
            });
        let (arguments, result) =
            (arguments(&without(inputs, &[]), &[]), result(&without(outputs, &[])));
        Self {
            attribute: format!("#[onnx_model({})]", options.join(", ")),
            forward: format!("pub fn forward(&self{arguments}) -> {result}"),
            step,
        }
    }
}

/// The pairs that exporters' usual names suggest, and whose types fit.
fn likely_state(inputs: &[Port], outputs: &[Port]) -> Vec<(Name, Name)> {
    const CACHES: [(&str, &str); 5] = [
        ("past_key_values.*", "present.*"),
        ("past_key_values.*", "present_key_values.*"),
        ("past.*", "present.*"),
        ("past_*", "present_*"),
        ("past*", "present*"),
    ];
    const SUCCESSORS: [&str; 7] = ["*N", "*n", "*_out", "*_new", "*_next", "new_*", "next_*"];
    /// Each try looks at all ports.
    const MOST_TRIES: usize = 256;

    let successors = inputs.iter().flat_map(|Port { name, .. }| {
        let stem = name.strip_suffix("_in").or(name.strip_suffix('0')).unwrap_or(name);
        SUCCESSORS.map(|form| (*name, form.replace('*', stem)))
    });
    let successors = successors.filter(|(_, from)| outputs.iter().any(|port| port.name == *from));
    let mut state = Vec::new();
    for (to, from) in
        CACHES.map(|(to, from)| (to, from.into())).into_iter().chain(successors.take(MOST_TRIES))
    {
        state.push((name(to), name(&from)));
        if pair_state(inputs, outputs, &state, &[]).is_err() {
            state.pop();
        }
    }
    state
}

fn arguments(inputs: &[&Port], reserved: &[&str]) -> String {
    let names = argument_names(inputs, reserved).into_iter();
    names
        .zip(inputs)
        .map(|(name, port)| format!(", {name}: {}", spelled(RustType::of_input(port))))
        .collect()
}

fn result(outputs: &[&Port]) -> String {
    let types =
        Vec::from_iter(outputs.iter().map(|port| spelled(RustType::of_output(port)))).join(", ");
    if outputs.len() == 1 { types } else { format!("({types})") }
}

fn spelled(of: RustType) -> String {
    match of {
        RustType::Scalar(element) => element.to_string(),
        RustType::Tensor(rank, Kind::Float) => format!("Tensor<{rank}>"),
        RustType::Tensor(rank, kind) => format!("Tensor<{rank}, {kind:?}>"),
        RustType::Value => "Value".to_owned(),
    }
}
