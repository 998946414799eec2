//! The rule of each operator: what it reads from a node, which call it becomes and what that
//! returns.
//!
//! Each family's file starts with its lines of the registry.

mod activation;
mod arrange;
mod cast;
mod channel_norm;
mod contrib_attention;
mod contrib_dense;
mod contrib_quantized;
mod control;
mod convolution;
mod einsum;
mod elementwise;
mod gather_scatter;
mod generate;
mod linear;
mod loss;
#[cfg(test)]
mod manual;
mod normalization;
mod pool;
mod quantize;
mod random;
mod reader;
mod recurrent;
mod reduce;
mod resize;
mod sampling;
mod search;
mod sequence;
mod shape;
mod signal;
mod slicing;
mod supplied;
mod text;
mod transformer;
mod vision;
mod window;

use std::collections::HashMap;

use once_cell::sync::Lazy;
pub use reader::Reader;

use crate::fact::Fact;
use crate::node_type::{LAST_OPSET, NodeType};
use crate::{Call, Result};

const FAMILIES: &[&[Rule]] = &[
    activation::RULES,
    arrange::RULES,
    cast::RULES,
    channel_norm::RULES,
    contrib_attention::RULES,
    contrib_dense::RULES,
    contrib_quantized::RULES,
    control::RULES,
    convolution::RULES,
    einsum::RULES,
    elementwise::RULES,
    gather_scatter::RULES,
    generate::RULES,
    linear::RULES,
    loss::RULES,
    normalization::RULES,
    pool::RULES,
    quantize::RULES,
    random::RULES,
    recurrent::RULES,
    reduce::RULES,
    resize::RULES,
    sampling::RULES,
    search::RULES,
    sequence::RULES,
    shape::RULES,
    signal::RULES,
    slicing::RULES,
    text::RULES,
    transformer::RULES,
    vision::RULES,
];

static REGISTRY: Lazy<HashMap<NodeType, &Rule>> =
    Lazy::new(|| FAMILIES.iter().copied().flatten().map(|rule| (rule.node_type, rule)).collect());

pub const IDENTITY: &Rule = &shape::IDENTITY;

/// How a node becomes a call.
#[derive(Clone, Copy)]
pub enum Lowering {
    Rule(&'static Rule),
    /// By the user's function at this position in the options.
    Supplied(usize),
}

impl Lowering {
    fn lower(self, node: &mut Reader) -> Result<Lowered> {
        match self {
            Self::Rule(rule) => (rule.lower)(node),
            Self::Supplied(index) => supplied::lower(node, index),
        }
    }
}

/// A line of the registry.
#[derive(Clone, Copy)]
pub struct Rule {
    node_type: NodeType,
    pub name: &'static str,
    /// The first opset that has the operator.
    since: i64,
    /// A cargo feature that the operator needs, and whether it is on.
    feature: Option<(&'static str, bool)>,
    /// Where it departs from its spec, for `docs/operators.md`.
    #[cfg_attr(not(test), allow(dead_code))]
    limits: &'static str,
    lower: fn(&mut Reader) -> Result<Lowered>,
}

impl Rule {
    const fn needs_feature(self, feature: &'static str, is_on: bool) -> Self {
        Self { feature: Some((feature, is_on)), ..self }
    }

    const fn limits(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }
}

const fn rule(node_type: NodeType, since: i64, lower: fn(&mut Reader) -> Result<Lowered>) -> Rule {
    Rule { node_type, name: node_type.into_str(), since, feature: None, limits: "", lower }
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

    /// The function returns a `Vec<Value>`, which may end after the last output that the node
    /// names.
    fn returns_all(self, outputs: impl Into<Vec<Fact>>) -> Result<Lowered> {
        Ok(Lowered { call: Self { returns_list: true, ..self }, outputs: outputs.into() })
    }
}

/// The rule of an operator whose `name` starts with its domain, or why there is none.
pub fn find(domain: &str, name: &str, opset: i64) -> std::result::Result<&'static Rule, String> {
    let rule = name.parse().ok().and_then(|node_type| REGISTRY.get(&node_type).copied());
    match rule {
        None if domain.is_empty() || domain.starts_with("ai.onnx") => {
            Err("not implemented".to_owned())
        }
        None => Err("a custom operator".to_owned()),
        Some(rule) if opset < rule.since => Err(format!("exists only from opset {}", rule.since)),
        Some(rule) if opset > rule.node_type.unchanged_until() => Err(format!(
            "not known to be unchanged since opset {LAST_OPSET}; export with that opset or an older one"
        )),
        Some(Rule { feature: Some((feature, false)), .. }) => {
            Err(format!("needs onnx-model's `{feature}` feature"))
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
