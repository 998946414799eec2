//! A convolution as a sum of convolutions with one axis fewer, down to those that a kernel takes.

use crate::ops::{Epilogue, Slide, pad_axis_with, slid_shape};
use crate::prelude::*;

/// The positions along the first axis join the batch, and each tap along it adds its share to the
/// result.
pub fn conv_by_taps(
    x: Value,
    weight: Value,
    slides: &[Slide],
    groups: usize,
    epilogue: Epilogue,
) -> Result<Value> {
    let (batch, channels, filters) = (x.shape()[0], x.shape()[1], weight.shape()[0]);
    let shape = slid_shape(batch, filters, slides)?;
    try_tuned!(conv(&x, &weight, None, slides, &shape, &epilogue));
    let Some((slide, others)) = slides.split_first() else {
        let rows = x.reshape(&[batch, groups, channels / groups])?.swap_axes(0, 1)?;
        let matrices =
            weight.reshape(&[groups, filters / groups, channels / groups])?.swap_axes(1, 2)?;
        return epilogue.apply(rows.matmul(matrices)?.swap_axes(0, 1)?.reshape(&shape)?);
    };
    let shorter = |leading: &[usize], like: &[usize]| [leading, &like[3..]].concat();
    let slices = shorter(&[batch * slide.output, channels], x.shape());
    let padded = pad_axis_with(x.clone(), 2, slide.pad_begin, slide.pad_end, &x.scalar(0.0)?)?;
    let filters_at = |tap| {
        weight.clone().narrow(2, tap, 1)?.reshape(&shorter(&weight.shape()[..2], weight.shape()))
    };
    // Keeping them keeps their packed forms. No gradient comes this way.
    let taps: &Vec<_> = weight.derived("taps", || (0..slide.kernel).map(filters_at).collect())?;
    let add_tap = |so_far: Option<Value>, tap: usize| {
        let x = padded.clone().slice_axis(2, slide.tap(tap))?.swap_axes(1, 2)?.reshape(&slices)?;
        conv_by_taps(x, taps[tap].clone(), others, groups, Epilogue::NONE.after(so_far))
    };
    let sum =
        (1..slide.kernel).try_fold(add_tap(None, 0)?, |so_far, tap| add_tap(Some(so_far), tap))?;
    epilogue.apply(sum.reshape(&shorter(&[batch, slide.output, filters], &shape))?.swap_axes(1, 2)?)
}
