//! Convolutions and pools that slide along one or two axes. Their results are channels-last memory, seen in
//! ONNX's order.

use alloc::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use onnx_model_kernels::{
    ConvGeometry, ConvInput, ConvMethod, Image, PackedConv, Pads, Pooling, Strided,
};
use onnx_model_ops::{Activation, ConvLayer, Epilogue, Slide};

use super::conv_forms::packed_conv;
use super::epilogue::Target;
use super::functions::kernel_activation;
use super::packing::rounding_of;
use super::prelude::*;

/// An input with channels last, and how a window slides over it. One axis counts as an image of one
/// row.
pub(super) struct Sliding<'a> {
    pub pixels: Dense<'a>,
    pub order: &'static [usize],
    pub batch: usize,
    pub channels: usize,
    pub slides: [Slide; 2],
}

impl<'a> Sliding<'a> {
    fn new(x: &'a Value, slides: &[Slide], run: &Run) -> Offer<Self> {
        Self::of(View::floats(x, run)?, slides, run)
    }

    pub fn of(x: View<'a>, slides: &[Slide], run: &Run) -> Offer<Self> {
        let (order, slides) = as_image(slides)?;
        Ok(Self {
            pixels: x.dense_in(order, run)?,
            order,
            batch: x.count() / (x.shape[1] * slides[0].input * slides[1].input),
            channels: x.shape[1],
            slides,
        })
    }

    fn image(&self) -> Image<'_> {
        let [height, width] = self.slides.map(|slide| slide.input);
        Image {
            data: self.pixels.data(),
            batch: self.batch,
            height,
            width,
            channels: self.channels,
        }
    }

    pub fn shape(&self) -> [usize; 4] {
        [self.batch, self.slides[0].input, self.slides[1].input, self.channels]
    }

    pub fn geometry(&self) -> Pooling {
        geometry_of(self.slides)
    }
}

/// The order of the axes with channels last, and the slides down and across.
///
/// Video models often split a window into one over space and one over time. The frames are then a batch, or each
/// frame is one row.
fn as_image(slides: &[Slide]) -> Offer<(&'static [usize], [Slide; 2])> {
    const ONE_ROW: Slide =
        Slide { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad_begin: 0, pad_end: 0 };
    const VOLUME: &[usize] = &[0, 2, 3, 4, 1];
    let is_point =
        |slide: Slide| slide == Slide { input: slide.input, output: slide.input, ..ONE_ROW };
    match *slides {
        [time, down, across] if is_point(time) => Ok((VOLUME, [down, across])),
        [time, down, across] if is_point(down) && is_point(across) => {
            let pixels = down.input * across.input;
            Ok((VOLUME, [time, Slide { input: pixels, output: pixels, ..ONE_ROW }]))
        }
        [across] => Ok((&[0, 2, 1], [ONE_ROW, across])),
        [down, across] => Ok((&[0, 2, 3, 1], [down, across])),
        _ => Err(Declined("it slides along more than two axes")),
    }
}

fn geometry_of(slides: [Slide; 2]) -> Pooling {
    let each = |field: fn(Slide) -> usize| slides.map(field);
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

/// A convolution that is ready for an input of one shape.
struct Filters<'a> {
    weight: &'a Value,
    packed: Arc<PackedConv>,
    pads: Pads,
    order: &'static [usize],
}

impl<'a> Filters<'a> {
    fn new(weight: &'a Value, in_channels: usize, slides: &[Slide], run: &Run) -> Offer<Self> {
        require(weight.element() == Element::F32, "the weights are not f32")?;
        let (order, slides) = as_image(slides)?;
        let Pooling { window, pads, output_size } = geometry_of(slides);
        let geometry = ConvGeometry {
            in_channels,
            out_channels: weight.shape()[0],
            groups: in_channels / weight.shape()[1],
            window,
        };
        let rounding = rounding_of(weight, run);
        let method = ConvMethod::fastest(&geometry, output_size, rounding);
        let packed = packed_conv(weight, geometry, method, rounding, run)?;
        if packed.is_rounded() {
            run.note("rounded_weights", None);
        }
        Ok(Self { weight, packed, pads, order })
    }

    fn apply(
        &self,
        input: ConvInput,
        like: &Value,
        bias: Option<&Value>,
        shape: &[usize],
        epilogue: &mut Epilogue<Value>,
        run: &Run,
    ) -> Offer<Value> {
        let target = Target { like, shape, order: self.order };
        target.compute(bias, epilogue, run, |epilogue, out| self.run(input, epilogue, out, run))
    }

    fn run(&self, input: ConvInput, epilogue: &kernels::Epilogue, out: &mut [f32], run: &Run) {
        let direct = || {
            packed_conv(self.weight, *self.packed.geometry(), ConvMethod::DIRECT, None, run)
                .expect("it has been packed before")
        };
        kernels::conv(input, &self.packed, &direct, self.pads, epilogue, out, run.kernels());
    }
}

