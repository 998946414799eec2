//! Attention.

use super::{Epilogue, mat_mul, softmax};
use crate::prelude::*;

/// `softmax(q · kt * scale + mask) · v`. With `zeroes_nan`, a row that the mask hides altogether gives zeros.
pub fn scaled_dot_product(
    q: Value,
    kt: Value,
    v: Value,
    mask: Option<Value>,
    scale: f64,
    zeroes_nan: bool,
) -> Result<Value> {
    try_tuned!(attention(&q, &kt, &v, mask.as_ref(), scale, zeroes_nan));
    // Scaling first keeps the product of halves in range.
    let mut weights = softmax(mat_mul(q.mul(scale)?, kt, Epilogue::NONE.after(mask))?, -1, false)?;
    if zeroes_nan {
        weights = weights.is_nan()?.choose(0.0, weights)?;
    }
    mat_mul(weights, v, Epilogue::NONE)
}
