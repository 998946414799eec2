//! The rules of `docs/architecture.md` that the compiler does not enforce.

mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use sources::{Crate, Edges, Name};

const CRATES: [&str; 11] = [
    "bench",
    "cli",
    "cpu-kernels",
    "fixed/plan",
    "math",
    "onnx-file",
    "onnx-ir",
    "onnx-macro",
    "onnx-ops",
    "runtime-support",
    "tests/harness",
];

/// From the bottom up. Those in one row do not know each other.
const RUNTIME_LAYERS: [&[&str]; 7] = [
    &["storage"],
    &["work"],
    &["cpu", "device"],
    &["primitives"],
    &["ops"],
    &["model"],
    &["__private"],
];

fn read(folder: &str) -> Crate {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let file = if folder == "cli" { "src/main.rs" } else { "src/lib.rs" };
    Crate::read(&root.join(folder).join(file))
}

/// The edges between the branches of the tree at which the two ends part. A module's own file is
/// one of its branches.
fn between_siblings(edges: &Edges) -> Edges {
    let lifted = |((from, to), item): (&(Name, Name), &String)| {
        let shared = from.iter().zip(to).take_while(|(from, to)| from == to).count();
        let branch = |name: &Name| {
            let own_file = (name.len() == shared).then(|| "self".to_owned());
            name.iter().take(shared + 1).cloned().chain(own_file).collect()
        };
        ((branch(from), branch(to)), format!("{item} in {}", from.join("::")))
    };
    edges.iter().map(lifted).collect()
}

/// The edges that lie on a cycle.
fn cycles(edges: &Edges) -> Vec<String> {
    let mut next = BTreeMap::<&Name, Vec<&Name>>::new();
    edges.keys().for_each(|(from, to)| next.entry(from).or_default().push(to));
    let leads_back = |(from, to): &(Name, Name)| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![to]);
        while let Some(name) = pending.pop() {
            pending.extend(next.get(name).into_iter().flatten().filter(|&&to| seen.insert(to)));
        }
        seen.contains(from)
    };
    edges.iter().filter(|(ends, _)| leads_back(ends)).map(describe).collect()
}

fn describe(((from, to), item): (&(Name, Name), &String)) -> String {
    format!("{} -> {}: {item}", from.join("::"), to.join("::"))
}

#[test]
fn no_modules_form_a_cycle() {
    let of_crate = |folder| {
        let found = cycles(&between_siblings(&read(folder).edges()));
        found.into_iter().map(move |edge| format!("{folder}: {edge}\n"))
    };
    let found: String = CRATES.into_iter().flat_map(of_crate).collect();
    assert!(found.is_empty(), "these edges lie on cycles:\n{found}");
}

#[test]
fn the_runtime_imports_only_from_lower_layers() {
    // The loose files of the crate lie below all layers.
    let height = |name: &Name| {
        RUNTIME_LAYERS.iter().position(|row| name.first().is_some_and(|top| row.contains(&&**top)))
    };
    let points_up = |(from, to): &(Name, Name)| {
        from.first() != to.first() && height(to).is_some() && height(to) >= height(from)
    };
    let edges = read("runtime-support").edges();
    let found = Vec::from_iter(edges.iter().filter(|(ends, _)| points_up(ends)).map(describe));
    assert!(found.is_empty(), "these imports point up: {found:#?}");
    assert!(edges.keys().any(|(from, to)| height(from) > height(to) && height(to).is_some()));
}

#[test]
fn only_the_primitives_name_an_executor() {
    for (file, code) in read("runtime-support").code {
        let is_above = file.iter().any(|part| part == "ops" || part == "model");
        let text = code.to_string();
        for word in ["cpu ::", "device ::", "Dispatch ::", "onnx_model_kernels"] {
            assert!(!is_above || !text.contains(word), "{file:?} has {word}");
        }
    }
}

#[test]
fn no_operator_tests_the_device() {
    let tests = [
        "is_autodiff",
        "is_flex",
        "is_gpu",
        "is_inference_",
        "is_on_cpu",
        "is_remote",
        "ONLY_",
        "barrier",
    ];
    for (file, code) in read("runtime-support").code {
        let text = code.to_string();
        let found = tests.iter().find(|test| text.contains(*test));
        assert!(
            !file.iter().any(|part| part == "ops") || found.is_none(),
            "{file:?} has {found:?}"
        );
    }
}

/// A run's surroundings are an argument. Only `Cancel::scope` has no signature to pass them through.
#[test]
fn the_one_thread_local_is_at_the_boundary() {
    let mut found = Vec::new();
    for (file, code) in ["runtime-support", "cpu-kernels"].into_iter().flat_map(|it| read(it).code)
    {
        let text = code.to_string().replace("# [cfg (test)] std :: thread_local", "");
        found.extend(text.matches("thread_local").map(|_| file.file_name().unwrap().to_owned()));
    }
    assert_eq!(found, ["cancel.rs"]);
}

/// Whether `is_wanted` holds for the tokens of any block in braces, at any depth.
fn any_block(tokens: TokenStream, is_wanted: &dyn Fn(&[TokenTree], &TokenStream) -> bool) -> bool {
    let tokens = Vec::from_iter(tokens);
    tokens.iter().enumerate().any(|(at, token)| {
        let TokenTree::Group(group) = token else { return false };
        group.delimiter() == Delimiter::Brace && is_wanted(&tokens[..at], &group.stream())
            || any_block(group.stream(), is_wanted)
    })
}

#[test]
fn no_function_of_the_runtime_has_a_cfg_inside() {
    let is_body_with_cfg = |before: &[TokenTree], block: &TokenStream| {
        let ends_item = |token: &&TokenTree| token.to_string().ends_with([';', '}']);
        let mut head = before.iter().rev().take_while(|token| !ends_item(token));
        head.any(|token| token.to_string() == "fn") && block.to_string().contains("# [cfg")
    };
    for (file, code) in read("runtime-support").code {
        assert!(!any_block(code, &is_body_with_cfg), "{file:?}: put the `cfg` on a module");
    }
}

#[test]
fn no_pass_skips_the_fields_of_a_call() {
    let ends_in_rest = |before: &[TokenTree], block: &TokenStream| {
        let name = before.last().map(ToString::to_string).unwrap_or_default();
        name.starts_with(char::is_uppercase) && name != "Model" && block.to_string().ends_with("..")
    };
    let mut passes = read("onnx-ir").code;
    passes.retain(|file, _| file.iter().any(|part| part == "passes"));
    assert!(passes.len() > 10);
    for (file, code) in passes {
        assert!(!any_block(code, &ends_in_rest), "{file:?}: name each field in place of `..`");
    }
}

#[test]
fn a_cycle_is_found_through_macros_globs_and_exports() {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cycle.rs");
    let source = "
        mod a { use crate::*; pub fn first() { second() } }
        mod b { pub fn second() { hidden!() } }
        mod c { macro_rules! hidden { () => { $crate::a::first() } } }
        mod d { fn outside() { super::a::first() } }
        pub use b::second;";
    std::fs::write(&root, source).unwrap();
    assert_eq!(
        cycles(&between_siblings(&Crate::read(&root).edges())),
        ["a -> b: second in a", "b -> c: hidden! in b", "c -> a: crate::a::first in c"]
    );
}
