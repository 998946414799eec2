//! Convolutions whose taps are moved by an input.

use super::{conv_geometry, expect_same_floats, with_bias};
use crate::axes::{checked_count, offsets};
use crate::ops::{Epilogue, GridMode, GridPadding, GridSampler, Window, mat_mul};
use crate::prelude::*;

/// What moves and scales each tap at each position. The channels fall into `groups`, which each have their own.
pub struct Deformation {
    pub offset: Value,
    pub mask: Option<Value>,
    pub groups: usize,
}

pub fn deform_conv(
    x: Value,
    weight: Value,
    bias: Option<Value>,
    window: Window,
    groups: usize,
    deformation: Deformation,
) -> Result<Value> {
    expect_same_floats(&x, &weight)?;
    let (slides, shape) = conv_geometry(&x, &weight, bias.as_ref(), window, groups)?;
    let Deformation { offset, mask, groups: offset_groups } = deformation;
    let (element, batch, channels, axes) = (x.element(), shape[0], x.shape()[1], slides.len());
    let (taps, positions) = (checked_count(&weight.shape()[2..])?, checked_count(&shape[2..])?);
    ensure!(
        offset_groups > 0 && channels.is_multiple_of(offset_groups),
        "{channels} channels do not fall into {offset_groups} offset groups"
    );
    for (name, operand, per_tap) in [("offsets", Some(&offset), axes), ("a mask", mask.as_ref(), 1)] {
        let expected = [&[batch, checked_count(&[offset_groups, taps, per_tap])?], &shape[2..]].concat();
        if let Some(operand) = operand {
            ensure!(operand.shape() == expected, "expected {name} of shape {expected:?}, found {:?}", operand.shape());
        }
    }
    if x.count() == 0 || shape.contains(&0) {
        return with_bias(x.widened()?.full(&shape, 0.0)?, bias)?.cast(element);
    }

    let (images, points) = (batch * offset_groups, taps * positions);
    let offset = offset.widened()?.reshape(&[images, taps, axes, positions])?;
    let coordinate = |axis: usize| {
        let only_here = |other: usize, step: usize| if other == axis { step as isize } else { 0 };
        let each = || slides.iter().enumerate();
        let within = each().map(|(other, slide)| (slide.kernel, only_here(other, slide.dilation)));
        let starts = each().map(|(other, slide)| (slide.output, only_here(other, slide.stride)));
        let regular = offsets(0, within.chain(starts)).into_iter().map(|at| at as f64 - slides[axis].pad_begin as f64);
        let regular = offset.beside(offset.element(), &[points], Vec::from_iter(regular))?;
        offset.clone().narrow(2, axis, 1)?.reshape(&[images, points])?.add(regular)
    };
    let coordinates = (0..axes).map(coordinate).collect::<Result<_>>()?;
    let grouped = [&[images, channels / offset_groups], &x.shape()[2..]].concat();
    let sampler = GridSampler { mode: GridMode::Linear, padding: GridPadding::Zeros, align_corners: true };
    let mut samples = sampler.sample(x.widened()?.reshape(&grouped)?, coordinates)?;
    if let Some(mask) = mask {
        samples = samples.mul(mask.widened()?.reshape(&[images, points, 1])?)?;
    }
    let depth = channels / groups * taps;
    let columns = samples.swap_axes(1, 2)?.reshape(&[batch, groups, depth, positions])?;
    let filters = weight.widened()?.reshape(&[groups, shape[1] / groups, depth])?;
    with_bias(mat_mul(filters, columns, Epilogue::NONE)?.reshape(&shape)?, bias)?.cast(element)
}
