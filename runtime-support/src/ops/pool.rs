//! Pools. Burn's know neither uneven padding nor three axes, so these combine slices, one axis
//! after another.

use core::hint::select_unpredictable;

use crate::ops::prelude::*;

/// Combines the elements of each window. `filler` stands for those beyond the input.
pub(crate) fn pooled(
    mut x: Value,
    Geometry { slides, shape }: &Geometry,
    filler: &Value,
    combine: fn(Value, Value) -> Result<Value>,
) -> Result<Value> {
    if shape.contains(&0) {
        return x.empty(shape);
    }
    for (axis, slide) in (2..).zip(slides) {
        let after = ((slide.output - 1) * slide.stride + slide.reach())
            .saturating_sub(slide.pad_begin + slide.input);
        let padded = x.pad_axis(axis, slide.pad_begin, after, filler)?;
        let tap = |tap| padded.clone().slice_axis(axis, Stride::of_tap(slide, tap));
        x = (1..slide.kernel).try_fold(tap(0)?, |so_far, next| combine(so_far, tap(next)?))?;
    }
    Ok(x)
}

pub fn max_pool(MaxPool { x, window }: MaxPool<Value>) -> Result<Value> {
    let geometry = pool_geometry(&x, &window)?;
    if let Some(y) = fused::max_pool(&x, &geometry).or_else(|| fused::max_pool_bytes(&x, &geometry))
    {
        return Ok(y);
    }
    let lowest = x.identity_of(Fold::Max)?;
    pooled(x, &geometry, &lowest, Value::max)
}

/// An index counts through the whole input. `column_major` reverses the order of the spatial axes
/// in it.
pub fn max_pool_with_indices(call: MaxPoolWithIndices<Value>) -> Result<Vec<Value>> {
    let MaxPoolWithIndices { x, window, column_major } = call;
    let (slides, y) = (window.over(x.shape())?, max_pool(MaxPool { x: x.clone(), window })?);
    let (sizes, positions) = (&x.shape()[2..], &y.shape()[2..]);
    let [planes, plane, per_plane] =
        [&x.shape()[..2], sizes, positions].map(|sizes| sizes.iter().product::<usize>());
    if y.count() == 0 {
        return Ok(vec![
            y.clone(),
            x.new_tensor(Element::I64, y.shape(), Host::empty(Element::I64))?,
        ]);
    }
    let strides = strides_of(sizes);
    slides.iter().try_for_each(|slide| {
        checked_count(&[slide.output, slide.kernel.min(slide.input) + 4]).map(drop)
    })?;
    let along = |(slide, stride): (&Slide, &usize)| {
        let covered = |position| Vec::from_iter(slide.covered(position).map(|at| at * stride));
        Vec::from_iter((0..slide.output).map(covered))
    };
    let covered = Vec::from_iter(slides.iter().zip(&strides).map(along));
    let reversed = |offset: usize| {
        sizes
            .iter()
            .zip(&strides)
            .rfold(0, |outer, (size, stride)| outer * size + offset / stride % size)
    };
    let rows = x.clone().reshape(&[planes, plane])?;
    let indices = x.in_pieces(0, [planes, plane + per_plane], &|planes| {
        let elements = rows.part(0, planes.clone())?.floats()?;
        let mut indices = Vec::with_capacity(planes.len() * per_plane);
        let mut position = vec![0; covered.len()];
        let mut window = Vec::from_iter(covered.iter().map(|along| &along[0][..]));
        for (own, number) in planes.clone().enumerate() {
            for _ in 0..per_plane {
                let offset = winner(&elements[own * plane..], 0, &window);
                let offset =
                    offset.map(|offset| if column_major { reversed(offset) } else { offset });
                indices.push(offset.map_or(-1, |offset| (number * plane + offset) as i64));
                for (axis, along) in covered.iter().enumerate().rev() {
                    position[axis] =
                        Some(position[axis] + 1).filter(|&next| next < along.len()).unwrap_or(0);
                    window[axis] = &along[position[axis]];
                    if position[axis] > 0 {
                        break;
                    }
                }
            }
        }
        x.new_tensor(Element::I64, &[planes.len(), per_plane], indices)
    })?;
    Ok(vec![y.clone(), indices.reshape(y.shape())?])
}

