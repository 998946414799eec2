//! A line of the registry.

use super::reader::{Lowered, Reader};
use crate::Result;
use crate::node_type::NodeType;

#[derive(Clone, Copy)]
pub struct Rule {
    pub node_type: NodeType,
    /// The first opset that has the operator.
    pub since: i64,
    /// A cargo feature that the operator needs, and whether it is on.
    pub feature: Option<(&'static str, bool)>,
    /// Where it departs from its spec, for `docs/operators.md`.
    #[cfg_attr(not(test), allow(dead_code))]
    pub limits: &'static str,
    pub lower: fn(&mut Reader) -> Result<Lowered>,
}

impl Rule {
    pub const fn needs_feature(self, feature: &'static str, is_on: bool) -> Self {
        Self { feature: Some((feature, is_on)), ..self }
    }

    pub const fn limits(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }
}

pub const fn rule(
    node_type: NodeType,
    since: i64,
    lower: fn(&mut Reader) -> Result<Lowered>,
) -> Rule {
    Rule { node_type, since, feature: None, limits: "", lower }
}
