//! Convolutions and pools of one or two axes. Their results are channels-last memory, seen in ONNX's order.

use onnx_model_kernels::{self as kernels, ConvGeometry, Image, PackedConv, Pads, Pooling};

use super::buffer::Buffer;
use super::epilogue::Target;
use super::view::{Dense, View, packed, strides_in_order};
use crate::ops::{Epilogue, Slide, slid_shape};
use crate::prelude::*;

/// An input with channels last, and how a window slides over it. One axis counts as an image of one row.
pub(super) struct Sliding<'a> {
    pub pixels: Dense<'a>,
    pub order: &'static [usize],
    pub batch: usize,
    pub channels: usize,
    pub slides: [Slide; 2],
}

impl<'a> Sliding<'a> {
    fn new(x: &'a Value, slides: &[Slide]) -> Option<Self> {
        Self::of(View::floats(x)?, slides)
    }

    pub fn of(x: View<'a>, slides: &[Slide]) -> Option<Self> {
        const ONE_ROW: Slide =
            Slide { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad_begin: 0, pad_end: 0 };
        let (order, slides): (&[usize], _) = match *slides {
            [across] => (&[0, 2, 1], [ONE_ROW, across]),
            [down, across] => (&[0, 2, 3, 1], [down, across]),
            _ => return None,
        };
        Some(Self { pixels: x.dense_in(order), order, batch: x.shape[0], channels: x.shape[1], slides })
    }

    fn image(&self) -> Image<'_> {
        let [height, width] = self.slides.map(|slide| slide.input);
        Image { data: self.pixels.data(), batch: self.batch, height, width, channels: self.channels }
    }

    pub fn geometry(&self) -> Pooling {
        let each = |field: fn(Slide) -> usize| self.slides.map(field);
        Pooling {
            window: kernels::Window {
                kernel: each(|s| s.kernel),
                stride: each(|s| s.stride),
                dilation: each(|s| s.dilation),
            },
            pads: Pads { begin: each(|s| s.pad_begin), end: each(|s| s.pad_end) },
            output_size: each(|s| s.output),
        }
    }
}

pub fn conv(
    x: &Value,
    weight: &Value,
    bias: Option<&Value>,
    slides: &[Slide],
    shape: &[usize],
    epilogue: &Epilogue,
) -> Option<Value> {
    let input = Sliding::new(x, slides)?;
    let Pooling { window, pads, output_size } = input.geometry();
    let groups = input.channels / weight.shape()[1];
    let geometry = ConvGeometry { in_channels: input.channels, out_channels: shape[1], groups, window };
    let packed =
        packed(weight, geometry, |filters| PackedConv::new(filters.row_major().bytes(), geometry, output_size))?;
    let target = Target { beside: x, shape, order: input.order };
    target.compute(bias, epilogue, |epilogue, out| kernels::conv(input.image(), packed, pads, epilogue, out))
}

fn pool(x: &Value, slides: &[Slide], kernel: impl FnOnce(Image, &Pooling, &mut [f32])) -> Option<Value> {
    let input = Sliding::new(x, slides)?;
    let shape = slid_shape(input.batch, input.channels, slides).ok()?;
    let mut out = Buffer::for_floats(&shape);
    kernel(input.image(), &input.geometry(), out.as_mut());
    out.into_value(x, Element::F32, &shape, &strides_in_order(&shape, input.order))
}

pub fn max_pool(x: &Value, slides: &[Slide]) -> Option<Value> {
    pool(x, slides, kernels::max_pool)
}

pub fn average_pool(x: &Value, slides: &[Slide], count_pads: bool) -> Option<Value> {
    pool(x, slides, |image, pooling, out| kernels::average_pool(image, pooling, count_pads, out))
}
