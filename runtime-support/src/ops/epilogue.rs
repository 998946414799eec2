//! What follows a product or a convolution in the same call.

use crate::ops::prelude::*;

/// The variant of an operand as `f32`. Keeping it keeps its packed form.
#[derive(Clone, PartialEq)]
struct InF32;

pub fn finish(
    Epilogue { addends, activation }: Epilogue<Value>,
    result: Value,
    run: &Run,
) -> Result<Value> {
    activated(addends.into_iter().try_fold(result, |a, b| a.add(b, run))?, activation, run)
}

/// Runs a product of narrow floats and its epilogue in `f32`, where the kernels are, and rounds
/// once.
pub fn in_f32(
    (x, weight, bias): (Value, Value, Option<Value>),
    epilogue: Epilogue<Value>,
    run: &Run,
    compute: impl FnOnce(Value, Value, Option<Value>, Epilogue<Value>) -> Result<Value>,
) -> Result<Value> {
    let element = x.element();
    let widened = |operand: Value| {
        operand.expect_element(element)?;
        operand.variant(InF32, run, |run| operand.clone().widened(run))
    };
    let addends = epilogue.addends.into_iter().map(widened).collect::<Result<_>>()?;
    let (bias, epilogue) = (bias.map(widened).transpose()?, Epilogue { addends, ..epilogue });
    compute(x.widened(run)?, widened(weight)?, bias, epilogue)?.cast(element, run)
}
