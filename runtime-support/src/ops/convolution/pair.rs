//! A pointwise convolution and the depthwise one after it, as one call.

use super::conv;
use crate::ops::{Epilogue, Window};
use crate::prelude::*;

/// The arguments of [`conv`] besides its input.
pub struct ConvLayer<'a> {
    pub weight: Value,
    pub bias: Option<Value>,
    pub window: Window<'a>,
    pub groups: usize,
    pub epilogue: Epilogue,
}

/// One layer after the other. A kernel need never hold the whole of the large image between them.
pub fn conv_pair(x: Value, first: ConvLayer, second: ConvLayer) -> Result<Value> {
    try_tuned!(conv_pair(&x, &first, &second));
    let apply = |x, layer: ConvLayer| {
        conv(x, layer.weight, layer.bias, layer.window, layer.groups, layer.epilogue)
    };
    apply(apply(x, first)?, second)
}
