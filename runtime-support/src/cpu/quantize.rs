//! Between floats and bytes. Results keep their operand's layout, so that channels stay last
//! between convolutions.

use core::ops::Range;

use bytemuck::Pod;
use onnx_model_kernels::{ByteImage, ByteType, Codes, Quantization};
use onnx_model_ops::{Combine, Granularity, Quantized, Quantizer, Requantize};

use super::convolution::Sliding;
use super::functions::kernel_activation;
use super::prelude::*;
use super::transfer::{floats, ints};
use crate::storage::Host;

const NOT_PER_TENSOR: &str = "a scale or a zero point is not one number of the usual type";

pub(super) fn byte_type(element: Element) -> Offer<ByteType> {
    match element {
        Element::U8 => Ok(ByteType::U8),
        Element::I8 => Ok(ByteType::I8),
        _ => Err(Declined("the codes are not of 8 bits")),
    }
}

/// The lone zero point of bytes of the type `element`.
pub(super) fn zero_byte(zero_point: Option<&Value>, element: Element, run: &Run) -> Offer<u8> {
    let Some(zero) = zero_point else { return Ok(0) };
    require(zero.count() == 1 && zero.element() == element, NOT_PER_TENSOR)?;
    Ok(ints(zero, run)?[0] as u8)
}

/// A scale and a zero point that hold for a whole tensor of bytes.
fn per_tensor(
    scale: &Value,
    zero_point: &Option<Value>,
    element: Element,
    run: &Run,
) -> Offer<Quantization> {
    require(scale.count() == 1 && scale.element() == Element::F32, NOT_PER_TENSOR)?;
    Ok(Quantization {
        scale: floats(scale, run)?[0] as f32,
        zero_point: zero_byte(zero_point.as_ref(), element, run)?,
        byte_type: byte_type(element)?,
    })
}

pub(super) fn meaning_of(x: &Quantized<Value>, run: &Run) -> Offer<Quantization> {
    per_tensor(&x.scale, &x.zero_point, x.codes.element(), run)
}

pub(super) fn per_tensor_of(to: &Quantizer<Value>, run: &Run) -> Offer<Quantization> {
    require(to.granularity.block_size == 0 && precision_of(to) == Element::F32, NOT_PER_TENSOR)?;
    per_tensor(&to.scale, &to.zero_point, element_by(to), run)
}

/// Scales and zero points for the runs of a tensor of bytes, in turns.
struct Runs {
    meanings: Vec<Quantization>,
    length: usize,
}

impl Runs {
    /// Shorter runs would not repay a call each.
    const SHORTEST: usize = 32;

    /// For elements that lie in the order of `view`.
    fn of(
        view: &View,
        granularity: Granularity,
        (scale, zero_point): (&Value, &Option<Value>),
        element: Element,
        run: &Run,
    ) -> Offer<Self> {
        require(granularity.block_size == 0, "the scales are by blocks")?;
        if let Ok(only) = per_tensor(scale, zero_point, element, run) {
            return Ok(Self { meanings: vec![only], length: view.count() });
        }
        let byte_type = byte_type(element)?;
        let axis = axis_of(granularity.axis, view.shape.len())?;
        let size = view.shape[axis];
        let length = strides_in_order(view.shape, &view.order())[axis];
        let fits = granularity != Granularity::PER_TENSOR
            && scale.shape() == [size]
            && zero_point.iter().all(|zeros| zeros.shape() == [size] && zeros.element() == element);
        require(fits, MISFIT)?;
        require(length >= Self::SHORTEST, "the scale changes every few elements")?;
        let scales = Dense::floats(scale, run)?;
        let zeros = zero_point.as_ref().map_or_else(|| Ok(vec![0; size]), |x| ints(x, run))?;
        let meaning = |(&scale, zero)| Quantization { scale, zero_point: zero as u8, byte_type };
        Ok(Self { meanings: scales.data().iter().zip(zeros).map(meaning).collect(), length })
    }

    /// `convert` gets a run's elements, their meaning and their results.
    fn fill<T: Pod>(
        &self,
        out: &mut [T],
        run: &Run,
        convert: impl Fn(Range<usize>, Quantization, &mut [T], &kernels::Context) + Sync,
    ) {
        fill_rows_by_kernels(out, self.length, self.length, run, &|runs, out, context| {
            for (run, out) in runs.zip(out.chunks_exact_mut(self.length)) {
                let first = run * self.length;
                convert(
                    first..first + self.length,
                    self.meanings[run % self.meanings.len()],
                    out,
                    context,
                );
            }
        });
    }
}

