//! Between floats and bytes. Results keep their operand's layout, so that channels stay last
//! between convolutions.

use core::ops::Range;

use bytemuck::Pod;
use onnx_model_kernels::{ByteImage, ByteType, Codes, Quantization};
use onnx_model_ops::{Combine, Granularity, Quantized, Quantizer, Requantize};

use super::convolution::Sliding;
use super::functions::kernel_activation;
use super::prelude::*;
use super::transfer::{ints, read};
use crate::storage::Host;

pub(super) fn byte_type(element: Element) -> Option<ByteType> {
    match element {
        Element::U8 => Some(ByteType::U8),
        Element::I8 => Some(ByteType::I8),
        _ => None,
    }
}

/// The lone zero point of bytes of the type `element`.
pub(super) fn zero_byte(zero_point: Option<&Value>, element: Element, run: &Run) -> Option<u8> {
    let Some(zero) = zero_point else { return Some(0) };
    (zero.count() == 1 && zero.element() == element).then(|| Some(ints(zero, run)?[0] as u8))?
}

/// A scale and a zero point that hold for a whole tensor of bytes.
fn per_tensor(
    scale: &Value,
    zero_point: &Option<Value>,
    element: Element,
    run: &Run,
) -> Option<Quantization> {
    let scale =
        Some(scale).filter(|scale| scale.count() == 1 && scale.element() == Element::F32)?;
    let Host::Floats(scale) = scale.host().cloned().or_else(|| read(scale, run))? else {
        return None;
    };
    let (zero_point, byte_type) =
        (zero_byte(zero_point.as_ref(), element, run)?, byte_type(element)?);
    Some(Quantization { scale: scale[0] as f32, zero_point, byte_type })
}

pub(super) fn meaning_of(x: &Quantized<Value>, run: &Run) -> Option<Quantization> {
    per_tensor(&x.scale, &x.zero_point, x.codes.element(), run)
}

