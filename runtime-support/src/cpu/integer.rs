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
use crate::run::OnceMap;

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
    fn of_matrices(a: Centred<'a>, b: Centred<'a>, transposes_b: bool, run: &Run) -> Option<Self> {
        let (left, sizes) = (View::of(a.codes, run)?, b.codes.dims::<2>().ok()?);
        let (down, across) = if transposes_b { (1, 0) } else { (0, 1) };
        let (k, n) = (sizes[down], sizes[across]);
        let shape = product_shape(a.codes, k, n)?;
        let window = kernels::Window::POINT;
        let geometry = ConvGeometry { in_channels: k, out_channels: n, groups: 1, window };
        Some(Self {
            input: a,
            weights: packed(b, across, geometry, run)?,
            pixels: left.row_major(run),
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
        run: &Run,
    ) -> Option<Self> {
        let input = Sliding::of(View::of(x.codes, run)?, slides, run)?;
        let Pooling { window, pads, .. } = input.geometry();
        let geometry = ConvGeometry {
            in_channels: input.channels,
            out_channels: shape[1],
            groups: input.channels.checked_div(weight.codes.shape()[1])?,
            window,
        };
        Some(Self {
            input: x,
            weights: packed(weight, 0, geometry, run)?,
            image_shape: input.shape(),
            pixels: input.pixels,
            pads,
            bias: None,
            shape: shape.to_vec(),
            order: input.order.to_vec(),
        })
    }

    fn image(&self, run: &Run) -> Option<ByteImage<'_>> {
        let element = self.input.codes.element();
        let (data, zero_point) =
            (self.pixels.bytes(), zero_byte(self.input.zero_point, element, run)?);
        Some(ByteImage {
            data,
            shape: self.image_shape,
            byte_type: byte_type(element)?,
            zero_point,
        })
    }

    fn run(&self, image: ByteImage, out: IntegerOutput, run: &Run) {
        let bias = self.bias.as_ref().map(|bias| bytemuck::cast_slice(bias.bytes()));
        kernels::conv_bytes(image, &self.weights, self.pads, bias, out, run.kernels());
    }

    fn buffer_of(&self, element: Element, run: &Run) -> Buffer {
        Buffer::new(self.shape.iter().product::<usize>() * element.bits() / 8, run)
    }

    fn result(&self, out: Buffer, element: Element) -> Option<Value> {
        let strides = strides_in_order(&self.shape, &self.order);
        out.into_value(self.input.codes, element, &self.shape, &strides)
    }

    fn sums(&self, run: &Run) -> Option<Value> {
        let mut out = self.buffer_of(Element::I32, run);
        self.run(self.image(run)?, IntegerOutput::Sums(out.as_mut()), run);
        run.note("integer_sums", None);
        self.result(out, Element::I32)
    }

    /// For one scale, or a vector with one for each channel.
    fn scaled(
        &self,
        Rescaling { scale, epilogue, to }: &mut Rescaling,
        run: &Run,
    ) -> Option<Value> {
        let (image, channels) = (self.image(run)?, self.shape[*self.order.last()?]);
        let scales =
            View::floats(scale, run).filter(|_| is_per_channel(scale, channels))?.row_major(run);
        let (scales, like) = (scales.data(), self.input.codes);
        let target = Target { like, shape: &self.shape, order: &self.order };
        let bias = match &epilogue.addends[..] {
            [] => Some(None),
            [bias] if target.is_bias(bias) => optional_floats(Some(bias), run),
            _ => None,
        };
        if let Some(bias) = bias
            && let Some(activation) = kernel_activation(epilogue.activation)
            && let Some(quantization) = to.as_ref().and_then(|x| per_tensor_of(x, run))
        {
            let (bias, element) = (bias.as_ref().map(Dense::data), element_by(&to.take()?));
            let rescale = Rescale {
                scales,
                epilogue: kernels::Epilogue { bias, residual: None, activation },
            };
            let mut out = self.buffer_of(element, run);
            self.run(image, IntegerOutput::Bytes(rescale, quantization, out.as_mut()), run);
            run.note("integers_to_bytes", None);
            *epilogue = Epilogue::NONE;
            return self.result(out, element);
        }
        target.compute(None, epilogue, run, |&epilogue, out| {
            self.run(image, IntegerOutput::Floats(Rescale { scales, epilogue }, out), run);
            run.note("integers_to_floats", None);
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
    run: &Run,
) -> Option<Arc<PackedByteConv>> {
    let Centred { codes, zero_point } = weights;
    let zero_points = match zero_point {
        Some(zero)
            if zero.element() != codes.element()
                || !is_per_channel(zero, geometry.out_channels) =>
        {
            return None;
        }
        Some(zero) => View::unaligned(zero, run)?.row_major(run).bytes().to_vec(),
        None => vec![],
    };
    let byte_type = byte_type(codes.element()).filter(|_| codes.count() > 0)?;
    let pack = |view: View, run: &Run| {
        let new = |data: &[u8], strides| {
            let filters = ByteFilters { data, strides, byte_type, zero_points: &zero_points };
            PackedByteConv::new(filters, geometry, run.kernels())
        };
        let taps = geometry.window.kernel[0] * geometry.window.kernel[1];
        match view.strides[..] {
            [_, _] => new(view.bytes, [view.strides[axis], view.strides[1 - axis], 0]),
            _ => new(view.row_major(run).bytes(), [view.shape[1] * taps, taps, 1]),
        }
    };
    let key = (geometry, axis, zero_points.clone());
    let make = |is_kept, run: &Run| {
        let packed = Arc::new(pack_from(codes, run, pack)?);
        if is_kept && packed.can_unpack() {
            let packed = packed.clone();
            free_file_bytes(codes, axis, move |filter, out| packed.unpack_filter(filter, out));
        }
        Ok(packed)
    };
    codes.attachments().get::<OnceMap<_, _>>().bounded_entry(&key, run, make).ok()
}

pub fn mat_mul_integer([a, b]: [Centred; 2], run: &Run) -> Option<Value> {
    Product::of_matrices(a, b, false, run)?.sums(run)
}

pub fn scaled_mat_mul_integer(
    [a, b]: [Centred; 2],
    transposes_b: bool,
    rescaling: &mut Rescaling,
    run: &Run,
) -> Option<Value> {
    Product::of_matrices(a, b, transposes_b, run)?.scaled(rescaling, run)
}

pub fn conv_integer(operands: [Centred; 2], geometry: &Geometry, run: &Run) -> Option<Value> {
    Product::of_images(operands, geometry, run)?.sums(run)
}

/// `bias` holds integers, and is added before the scale.
pub fn scaled_conv_integer(
    operands: [Centred; 2],
    bias: Option<&Value>,
    geometry: &Geometry,
    rescaling: &mut Rescaling,
    run: &Run,
) -> Option<Value> {
    let bias = match bias {
        Some(bias) => {
            Some(View::of(bias, run).filter(|_| bias.element() == Element::I32)?.row_major(run))
        }
        None => None,
    };
    Product { bias, ..Product::of_images(operands, geometry, run)? }.scaled(rescaling, run)
}
