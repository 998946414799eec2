//! Moves additions and an activation into the product or convolution before them.
//!
//! No shape needs to be known: the runtime tells a bias from a residual, and adds anything else
//! afterwards.

use super::pattern::{Pattern, any, op, open};
use super::{Found, Fusion};
use crate::{Arg, Call, ValueId};

/// The functions whose last argument is an `Epilogue`.
const PRODUCERS: [&str; 5] =
    ["conv", "gemm", "mat_mul", "mat_mul_n_bits", "scaled_mat_mul_integer"];

fn producer() -> Pattern {
    Pattern::Either(PRODUCERS.map(|function| open("producer", function, [])).into())
}

pub fn addend() -> Fusion {
    Fusion {
        pattern: op("add", [producer(), any("addend")]),
        rewrite: |found| {
            let addend = found.value("addend").filter(|&id| Some(id) != found.value("producer"))?;
            extended(found, Some(addend), record!(Activation::None))
        },
    }
}

pub fn activation() -> Fusion {
    Fusion {
        pattern: open("activation", "activate", [producer()]),
        rewrite: |found| extended(found, None, found.activation("activation")?),
    }
}

fn extended(found: &Found, addend: Option<ValueId>, activation: Arg) -> Option<Call> {
    let mut call = found.call("producer")?.clone();
    let epilogue = call.args.last_mut()?;
    if epilogue.field("activation").is_some_and(|earlier| *earlier != record!(Activation::None)) {
        return None;
    }
    let mut addends = if let Some(Arg::Values(earlier)) = epilogue.field("addends") {
        earlier.clone()
    } else {
        vec![]
    };
    addends.extend(addend);
    *epilogue = record!(Epilogue { addends, activation });
    Some(call)
}
