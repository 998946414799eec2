//! The shapes that the operators give which keep their elements.

use super::axes::{Dims, axes_of, axis_of, volume};
use crate::ensure::{Misfit, Result};

/// In `target`, -1 takes what is left over, and 0 copies the input's size unless `allow_zero`.
pub fn apply_target(from: &[usize], target: &[i64], allow_zero: bool) -> Result<Dims> {
    let count: usize = from.iter().product();
    let impossible = || error!("cannot reshape {from:?} to {target:?}");
    let open = target.iter().position(|&size| size == -1);
    let size = |(axis, &size): (usize, &i64)| match size {
        _ if Some(axis) == open => Some(1),
        0 if !allow_zero => from.get(axis).copied(),
        _ => usize::try_from(size).ok(),
    };
    let mut shape: Dims =
        target.iter().enumerate().map(size).collect::<Option<_>>().ok_or_else(impossible)?;
    if let Some(open) = open {
        // Among empty tensors, ONNX Runtime lets the sizes other than zero decide.
        let nonzero = |shape: &[usize]| shape.iter().filter(|&&size| size != 0).product::<usize>();
        shape[open] = match volume(&shape).ok_or_else(impossible)? {
            0 => nonzero(from) / nonzero(&shape),
            rest => count / rest,
        };
    }
    if volume(&shape).ok_or_else(impossible)? != count {
        return Err(impossible());
    }
    Ok(shape)
}

pub fn flattened(shape: &[usize], axis: i64) -> Result<[usize; 2]> {
    let rank = shape.len();
    let (outer, inner) =
        shape.split_at(if axis == rank as i64 { rank } else { axis_of(axis, rank)? });
    Ok([outer.iter().product(), inner.iter().product()])
}

/// Without any `listed` axes, all of size one go.
pub fn squeezed(shape: &[usize], listed: &[i64]) -> Result<Dims> {
    let axes = listed.iter().map(|&axis| axis_of(axis, shape.len())).collect::<Result<Dims>>()?;
    ensure!(
        axes.iter().all(|&axis| shape[axis] == 1),
        "cannot squeeze the axes {listed:?} of {shape:?}"
    );
    let stays =
        |axis: &usize| if axes.is_empty() { shape[*axis] != 1 } else { !axes.contains(axis) };
    Ok((0..shape.len()).filter(stays).map(|axis| shape[axis]).collect())
}

pub fn unsqueezed(shape: &[usize], listed: &[i64]) -> Result<Dims> {
    let mut axes = axes_of(listed, shape.len() + listed.len())?;
    axes.sort_unstable();
    let mut shape = Dims::from_slice(shape);
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    Ok(shape)
}

/// For DepthToSpace: the input's shape with its channels cut into blocks, and the order of those axes in the result.
pub fn depth_as_blocks(
    [batch, depth, height, width]: [usize; 4],
    block: usize,
    channels_lead: bool,
) -> Result<([usize; 6], [usize; 6])> {
    let channels = depth / block / block;
    ensure!(
        channels * block * block == depth,
        "{depth} channels do not divide into blocks of {block} by {block}"
    );
    Ok(match channels_lead {
        true => ([batch, channels, block, block, height, width], [0, 1, 4, 2, 5, 3]),
        false => ([batch, block, block, channels, height, width], [0, 3, 4, 1, 5, 2]),
    })
}

/// The same for SpaceToDepth, which cuts the height and the width.
pub fn space_as_blocks(
    [batch, channels, height, width]: [usize; 4],
    block: usize,
    channels_lead: bool,
) -> Result<([usize; 6], [usize; 6])> {
    ensure!(
        height.is_multiple_of(block) && width.is_multiple_of(block),
        "an image of {height} by {width} does not divide into blocks of {block} by {block}"
    );
    let order = if channels_lead { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
    Ok(([batch, channels, height / block, block, width / block, block], order))
}
