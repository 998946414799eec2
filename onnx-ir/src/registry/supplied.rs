//! The operators that the user supplies. They get every input and attribute, and nothing is known
//! of their outputs.

use super::prelude::*;
use crate::onnx_graph::Attribute;

pub fn lower(node: &mut Reader, index: usize) -> Result<Lowered> {
    let inputs =
        Vec::from_iter((0..node.input_count()).map(|position| node.optional_input(position)));
    let attributes = node.all_attributes().iter().map(|(name, attribute)| {
        let value = match &*attribute.decoded()? {
            Attribute::Float(value) => AttributeValue::Float { value: *value },
            Attribute::Int(value) => AttributeValue::Int { value: *value },
            Attribute::String(value) => AttributeValue::String { value: value.clone().into() },
            Attribute::Tensor(tensor) => {
                AttributeValue::Tensor { value: node.constant(tensor.clone()) }
            }
            Attribute::Floats(value) => AttributeValue::Floats { value: value.clone().into() },
            Attribute::Ints(value) => AttributeValue::Ints { value: value.clone().into() },
            Attribute::Strings(value) => {
                AttributeValue::Strings { value: value.iter().cloned().map(Text::Owned).collect() }
            }
            Attribute::Graph(_) | Attribute::Type(_) | Attribute::Unread(_) => {
                bail!(
                    "attribute {name:?}: an operator from `ops` cannot take a {}",
                    <&str>::from(attribute)
                )
            }
        };
        Ok(NamedAttribute { name: name.clone().into(), value })
    });
    let attributes = attributes.collect::<Result<Vec<_>>>()?;
    let outputs = (0..node.output_count())
        .rfind(|&position| node.has_output(position))
        .map_or(0, |last| last + 1);
    Supplied { operator: index, inputs, attributes, opset: node.opset, named_outputs: outputs }
        .returns_all(vec![Fact::default(); outputs])
}