pub fn conv(
    x: &Value,
    weight: &Value,
    bias: Option<&Value>,
    geometry: &Geometry,
    epilogue: &mut Epilogue<Value>,
    run: &Run,
) -> Offer<Value> {
    let Geometry { slides, shape } = geometry;
    let view = View::floats(x, run)?;
    let filters = Filters::new(weight, view.shape[1], slides, run)?;
    if let Some(y) = conv_over_residual(x, &filters, bias, geometry, epilogue, run) {
        return Ok(y);
    }
    if let &[batch, channels, height, width] = view.shape
        && ConvInput::is_large([height, width, channels])
        && filters.packed.suits_bands()
        && !view.is_dense_in(filters.order)
    {
        let strides = Dims::from_iter(filters.order.iter().map(|&axis| view.strides[axis]));
        let pixels = Strided { data: view.data(), strides: &strides };
        let input = ConvInput::Strided([batch, height, width, channels], pixels);
        return filters.apply(input, x, bias, shape, epilogue, run);
    }
    let input = Sliding::of(view, slides, run)?;
    filters.apply(ConvInput::Image(input.image()), x, bias, shape, epilogue, run)
}

/// Writes a large batch over a residual that nothing else reads, a few images at a time. A block of
/// a residual network then holds one large tensor, and not two.
fn conv_over_residual(
    x: &Value,
    filters: &Filters,
    bias: Option<&Value>,
    Geometry { slides, shape }: &Geometry,
    epilogue: &mut Epilogue<Value>,
    run: &Run,
) -> Option<Value> {
    const PIECE: usize = 1 << 20;
    const LEAST_PIECES: usize = 4;
    let [residual] = &mut epilogue.addends[..] else { return None };
    let count = residual.count();
    let batch = shape[0];
    if count < LEAST_PIECES * PIECE || batch < LEAST_PIECES || residual.shape() != &shape[..] {
        return None;
    }
    let activation = kernel_activation(epilogue.activation).ok()?;
    let bias = optional_floats(bias, run).ok()?;
    View::floats(residual, run).ok().filter(|view| view.is_dense_in(filters.order))?;
    let outs = &mut floats_mut(residual)?[..count];
    let input = Sliding::new(x, slides, run).ok()?;
    let images = (PIECE * batch / count).max(1);
    let in_length = x.count() / batch;
    let out_length = count / batch;
    let mut copy = Buffer::for_floats(&[images, out_length], run).ok()?;
    let pieces = input.pixels.data()[..x.count()].chunks(images * in_length);
    for (data, out) in pieces.zip(outs.chunks_mut(images * out_length)) {
        let old = &mut copy.as_mut::<f32>()[..out.len()];
        kernels::copy_strided(
            size_of::<f32>(),
            &[out.len()],
            cast_slice(out),
            &[1],
            cast_slice_mut(old),
            &[1],
            run.kernels(),
        );
        let epilogue = kernels::Epilogue {
            bias: bias.as_ref().map(Dense::data),
            residual: Some(old),
            activation,
        };
        let images =
            Image { data, batch: data.len() / in_length * (input.batch / batch), ..input.image() };
        filters.run(ConvInput::Image(images), &epilogue, out, run);
    }
    run.note("conv_over_residual", None);
    epilogue.activation = Activation::None;
    epilogue.addends.pop()
}

/// A pointwise convolution and the one after it, with the geometry of each.
pub fn conv_pair(
    x: &Value,
    first: &ConvLayer<Value>,
    second: &mut ConvLayer<Value>,
    [between, last]: [&Geometry; 2],
    run: &Run,
) -> Offer<Value> {
    let [_, channels, height, width] =
        x.shape().try_into().ok().or_decline("the input is no image")?;
    let widened = between.shape[1];
    require(first.epilogue.addends.is_empty(), "the first layer has an addend")?;
    require(
        ConvInput::is_large([height, width, widened]),
        "the image between the layers fits the cache",
    )?;
    let view = View::floats(x, run)?;
    let points = Filters::new(&first.weight, channels, &between.slides, run)?;
    let filters = Filters::new(&second.weight, widened, &last.slides, run)?;
    let is_pointwise =
        points.packed.geometry().window == kernels::Window::POINT && points.pads == Pads::default();
    require(is_pointwise, "the first layer is not pointwise")?;
    require(
        points.packed.suits_bands() && filters.packed.suits_bands(),
        "a layer cannot work in bands of rows",
    )?;
    let activation = kernel_activation(first.epilogue.activation)?;
    let bias = optional_floats(first.bias.as_ref(), run)?;
    let pixels = Sliding::of(view, &between.slides, run)?;
    let epilogue =
        kernels::Epilogue { bias: bias.as_ref().map(Dense::data), residual: None, activation };
    let input = ConvInput::Pointwise(pixels.image(), &points.packed, epilogue);
    filters.apply(input, x, second.bias.as_ref(), &last.shape, &mut second.epilogue, run)
}

fn pool(
    x: &Value,
    Geometry { slides, shape }: &Geometry,
    run: &Run,
    kernel: impl FnOnce(Image, &Pooling, &mut [f32]),
) -> Offer<Value> {
    let input = Sliding::new(x, slides, run)?;
    let mut out = Buffer::for_floats(shape, run)?;
    kernel(input.image(), &input.geometry(), out.as_mut());
    Ok(out.into_ordered(x, Element::F32, shape, input.order))
}

pub fn max_pool(x: &Value, geometry: &Geometry, run: &Run) -> Offer<Value> {
    pool(x, geometry, run, |image, pooling, out| {
        kernels::max_pool(image, pooling, out, run.kernels());
    })
}

pub fn average_pool(x: &Value, geometry: &Geometry, count_pads: bool, run: &Run) -> Offer<Value> {
    pool(x, geometry, run, |image, pooling, out| {
        kernels::average_pool(image, pooling, count_pads, out, run.kernels());
    })
}
