//! Products and convolutions of bytes.

use alloc::sync::Arc;

use onnx_model_kernels::{
    self as kernels, ByteFilters, ByteImage, ConvGeometry, IntegerOutput, PackedByteConv, Pads,
    Pooling, Rescale,
};

use super::buffer::Buffer;
use super::convolution::Sliding;
use super::elementwise::kernel_activation;
use super::epilogue::Target;
use super::linear::product_shape;
use super::packing::{give_way, pack_from};
use super::quantize::{byte_type, zero_byte};
use super::view::{Dense, View, strides_in_order};
use crate::ops::{Centred, Epilogue, Quantizer, Slide};
use crate::prelude::*;

/// Operands that the kernel takes, and the layout of their result.
struct Product<'a> {
    input: Centred<'a>,
    pixels: Dense<'a>,
    image_shape: [usize; 4],
    weights: &'a PackedByteConv,
    pads: Pads,
    /// Added to the sums of each channel.
    bias: Option<Dense<'a>>,
    shape: Vec<usize>,
    order: Vec<usize>,
}

impl<'a> Product<'a> {
    /// Rows of any number of axes times one matrix.
    fn of_matrices(a: Centred<'a>, b: Centred<'a>, transposes_b: bool) -> Option<Self> {
        let (left, sizes) = (View::of(a.codes)?, b.codes.dims::<2>().ok()?);
        let (down, across) = if transposes_b { (1, 0) } else { (0, 1) };
        let (k, n) = (sizes[down], sizes[across]);
        let shape = product_shape(a.codes, k, n)?;
        let geometry = ConvGeometry {
            in_channels: k,
            out_channels: n,
            groups: 1,
            window: kernels::Window::POINT,
        };
        Some(Self {
            input: a,
            weights: packed(b, across, geometry)?,
            pixels: left.row_major(),
            image_shape: [left.count() / k, 1, 1, k],
            pads: Pads::default(),
            bias: None,
            order: (0..shape.len()).collect(),
            shape,
        })
    }

    fn of_images(
        x: Centred<'a>,
        weight: Centred<'a>,
        slides: &[Slide],
        shape: &[usize],
    ) -> Option<Self> {
        let input = Sliding::of(View::of(x.codes)?, slides)?;
        let Pooling { window, pads, .. } = input.geometry();
        let geometry = ConvGeometry {
            in_channels: input.channels,
            out_channels: shape[1],
            groups: input.channels.checked_div(weight.codes.shape()[1])?,
            window,
        };
        Some(Self {
            input: x,
            weights: packed(weight, 0, geometry)?,
            image_shape: input.shape(),
            pixels: input.pixels,
            pads,
            bias: None,
            shape: shape.to_vec(),
            order: input.order.to_vec(),
        })
    }

    fn image(&self) -> Option<ByteImage<'_>> {
        let element = self.input.codes.element();
        let (byte_type, zero_point) =
            (byte_type(element)?, zero_byte(self.input.zero_point, element)?);
        Some(ByteImage {
            data: self.pixels.bytes(),
            shape: self.image_shape,
            byte_type,
            zero_point,
        })
    }

    fn run(&self, image: ByteImage, out: IntegerOutput) {
        let bias = self.bias.as_ref().map(|bias| bytemuck::cast_slice(bias.bytes()));
        kernels::conv_bytes(image, self.weights, self.pads, bias, out);
    }

    fn buffer_of(&self, element: Element) -> Buffer {
        Buffer::new(self.shape.iter().product::<usize>() * element.bits() / 8)
    }

    fn result(&self, out: Buffer, element: Element) -> Option<Value> {
        out.into_value(
            self.input.codes,
            element,
            &self.shape,
            &strides_in_order(&self.shape, &self.order),
        )
    }

    fn sums(&self) -> Option<Value> {
        let mut out = self.buffer_of(Element::I32);
        self.run(self.image()?, IntegerOutput::Sums(out.as_mut()));
        self.result(out, Element::I32)
    }

    /// `to(epilogue(sums · scale))`, for one scale or a vector with one for each channel.
    fn scaled(&self, scale: &Value, epilogue: &Epilogue, to: Option<&Quantizer>) -> Option<Value> {
        let (image, channels) = (self.image()?, self.shape[*self.order.last()?]);
        let scales = View::floats(scale).filter(|_| is_per_channel(scale, channels))?.row_major();
        let target = Target { beside: self.input.codes, shape: &self.shape, order: &self.order };
        let bias = match &epilogue.addends[..] {
            [] => Some(None),
            [bias] if target.is_bias(bias) => View::floats(bias).map(|bias| Some(bias.row_major())),
            _ => None,
        };
        if let (Some(to), Some(bias), Some(activation)) =
            (to, bias, kernel_activation(epilogue.activation))
            && let Some(quantization) = to.per_tensor()
        {
            let epilogue = kernels::Epilogue {
                bias: bias.as_ref().map(Dense::data),
                residual: None,
                activation,
            };
            let mut out = self.buffer_of(to.element());
            self.run(
                image,
                IntegerOutput::Bytes(
                    Rescale { scales: scales.data(), epilogue },
                    quantization,
                    out.as_mut(),
                ),
            );
            return self.result(out, to.element());
        }
        let floats = target.compute(None, epilogue, |&epilogue, out| {
            self.run(
                image,
                IntegerOutput::Floats(Rescale { scales: scales.data(), epilogue }, out),
            );
        })?;
        Quantizer::apply_any(to, floats).ok()
    }
}

