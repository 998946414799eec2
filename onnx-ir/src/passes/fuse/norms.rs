//! Norms that exporters spell out.

use onnx_model_ops::{Cast, LayerNorm, Reduce, Reduction, RmsNorm};

use super::fusion::{Fusion, Group};
use crate::passes::pattern::{Pattern, add, any, div, either, mul, number, pow, sub};
use crate::{Call, ValueId, Values};

/// A mean over the last axis, which stays as an axis of size one.
fn row_mean(operand: Pattern) -> Pattern {
    fn accept(call: &Call, values: &Values) -> Option<Vec<ValueId>> {
        let &Call::Reduce(Reduce { x, reduction, axes, keep_dims, none_means_none: _ }) = call
        else {
            return None;
        };
        let [axis] = values[axes?].fact.ints()?[..] else { return None };
        let is_last =
            axis == -1 || values[x].fact.rank().is_some_and(|rank| axis == rank as i64 - 1);
        (reduction == Reduction::Mean && keep_dims && is_last).then(|| vec![x])
    }
    Pattern::Call(accept, vec![operand])
}

/// `√(mean(operand²) + ε)`
fn root_mean_square(operand: Pattern) -> Pattern {
    let squared = either([pow(operand.clone(), number(2.0)), mul(operand.clone(), operand)]);
    call!(Call::Sqrt(x), x = add(row_mean(squared), any("epsilon")))
}

/// A value with one float for each element of a row of `x`. A norm keeps the shape of `x`, so it
/// must not stretch it.
fn row(group: &Group, name: &str) -> Option<ValueId> {
    let (row, width) = (group.fact(name)?, group.fact("x")?.dim(-1));
    let fits = row.holds_floats() && row.rank() == Some(1) && row.dim(0).same(width);
    group.value(name).filter(|_| fits)
}

/// `(x - mean) / √(variance + ε) * scale + bias`, over the last axis.
pub fn layer_norm() -> Fusion {
    let centred = || sub(any("x"), row_mean(any("x")));
    let normalised = div(centred(), root_mean_square(centred()));
    Fusion::Pattern(add(mul(normalised, any("scale")), any("bias")), |group| {
        let epsilon = group.number_against(group.value("epsilon")?, "x")?;
        let (scale, bias) = (row(group, "scale")?, Some(row(group, "bias")?));
        Some(LayerNorm { x: group.operand("x")?, scale, bias, axis: -1, epsilon }.into())
    })
}

/// `x / √(mean(x²) + ε) * scale`, over the last axis. Models in 16 bits narrow the quotient before
/// they scale it.
pub fn rms_norm() -> Fusion {
    let root = || root_mean_square(any("x"));
    let inverse = either([call!(Call::Reciprocal(x), x = root()), div(number(1.0), root())]);
    let normalised = either([mul(any("x"), inverse), div(any("x"), root())]);
    // The rewrite checks the type, and no narrowing concerns a type that can be multiplied.
    let narrowed =
        |wide| call!(Call::Cast(Cast { x, to: _, narrowing: _ }), x = wide).named("cast");
    Fusion::Pattern(mul(normalised.maybe(narrowed), any("scale")), |group| {
        let epsilon = group.number_against(group.value("epsilon")?, "x")?;
        let (x, scale) = (group.operand("x")?, row(group, "scale")?);
        // The norm gives the type of its scale.
        let fits =
            group.fact("cast").is_none_or(|cast| cast.element == group.fact_of(scale).element);
        fits.then(|| RmsNorm { x, scale, axis: -1, epsilon }.into())
    })
}
