//! Burn's layers, for the cases in which they mean what ONNX's do.

use burn::tensor::ops::{AttentionModuleOptions, ConvOptions, InterpolateMode, InterpolateOptions};
use onnx_model_ops::Slide;

use super::prelude::*;

/// Over one to three axes. It pads both ends of each by the lesser of its slide's pads, since not
/// every backend pads them differently.
pub fn conv(
    x: DispatchTensor,
    weight: DispatchTensor,
    bias: Option<DispatchTensor>,
    slides: &[Slide],
    groups: usize,
) -> DispatchTensor {
    fn options<const N: usize>(slides: &[Slide], groups: usize) -> ConvOptions<N> {
        let each = |field: fn(&Slide) -> usize| core::array::from_fn(|axis| field(&slides[axis]));
        let padding = each(|slide| slide.pad_begin.min(slide.pad_end));
        ConvOptions::new(each(|slide| slide.stride), padding, each(|slide| slide.dilation), groups)
    }
    match slides.len() {
        1 => Dispatch::conv1d(x, weight, bias, options(slides, groups)),
        2 => Dispatch::conv2d(x, weight, bias, options(slides, groups)),
        _ => Dispatch::conv3d(x, weight, bias, options(slides, groups)),
    }
}

/// The two slides of a pool, if they are even on both sides, not dilated, and not rounded up.
pub fn burn_slides(geometry: &Geometry) -> Option<[Slide; 2]> {
    let is_plain = |it: &Slide| {
        let room = (it.input + 2 * it.pad_begin).checked_sub(it.kernel);
        it.pad_begin == it.pad_end
            && 2 * it.pad_begin <= it.kernel
            && it.dilation == 1
            && room.map(|room| room / it.stride + 1) == Some(it.output)
    };
    <[Slide; 2]>::try_from(&*geometry.slides).ok().filter(|slides| slides.iter().all(is_plain))
}

pub fn average_pool(x: DispatchTensor, slides: [Slide; 2], count_pads: bool) -> DispatchTensor {
    let [kernel, stride] = [slides.map(|it| it.kernel), slides.map(|it| it.stride)];
    Dispatch::avg_pool2d(x, kernel, stride, slides.map(|it| it.pad_begin), count_pads, false)
}

pub fn bilinear(x: DispatchTensor, size: [usize; 2], aligns_corners: bool) -> DispatchTensor {
    let options =
        InterpolateOptions::new(InterpolateMode::Bilinear).with_align_corners(aligns_corners);
    Dispatch::interpolate(x, size, options)
}

/// With the scale `1 / √head_size`.
pub fn attention([q, k, v]: [DispatchTensor; 3]) -> DispatchTensor {
    Dispatch::attention(q, k, v, None, None, AttentionModuleOptions::default())
}
