//! Between floats and bytes. Results keep their operand's layout, so that channels stay last
//! between convolutions.

use onnx_model_kernels::{self as kernels, ByteImage, ByteType, Codes, Quantization};

use super::buffer::Buffer;
use super::convolution::Sliding;
use super::elementwise::kernel_activation;
use super::view::{View, strides_in_order};
use crate::ops::{Activation, Combine, Quantized, Quantizer, Slide, slid_shape};
use crate::prelude::*;

pub(super) fn byte_type(element: Element) -> Option<ByteType> {
    match element {
        Element::U8 => Some(ByteType::U8),
        Element::I8 => Some(ByteType::I8),
        _ => None,
    }
}

/// The lone zero point of bytes of the type `element`.
pub(super) fn zero_byte(zero_point: Option<&Value>, element: Element) -> Option<u8> {
    zero_point.map_or(Some(0), |zero| {
        zero.int().ok().filter(|_| zero.element() == element).map(|zero| zero as u8)
    })
}

/// A scale and a zero point that hold for a whole tensor of bytes.
fn per_tensor(scale: &Value, zero_point: Option<&Value>, element: Element) -> Option<Quantization> {
    let scale = (scale.count() == 1 && scale.element() == Element::F32)
        .then(|| scale.float().ok())?? as f32;
    Some(Quantization {
        scale,
        zero_point: zero_byte(zero_point, element)?,
        byte_type: byte_type(element)?,
    })
}

impl Quantized {
    fn per_tensor(&self) -> Option<Quantization> {
        per_tensor(&self.scale, self.zero_point.as_ref(), self.codes.element())
    }
}

impl Quantizer {
    pub(super) fn per_tensor(&self) -> Option<Quantization> {
        let is_plain = self.options.granularity.block_size == 0 && self.precision() == Element::F32;
        is_plain.then(|| per_tensor(&self.scale, self.zero_point.as_ref(), self.element()))?
    }
}

pub fn quantize(x: &Value, quantizer: &Quantizer) -> Option<Value> {
    let (view, to) = (x.host().is_none().then(|| View::floats(x))??, quantizer.per_tensor()?);
    let (order, mut out) = (view.order(), Buffer::new(x.count()));
    kernels::quantize(view.dense_in(&order).data(), to, out.as_mut());
    out.into_value(x, quantizer.element(), x.shape(), &strides_in_order(x.shape(), &order))
}

pub fn dequantize(x: &Value, scale: &Value, zero_point: Option<&Value>) -> Option<Value> {
    let view =
        (x.host().is_none() && byte_type(x.element()).is_some()).then(|| View::unaligned(x))??;
    let quantization = per_tensor(scale, zero_point, x.element())?;
    let (order, mut out) = (view.order(), Buffer::for_floats(x.shape()));
    kernels::dequantize(Codes { bytes: view.dense_in(&order).bytes(), quantization }, out.as_mut());
    out.into_value(x, Element::F32, x.shape(), &strides_in_order(x.shape(), &order))
}

pub fn dynamic_quantize(x: &Value) -> Option<Vec<Value>> {
    let (input, mut out) = (View::floats(x)?.row_major(), Buffer::new(x.count()));
    let found = kernels::dynamic_quantize(input.data(), out.as_mut());
    let scale = x.scalar(found.scale.into()).ok()?;
    let zero_point = x.beside(Element::U8, &[], vec![i64::from(found.zero_point)]).ok()?;
    Some(vec![out.into_dense(x, Element::U8, x.shape())?, scale, zero_point])
}

pub fn requantize(
    x: &Quantized,
    combine: &Combine,
    activation: Activation,
    to: &Quantizer,
) -> Option<Value> {
    let (view, shape) = (View::of(&x.codes)?, x.codes.shape());
    let (order, quantization, other_bytes) = (view.order(), x.per_tensor()?, &mut None);
    let combine = match combine {
        Combine::None => None,
        Combine::Add { other } | Combine::Mul { other } => {
            let view = View::unaligned(&other.codes).filter(|view| view.shape == shape)?;
            let codes = Codes {
                quantization: other.per_tensor()?,
                bytes: other_bytes.insert(view.dense_in(&order)).bytes(),
            };
            let is_sum = matches!(combine, Combine::Add { .. });
            Some(if is_sum { kernels::Combine::Add(codes) } else { kernels::Combine::Mul(codes) })
        }
    };
    let (bytes, mut out) = (view.dense_in(&order), Buffer::new(view.count()));
    let codes = Codes { bytes: bytes.bytes(), quantization };
    kernels::requantize(
        codes,
        combine,
        kernel_activation(activation)?,
        to.per_tensor()?,
        out.as_mut(),
    );
    out.into_value(&x.codes, to.element(), shape, &strides_in_order(shape, &order))
}

/// Where the bytes keep their meaning, and a greater one stands for a greater number, they are
/// pooled as they are.
pub fn quantized_max_pool(x: &Quantized, slides: &[Slide], to: &Quantizer) -> Option<Value> {
    let Quantization { zero_point, byte_type, .. } = x.per_tensor().filter(|&own| {
        Some(own) == to.per_tensor() && own.scale > 0.0 && (own.scale * 255.0).is_finite()
    })?;
    let input = Sliding::of(View::of(&x.codes)?, slides)?;
    let shape = slid_shape(input.batch, input.channels, slides).ok()?;
    let image =
        ByteImage { data: input.pixels.bytes(), shape: input.shape(), byte_type, zero_point };
    let mut out = Buffer::new(shape.iter().product());
    kernels::max_pool_bytes(image, &input.geometry(), out.as_mut());
    out.into_value(&x.codes, to.element(), &shape, &strides_in_order(&shape, input.order))
}
