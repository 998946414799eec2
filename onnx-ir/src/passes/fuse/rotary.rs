//! Rotary position embeddings, as Llama and its kin spell them out.

use onnx_model_ops::{Concat, RotateHalves, Slice};

use super::fusion::Fusion;
use crate::passes::pattern::{Pattern, add, any, mul};
use crate::{Call, ValueId, Values};

/// `x * cos + concat(-back, front) * sin`, where `front` and `back` are the halves of each row of
/// `x`.
pub fn rotate_halves() -> Fusion {
    let half = |start, end| Pattern::Call(run_of_columns, vec![any("x"), any(start), any(end)]);
    let back = call!(Call::Neg(x), x = half("back start", "back end"));
    let turned = Pattern::Call(joined_columns, vec![back, half("front start", "front end")]);
    Fusion::Pattern(add(mul(any("x"), any("cos")), mul(turned, any("sin"))), |group| {
        let width = group.fact("x").filter(|x| x.rank() == Some(4))?.dim(3).known()?;
        let bound = |name| lone_int(group.value(name)?, group.search.values);
        let are_halves = width % 2 == 0
            && [bound("front start")?, bound("front end")?] == [0, width / 2]
            && bound("back start")? == width / 2
            && bound("back end")? >= width;
        let (x, cos, sin) = (group.operand("x")?, group.value("cos")?, group.value("sin")?);
        are_halves.then(|| RotateHalves { x, cos, sin }.into())
    })
}

fn lone_int(id: ValueId, values: &Values) -> Option<i64> {
    if let [int] = values[id].fact.ints()?[..] { Some(int) } else { None }
}

/// The operand, the start and the end of a slice that takes a run of the last of four axes.
fn run_of_columns(call: &Call, values: &Values) -> Option<Vec<ValueId>> {
    let &Call::Slice(Slice { x, starts, ends, axes, steps }) = call else { return None };
    let is_run = matches!(lone_int(axes?, values)?, -1 | 3)
        && steps.is_none_or(|steps| lone_int(steps, values) == Some(1));
    is_run.then(|| vec![x, starts, ends])
}

fn joined_columns(call: &Call, _: &Values) -> Option<Vec<ValueId>> {
    let Call::Concat(Concat { inputs, axis: -1 | 3 }) = call else { return None };
    (inputs.len() == 2).then(|| inputs.clone())
}
