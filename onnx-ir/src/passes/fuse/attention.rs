//! Attention, as PyTorch's two exporters spell it out.

use super::pattern::{Pattern, any, either, is, number, op, open};
use super::{Found, Fusion};
use crate::fact::Dim;
use crate::{Arg, Call};

/// `operand`, perhaps multiplied or divided by a named value.
fn scaled(operand: Pattern, factor: &'static str, divisor: &'static str) -> Pattern {
    either([
        op("mul", [operand.clone(), any(factor)]),
        op("div", [operand.clone(), any(divisor)]),
        operand,
    ])
}

fn plain_product(a: Pattern, b: Pattern) -> Pattern {
    op("mat_mul", [a, b, is(record!(Epilogue::NONE))])
}

/// `softmax(q · kᵀ * scale + mask) · v`. The scale may be spread over q, kᵀ and their product, the
/// mask may be a `masked_fill` or a `where`, and rows that it hides altogether may be set to zero.
pub fn scaled_dot_product() -> Fusion {
    let query = scaled(any("q"), "q factor", "q divisor");
    let key = scaled(any("kt"), "k factor", "k divisor");
    let scores = || scaled(plain_product(query.clone(), key.clone()), "factor", "divisor");
    let scores = either([
        op("add", [scores(), any("addend")]),
        op("where_", [any("hidden"), any("filler"), scores()]),
        op("where_", [any("shown"), scores(), any("filler")]),
        scores(),
    ]);
    let weights = op("softmax", [scores, is(-1i64), is(false)]).named("weights");
    let weights = weights.maybe(|weights| {
        op("where_", [op("is_nan", [weights.clone()]).named("nan"), number(0.0), weights])
    });
    Fusion { pattern: plain_product(weights, any("v")), rewrite }
}

fn rewrite(found: &Found) -> Option<Call> {
    let constant = |name| {
        found
            .value(name)
            .map_or(Some(1.0), |id| found.number_beside(id, "q").filter(|n| n.is_normal()))
    };
    let mut scale = 1.0;
    for (factor, divisor) in
        [("q factor", "q divisor"), ("k factor", "k divisor"), ("factor", "divisor")]
    {
        scale *= constant(factor)? / constant(divisor)?;
    }
    let has_heads =
        ["q", "kt", "v"].iter().all(|name| found.fact(name).is_some_and(|x| x.rank() >= Some(3)));
    let (q, kt, v) =
        (found.operand("q").filter(|_| has_heads)?, found.value("kt")?, found.value("v")?);
    let options =
        record!(DotProduct { mask: mask(found)?, scale, zeroes_nan: found.value("nan").is_some() });
    Some(call!(scaled_dot_product(q, kt, v, options)))
}

fn mask(found: &Found) -> Option<Arg> {
    match (found.value("addend"), found.value("filler")) {
        (Some(addend), _) => Some(record!(ScoreMask::Add { addend })),
        (_, Some(filler)) => {
            let (hidden, is_low) = (found.value("hidden"), found.number_beside(filler, "q")? < 0.0);
            let condition = hidden.or(found.value("shown"))?;
            is_low.then(|| record!(ScoreMask::Fill { condition, when: hidden.is_some(), filler }))
        }
        _ => Some(record!(ScoreMask::None)),
    }
}

/// The order of axes that transposes each head.
fn each_head() -> Arg {
    Some(vec![0i64, 1, 3, 2]).into()
}

/// The current exporter transposes keys as one stack of matrices, between two reshapes that may
/// each cost a copy.
pub fn transposed_keys() -> Fusion {
    // Where a size is zero, the spelled-out form gives the same empty tensor or fails, whatever it
    // says of zeros.
    let reshape = |x, target| op("reshape", [x, any(target), either([is(false), is(true)])]);
    let transposed = op("transpose", [reshape(any("keys"), "stacked"), is(Some(vec![0i64, 2, 1]))]);
    Fusion {
        pattern: reshape(transposed, "unstacked"),
        rewrite: |found| {
            let &[batch, heads, rows, columns] = found.fact("keys")?.shape.as_deref()? else {
                return None;
            };
            let holds = |name, sizes: &[Dim]| {
                found.fact(name).and_then(|target| target.values()).as_deref() == Some(sizes)
            };
            let fits = holds("stacked", &[Dim::from(-1i64), rows, columns])
                && holds("unstacked", &[batch, heads, columns, rows]);
            let (keys, is_known) =
                (found.value("keys")?, [batch, heads, rows].iter().all(|dim| dim.is_size()));
            (fits && is_known && columns.known()? > 0).then(|| call!(transpose(keys, each_head())))
        },
    }
}

/// Attention over keys and values that are expanded and then reshaped, as those of grouped heads
/// are. The runtime sees from the real shapes whether it can leave them as they were.
pub fn repeated_heads() -> Fusion {
    let keys = op("transpose", [open("k", "reshape", []), is(each_head())]);
    Fusion {
        pattern: open(
            "attention",
            "scaled_dot_product",
            [any("q"), keys, open("v", "reshape", [])],
        ),
        rewrite: |found| {
            let repeated = |name| {
                let &[Arg::Value(x), Arg::Value(target), Arg::Bool(allow_zero)] =
                    found.args(name)?
                else {
                    return None;
                };
                let source = &found.search.nodes[*found.search.index.producers.get(&x)?];
                (source.call.function == "expand")
                    .then(|| record!(RepeatedHeads { x, target, allow_zero }))
            };
            let mut call = Call {
                function: "repeated_scaled_dot_product",
                ..found.call("attention")?.clone()
            };
            (call.args[1], call.args[2]) = (repeated("k")?, repeated("v")?);
            Some(call)
        },
    }
}
