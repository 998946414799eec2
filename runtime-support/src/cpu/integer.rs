//! Products and convolutions of bytes.

use alloc::sync::Arc;

use onnx_model_kernels::{
    ByteFilters, ByteImage, ConvGeometry, IntegerOutput, PackedByteConv, Pads, Pooling, Rescale,
};
use onnx_model_ops::{Epilogue, Quantized};

use super::convolution::Sliding;
use super::epilogue::Target;
use super::functions::kernel_activation;
use super::linear::{matrix_sizes, product_shape};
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
    shape: Dims,
    order: Dims,
}

impl<'a> Product<'a> {
    /// Rows of any number of axes times one matrix.
    fn of_matrices(a: Centred<'a>, b: Centred<'a>, transposes_b: bool, run: &Run) -> Offer<Self> {
        let left = View::of(a.codes, run)?;
        let ([k, n], across) = matrix_sizes(b.codes, transposes_b)?;
        let shape = product_shape(a.codes, k, n)?;
        let window = kernels::Window::POINT;
        let geometry = ConvGeometry { in_channels: k, out_channels: n, groups: 1, window };
        Ok(Self {
            input: a,
            weights: packed(b, across, geometry, run)?,
            pixels: left.row_major(run)?,
            image_shape: [left.count() / k, 1, 1, k],
            pads: Pads::default(),
            bias: None,
            order: all_axes(shape.len()),
            shape,
        })
    }

    fn of_images(
        [x, weight]: [Centred<'a>; 2],
        Geometry { slides, shape }: &Geometry,
        run: &Run,
    ) -> Offer<Self> {
        let input = Sliding::of(View::of(x.codes, run)?, slides, run)?;
        let Pooling { window, pads, .. } = input.geometry();
        let geometry = ConvGeometry {
            in_channels: input.channels,
            out_channels: shape[1],
            groups: input.channels.checked_div(weight.codes.shape()[1]).or_decline(MISFIT)?,
            window,
        };
        Ok(Self {
            input: x,
            weights: packed(weight, 0, geometry, run)?,
            image_shape: input.shape(),
            pixels: input.pixels,
            pads,
            bias: None,
            shape: shape.clone(),
            order: input.order.into(),
        })
    }

    fn image(&self, run: &Run) -> Offer<ByteImage<'_>> {
        let element = self.input.codes.element();
        Ok(ByteImage {
            data: self.pixels.bytes(),
            shape: self.image_shape,
            byte_type: byte_type(element)?,
            zero_point: zero_byte(self.input.zero_point, element, run)?,
        })
    }

    fn run(&self, image: ByteImage, out: IntegerOutput, run: &Run) {
        let bias = self.bias.as_ref().map(|bias| bytemuck::cast_slice(bias.bytes()));
        kernels::conv_int8(image, &self.weights, self.pads, bias, out, run.kernels());
    }

    fn buffer_of(&self, element: Element, run: &Run) -> Result<Buffer> {
        Buffer::for_elements(element.size_on_cpu(), &self.shape, run)
    }

    fn result(&self, out: Buffer, element: Element) -> Value {
        out.into_ordered(self.input.codes, element, &self.shape, &self.order)
    }

    fn sums(&self, run: &Run) -> Offer<Value> {
        let mut out = self.buffer_of(Element::I32, run)?;
        self.run(self.image(run)?, IntegerOutput::Sums(out.as_mut()), run);
        run.note("integer_sums", None);
        Ok(self.result(out, Element::I32))
    }