/// Whether an operand has one number, or one for each of the channels.
fn is_per_channel(operand: &Value, channels: usize) -> bool {
    matches!(*operand.shape(), [] | [1]) || operand.shape() == [channels]
}

/// The packed form of filters that lie along `axis`, which is kept for as long as their codes live.
fn packed(weights: Centred<'_>, axis: usize, geometry: ConvGeometry) -> Option<&PackedByteConv> {
    let Centred { codes, zero_point } = weights;
    let zero_points = match zero_point {
        Some(zero)
            if zero.element() != codes.element()
                || !is_per_channel(zero, geometry.out_channels) =>
        {
            return None;
        }
        Some(zero) => View::unaligned(zero)?.row_major().bytes().to_vec(),
        None => vec![],
    };
    let byte_type = byte_type(codes.element()).filter(|_| codes.count() > 0)?;
    let pack = |view: View| {
        let new = |data: &[u8], strides| {
            PackedByteConv::new(
                ByteFilters { data, strides, byte_type, zero_points: &zero_points },
                geometry,
            )
        };
        let taps = geometry.window.kernel[0] * geometry.window.kernel[1];
        match view.strides[..] {
            [_, _] => new(view.bytes, [view.strides[axis], view.strides[1 - axis], 0]),
            _ => new(view.row_major().bytes(), [view.shape[1] * taps, taps, 1]),
        }
    };
    let make = || {
        let packed = Arc::new(pack_from(codes, pack)?);
        if packed.can_unpack() {
            let kept = packed.clone();
            give_way(codes, axis, move |filter, out| kept.unpack_filter(filter, out));
        }
        Ok(packed)
    };
    Some(codes.derived((geometry, axis, zero_points.clone()), make).ok()?)
}

pub fn mat_mul_integer(a: Centred, b: Centred) -> Option<Value> {
    Product::of_matrices(a, b, false)?.sums()
}

pub fn scaled_mat_mul_integer(
    [a, b]: [Centred; 2],
    transposes_b: bool,
    scale: &Value,
    epilogue: &Epilogue,
    to: Option<&Quantizer>,
) -> Option<Value> {
    Product::of_matrices(a, b, transposes_b)?.scaled(scale, epilogue, to)
}

pub fn conv_integer([x, weight]: [Centred; 2], slides: &[Slide], shape: &[usize]) -> Option<Value> {
    Product::of_images(x, weight, slides, shape)?.sums()
}

/// `bias` holds integers, and is added before the scale.
pub fn scaled_conv_integer(
    [x, weight]: [Centred; 2],
    bias: Option<&Value>,
    slides: &[Slide],
    shape: &[usize],
    scale: &Value,
    epilogue: &Epilogue,
    to: Option<&Quantizer>,
) -> Option<Value> {
    let bias = match bias {
        Some(bias) => Some(View::of(bias).filter(|_| bias.element() == Element::I32)?.row_major()),
        None => None,
    };
    Product { bias, ..Product::of_images(x, weight, slides, shape)? }.scaled(scale, epilogue, to)
}
