//! Changes of element type.

use super::prelude::*;

pub const RULES: &[Rule] = &[rule(Onnx::Cast, 1, cast), rule(Onnx::CastLike, 15, cast_like)];

fn cast(node: &mut Reader) -> Result<Lowered> {
    let to = if node.opset < 6 { named_element(node)? } else { node.required("to")? };
    let x = node.input(0)?;
    Cast { x, to, narrowing: narrowing(node)? }.returns(converted(&node.fact(x), Some(to)))
}

fn cast_like(node: &mut Reader) -> Result<Lowered> {
    let ([x, like], narrowing) = (node.inputs()?, narrowing(node)?);
    let to = node.fact(like).element;
    let call: Call = match to {
        Some(to) => Cast { x, to, narrowing }.into(),
        None => CastLike { x, like, narrowing }.into(),
    };
    call.returns(converted(&node.fact(x), to))
}

fn converted(x: &Fact, to: Option<Element>) -> Fact {
    x.with_element(to).with_values(x.values())
}

/// How numbers are fitted into the 8-bit floats.
fn narrowing(node: &mut Reader) -> Result<Narrowing> {
    Ok(Narrowing { saturate: node.flag("saturate", true)?, round: node.variant("round_mode")? })
}

/// The first opsets spelled the type out.
fn named_element(node: &mut Reader) -> Result<Element> {
    const NAMES: [&str; 13] = [
        "FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "STRING", "BOOL", "FLOAT16",
        "DOUBLE", "UINT32", "UINT64",
    ];
    let name: &str = node.required("to")?;
    let code = (1..).zip(NAMES).find(|&(_, known)| known == name).map(|(code, _)| code);
    Ok(Element::from_code(code.ok_or_else(|| error!("{name:?} is no element type"))?)?)
}
