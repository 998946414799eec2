//! Convolutions and pools, over any number of spatial axes. A guard leaves out the taps on the padding.

use super::activation::{finish, plus};
use super::prelude::*;

fn taps_of(slides: &[Slide]) -> Vec<Axis> {
    slides.iter().map(|slide| Axis::new(slide.kernel)).collect()
}

/// Where the taps of the window at a position lie in the input.
fn under_window(slides: &[Slide], position: &[Index], taps: &[Axis]) -> Vec<Index> {
    let along = |(slide, (position, &tap)): (&Slide, (&Index, &Axis))| {
        position.clone() * slide.stride as i64 + Index::from(tap) * slide.dilation as i64
            - slide.pad_begin
    };
    zip(slides, zip(position, taps)).map(along).collect()
}

/// `filters` has the shape `[groups, filters, channels, taps…]`. `sources` gives the pixel that some taps read for a
/// result at some position.
fn grouped_sums(
    plan: &mut Lowering,
    x: &Tensor,
    filters: &Tensor,
    size: &[usize],
    sources: impl FnOnce(&[Index], &[Axis]) -> Vec<Index>,
) -> Result<Tensor> {
    filters.expect(x.element())?;
    let x = plan.reusable(x)?;
    let filters = plan.reusable(filters)?;
    let shape = filters.shape();
    let [batch, groups, per_group] = [x.shape()[0], shape[0], shape[1]];
    let y = Tensor::new(&joined(&[&[batch, groups, per_group], size]), |at| {
        let taps = new_axes(&shape[3..]);
        let channel = Axis::new(shape[2]);
        let plane = [at[0].clone(), at[1].clone() * channel.size as i64 + channel];
        let (pixel, guards) = x.at_guarded(&[&plane[..], &sources(&at[3..], &taps)].concat());
        let weight = filters.at(&[&at[1..3], &[channel.into()], &indices(&taps)].concat());
        (pixel * weight).summed(&[&taps[..], &[channel]].concat(), guards)
    })?;
    plan.reshaped(&y, &joined(&[&[batch, groups * per_group], size]))
}

fn in_groups(plan: &mut Lowering, weight: &Tensor, groups: usize) -> Result<Tensor> {
    plan.reshaped(weight, &joined(&[&[groups, weight.shape()[0] / groups], &weight.shape()[1..]]))
}

pub fn convolved(
    plan: &mut Lowering,
    x: &Tensor,
    weight: &Tensor,
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let slides = conv_slides(window, &x.shape(), &weight.shape(), groups)?;
    let filters = in_groups(plan, weight, groups)?;
    let size = Dims::from_iter(slides.iter().map(|slide| slide.output));
    grouped_sums(plan, x, &filters, &size, |position, taps| under_window(&slides, position, taps))
}

pub fn with_bias(plan: &mut Lowering, y: &Tensor, bias: Option<Id>) -> Result<Tensor> {
    let bias = plan.optional(bias)?.map(|bias| bias.along(1, y.rank())).transpose()?;
    plus(plan, y, bias)
}

pub fn conv(plan: &mut Lowering, Conv { x, layer }: &Conv<Id>) -> Result<Tensor> {
    let [x, weight] = plan.all([*x, layer.weight])?;
    let y = convolved(plan, &x, &weight, &layer.window, layer.groups)?;
    let y = with_bias(plan, &y, layer.bias)?;
    finish(plan, y, &layer.epilogue)
}

/// For each axis, a table says which input a tap reads for a result. It is the size of the axis where there is none.
pub fn conv_transpose(plan: &mut Lowering, call: &ConvTranspose<Id>) -> Result<Tensor> {
    let ConvTranspose { x, weight, bias, window, groups, output_padding, output_shape } = call;
    let [x, weight] = plan.all([*x, *weight])?;
    let [image, shape] = [&x, &weight].map(Tensor::shape);
    let slides = transposed_slides(
        window,
        kernel_of(window, &image, &shape)?,
        &image,
        output_padding,
        output_shape,
    )?;
    ensure!(
        *groups > 0 && shape[0] == image[1] && shape[0].is_multiple_of(*groups),
        "weights of shape {shape:?} in {groups} groups do not fit an input of shape {image:?}"
    );
    let mut filters = in_groups(plan, &weight, *groups)?;
    filters.axes.swap(1, 2);
    let mut tables = Vec::new();
    for slide in &slides {
        let room = Tensor::filled(Element::U32, &[slide.input, slide.kernel], 0.0)?;
        let source = |entry: usize| {
            let distance = (entry / slide.kernel + slide.pad_begin)
                .checked_sub(entry % slide.kernel * slide.dilation);
            let whole = distance.filter(|distance| distance.is_multiple_of(slide.stride));
            whole.map_or(slide.output, |distance| (distance / slide.stride).min(slide.output))
        };
        tables.push((
            plan.positions(&room.shape(), &Vec::from_iter((0..room.count()).map(source)))?,
            slide.output,
        ));
    }
    let size = Dims::from_iter(slides.iter().map(|slide| slide.input));
    let y = grouped_sums(plan, &x, &filters, &size, |position, taps| {
        let source = |((table, size), (position, &tap)): (&(Tensor, usize), (&Index, &Axis))| {
            Index::lookup(table.at(&[position.clone(), tap.into()]), *size)
        };
        zip(&tables, zip(position, taps)).map(source).collect()
    })?;
    with_bias(plan, &y, *bias)
}

fn pooled(
    plan: &mut Lowering,
    x: &Tensor,
    slides: &[Slide],
    join: fn(Formula, &[Axis], Vec<Guard>) -> Formula,
) -> Result<Tensor> {
    let overlaps = slides.iter().any(|slide| slide.stride < slide.reach() && slide.output > 1);
    let x = if overlaps { plan.reusable(x)? } else { plan.without_fold(x)? };
    let size = Dims::from_iter(slides.iter().map(|slide| slide.output));
    Tensor::new(&joined(&[&x.shape()[..2], &size]), |at| {
        let taps = taps_of(slides);
        let (pixel, guards) =
            x.at_guarded(&[&at[..2], &under_window(slides, &at[2..], &taps)].concat());
        join(pixel, &taps, guards)
    })
}

pub fn max_pool(plan: &mut Lowering, MaxPool { x, window }: &MaxPool<Id>) -> Result<Tensor> {
    let x = plan.get(*x)?;
    pooled(plan, &x, &window.over(&x.shape())?, |pixel, taps, guards| {
        pixel.folded(Binary::Max, taps, guards)
    })
}

pub fn average_pool(
    plan: &mut Lowering,
    AveragePool { x, window, divisor }: &AveragePool<Id>,
) -> Result<Tensor> {
    let x = plan.get_floats(*x)?;
    let slides = window.over(&x.shape())?;
    let sums = pooled(plan, &x, &slides, Formula::summed)?;
    let mut counts = Vec::new();
    for &slide in &slides {
        counts.push(
            plan.floats(&[slide.output], pool_divisors(slide, *divisor).map(|count| count as f32))?,
        );
    }
    Tensor::new(&sums.shape(), |at| {
        let count = |(counts, position): (&Tensor, &[Index])| counts.at(position);
        sums.at(at)
            / zip(&counts, at[2..].chunks(1))
                .map(count)
                .fold(Formula::from(1.0), |all, count| count * all)
    })
}