pub fn quantize(x: &Value, to: &Quantizer<Value>, run: &Run) -> Offer<Value> {
    require_off_host(x)?;
    require(precision_of(to) == Element::F32, "it divides in another type than f32")?;
    let view = View::floats(x, run)?;
    let runs = Runs::of(&view, to.granularity, (&to.scale, &to.zero_point), element_by(to), run)?;
    let order = view.order();
    let floats = view.dense_in(&order, run)?;
    let mut out = Buffer::new(x.count(), run)?;
    runs.fill(out.as_mut(), run, |span, to, out, context| {
        kernels::quantize(&floats.data()[span], to, out, context);
    });
    Ok(out.into_ordered(x, element_by(to), x.shape(), &order))
}

pub fn dequantize(x: &Quantized<Value>, granularity: Granularity, run: &Run) -> Offer<Value> {
    let Quantized { codes: x, scale, zero_point } = x;
    require_off_host(x)?;
    byte_type(x.element())?;
    let view = View::unaligned(x, run)?;
    let runs = Runs::of(&view, granularity, (scale, zero_point), x.element(), run)?;
    let order = view.order();
    let codes = view.dense_in(&order, run)?;
    let mut out = Buffer::for_floats(x.shape(), run)?;
    runs.fill(out.as_mut(), run, |span, quantization, out, context| {
        kernels::dequantize(Codes { bytes: &codes.bytes()[span], quantization }, out, context);
    });
    Ok(out.into_ordered(x, Element::F32, x.shape(), &order))
}

pub fn dynamic_quantize(x: &Value, run: &Run) -> Offer<Vec<Value>> {
    let input = Dense::floats(x, run)?;
    let mut out = Buffer::new(x.count(), run)?;
    let found = kernels::dynamic_quantize(input.data(), out.as_mut(), run.kernels());
    let scalar = |element, host| Value::new(element, &[], x.device(), Storage::Host(host));
    let scale = scalar(Element::F32, Host::Floats(vec![found.scale.into()]));
    let zero_point = scalar(Element::U8, Host::Ints(vec![found.zero_point.into()]));
    Ok(vec![out.into_dense(x, Element::U8, x.shape()), scale, zero_point])
}

pub fn requantize(
    Requantize { x, combine, activation, to }: &Requantize<Value>,
    run: &Run,
) -> Offer<Value> {
    let view = View::of(&x.codes, run)?;
    let order = view.order();
    let quantization = meaning_of(x, run)?;
    let target = per_tensor_of(to, run)?;
    let activation = kernel_activation(*activation)?;
    let other_bytes;
    let combine = match combine {
        Combine::None => None,
        Combine::Add { other } | Combine::Mul { other } => {
            require(other.codes.shape() == view.shape, "an operand is broadcast")?;
            other_bytes = View::unaligned(&other.codes, run)?.dense_in(&order, run)?;
            let codes = Codes { quantization: meaning_of(other, run)?, bytes: other_bytes.bytes() };
            let is_sum = matches!(combine, Combine::Add { .. });
            Some(if is_sum { kernels::Combine::Add(codes) } else { kernels::Combine::Mul(codes) })
        }
    };
    let bytes = view.dense_in(&order, run)?;
    let codes = Codes { bytes: bytes.bytes(), quantization };
    let mut out = Buffer::new(view.count(), run)?;
    kernels::requantize(codes, combine, activation, target, out.as_mut(), run.kernels());
    Ok(out.into_ordered(&x.codes, element_by(to), view.shape, &order))
}

/// Where the bytes keep their meaning, and a greater one stands for a greater number, they are
/// pooled as they are.
pub fn quantized_max_pool(
    x: &Quantized<Value>,
    geometry: &Geometry,
    to: &Quantizer<Value>,
    run: &Run,
) -> Offer<Value> {
    let own = meaning_of(x, run)?;
    require(own == per_tensor_of(to, run)?, "the result has another scale or zero point")?;
    require(
        own.scale > 0.0 && (own.scale * 255.0).is_finite(),
        "the scale is not positive and finite",
    )?;
    max_pool_bytes(&x.codes, geometry, run)
}

pub fn max_pool_bytes(x: &Value, Geometry { slides, shape }: &Geometry, run: &Run) -> Offer<Value> {
    let byte_type = byte_type(x.element())?;
    let input = Sliding::of(View::of(x, run)?, slides, run)?;
    let image =
        ByteImage { data: input.pixels.bytes(), shape: input.shape(), byte_type, zero_point: 0 };
    let mut out = Buffer::new(shape.iter().product(), run)?;
    kernels::max_pool_bytes(image, &input.geometry(), out.as_mut(), run.kernels());
    Ok(out.into_ordered(x, x.element(), shape, input.order))
}
