//! Attention, as PyTorch's two exporters spell it out.

use super::pattern::{Pattern, any, either, number, op, op_where};
use super::{Found, Fusion};
use crate::{Arg, Call};

/// `operand`, perhaps multiplied or divided by a named value.
fn scaled(operand: Pattern, factor: &'static str, divisor: &'static str) -> Pattern {
    either([op("mul", [operand.clone(), any(factor)]), op("div", [operand.clone(), any(divisor)]), operand])
}

/// `softmax(q · kᵀ * scale + mask) · v`. The scale may be spread over q, kᵀ and their product, and rows that
/// the mask hides altogether may be set to zero.
pub fn scaled_dot_product() -> Fusion {
    let query = scaled(any("q"), "q factor", "q divisor");
    let key = scaled(any("kt"), "k factor", "k divisor");
    let scores =
        scaled(op("mat_mul", [query, key]), "factor", "divisor").maybe(|scores| op("add", [scores, any("mask")]));
    let weights = op_where("softmax", [scores], |node, _| node.call.args[1] == Arg::Int(-1)).named("weights");
    let weights =
        weights.maybe(|weights| op("where_", [op("is_nan", [weights.clone()]).named("nan"), number(0.0), weights]));
    Fusion { pattern: op("mat_mul", [weights, any("v")]), rewrite }
}

fn rewrite(found: &Found) -> Option<Call> {
    let constant =
        |name| found.value(name).map_or(Some(1.0), |id| found.number_beside(id, "q").filter(|n| n.is_normal()));
    let mut scale = 1.0;
    for (factor, divisor) in [("q factor", "q divisor"), ("k factor", "k divisor"), ("factor", "divisor")] {
        scale *= constant(factor)? / constant(divisor)?;
    }
    let has_heads = ["q", "kt", "v"].iter().all(|name| found.fact(name).is_some_and(|x| x.rank() >= Some(3)));
    let (q, kt, v) = (found.operand("q").filter(|_| has_heads)?, found.value("kt")?, found.value("v")?);
    Some(call!(scaled_dot_product(q, kt, v, found.value("mask"), scale, found.value("nan").is_some())))
}
