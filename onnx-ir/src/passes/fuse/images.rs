//! Steps around a convolution that exporters spell out, and that would each copy the image.

use onnx_model_ops::{
    AutoPad, Conv, ConvPair, GroupNorm, InstanceNorm, Pad, PadMode, Reshape, Window,
};

use super::fusion::Group;
use crate::Call;

/// Zeros around the spatial axes become the padding of the convolution that reads them.
pub fn padded_conv(call: &Call, group: &mut Group) -> Option<Call> {
    let Call::Conv(Conv { x: padded, layer }) = call else { return None };
    let &Call::Pad(Pad { x, pads, value, axes: None, mode: PadMode::Constant }) =
        group.absorb(*padded)?
    else {
        return None;
    };
    let is_zero = value.is_none_or(|id| group.search.values.number(id) == Some(0.0));
    let pads = group.fact_of(pads).ints().filter(|_| is_zero)?;
    let ([0, 0, begins @ ..], [0, 0, ends @ ..]) =
        pads.split_at_checked(group.fact_of(x).rank()?)?
    else {
        return None;
    };
    let mut layer = layer.clone();
    add_pads(&mut layer.window, &[begins, ends].concat())?;
    Some(Conv { x, layer }.into())
}

fn add_pads(window: &mut Window, more: &[i64]) -> Option<()> {
    // The other fields mean the same on a padded input.
    let Window { pads, auto_pad, kernel: _, strides: _, dilations: _, rounding: _ } = window;
    let own = match auto_pad {
        AutoPad::Notset if pads.is_empty() || pads.len() == more.len() => &pads[..],
        AutoPad::Valid => &[],
        _ => return None,
    };
    let total = |(index, &more): (usize, &i64)| {
        let sum = more.checked_add(own.get(index).map_or(0, |&own| own as i64))?;
        (more >= 0).then_some(sum as usize)
    };
    *pads = more.iter().enumerate().map(total).collect::<Option<_>>()?;
    *auto_pad = AutoPad::Notset;
    Some(())
}

/// PyTorch's group norm: an instance norm of the shape `[batch, groups, rest]`, which channels-last
/// memory is not.
pub fn group_norm(call: &Call, group: &mut Group) -> Option<Call> {
    // The facts of their results say what the other fields of the two Reshapes do.
    let &Call::Reshape(Reshape { x: normed, target, allow_zero: _ }) = call else { return None };
    let &Call::InstanceNorm(InstanceNorm { x: grouped, scale, bias, epsilon }) =
        group.absorb(normed)?
    else {
        return None;
    };
    let &Call::Reshape(Reshape { x, target: _, allow_zero: _ }) = group.absorb(grouped)? else {
        return None;
    };
    let [images, grouped, y] = [x, grouped, group.result].map(|id| group.fact_of(id));
    let groups = grouped.dim(1).known().filter(|&groups| groups > 0)?;
    let splits_channels =
        grouped.dim(0).same(images.dim(0)) && images.dim(1).known()? % groups == 0;
    // Where a size of the target is zero, the Reshape gives the same empty tensor or fails.
    let asked = y.with_shape(group.fact_of(target).values());
    let restores_shape = y.same_shape(images) || asked.same_shape(images);
    let groups = groups as usize;
    let norm = GroupNorm { x, scale, bias, groups, epsilon, scales_groups: true, stash: None };
    (splits_channels && images.holds_floats() && restores_shape).then(|| norm.into())
}

/// The widening convolution of an inverted residual block, and the depthwise one that alone reads
/// its result.
pub fn conv_pair(call: &Call, group: &mut Group) -> Option<Call> {
    let Call::Conv(Conv { x: widened, layer: second }) = call else { return None };
    let Call::Conv(Conv { x, layer: first }) = group.absorb(*widened)? else { return None };
    let (points, filters) = (group.fact_of(first.weight), group.fact_of(second.weight));
    let fits =
        [points.dim(2), points.dim(3), filters.dim(1)].map(|size| size.known()) == [Some(1); 3];
    fits.then(|| ConvPair { x: *x, first: first.clone(), second: second.clone() }.into())
}
