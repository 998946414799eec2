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
mod contrib_images;
mod contrib_quantized;
mod contrib_tensors;
mod control;
mod convolution;
mod einsum;
mod elementwise;
mod experimental;
mod experts;
mod gather_scatter;
mod generate;
mod linear;
mod loss;
#[cfg(test)]
mod manual;
mod normalization;
mod packing;
mod pool;
mod prelude;
mod quantize;
mod random;
mod reader;
mod recurrent;
mod reduce;
mod refused;
mod resize;
mod rule;
mod sampling;
mod search;
mod sequence;
mod shape;
mod signal;
mod slicing;
mod stateful;
mod steps;
mod supplied;
mod tabular;
mod text;
mod transformer;
mod vision;
mod window;

use std::collections::HashMap;

use once_cell::sync::Lazy;
use reader::Lowered;
pub use reader::Reader;
use rule::Rule;

use crate::Result;
use crate::node_type::{LAST_ML_OPSET, LAST_OPSET, ML_DOMAIN, NodeType};
use crate::onnx_graph::Lowering;

const FAMILIES: &[&[Rule]] = &[
    activation::RULES,
    arrange::RULES,
    cast::RULES,
    channel_norm::RULES,
    contrib_attention::RULES,
    contrib_dense::RULES,
    contrib_images::RULES,
    contrib_quantized::RULES,
    contrib_tensors::RULES,
    control::RULES,
    convolution::RULES,
    einsum::RULES,
    elementwise::RULES,
    experimental::RULES,
    experts::RULES,
    gather_scatter::RULES,
    generate::RULES,
    linear::RULES,
    loss::RULES,
    normalization::RULES,
    packing::RULES,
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
    stateful::RULES,
    tabular::encoders::RULES,
    tabular::features::RULES,
    tabular::linear::RULES,
    tabular::trees::RULES,
    text::RULES,
    transformer::RULES,
    vision::RULES,
];

static REGISTRY: Lazy<HashMap<NodeType, &Rule>> =
    Lazy::new(|| FAMILIES.iter().copied().flatten().map(|rule| (rule.node_type, rule)).collect());

/// The operator whose `name` starts with its domain, or why it has no rule.
pub fn find(domain: &str, name: &str, opset: i64) -> std::result::Result<NodeType, String> {
    let rule = name.parse().ok().and_then(|node_type| REGISTRY.get(&node_type).copied());
    let last = if domain == ML_DOMAIN { LAST_ML_OPSET } else { LAST_OPSET };
    match rule {
        None if let Some(reason) = refused::reason(name) => Err(reason.to_owned()),
        None if domain.is_empty() || domain.starts_with("ai.onnx") => {
            Err("not implemented".to_owned())
        }
        None => Err("a custom operator".to_owned()),
        Some(rule) if opset < rule.since => Err(format!("exists only from opset {}", rule.since)),
        Some(_) if opset > last => {
            Err(format!("known only up to opset {last}; export with that or an older one"))
        }
        Some(Rule { feature: Some((feature, false)), .. }) => {
            Err(format!("needs onnx-model's `{feature}` feature"))
        }
        Some(rule) => Ok(rule.node_type),
    }
}

pub fn lower(lowering: Lowering, node: &mut Reader) -> Result<Lowered> {
    match lowering {
        Lowering::Rule(node_type) => (REGISTRY[&node_type].lower)(node),
        Lowering::Supplied(position) => supplied::lower(node, position),
    }
}