/// The offset of the first of the greatest elements in a window, given by the offsets that it
/// covers along each axis.
fn winner(elements: &[f64], base: usize, window: &[&[usize]]) -> Option<usize> {
    let better = |best: usize, next: usize| {
        select_unpredictable(elements[next] > elements[best], next, best)
    };
    match window {
        [] => Some(base),
        [last] => last.iter().map(|offset| base + offset).reduce(better),
        [outer, inner @ ..] => {
            outer.iter().filter_map(|offset| winner(elements, base + offset, inner)).reduce(better)
        }
    }
}

pub fn average_pool(call: AveragePool<Value>) -> Result<Value> {
    let AveragePool { x, window, count_include_pad } = call;
    let (geometry, element) = (pool_geometry(&x, &window)?, x.element());
    if let Some(y) = fused::average_pool(&x, &geometry, count_include_pad) {
        return Ok(y);
    }
    let x = x.widened()?;
    let mut y = pooled(x.clone(), &geometry, &x.scalar(0.0)?, Value::add)?;
    for (axis, &slide) in (2..).zip(&geometry.slides) {
        let with_pads =
            Slide { input: slide.pad_begin + slide.input + slide.pad_end, pad_begin: 0, ..slide };
        let counted = if count_include_pad { with_pads } else { slide };
        let counts: Vec<_> = (0..slide.output)
            .map(|position| counted.covered(position).count().max(1) as f64)
            .collect();
        y = y.div(x.new_tensor(x.element(), &[slide.output], counts)?.along(axis, x.rank())?)?;
    }
    y.cast(element)
}

pub fn global_pool(GlobalPool { x, reduction }: GlobalPool<Value>) -> Result<Value> {
    let spatial: Vec<_> = (2..x.rank()).collect();
    reduce_axes(x, reduction, &spatial)
}

pub fn lp_pool(LpPool { x, window, p }: LpPool<Value>) -> Result<Value> {
    let geometry = pool_geometry(&x, &window)?;
    p_norm(x, p, |powers| pooled(powers.clone(), &geometry, &powers.scalar(0.0)?, Value::add))
}

pub fn global_lp_pool(GlobalLpPool { x, p }: GlobalLpPool<Value>) -> Result<Value> {
    p_norm(x, p, |powers| global_pool(GlobalPool { x: powers, reduction: Reduction::Sum }))
}

fn p_norm(x: Value, p: f64, sum: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    x.expect_float()?;
    let raised = |x: Value, exponent: f64| match exponent {
        1.0 => Ok(x),
        0.5 => sqrt(x),
        _ => pow(Pair { a: x.clone(), b: x.scalar(exponent)? }),
    };
    let element = x.element();
    raised(sum(raised(abs(x.widened()?)?, p)?)?, p.recip())?.cast(element)
}

/// An index counts through the whole result. Of equal indices, the last wins.
pub fn max_unpool(call: MaxUnpool<Value>) -> Result<Value> {
    let MaxUnpool { x, indices, output_shape, window } = call;
    ensure!(
        indices.shape() == x.shape(),
        "expected indices of shape {:?}, found {:?}",
        x.shape(),
        indices.shape()
    );
    let shape = match output_shape {
        Some(shape) => shape.sizes()?,
        None => {
            let slides = transposed_slides(&window, &window.kernel, x.shape(), &[], &[])?;
            image_shape(x.shape()[0], x.shape()[1], slides.iter().map(|slide| slide.input))?
        }
    };
    ensure!(
        shape.len() == x.rank(),
        "the output shape {shape:?} does not fit an input of shape {:?}",
        x.shape()
    );
    let (count, zero) = (x.count(), x.scalar(0.0)?);
    let mut sources = vec![count; checked_count(&shape)?];
    for (source, index) in indices.ints()?.into_iter().enumerate() {
        let place = usize::try_from(index).ok().and_then(|index| sources.get_mut(index));
        *place.ok_or_else(|| error!("index {index} is out of range for the shape {shape:?}"))? =
            source;
    }
    x.reshape(&[count])?.pad_axis(0, 0, 1, &zero)?.take(0, &sources)?.reshape(&shape)
}
