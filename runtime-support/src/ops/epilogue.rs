//! What follows a product or a convolution in the same call.

use super::{Activation, activate};
use crate::prelude::*;

/// `activation(result + addends[0] + addends[1] + …)`, with broadcasting.
pub struct Epilogue {
    pub addends: Vec<Value>,
    pub activation: Activation,
}

impl Epilogue {
    pub const NONE: Self = Self { addends: Vec::new(), activation: Activation::None };

    /// With one more addend, ahead of the others.
    pub(crate) fn after(mut self, addend: Option<Value>) -> Self {
        self.addends.splice(..0, addend);
        self
    }

    pub(crate) fn apply(self, result: Value) -> Result<Value> {
        activate(self.addends.into_iter().try_fold(result, Value::add)?, self.activation)
    }
}
