//! Attention, as PyTorch's two exporters spell it out.

use onnx_model_ops::*;

use super::fusion::{Fusion, Group};
use crate::fact::Dim;
use crate::passes::pattern::{Pattern, add, any, choice, div, either, mul, number};
use crate::{Call, ValueId};

/// The order of axes that transposes each head.
const EACH_HEAD: &[i64] = &[0, 1, 3, 2];

/// `operand`, perhaps multiplied or divided by a named value.
fn scaled(operand: Pattern, factor: &'static str, divisor: &'static str) -> Pattern {
    either([mul(operand.clone(), any(factor)), div(operand.clone(), any(divisor)), operand])
}

fn bare_product(left: Pattern, right: Pattern) -> Pattern {
    call!(Call::MatMul(MatMul { a, b, epilogue }) if epilogue.is_none(), a = left, b = right)
}

/// `softmax(q · kᵀ * scale + mask) · v`. The scale may be spread over q, kᵀ and their product, the
/// mask may follow a bias or be a `masked_fill` or a `where`, and rows that it hides altogether may be set to zero.
pub fn scaled_dot_product() -> Fusion {
    let query = scaled(any("q"), "q factor", "q divisor");
    let key = scaled(any("kt"), "k factor", "k divisor");
    let scores = || scaled(bare_product(query.clone(), key.clone()), "factor", "divisor");
    let scores = either([
        add(scores(), any("addend")),
        add(add(scores(), any("bias")), any("addend")),
        choice(any("hidden"), any("filler"), scores()),
        choice(any("shown"), scores(), any("filler")),
        scores(),
    ]);
    let weights =
        call!(Call::Softmax(AlongAxis { x, axis: -1, joins_later_axes: false }), x = scores);
    let weights = weights.named("weights").maybe(|weights| {
        choice(call!(Call::IsNan(x), x = weights.clone()).named("nan"), number(0.0), weights)
    });
    Fusion::Pattern(bare_product(weights, any("v")), rewrite)
}

fn rewrite(group: &Group) -> Option<Call> {
    let constant = |name| match group.value(name) {
        Some(id) => group.number_against(id, "q").filter(|number| number.is_normal()),
        None => Some(1.0),
    };
    let mut scale = 1.0;
    for (factor, divisor) in
        [("q factor", "q divisor"), ("k factor", "k divisor"), ("factor", "divisor")]
    {
        scale *= constant(factor)? / constant(divisor)?;
    }
    let (q, kt, v) = (group.operand("q")?, group.value("kt")?, group.value("v")?);
    let has_heads = [q, kt, v].iter().all(|&id| group.fact_of(id).rank() >= Some(3));
    let options =
        DotProduct { mask: mask(group)?, scale, zeroes_nan: group.value("nan").is_some() };
    has_heads.then(|| ScaledDotProduct { q, kt, v, options }.into())
}

fn mask(group: &Group) -> Option<ScoreMask<ValueId>> {
    match (group.value("addend"), group.value("filler")) {
        (Some(second), _) if let Some(first) = group.value("bias") => {
            Some(ScoreMask::AddBoth { first, second })
        }
        (Some(addend), _) => Some(ScoreMask::Add { addend }),
        (_, Some(filler)) => {
            let (hidden, is_low) =
                (group.value("hidden"), group.number_against(filler, "q")? < 0.0);
            let condition = hidden.or(group.value("shown"))?;
            is_low.then_some(ScoreMask::Fill { condition, when: hidden.is_some(), filler })
        }
        _ => Some(ScoreMask::None),
    }
}

/// The current exporter transposes keys as one stack of matrices, between two reshapes that may
/// each cost a copy.
pub fn transposed_keys() -> Fusion {
    // Where a size is zero, the spelled-out form gives the same empty tensor or fails, whatever it
    // says of zeros.
    let reshape = |operand, name| {
        call!(Call::Reshape(Reshape { x, target, allow_zero: _ }), x = operand, target = any(name))
    };
    let transposed = call!(
        Call::Transpose(Transpose { x, order: Some(order) }) if **order == [0, 2, 1],
        x = reshape(any("keys"), "stacked"),
    );
    Fusion::Pattern(reshape(transposed, "unstacked"), |group| {
        let x = group.value("keys")?;
        let &[batch, heads, rows, columns] = group.fact_of(x).shape.as_deref()? else {
            return None;
        };
        let fits = group.fact("stacked")?.values()? == [Dim::from(-1i64), rows, columns]
            && group.fact("unstacked")?.values()? == [batch, heads, columns, rows]
            && [batch, heads, rows].iter().all(|dim| dim.is_size())
            && columns.known()? > 0;
        fits.then(|| Transpose { x, order: Some(EACH_HEAD.into()) }.into())
    })
}

/// Attention over keys and values that are expanded and then reshaped, as those of grouped heads
/// are. The runtime sees from the real shapes whether it can leave them as they were.
pub fn repeated_heads(call: &Call, group: &mut Group) -> Option<Call> {
    let Call::ScaledDotProduct(ScaledDotProduct { q, kt, v, options }) = call else { return None };
    let Call::Transpose(Transpose { x: k, order }) = group.absorb(*kt)? else { return None };
    let mut repeated = |id| {
        let Call::Reshape(reshape) = group.absorb(id)? else { return None };
        matches!(group.producer(reshape.x)?, Call::Expand(_)).then(|| reshape.clone())
    };
    let (k, v, options) = (repeated(*k)?, repeated(*v)?, options.clone());
    let call = RepeatedScaledDotProduct { q: *q, k, v, options };
    (order.as_deref() == Some(EACH_HEAD)).then(|| call.into())
}
