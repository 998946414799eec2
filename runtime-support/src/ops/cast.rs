//! Changes of element type.

use crate::ops::prelude::*;

pub fn cast(Cast { x, to, narrowing }: Cast<Value>, run: &Run) -> Result<Value> {
    x.cast_with(to, narrowing, run)
}

pub fn cast_like(CastLike { x, like, narrowing }: CastLike<Value>, run: &Run) -> Result<Value> {
    x.cast_with(like.element(), narrowing, run)
}
