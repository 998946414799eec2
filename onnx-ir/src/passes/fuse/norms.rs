//! Norms that exporters spell out.

use super::Fusion;
use super::pattern::{Pattern, any, either, number, op, op_where};
use crate::{Arg, Node, Values};

/// A mean over the last axis, which stays as an axis of size one.
fn row_mean(operand: Pattern) -> Pattern {
    fn test(node: &Node, values: &Values) -> bool {
        let [x, reduction, axes, Arg::Bool(true), _] = &node.call.args[..] else { return false };
        let last = x.value().and_then(|x| values[x].fact.rank()).map(|rank| rank as i64 - 1);
        let axes = axes.value().and_then(|axes| values[axes].fact.ints());
        *reduction == record!(Reduction::Mean)
            && matches!(axes.as_deref(), Some(&[axis]) if axis == -1 || Some(axis) == last)
    }
    op_where("reduce", [operand], test)
}

/// `(x - mean) / √(variance + ε) * scale + bias`, over the last axis.
pub fn layer_norm() -> Fusion {
    let centred = || op("sub", [any("x"), row_mean(any("x"))]);
    let squared = either([op("pow", [centred(), number(2.0)]), op("mul", [centred(), centred()])]);
    let normalised = op("div", [centred(), op("sqrt", [op("add", [row_mean(squared), any("epsilon")])])]);
    Fusion {
        pattern: op("add", [op("mul", [normalised, any("scale")]), any("bias")]),
        rewrite: |found| {
            let epsilon = found.number_beside(found.value("epsilon")?, "x")?;
            // LayerNormalization keeps the shape of x, so scale and bias must not stretch it.
            let width = found.fact("x")?.dim(-1);
            let is_row =
                |name: &&str| found.fact(name).is_some_and(|row| row.rank() == Some(1) && row.dim(0).same(width));
            let [scale, bias] = ["scale", "bias"].map(|name| found.value(Some(name).filter(is_row)?));
            Some(call!(layer_norm(found.operand("x")?, scale?, Some(bias?), -1i64, epsilon)))
        },
    }
}
