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

    /// Runs a product of narrow floats and this epilogue in `f32`, where the kernels are, and
    /// rounds once.
    pub(crate) fn in_f32(
        self,
        x: Value,
        weight: Value,
        bias: Option<Value>,
        run: impl FnOnce(Value, Value, Option<Value>, Self) -> Result<Value>,
    ) -> Result<Value> {
        let element = x.element();
        let widened = |operand: Value| {
            operand.expect_element(element)?;
            operand.kept(Element::F32, || operand.clone().widened())
        };
        let epilogue =
            Self { addends: self.addends.into_iter().map(widened).collect::<Result<_>>()?, ..self };
        run(x.widened()?, widened(weight)?, bias.map(widened).transpose()?, epilogue)?.cast(element)
    }

    pub(crate) fn apply(self, result: Value) -> Result<Value> {
        activate(self.addends.into_iter().try_fold(result, Value::add)?, self.activation)
    }
}
