//! The QDQ format, in which DequantizeLinear and QuantizeLinear around a float operator stand for
//! an integer one.
//!
//! A DequantizeLinear is no part of the patterns, since several operators may share it. It goes
//! when all have fused.

use super::pattern::{any, either, op, open};
use super::{Found, Fusion};
use crate::{Arg, Call, Element, ValueId};

pub fn conv() -> Fusion {
    Fusion {
        pattern: open("conv", "conv", [any("x"), any("weight")]),
        rewrite: |found| {
            matches!(found.fact("weight")?.rank()?, 3 | 4).then_some(())?;
            let operands = [found.quantized("x", None)?, found.quantized("weight", Some(0))?];
            let args = [&operands, &found.args("conv")?[2..], &[Arg::Option(None)]].concat();
            Some(Call { function: "quantized_conv", args, returns_list: false })
        },
    }
}

pub fn mat_mul() -> Fusion {
    Fusion {
        pattern: either(
            ["mat_mul", "gemm"].map(|function| open("product", function, [any("a"), any("b")])),
        ),
        rewrite: |found| {
            let plain = |trans_b| record!(Gemm { alpha: 1.0, beta: 1.0, trans_a: false, trans_b });
            let (c, transposes_b, epilogue) = match found.args("product")? {
                [_, _, epilogue] => (Arg::Option(None), false, epilogue),
                [_, _, c, options, epilogue] if found.fact("a")?.rank()? == 2 => (
                    c.clone(),
                    [false, true].into_iter().find(|&trans_b| *options == plain(trans_b))?,
                    epilogue,
                ),
                _ => return None,
            };
            (found.fact("b")?.rank()? == 2).then_some(())?;
            let (a, b) =
                (found.quantized("a", None)?, found.quantized("b", Some((!transposes_b).into()))?);
            Some(call!(quantized_mat_mul(a, b, c, transposes_b, epilogue.clone(), None::<Arg>)))
        },
    }
}

/// The QuantizeLinear after one of the two above.
pub fn output() -> Fusion {
    let product = either(
        ["quantized_conv", "quantized_mat_mul"].map(|function| open("product", function, [])),
    );
    Fusion {
        pattern: open("quantize", "quantize_linear", [product]),
        rewrite: |found| {
            let mut call = found.call("product")?.clone();
            *call.args.last_mut().filter(|to| **to == Arg::Option(None))? =
                Some(found.quantizer("quantize")?).into();
            Some(call)
        },
    }
}

pub fn elementwise() -> Fusion {
    let pair =
        either(["add", "mul"].map(|function| op(function, [any("x"), any("other")]))).named("pair");
    let inner = either([pair, any("x")]).maybe(|x| open("activation", "activate", [x]));
    Fusion {
        pattern: open("quantize", "quantize_linear", [inner]),
        rewrite: |found| {
            let combine = match found.call("pair").map(|call| call.function) {
                Some("add") => record!(Combine::Add { other: found.quantized("other", None)? }),
                Some(_) => record!(Combine::Mul { other: found.quantized("other", None)? }),
                None => record!(Combine::None),
            };
            let activation = found
                .value("activation")
                .map_or(Some(record!(Activation::None)), |_| found.activation("activation"))?;
            Some(call!(requantize(
                found.quantized("x", None)?,
                combine,
                activation,
                found.quantizer("quantize")?
            )))
        },
    }
}

pub fn max_pool() -> Fusion {
    Fusion {
        pattern: open("quantize", "quantize_linear", [open("pool", "max_pool", [any("x")])]),
        rewrite: |found| {
            let [_, window] = found.args("pool")? else { return None };
            Some(call!(quantized_max_pool(
                found.quantized("x", None)?,
                window.clone(),
                found.quantizer("quantize")?
            )))
        },
    }
}

impl Found<'_> {
    /// The runtime's `Quantized`, if the value is `f32` from bytes that have one scale, or one
    /// along `axis`.
    fn quantized(&self, name: &str, axis: Option<usize>) -> Option<Arg> {
        let call = self.call(name).filter(|call| call.function == "dequantize_linear")?;
        let [Arg::Value(codes), Arg::Value(scale), zero_point, granularity, _] = &call.args[..]
        else {
            return None;
        };
        let fact = |id: ValueId| &self.search.values[id].fact;
        let is_lone = |id| {
            fact(id).shape.as_ref().is_some_and(|shape| {
                shape.len() <= 1 && shape.iter().all(|size| size.known() == Some(1))
            })
        };
        let is_along = |wanted: usize| {
            let Some(&Arg::Int(axis)) = granularity.field("axis") else { return false };
            fact(*codes).rank().and_then(|rank| crate::fact::axis_index(axis, rank)) == Some(wanted)
        };
        let fits = matches!(fact(*codes).element?, Element::U8 | Element::I8)
            && [self.fact(name)?.element?, fact(*scale).element?] == [Element::F32; 2]
            && granularity.field("block_size").is_none_or(|size| *size == Arg::Int(0))
            && (is_lone(*scale) && zero_point.value().is_none_or(is_lone)
                || axis.is_some_and(is_along));
        fits.then(|| {
            record!(Quantized { codes: *codes, scale: *scale, zero_point: zero_point.clone() })
        })
    }

    /// The runtime's `Quantizer`, of the QuantizeLinear that gives a value.
    fn quantizer(&self, name: &str) -> Option<Arg> {
        let [_, scale, zero_point, options] = self.args(name)? else { return None };
        Some(record!(Quantizer {
            scale: scale.clone(),
            zero_point: zero_point.clone(),
            options: options.clone()
        }))
    }
}
