//! Changes of element type.

pub use crate::minifloat::{Narrowing, RoundMode};
use crate::prelude::*;

pub fn cast(x: Value, to: Element, narrowing: Narrowing) -> Result<Value> {
    x.cast_with(to, narrowing)
}

pub fn cast_like(x: Value, like: Value, narrowing: Narrowing) -> Result<Value> {
    x.cast_with(like.element(), narrowing)
}
