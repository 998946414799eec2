//! Writes `docs/operators.md` from the registry.

use std::fmt::Write;

use super::FAMILIES;
use super::refused::{REFUSALS, Refusal};
use super::rule::Rule;
use crate::node_type::{LAST_ML_OPSET, LAST_OPSET, ML_DOMAIN};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/operators.md");

/// The page is written by hand up to this heading.
const FIRST_TABLE: &str = "## The default domain\n";

fn row(rule: &Rule) -> String {
    let feature = rule.feature.map(|(feature, _)| format!("Needs the cargo feature `{feature}`. "));
    let notes = feature.unwrap_or_default() + rule.limits;
    let name = rule.node_type.into_str().trim_start_matches("ai.onnx.ml.");
    match name.strip_prefix("com.microsoft.") {
        Some(name) => format!("| {name} | {} |", notes.trim()),
        None => format!("| {name} | {} | {} |", rule.since, notes.trim()),
    }
}

fn tables() -> String {
    let mut rules: Vec<_> = FAMILIES.iter().copied().flatten().collect();
    rules.sort_by_key(|rule| rule.node_type.into_str());
    let [contributed, tabular] = ["com.microsoft", ML_DOMAIN].map(|domain| {
        Vec::from_iter(rules.extract_if(.., |rule| rule.node_type.into_str().starts_with(domain)))
    });
    let head = |last| {
        let columns = "| Operator | First opset | Limits |\n|---|---|---|";
        format!("\nEach operator works up to opset {last}.\n\n{columns}")
    };
    let mut text = FIRST_TABLE.to_owned();
    for (head, rules) in [
        (head(LAST_OPSET), rules),
        (format!("\n## {ML_DOMAIN}\n{}", head(LAST_ML_OPSET)), tabular),
        ("\n## com.microsoft\n\n| Operator | Limits |\n|---|---|".to_owned(), contributed),
    ] {
        writeln!(text, "{head}\n{}", rules.into_iter().map(row).collect::<Vec<_>>().join("\n"))
            .unwrap();
    }
    text += "\n## What else ONNX Runtime runs on a CPU\n\n";
    text += "| Domain | Operators | Why not |\n|---|---|---|\n";
    for Refusal { domain, operators, reason } in REFUSALS {
        let domain = if domain.is_empty() { "ai.onnx" } else { domain };
        writeln!(text, "| {domain} | {} | {reason} |", operators.replace(' ', ", ")).unwrap();
    }
    text
}

#[test]
fn the_page_of_operators_is_current() {
    let page = std::fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let current = page.split(FIRST_TABLE).next().unwrap().to_owned() + &tables();
    if page != current {
        std::fs::write(PAGE, current).unwrap();
        panic!("docs/operators.md was out of date, and has been rewritten");
    }
}
