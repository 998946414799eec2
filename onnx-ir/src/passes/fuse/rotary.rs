//! Rotary position embeddings, as Llama and its kin spell them out.

use super::pattern::{any, either, is, op, open};
use super::{Found, Fusion};
use crate::Arg;

/// `x * cos + concat(-back, front) * sin`, where `front` and `back` are the halves of each row of
/// `x`.
pub fn rotate_halves() -> Fusion {
    let half = |name| open(name, "slice", [any("x")]);
    let turned =
        op("concat", [op("neg", [half("back")]), half("front"), either([is(-1i64), is(3i64)])]);
    Fusion {
        pattern: op("add", [op("mul", [any("x"), any("cos")]), op("mul", [turned, any("sin")])]),
        rewrite: |found| {
            let width = found.fact("x").filter(|x| x.rank() == Some(4))?.dim(3).known()?;
            let (front, back) = (columns(found, "front")?, columns(found, "back")?);
            let (x, cos, sin) = (found.operand("x")?, found.value("cos")?, found.value("sin")?);
            let are_halves = width % 2 == 0
                && front == [0, width / 2]
                && back[0] == width / 2
                && back[1] >= width;
            are_halves.then(|| call!(rotate_halves(x, cos, sin)))
        },
    }
}

/// The start and the end of a slice that takes a run of the last of four axes.
fn columns(found: &Found, slice: &str) -> Option<[i64; 2]> {
    let [_, start, end, axis, step] = found.args(slice)? else { return None };
    let lone = |arg: &Arg| {
        <[i64; 1]>::try_from(found.search.values[arg.value()?].fact.ints()?).ok().map(|[int]| int)
    };
    let is_run = matches!(lone(axis)?, -1 | 3) && (step.value().is_none() || lone(step)? == 1);
    is_run.then_some([lone(start)?, lone(end)?])
}
