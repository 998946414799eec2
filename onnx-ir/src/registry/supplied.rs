//! The operators that the user supplies. They get every input and attribute, and nothing is known
//! of their outputs.

use super::prelude::*;
use crate::resolve::Attribute;

pub fn lower(node: &mut Reader, index: usize) -> Result<Lowered> {
    let inputs = Vec::from_iter(
        (0..node.input_count()).map(|position| Arg::from(node.optional_input(position))),
    );
    let attributes = node.all_attributes().iter().map(|(name, attribute)| {
        let value = match attribute {
            Attribute::Float(value) => record!(AttributeValue::Float { value: *value }),
            Attribute::Int(value) => record!(AttributeValue::Int { value: *value }),
            Attribute::String(value) => record!(AttributeValue::String { value: value.clone() }),
            Attribute::Tensor(tensor) => {
                record!(AttributeValue::Tensor { value: node.constant(tensor.clone()) })
            }
            Attribute::Floats(value) => record!(AttributeValue::Floats { value: value.clone() }),
            Attribute::Ints(value) => record!(AttributeValue::Ints { value: value.clone() }),
            Attribute::Strings(value) => record!(AttributeValue::Strings { value: value.clone() }),
            Attribute::Graph(_) | Attribute::Type(_) => {
                bail!(
                    "attribute {name:?}: an operator from `ops` cannot take a {}",
                    <&str>::from(attribute)
                )
            }
        };
        Ok(record!(Attribute { name: name.clone(), value }))
    });
    let attributes = attributes.collect::<Result<Vec<_>>>()?;
    let outputs = (0..node.output_count())
        .rfind(|&position| node.has_output(position))
        .map_or(0, |last| last + 1);
    call!(supplied(Arg::Supplied(index), inputs, attributes, node.opset, outputs, Arg::Device))
        .returns_all(vec![Fact::default(); outputs])
}
