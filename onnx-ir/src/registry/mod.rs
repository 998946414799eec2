//! The rule of each operator: what it reads from a node, which call it becomes and what that returns.
//!
//! Each family's file starts with its lines of the registry.

mod activation;
mod cast;
mod control;
mod convolution;
mod elementwise;
mod generate;
mod linear;
mod normalization;
mod pool;
mod quantize;
mod reader;
mod recurrent;
mod reduce;
mod shape;
mod slicing;
mod window;

use std::collections::HashMap;

use once_cell::sync::Lazy;
pub use reader::Reader;

use crate::fact::Fact;
use crate::node_type::{LAST_OPSET, NodeType};
use crate::{Call, Result};

const FAMILIES: &[&[Rule]] = &[
    activation::RULES,
    cast::RULES,
    control::RULES,
    convolution::RULES,
    elementwise::RULES,
    generate::RULES,
    linear::RULES,
    normalization::RULES,
    pool::RULES,
    quantize::RULES,
    recurrent::RULES,
    reduce::RULES,
    shape::RULES,
    slicing::RULES,
];

static REGISTRY: Lazy<HashMap<NodeType, &Rule>> =
    Lazy::new(|| FAMILIES.iter().copied().flatten().map(|rule| (rule.node_type, rule)).collect());

pub const IDENTITY: &Rule = &shape::IDENTITY;

/// A line of the registry.
#[derive(Clone, Copy)]
pub struct Rule {
    node_type: NodeType,
    pub name: &'static str,
    /// The first opset that has the operator.
    since: i64,
    lower: fn(&mut Reader) -> Result<Lowered>,
}

const fn rule(node_type: NodeType, since: i64, lower: fn(&mut Reader) -> Result<Lowered>) -> Rule {
    Rule { node_type, name: node_type.into_str(), since, lower }
}

/// A call, and a fact for each output that the operator can have.
struct Lowered {
    call: Call,
    outputs: Vec<Fact>,
}

impl Call {
    /// The function returns a `Value`.
    fn returns(self, output: Fact) -> Result<Lowered> {
        Ok(Lowered { call: self, outputs: vec![output] })
    }

    /// The function returns a `Vec<Value>`, which may end after the last output that the node names.
    fn returns_all(self, outputs: impl Into<Vec<Fact>>) -> Result<Lowered> {
        Ok(Lowered { call: Self { returns_list: true, ..self }, outputs: outputs.into() })
    }
}

/// The operator's rule, or why there is none.
pub fn find(domain: &str, operator: &str, opset: i64) -> std::result::Result<&'static Rule, String> {
    let name = if domain.is_empty() { operator.to_owned() } else { format!("{domain}.{operator}") };
    let rule = name.parse().ok().and_then(|node_type| REGISTRY.get(&node_type).copied());
    match rule {
        None if domain.is_empty() || domain.starts_with("ai.onnx") => Err("not implemented".to_owned()),
        None => Err("a custom operator".to_owned()),
        Some(rule) if opset < rule.since => Err(format!("exists only from opset {}", rule.since)),
        Some(rule) if opset > rule.node_type.unchanged_until() => {
            Err(format!("not known to be unchanged since opset {LAST_OPSET}; export with that opset or an older one"))
        }
        Some(rule) => Ok(rule),
    }
}

/// What every family imports.
mod prelude {
    pub(super) use super::{Lowered, Reader, Rule, rule};
    pub(super) use crate::fact::{Dim, Fact, axis_index};
    pub(super) use crate::node_type::NodeType::*;
    pub(super) use crate::{Arg, Call, Element, Result, Tensor, ValueId};
}
