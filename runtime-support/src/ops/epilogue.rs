//! What follows a product or a convolution in the same call.

use crate::ops::prelude::*;

pub fn finish(Epilogue { addends, activation }: Epilogue<Value>, result: Value) -> Result<Value> {
    activated(addends.into_iter().try_fold(result, Value::add)?, activation)
}

/// Runs a product of narrow floats and its epilogue in `f32`, where the kernels are, and rounds
/// once.
pub fn in_f32(
    (x, weight, bias): (Value, Value, Option<Value>),
    epilogue: Epilogue<Value>,
    run: impl FnOnce(Value, Value, Option<Value>, Epilogue<Value>) -> Result<Value>,
) -> Result<Value> {
    let element = x.element();
    let widened = |operand: Value| {
        operand.expect_element(element)?;
        operand.cached(Variant::Widened, || operand.clone().widened())
    };
    let addends = epilogue.addends.into_iter().map(widened).collect::<Result<_>>()?;
    let (bias, epilogue) = (bias.map(widened).transpose()?, Epilogue { addends, ..epilogue });
    run(x.widened()?, widened(weight)?, bias, epilogue)?.cast(element)
}
