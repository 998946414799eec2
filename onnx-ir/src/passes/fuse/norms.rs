//! Norms that exporters spell out.

use super::pattern::{Pattern, any, either, number, op, op_where, open};
use super::{Found, Fusion};
use crate::{Arg, Node, ValueId, Values};

/// A mean over the last axis, which stays as an axis of size one.
fn row_mean(operand: Pattern) -> Pattern {
    fn test(node: &Node, values: &Values) -> bool {
        let [x, reduction, axes, Arg::Bool(true), _none_means_none] = &node.call.args[..] else {
            return false;
        };
        let last = x.value().and_then(|x| values[x].fact.rank()).map(|rank| rank as i64 - 1);
        let axes = axes.value().and_then(|axes| values[axes].fact.ints());
        *reduction == record!(Reduction::Mean)
            && matches!(axes.as_deref(), Some(&[axis]) if axis == -1 || Some(axis) == last)
    }
    op_where("reduce", [operand], test)
}

/// `√(mean(operand²) + ε)`
fn root_mean_square(operand: Pattern) -> Pattern {
    let squared =
        either([op("pow", [operand.clone(), number(2.0)]), op("mul", [operand.clone(), operand])]);
    op("sqrt", [op("add", [row_mean(squared), any("epsilon")])])
}

/// A value with one float for each element of a row of `x`. A norm keeps the shape of `x`, so it
/// must not stretch it.
fn row(found: &Found, name: &str) -> Option<ValueId> {
    let (row, width) = (found.fact(name)?, found.fact("x")?.dim(-1));
    let fits = row.element?.is_float() && row.rank() == Some(1) && row.dim(0).same(width);
    found.value(name).filter(|_| fits)
}

/// `(x - mean) / √(variance + ε) * scale + bias`, over the last axis.
pub fn layer_norm() -> Fusion {
    let centred = || op("sub", [any("x"), row_mean(any("x"))]);
    let normalised = op("div", [centred(), root_mean_square(centred())]);
    Fusion {
        pattern: op("add", [op("mul", [normalised, any("scale")]), any("bias")]),
        rewrite: |found| {
            let epsilon = found.number_beside(found.value("epsilon")?, "x")?;
            let (scale, bias) = (row(found, "scale")?, row(found, "bias")?);
            Some(call!(layer_norm(found.operand("x")?, scale, Some(bias), -1i64, epsilon)))
        },
    }
}

/// `x / √(mean(x²) + ε) * scale`, over the last axis. Models in 16 bits narrow the quotient before
/// they scale it.
pub fn rms_norm() -> Fusion {
    let root = || root_mean_square(any("x"));
    let inverse = either([op("reciprocal", [root()]), op("div", [number(1.0), root()])]);
    let normalised = either([op("mul", [any("x"), inverse]), op("div", [any("x"), root()])]);
    Fusion {
        pattern: op(
            "mul",
            [normalised.maybe(|wide| open("narrowed", "cast", [wide])), any("scale")],
        ),
        rewrite: |found| {
            let epsilon = found.number_beside(found.value("epsilon")?, "x")?;
            // The norm gives the type of its scale, and no narrowing concerns a type that can be
            // multiplied.
            let to = Arg::from(found.fact("scale")?.element?);
            found
                .args("narrowed")
                .is_none_or(|args| matches!(args, [_, own, _] if *own == to))
                .then_some(())?;
            Some(call!(rms_norm(found.operand("x")?, row(found, "scale")?, -1i64, epsilon)))
        },
    }
}
