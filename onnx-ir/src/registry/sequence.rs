//! Sequences and optionals. Nothing is inferred of either, nor of what comes out of them.

use super::prelude::*;
use crate::Type;

pub const RULES: &[Rule] = &[
    rule(ConcatFromSequence, 11, concat_from_sequence),
    rule(Optional, 15, optional),
    rule(OptionalGetElement, 15, optional_get_element),
    rule(OptionalHasElement, 15, optional_has_element),
    rule(SequenceAt, 11, |node| opaque(call!(sequence_at(node.input(0)?, node.input(1)?)))),
    rule(SequenceConstruct, 11, |node| {
        opaque(call!(sequence_construct(node.variadic()?, Arg::Device)))
    }),
    rule(SequenceEmpty, 11, sequence_empty),
    rule(SequenceErase, 11, |node| {
        opaque(call!(sequence_erase(node.input(0)?, node.optional_input(1))))
    }),
    rule(SequenceInsert, 11, sequence_insert),
    rule(SequenceLength, 11, |node| {
        call!(sequence_length(node.input(0)?)).returns(Fact::new(Element::I64, vec![]))
    }),
    rule(SplitToSequence, 11, split_to_sequence),
];

fn opaque(call: Call) -> Result<Lowered> {
    call.returns(Fact::default())
}

fn sequence_empty(node: &mut Reader) -> Result<Lowered> {
    // A sequence has the type of its items, and none without any.
    node.optional_element("dtype")?;
    opaque(call!(sequence_construct(Arg::Values(vec![]), Arg::Device)))
}

fn sequence_insert(node: &mut Reader) -> Result<Lowered> {
    let [sequence, item] = node.inputs()?;
    opaque(call!(sequence_insert(sequence, item, node.optional_input(2))))
}

fn concat_from_sequence(node: &mut Reader) -> Result<Lowered> {
    let (axis, new_axis) = (node.required::<i64>("axis")?, node.flag("new_axis", false)?);
    opaque(call!(concat_from_sequence(node.input(0)?, axis, new_axis)))
}

fn split_to_sequence(node: &mut Reader) -> Result<Lowered> {
    let (axis, keep_dims) = (node.int("axis", 0)?, node.flag("keepdims", true)?);
    opaque(call!(split_to_sequence(node.input(0)?, node.optional_input(1), axis, keep_dims)))
}

fn optional(node: &mut Reader) -> Result<Lowered> {
    match (node.optional_input(0), node.get::<&Type>("type")?) {
        (Some(x), _) => opaque(call!(identity(x))),
        (None, Some(_)) => opaque(call!(absent_optional(Arg::Device))),
        (None, None) => bail!("it needs an input or the attribute \"type\""),
    }
}

fn optional_has_element(node: &mut Reader) -> Result<Lowered> {
    let x = if node.opset < 18 { Some(node.input(0)?) } else { node.optional_input(0) };
    call!(optional_has_element(x, Arg::Device)).returns(Fact::new(Element::Bool, vec![]))
}

fn optional_get_element(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    call!(optional_get_element(x)).returns(node.fact(x))
}
