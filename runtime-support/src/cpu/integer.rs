//! Products and convolutions of bytes.

use alloc::sync::Arc;

use onnx_model_kernels::{
    ByteFilters, ByteImage, ConvGeometry, IntegerOutput, PackedByteConv, Pads, Pooling, Rescale,
};
use onnx_model_ops::Epilogue;

use super::convolution::Sliding;
use super::epilogue::Target;
use super::functions::kernel_activation;
use super::linear::product_shape;
use super::packing::{free_file_bytes, pack_from};
use super::prelude::*;
use super::quantize::{byte_type, per_tensor_of, zero_byte};

/// Operands that the kernel takes, and the layout of their result.
struct Product<'a> {
    input: Centred<'a>,
    pixels: Dense<'a>,
    image_shape: [usize; 4],
    weights: Arc<PackedByteConv>,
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
        let window = kernels::Window::POINT;
        let geometry = ConvGeometry { in_channels: k, out_channels: n, groups: 1, window };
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
        [x, weight]: [Centred<'a>; 2],
        Geometry { slides, shape }: &Geometry,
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
        let (data, zero_point) = (self.pixels.bytes(), zero_byte(self.input.zero_point, element)?);
        Some(ByteImage {
            data,
            shape: self.image_shape,
            byte_type: byte_type(element)?,
            zero_point,
        })
    }

    fn run(&self, image: ByteImage, out: IntegerOutput) {
        let bias = self.bias.as_ref().map(|bias| bytemuck::cast_slice(bias.bytes()));
        kernels::conv_bytes(image, &self.weights, self.pads, bias, out);
    }

    fn buffer_of(&self, element: Element) -> Buffer {
        Buffer::new(self.shape.iter().product::<usize>() * element.bits() / 8)
    }

    fn result(&self, out: Buffer, element: Element) -> Option<Value> {
        let strides = strides_in_order(&self.shape, &self.order);
        out.into_value(self.input.codes, element, &self.shape, &strides)
    }

    fn sums(&self) -> Option<Value> {
        let mut out = self.buffer_of(Element::I32);
        self.run(self.image()?, IntegerOutput::Sums(out.as_mut()));
        ran("integer_sums");
        self.result(out, Element::I32)
    }

    /// For one scale, or a vector with one for each channel.
    fn scaled(&self, Rescaling { scale, epilogue, to }: &mut Rescaling) -> Option<Value> {
        let (image, channels) = (self.image()?, self.shape[*self.order.last()?]);
        let scales = View::floats(scale).filter(|_| is_per_channel(scale, channels))?.row_major();
        let (scales, like) = (scales.data(), self.input.codes);
        let target = Target { like, shape: &self.shape, order: &self.order };
        let bias = match &epilogue.addends[..] {
            [] => Some(None),
            [bias] if target.is_bias(bias) => optional_floats(Some(bias)),
            _ => None,
        };
        if let Some(bias) = bias
            && let Some(activation) = kernel_activation(epilogue.activation)
            && let Some(quantization) = to.as_ref().and_then(per_tensor_of)
        {
            let (bias, element) = (bias.as_ref().map(Dense::data), element_by(&to.take()?));
            let rescale = Rescale {
                scales,
                epilogue: kernels::Epilogue { bias, residual: None, activation },
            };
            let mut out = self.buffer_of(element);
            self.run(image, IntegerOutput::Bytes(rescale, quantization, out.as_mut()));
            ran("integers_to_bytes");
            *epilogue = Epilogue::NONE;
            return self.result(out, element);
        }
        target.compute(None, epilogue, |&epilogue, out| {
            self.run(image, IntegerOutput::Floats(Rescale { scales, epilogue }, out));
            ran("integers_to_floats");
        })
    }
}

/// Whether an operand has one number, or one for each of the channels.
fn is_per_channel(operand: &Value, channels: usize) -> bool {
    matches!(*operand.shape(), [] | [1]) || operand.shape() == [channels]
}

/// The packed form of filters that lie along `axis`, which is kept for as long as their codes live.
/// It has their zero points in it, so if those are an input, only the first few forms are kept.
fn packed(
    weights: Centred<'_>,
    axis: usize,
    geometry: ConvGeometry,
) -> Option<Arc<PackedByteConv>> {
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
            let filters = ByteFilters { data, strides, byte_type, zero_points: &zero_points };
            PackedByteConv::new(filters, geometry)
        };
        let taps = geometry.window.kernel[0] * geometry.window.kernel[1];
        match view.strides[..] {
            [_, _] => new(view.bytes, [view.strides[axis], view.strides[1 - axis], 0]),
            _ => new(view.row_major().bytes(), [view.shape[1] * taps, taps, 1]),
        }
    };
    let key = (geometry, axis, zero_points.clone());
    let make = |is_kept| {
        let packed = Arc::new(pack_from(codes, pack)?);
        if is_kept && packed.can_unpack() {
            let packed = packed.clone();
            free_file_bytes(codes, axis, move |filter, out| packed.unpack_filter(filter, out));
        }
        Ok(packed)
    };
    codes.derived().packed.byte_conv.bounded_entry(&key, |_| true, make).ok()
}

pub fn mat_mul_integer([a, b]: [Centred; 2]) -> Option<Value> {
    Product::of_matrices(a, b, false)?.sums()
}

pub fn scaled_mat_mul_integer(
    [a, b]: [Centred; 2],
    transposes_b: bool,
    rescaling: &mut Rescaling,
) -> Option<Value> {
    Product::of_matrices(a, b, transposes_b)?.scaled(rescaling)
}

pub fn conv_integer(operands: [Centred; 2], geometry: &Geometry) -> Option<Value> {
    Product::of_images(operands, geometry)?.sums()
}

/// `bias` holds integers, and is added before the scale.
pub fn scaled_conv_integer(
    operands: [Centred; 2],
    bias: Option<&Value>,
    geometry: &Geometry,
    rescaling: &mut Rescaling,
) -> Option<Value> {
    let bias = match bias {
        Some(bias) => Some(View::of(bias).filter(|_| bias.element() == Element::I32)?.row_major()),
        None => None,
    };
    Product { bias, ..Product::of_images(operands, geometry)? }.scaled(rescaling)
}
