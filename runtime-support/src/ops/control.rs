//! Operators that run subgraphs.

use crate::model::Body;
use crate::prelude::*;

pub fn if_(condition: Value, then: Body, otherwise: Body) -> Result<Vec<Value>> {
    condition.expect_element(Element::Bool)?;
    if condition.int()? != 0 { then } else { otherwise }.run(vec![])
}

/// Work on weights alone: it runs once, except under autodiff.
pub fn cached(slot: usize, body: Body) -> Result<Vec<Value>> {
    body.run_cached(slot)
}
