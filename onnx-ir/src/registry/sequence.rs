//! Sequences and optionals. Nothing is inferred of either, nor of what comes out of them.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::ConcatFromSequence, 11, concat_from_sequence),
    rule(Onnx::Optional, 15, optional),
    rule(Onnx::OptionalGetElement, 15, optional_get_element),
    rule(Onnx::OptionalHasElement, 15, optional_has_element),
    rule(Onnx::SequenceAt, 11, |node| {
        opaque(SequenceAt { sequence: node.input(0)?, position: node.input(1)? })
    }),
    rule(Onnx::SequenceConstruct, 11, |node| opaque(Call::SequenceConstruct(node.variadic()?))),
    rule(Onnx::SequenceEmpty, 11, sequence_empty),
    rule(Onnx::SequenceErase, 11, |node| {
        opaque(SequenceErase { sequence: node.input(0)?, position: node.optional_input(1) })
    }),
    rule(Onnx::SequenceInsert, 11, sequence_insert),
    rule(Onnx::SequenceLength, 11, |node| {
        Call::SequenceLength(node.input(0)?).returns(Fact::new(Element::I64, vec![]))
    }),
    rule(Onnx::SplitToSequence, 11, split_to_sequence),
];

fn opaque(call: impl Returns) -> Result<Lowered> {
    call.returns(Fact::default())
}

fn sequence_empty(node: &mut Reader) -> Result<Lowered> {
    // A sequence has the type of its items, and none without any.
    node.optional_element("dtype")?;
    opaque(Call::SequenceConstruct(vec![]))
}

fn sequence_insert(node: &mut Reader) -> Result<Lowered> {
    let [sequence, item] = node.inputs()?;
    opaque(SequenceInsert { sequence, item, position: node.optional_input(2) })
}

fn concat_from_sequence(node: &mut Reader) -> Result<Lowered> {
    let (axis, new_axis) = (node.required::<i64>("axis")?, node.flag("new_axis", false)?);
    opaque(ConcatFromSequence { sequence: node.input(0)?, axis, new_axis })
}

fn split_to_sequence(node: &mut Reader) -> Result<Lowered> {
    let (axis, keep_dims) = (node.int("axis", 0)?, node.flag("keepdims", true)?);
    opaque(SplitToSequence { x: node.input(0)?, split: node.optional_input(1), axis, keep_dims })
}

fn optional(node: &mut Reader) -> Result<Lowered> {
    let (x, kind) = (node.optional_input(0), node.get::<()>("type")?);
    ensure!(x.is_some() || kind.is_some(), "it needs an input or the attribute \"type\"");
    opaque(Call::Optional(x))
}

fn optional_has_element(node: &mut Reader) -> Result<Lowered> {
    let x = if node.opset < 18 { Some(node.input(0)?) } else { node.optional_input(0) };
    Call::OptionalHasElement(x).returns(Fact::new(Element::Bool, vec![]))
}

fn optional_get_element(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    Call::OptionalGetElement(x).returns(node.fact(x))
}
