//! Convolutions whose taps are moved by an input.

use crate::ops::prelude::*;

/// `offset` and `mask` move and scale each tap at each position. The channels fall into
/// `offset_groups`, which each have their own.
pub fn deform_conv(call: DeformConv<Value>, run: &Run) -> Result<Value> {
    let DeformConv { x, weight, bias, window, groups, offset, mask, offset_groups } = call;
    expect_same_floats(&x, &weight)?;
    let Geometry { slides, shape } =
        conv_geometry(x.shape(), &weight, bias.as_ref(), &window, groups)?;
    let (element, batch, channels, axes) = (x.element(), shape[0], x.shape()[1], slides.len());
    let (taps, positions) = (checked_count(&weight.shape()[2..])?, checked_count(&shape[2..])?);
    ensure!(
        offset_groups > 0 && channels.is_multiple_of(offset_groups),
        "{channels} channels do not fall into {offset_groups} offset groups"
    );
    for (name, operand, per_tap) in [("offsets", Some(&offset), axes), ("a mask", mask.as_ref(), 1)]
    {
        let expected =
            [&[batch, checked_count(&[offset_groups, taps, per_tap])?], &shape[2..]].concat();
        if let Some(operand) = operand {
            ensure!(
                operand.shape() == expected,
                "expected {name} of shape {expected:?}, found {:?}",
                operand.shape()
            );
        }
    }
    if x.count() == 0 || shape.contains(&0) {
        return with_bias(x.widened(run)?.full(&shape, 0.0, run)?, bias, run)?.cast(element, run);
    }

    let (images, depth) = (batch * offset_groups, channels / groups * taps);
    let offset = offset.widened(run)?.reshape(&[images, taps, axes, positions], run)?;
    let mask =
        mask.map(|mask| mask.widened(run)?.reshape(&[images, taps, positions], run)).transpose()?;
    let grouped = [&[images, channels / offset_groups], &x.shape()[2..]].concat();
    let sampler =
        GridSampler { mode: GridMode::Linear, padding: GridPadding::Zeros, align_corners: true };
    let pixels = Pixels::new(sampler, x.widened(run)?.reshape(&grouped, run)?, run)?;
    let (tap_steps, position_steps) = (strides_of(&weight.shape()[2..]), strides_of(&shape[2..]));
    let filters = weight.widened(run)?.reshape(&[groups, shape[1] / groups, depth], run)?;
    let y = offset.in_pieces(
        3,
        [positions, taps.saturating_mul(pixels.cost())],
        run,
        &|positions| {
            let points = taps * positions.len();
            let coordinate = |(axis, slide): (usize, &Slide)| {
                let within = |tap| (tap / tap_steps[axis] % slide.kernel * slide.dilation) as f64;
                let start = |position| {
                    (position / position_steps[axis] % slide.output * slide.stride) as f64
                        - slide.pad_begin as f64
                };
                let floats =
                    |all: Vec<f64>| offset.new_tensor(offset.element(), &[all.len()], all, run);
                let regular = floats((0..taps).map(within).collect())?
                    .along(0, 3, run)?
                    .add(floats(positions.clone().map(start).collect())?, run)?;
                let shifts = offset.part(3, positions.clone(), run)?.narrow(2, axis, 1, run)?;
                shifts.add(regular, run)?.reshape(&[images, points], run)
            };
            let mut samples = pixels
                .sample(slides.iter().enumerate().map(coordinate).collect::<Result<_>>()?, run)?;
            if let Some(mask) = &mask {
                samples = samples.mul(
                    mask.part(2, positions.clone(), run)?.reshape(&[images, points, 1], run)?,
                    run,
                )?;
            }
            let columns = samples
                .swap_axes(1, 2, run)?
                .reshape(&[batch, groups, depth, positions.len()], run)?;
            product(filters.clone(), columns, run)
        },
    )?;
    with_bias(y.reshape(&shape, run)?, bias, run)?.cast(element, run)
}