pub(super) fn per_tensor_of(to: &Quantizer<Value>, run: &Run) -> Option<Quantization> {
    let is_plain = to.granularity.block_size == 0 && precision_of(to) == Element::F32;
    is_plain.then(|| per_tensor(&to.scale, &to.zero_point, element_by(to), run))?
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
    ) -> Option<Self> {
        (granularity.block_size == 0).then_some(())?;
        if let Some(only) = per_tensor(scale, zero_point, element, run) {
            return Some(Self { meanings: vec![only], length: view.count() });
        }
        let axis = wrapped(granularity.axis, view.shape.len())?;
        let (size, length) = (view.shape[axis], strides_in_order(view.shape, &view.order())[axis]);
        let fits = granularity != Granularity::PER_TENSOR
            && length >= Self::SHORTEST
            && scale.shape() == [size]
            && zero_point.iter().all(|zeros| zeros.shape() == [size] && zeros.element() == element);
        let (scales, byte_type) =
            (fits.then(|| View::floats(scale, run))??.row_major(run), byte_type(element)?);
        let zeros = zero_point.as_ref().map_or_else(|| Some(vec![0; size]), |x| ints(x, run))?;
        let meaning = |(&scale, zero)| Quantization { scale, zero_point: zero as u8, byte_type };
        Some(Self { meanings: scales.data().iter().zip(zeros).map(meaning).collect(), length })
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

pub fn quantize(x: &Value, to: &Quantizer<Value>, run: &Run) -> Option<Value> {
    let view = (x.host().is_none() && precision_of(to) == Element::F32)
        .then(|| View::floats(x, run))??;
    let runs = Runs::of(&view, to.granularity, (&to.scale, &to.zero_point), element_by(to), run)?;
    let (order, mut out) = (view.order(), Buffer::new(x.count(), run));
    let floats = view.dense_in(&order, run);
    runs.fill(out.as_mut(), run, |span, to, out, context| {
        kernels::quantize(&floats.data()[span], to, out, context)
    });
    run.note("quantize", None);
    out.into_value(x, element_by(to), x.shape(), &strides_in_order(x.shape(), &order))
}

pub fn dequantize(x: &Quantized<Value>, granularity: Granularity, run: &Run) -> Option<Value> {
    let Quantized { codes: x, scale, zero_point } = x;
    let view = (x.host().is_none() && byte_type(x.element()).is_some())
        .then(|| View::unaligned(x, run))??;
    let runs = Runs::of(&view, granularity, (scale, zero_point), x.element(), run)?;
    let (order, mut out) = (view.order(), Buffer::for_floats(x.shape(), run));
    let codes = view.dense_in(&order, run);
    runs.fill(out.as_mut(), run, |span, quantization, out, context| {
        kernels::dequantize(Codes { bytes: &codes.bytes()[span], quantization }, out, context);
    });
    run.note("dequantize", None);
    out.into_value(x, Element::F32, x.shape(), &strides_in_order(x.shape(), &order))
}

pub fn dynamic_quantize(x: &Value, run: &Run) -> Option<Vec<Value>> {
    let (input, mut out) = (View::floats(x, run)?.row_major(run), Buffer::new(x.count(), run));
    let found = kernels::dynamic_quantize(input.data(), out.as_mut(), run.kernels());
    let scalar = |element, host| Value::new(element, &[], x.device(), Storage::Host(host));
    let scale = scalar(Element::F32, Host::Floats(vec![found.scale.into()]));
    let zero_point = scalar(Element::U8, Host::Ints(vec![found.zero_point.into()]));
    run.note("dynamic_quantize", None);
    Some(vec![out.into_dense(x, Element::U8, x.shape())?, scale, zero_point])
}

pub fn requantize(
    Requantize { x, combine, activation, to }: &Requantize<Value>,
    run: &Run,
) -> Option<Value> {
    let (view, shape) = (View::of(&x.codes, run)?, x.codes.shape());
    let (order, quantization, other_bytes) = (view.order(), meaning_of(x, run)?, &mut None);
    let combine = match combine {
        Combine::None => None,
        Combine::Add { other } | Combine::Mul { other } => {
            let view = View::unaligned(&other.codes, run).filter(|view| view.shape == shape)?;
            let codes = Codes {
                quantization: meaning_of(other, run)?,
                bytes: other_bytes.insert(view.dense_in(&order, run)).bytes(),
            };
            let is_sum = matches!(combine, Combine::Add { .. });
            Some(if is_sum { kernels::Combine::Add(codes) } else { kernels::Combine::Mul(codes) })
        }
    };
    let (bytes, mut out) = (view.dense_in(&order, run), Buffer::new(view.count(), run));
    let codes = Codes { bytes: bytes.bytes(), quantization };
    let activation = kernel_activation(*activation)?;
    kernels::requantize(
        codes,
        combine,
        activation,
        per_tensor_of(to, run)?,
        out.as_mut(),
        run.kernels(),
    );
    run.note("requantize", None);
    out.into_value(&x.codes, element_by(to), shape, &strides_in_order(shape, &order))
}

/// Where the bytes keep their meaning, and a greater one stands for a greater number, they are
/// pooled as they are.
pub fn quantized_max_pool(
    x: &Quantized<Value>,
    geometry: &Geometry,
    to: &Quantizer<Value>,
    run: &Run,
) -> Option<Value> {
    meaning_of(x, run).filter(|&own| {
        Some(own) == per_tensor_of(to, run) && own.scale > 0.0 && (own.scale * 255.0).is_finite()
    })?;
    max_pool_bytes(&x.codes, geometry, run).inspect(|_| run.note("quantized_max_pool", None))
}

pub fn max_pool_bytes(x: &Value, geometry: &Geometry, run: &Run) -> Option<Value> {
    let byte_type = byte_type(x.element())?;
    let (input, shape) = (Sliding::of(View::of(x, run)?, &geometry.slides, run)?, &geometry.shape);
    let image =
        ByteImage { data: input.pixels.bytes(), shape: input.shape(), byte_type, zero_point: 0 };
    let mut out = Buffer::new(shape.iter().product(), run);
    kernels::max_pool_bytes(image, &input.geometry(), out.as_mut(), run.kernels());
    run.note("max_pool_bytes", None);
    out.into_value(x, x.element(), shape, &strides_in_order(shape, input.order))
}