    /// For one scale, or a vector with one for each channel.
    fn scaled(&self, Rescaling { scale, epilogue, to }: &mut Rescaling, run: &Run) -> Offer<Value> {
        let image = self.image(run)?;
        let channels = self.shape[*self.order.last().or_decline(MISFIT)?];
        require(
            is_per_channel(scale, channels),
            "the scales vary along another axis than the channels",
        )?;
        let scales = Dense::floats(scale, run)?;
        let scales = scales.data();
        let target = Target { like: self.input.codes, shape: &self.shape, order: &self.order };
        let bias = match &epilogue.addends[..] {
            [] => Some(None),
            [bias] if target.is_bias(bias) => optional_floats(Some(bias), run).ok(),
            _ => None,
        };
        if let Some(bias) = bias
            && let Ok(activation) = kernel_activation(epilogue.activation)
            && let Some(quantizer) = to
            && let Ok(quantization) = per_tensor_of(quantizer, run)
        {
            let element = element_by(quantizer);
            let bias = bias.as_ref().map(Dense::data);
            let rescale = Rescale {
                scales,
                epilogue: kernels::Epilogue { bias, residual: None, activation },
            };
            let mut out = self.buffer_of(element, run)?;
            self.run(image, IntegerOutput::Bytes(rescale, quantization, out.as_mut()), run);
            run.note("integers_to_bytes", None);
            *epilogue = Epilogue::NONE;
            *to = None;
            return Ok(self.result(out, element));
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
) -> Offer<Arc<PackedByteConv>> {
    let Centred { codes, zero_point } = weights;
    let zero_points = match zero_point {
        Some(zero) => {
            let fits =
                zero.element() == codes.element() && is_per_channel(zero, geometry.out_channels);
            require(fits, "the zero points vary along another axis than the channels")?;
            View::unaligned(zero, run)?.row_major(run)?.bytes().to_vec()
        }
        None => vec![],
    };
    let byte_type = byte_type(codes.element())?;
    require(codes.count() > 0, "the weights are empty")?;
    let pack = |view: View, run: &Run| {
        let new = |data: &[u8], strides| {
            let filters = ByteFilters { data, strides, byte_type, zero_points: &zero_points };
            Ok(PackedByteConv::new(filters, geometry, run.kernels()))
        };
        let taps = geometry.window.kernel[0] * geometry.window.kernel[1];
        match view.strides[..] {
            [_, _] => new(view.bytes, [view.strides[axis], view.strides[1 - axis], 0]),
            _ => new(view.row_major(run)?.bytes(), [view.shape[1] * taps, taps, 1]),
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
    Ok(codes.attachments().get::<OnceMap<_, _>>().bounded_entry(&key, run, make)?)
}

/// A function that quantises `rows` of floats as DynamicQuantizeLinear does, and multiplies them by `b`.
pub(super) fn dynamic_product(
    b: &Quantized<Value>,
    bias: Option<&Value>,
    [rows, depth, columns]: [usize; 3],
    run: &Run,
) -> Offer<impl Fn(&[f32], &mut [f32], &kernels::Context) + Sync + use<>> {
    let fits = b.codes.shape() == [depth, columns] && is_per_channel(&b.scale, columns);
    require(fits && bias.is_none_or(|bias| bias.shape() == [columns]), MISFIT)?;
    let window = kernels::Window::POINT;
    let geometry = ConvGeometry { in_channels: depth, out_channels: columns, groups: 1, window };
    let weights =
        packed(Centred { codes: &b.codes, zero_point: b.zero_point.as_ref() }, 1, geometry, run)?;
    let scales = Dense::floats(&b.scale, run)?.data().repeat(columns / b.scale.count());
    let bias =
        optional_floats(bias, run)?.map_or_else(|| vec![0.0; columns], |bias| bias.data().to_vec());
    Ok(move |floats: &[f32], out: &mut [f32], context: &kernels::Context| {
        let mut codes = SmallVec::<[u8; 512]>::from_elem(0, floats.len());
        let kernels::Quantization { scale, zero_point, byte_type } =
            kernels::dynamic_quantize(floats, &mut codes, context);
        let image = ByteImage { data: &codes, shape: [rows, 1, 1, depth], byte_type, zero_point };
        kernels::conv_int8(
            image,
            &weights,
            Pads::default(),
            None,
            IntegerOutput::Sums(bytemuck::cast_slice_mut(out)),
            context,
        );
        for row in out.chunks_exact_mut(columns) {
            for ((sum, own_scale), bias) in row.iter_mut().zip(&scales).zip(&bias) {
                *sum = sum.to_bits().cast_signed() as f32 * (scale * own_scale) + bias;
            }
        }
    })
}

pub fn mat_mul_integer([a, b]: [Centred; 2], run: &Run) -> Offer<Value> {
    Product::of_matrices(a, b, false, run)?.sums(run)
}

pub fn scaled_mat_mul_integer(
    [a, b]: [Centred; 2],
    transposes_b: bool,
    rescaling: &mut Rescaling,
    run: &Run,
) -> Offer<Value> {
    Product::of_matrices(a, b, transposes_b, run)?.scaled(rescaling, run)
}

pub fn conv_integer(operands: [Centred; 2], geometry: &Geometry, run: &Run) -> Offer<Value> {
    Product::of_images(operands, geometry, run)?.sums(run)
}

/// `bias` holds integers, and is added before the scale.
pub fn scaled_conv_integer(
    operands: [Centred; 2],
    bias: Option<&Value>,
    geometry: &Geometry,
    rescaling: &mut Rescaling,
    run: &Run,
) -> Offer<Value> {
    require(bias.is_none_or(|bias| bias.element() == Element::I32), "the bias is not i32")?;
    let bias = bias.map(|bias| Dense::of(bias, run)).transpose()?;
    Product { bias, ..Product::of_images(operands, geometry, run)? }.scaled(rescaling, run)
}
