//! The operators that the user supplies through the option `ops`.

use core::fmt;

use crate::ops::prelude::*;

pub fn supplied(call: Supplied<Value>, context: &dyn Context, run: &Run) -> Result<Vec<Value>> {
    let Supplied { operator, inputs, attributes, opset, named_outputs } = call;
    let strings = Vec::from_iter(attributes.iter().map(|attribute| match &attribute.value {
        AttributeValue::Strings { value } => value.iter().map(|text| &**text).collect(),
        _ => vec![],
    }));
    let (attributes, device) =
        (Attributes { all: &attributes, strings: &strings, opset }, context.device());
    let inputs = inputs.into_iter().map(|input| input.unwrap_or_else(|| Value::absent(device)));
    let outputs = context.operator(operator)(inputs.collect(), &attributes)?;
    let found = outputs.len();
    ensure!(found >= named_outputs, "expected {named_outputs} outputs, found {found}");
    outputs.into_iter().map(|output| output.admitted_to(device, run)).collect()
}

/// Calls a user's function, which may have any type of error.
pub fn call_supplied<E: fmt::Display>(
    function: fn(Vec<Value>, &Attributes) -> core::result::Result<Vec<Value>, E>,
    inputs: Vec<Value>,
    attributes: &Attributes,
) -> Result<Vec<Value>> {
    function(inputs, attributes).map_err(|cause| error!("{cause}"))
}
