//! Padding.

use crate::ops::prelude::*;

/// `pads` holds all beginnings, then all ends. A negative one crops, and does so first.
pub fn pad(Pad { mut x, pads, value, axes, mode }: Pad<Value>, run: &Run) -> Result<Value> {
    let axes = match axes {
        Some(axes) => axes_of(&axes.borrowed_ints(run)?, x.rank())?,
        None => all_axes(x.rank()),
    };
    let pads = pads.borrowed_ints(run)?;
    let shape = shape_after_pads(x.shape(), &axes, &pads)?;
    let value = match value.filter(|value| value.count() > 0) {
        // As an attribute, before opset 11, it was `f32` whatever x was.
        Some(value) => value.reshape(&[], run)?.cast(x.element(), run)?,
        None if x.element() == Element::String => {
            x.new_tensor(Element::String, &[], vec![String::new()], run)?
        }
        None => x.scalar(0.0, run)?,
    };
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
        let total = shape[axis];
        checked_count(&resized(x.shape(), axis, total))?;
        let Padding { start, kept, before } =
            Padding::new(x.shape()[axis], [pads[index], pads[axes.len() + index]], total);
        x = x.narrow(axis, start, kept, run)?;
        x = match mode {
            _ if kept == total => x,
            PadMode::Constant => x.pad_axis(axis, before, total - before - kept, &value, run)?,
            _ if kept == 0 => bail!("an empty axis can only be padded with a constant"),
            _ => {
                let repeated = |places: core::ops::Range<usize>| {
                    let sources =
                        places.map(|at| padding_source(at as i64 - before as i64, kept, mode));
                    x.clone().take(axis, &Vec::from_iter(sources), run)
                };
                Value::concat(
                    vec![repeated(0..before)?, x.clone(), repeated(before + kept..total)?],
                    axis,
                    run,
                )?
            }
        };
    }
    Ok(x)
}
