//! Padding.

use crate::ops::prelude::*;

/// `pads` holds all beginnings, then all ends. A negative one crops, and does so first.
pub fn pad(Pad { mut x, pads, value, axes, mode }: Pad<Value>, run: &Run) -> Result<Value> {
    let axes = axes.map_or_else(
        || Ok((0..x.rank()).collect()),
        |axes| axes_of(&axes.borrowed_ints(run)?, x.rank()),
    )?;
    let pads = pads.borrowed_ints(run)?;
    ensure!(pads.len() == 2 * axes.len(), "expected {} pads, found {pads:?}", 2 * axes.len());
    let value = match value.filter(|value| value.count() > 0) {
        // As an attribute, before opset 11, it was `f32` whatever x was.
        Some(value) => value.reshape(&[], run)?.cast(x.element(), run)?,
        None if x.element() == Element::String => {
            x.new_tensor(Element::String, &[], vec![String::new()], run)?
        }
        None => x.scalar(0.0, run)?,
    };
    let amounts = |index: usize, size: usize| {
        [pads[index], pads[axes.len() + index], size as i64].map(i128::from)
    };
    let mut shape = Dims::from_slice(x.shape());
    for (index, &axis) in axes.iter().enumerate() {
        shape[axis] = usize::try_from(amounts(index, shape[axis]).iter().sum::<i128>())
            .map_err(|_| error!("the pads {pads:?} do not fit {:?}", x.shape()))?;
    }
    if checked_count(&shape)? == 0 {
        return x.empty(&shape, run);
    }
    if mode == PadMode::Constant && pads.iter().all(|&pad| pad >= 0) && *shape != *x.shape() {
        let mut starts = Dims::from_elem(0, x.rank());
        axes.iter().zip(&*pads).for_each(|(&axis, &pad)| starts[axis] = pad as usize);
        if let Some(y) = offer!(fused::pad(&x, &starts, &value, &shape), run) {
            return Ok(y);
        }
    }
    for (index, &axis) in axes.iter().enumerate() {
        let ([begin, end, size], total) = (amounts(index, x.shape()[axis]), shape[axis]);
        checked_count(&resized(x.shape(), axis, total))?;
        let (start, before) =
            ((-begin).clamp(0, size) as usize, begin.clamp(0, total as i128) as usize);
        let cropped = (size + begin.min(0) + end.min(0)).max(0) as usize;
        x = x.narrow(axis, start, cropped, run)?;
        x = match mode {
            _ if cropped == total => x,
            PadMode::Constant => x.pad_axis(axis, before, total - before - cropped, &value, run)?,
            _ if cropped == 0 => bail!("an empty axis can only be padded with a constant"),
            _ => {
                let repeated = |places: core::ops::Range<usize>| {
                    let sources = places.map(|at| source(at as i64 - before as i64, cropped, mode));
                    x.clone().take(axis, &Vec::from_iter(sources), run)
                };
                Value::concat(
                    vec![repeated(0..before)?, x.clone(), repeated(before + cropped..total)?],
                    axis,
                    run,
                )?
            }
        };
    }
    Ok(x)
}

/// The index that padding repeats at `index`, which may be beyond either end.
fn source(index: i64, size: usize, mode: PadMode) -> usize {
    let last = size as i64 - 1;
    let source = match mode {
        PadMode::Wrap => index.rem_euclid(size as i64),
        PadMode::Reflect if last > 0 => last - (index.rem_euclid(2 * last) - last).abs(),
        _ => index.clamp(0, last),
    };
    source as usize
}
