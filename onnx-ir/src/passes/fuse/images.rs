//! Steps around a convolution that exporters spell out, and that would each copy the image.

use super::Fusion;
use super::pattern::{any, open};
use crate::{Arg, Element};

/// Zeros around the spatial axes become the padding of the convolution that reads them.
pub fn padded_conv() -> Fusion {
    Fusion {
        pattern: open("conv", "conv", [open("padded", "pad", [any("x"), any("pads")])]),
        rewrite: |found| {
            let [_, _, filler, Arg::Option(None), mode] = found.args("padded")? else {
                return None;
            };
            let is_zero =
                filler.value().is_none_or(|id| found.search.values.number(id) == Some(0.0));
            let pads = found
                .fact("pads")?
                .ints()
                .filter(|_| is_zero && *mode == record!(PadMode::Constant))?;
            let ([0, 0, begins @ ..], [0, 0, ends @ ..]) =
                pads.split_at(found.fact("x")?.rank()?.min(pads.len()))
            else {
                return None;
            };
            let mut call = found.call("conv")?.clone();
            call.args[0] = found.value("x").filter(|_| found.is_read_once("padded"))?.into();
            add_pads(&mut call.args[3], &[begins, ends].concat()).map(|()| call)
        },
    }
}

fn add_pads(window: &mut Arg, more: &[i64]) -> Option<()> {
    let own = match (window.field("pads")?, window.field("auto_pad")?) {
        (Arg::List(own), auto_pad) if *auto_pad == record!(AutoPad::Notset) => own.clone(),
        (_, auto_pad) if *auto_pad == record!(AutoPad::Valid) => vec![],
        _ => return None,
    };
    let total = |(index, &more): (usize, &i64)| match own.get(index) {
        _ if more < 0 => None,
        Some(Arg::Int(own)) => own.checked_add(more),
        _ => Some(more),
    };
    let pads = more.iter().enumerate().map(total).collect::<Option<Vec<_>>>()?;
    let Arg::Struct(_, fields) = window else { return None };
    for (name, value) in fields {
        match *name {
            "pads" => *value = pads.clone().into(),
            "auto_pad" => *value = record!(AutoPad::Notset),
            _ => {}
        }
    }
    (own.is_empty() || own.len() == more.len()).then_some(())
}

/// PyTorch's group norm: an instance norm of the shape `[batch, groups, rest]`, which channels-last
/// memory is not.
pub fn group_norm() -> Fusion {
    let norm = open("norm", "instance_norm", [open("grouped", "reshape", [any("x")])]);
    Fusion {
        pattern: open("y", "reshape", [norm]),
        rewrite: |found| {
            // The shapes that the two reshapes give are all that their arguments say.
            let ([_, _, _], [_, _, _]) = (found.args("grouped")?, found.args("y")?) else {
                return None;
            };
            let (x, grouped) = (found.fact("x")?, found.fact("grouped")?);
            let (channels, groups) =
                (x.dim(1).known()?, grouped.dim(1).known().filter(|&groups| groups > 0)?);
            let splits_channels = grouped.dim(0).same(x.dim(0)) && channels % groups == 0;
            let x = found
                .operand("x")
                .filter(|_| splits_channels && found.fact("y").is_some_and(|y| y.same_shape(x)));
            let [_, scale, bias, epsilon] =
                <[Arg; 4]>::try_from(found.args("norm")?.to_vec()).ok()?;
            Some(call!(group_normalization(
                x?,
                scale,
                bias,
                groups,
                epsilon,
                true,
                None::<Element>
            )))
        },
    }
}

/// The widening convolution of an inverted residual block, and the depthwise one that alone reads
/// its result.
pub fn conv_pair() -> Fusion {
    let first = open("first", "conv", [any("x"), any("points")]);
    Fusion {
        pattern: open("second", "conv", [first, any("filters")]),
        rewrite: |found| {
            let (points, filters) = (found.fact("points")?, found.fact("filters")?);
            let sizes = [points.dim(2), points.dim(3), filters.dim(1)];
            let layer = |name| {
                let [_, weight, bias, window, groups, epilogue] =
                    <[Arg; 6]>::try_from(found.args(name)?.to_vec()).ok()?;
                Some(record!(ConvLayer { weight, bias, window, groups, epilogue }))
            };
            let x =
                found.value("x").filter(|_| sizes.iter().all(|size| size.known() == Some(1)))?;
            found.is_read_once("first").then_some(call!(conv_pair(
                x,
                layer("first")?,
                layer("second")?
            )))
        },
    }
}
