//! Pools. Burn's know neither uneven padding nor three axes, so these combine slices, one axis
//! after another.

use core::hint::select_unpredictable;

use crate::ops::prelude::*;

/// Combines the elements of each window. `filler` stands for those beyond the input.
pub(crate) fn pooled(
    mut x: Value,
    Geometry { slides, shape }: &Geometry,
    filler: &Value,
    combine: fn(Value, Value, &Run) -> Result<Value>,
    run: &Run,
) -> Result<Value> {
    if shape.contains(&0) {
        return x.empty(shape, run);
    }
    for (axis, slide) in (2..).zip(slides) {
        // Later taps meet no input, even in the first window.
        let taps = (slide.pad_begin + slide.input).div_ceil(slide.dilation).clamp(1, slide.kernel);
        let slide = &Slide { kernel: taps, ..*slide };
        let after = ((slide.output - 1) * slide.stride + slide.reach())
            .saturating_sub(slide.pad_begin + slide.input);
        let padded = x.pad_axis(axis, slide.pad_begin, after, filler, run)?;
        let tap = |tap| padded.clone().slice_axis(axis, Stride::of_tap(slide, tap), run);
        x = (1..slide.kernel).try_fold(tap(0)?, |so_far, next| combine(so_far, tap(next)?, run))?;
    }
    Ok(x)
}

pub fn max_pool(MaxPool { x, window }: MaxPool<Value>, run: &Run) -> Result<Value> {
    let geometry = pool_geometry(&x, &window)?;
    if let Some(y) = offer!(fused::max_pool(&x, &geometry), run)
        .or_else(|| offer!(fused::max_pool_bytes(&x, &geometry), run))
    {
        return Ok(y);
    }
    let lowest = x.identity_of(Fold::Max, run)?;
    pooled(x, &geometry, &lowest, Value::max, run)
}

/// An index counts through the whole input. `column_major` reverses the order of the spatial axes
/// in it.
pub fn max_pool_with_indices(call: MaxPoolWithIndices<Value>, run: &Run) -> Result<Vec<Value>> {
    let MaxPoolWithIndices { x, window, column_major } = call;
    let (slides, y) = (window.over(x.shape())?, max_pool(MaxPool { x: x.clone(), window }, run)?);
    let (sizes, positions) = (&x.shape()[2..], &y.shape()[2..]);
    let [planes, plane, per_plane] =
        [&x.shape()[..2], sizes, positions].map(|sizes| sizes.iter().product::<usize>());
    if y.count() == 0 {
        return Ok(vec![
            y.clone(),
            x.new_tensor(Element::I64, y.shape(), Host::empty(Element::I64), run)?,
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
    let (across, outer) = covered.split_last().ok_or_else(|| error!("expected spatial axes"))?;
    let (rows, lines) = (x.clone().reshape(&[planes, plane], run)?, per_plane / across.len());
    let indices = x.in_pieces(0, [planes, plane + per_plane], run, &|planes| {
        let elements = rows.part(0, planes.clone(), run)?.floats(run)?;
        let mut indices = vec![0; planes.len() * per_plane];
        fused::fill_rows(&mut indices, across.len(), 16 * across.len(), run, &|numbers, out| {
            for (number, out) in numbers.zip(out.chunks_exact_mut(across.len())) {
                let (own, starts) = (number / lines, line_starts(outer, number % lines));
                for (out, columns) in out.iter_mut().zip(across) {
                    let offset = winner(&elements[own * plane..], &starts, columns);
                    let offset = offset.map(|it| if column_major { reversed(it) } else { it });
                    *out = offset.map_or(-1, |it| ((planes.start + own) * plane + it) as i64);
                }
            }
        });
        x.new_tensor(Element::I64, &[planes.len(), per_plane], indices, run)
    })?;
    Ok(vec![y.clone(), indices.reshape(y.shape(), run)?])
}

/// Where the lines start that the windows of one line of results cover. `outer` has the offsets
/// that each position covers, for all axes but the last.
fn line_starts(outer: &[Vec<Vec<usize>>], line: usize) -> Vec<usize> {
    let Some((along, outer)) = outer.split_last() else { return vec![0] };
    let own = |start: usize| along[line % along.len()].iter().map(move |offset| start + offset);
    line_starts(outer, line / along.len()).into_iter().flat_map(own).collect()
}

/// The offset of the first of the greatest elements in a window.
fn winner(elements: &[f64], starts: &[usize], columns: &[usize]) -> Option<usize> {
    let mut best = starts.first()? + columns.first()?;
    let mut greatest = elements[best];
    for start in starts {
        for offset in columns.iter().map(|column| start + column) {
            let next = elements[offset];
            best = select_unpredictable(next > greatest, offset, best);
            greatest = if next > greatest { next } else { greatest };
        }
    }
    Some(best)
}

pub fn average_pool(call: AveragePool<Value>, run: &Run) -> Result<Value> {
    let AveragePool { x, window, divisor } = call;
    let element = x.element();
    let mut geometry = pool_geometry(&x, &window)?;
    if divisor == PoolDivisor::Window {
        geometry.slides.iter_mut().for_each(|slide| *slide = slide.with_overhang_as_padding());
    }
    let count_include_pad = divisor != PoolDivisor::Input;
    if let Some(y) = offer!(fused::average_pool(&x, &geometry, count_include_pad), run) {
        return Ok(y);
    }
    let x = x.widened(run)?;
    let mut y = pooled(x.clone(), &geometry, &x.scalar(0.0, run)?, Value::add, run)?;
    for (axis, &slide) in (2..).zip(&geometry.slides) {
        let counts = Vec::from_iter(pool_divisors(slide, divisor).map(|count| count as f64));
        y = y.div(
            x.new_tensor(x.element(), &[slide.output], counts, run)?.along(axis, x.rank(), run)?,
            run,
        )?;
    }
    y.cast(element, run)
}

pub fn global_pool(GlobalPool { x, reduction }: GlobalPool<Value>, run: &Run) -> Result<Value> {
    let spatial: Vec<_> = (2..x.rank()).collect();
    reduce_axes(x, reduction, &spatial, run)
}

pub fn lp_pool(LpPool { x, window, p }: LpPool<Value>, run: &Run) -> Result<Value> {
    let geometry = pool_geometry(&x, &window)?;
    p_norm(x, p, run, |powers| {
        pooled(powers.clone(), &geometry, &powers.scalar(0.0, run)?, Value::add, run)
    })
}

pub fn global_lp_pool(GlobalLpPool { x, p }: GlobalLpPool<Value>, run: &Run) -> Result<Value> {
    p_norm(x, p, run, |powers| {
        global_pool(GlobalPool { x: powers, reduction: Reduction::Sum }, run)
    })
}

fn p_norm(x: Value, p: f64, run: &Run, sum: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    x.expect_float()?;
    let raised = |x: Value, exponent: f64| match exponent {
        1.0 => Ok(x),
        0.5 => sqrt(x, run),
        _ => pow(Pair { a: x.clone(), b: x.scalar(exponent, run)? }, run),
    };
    let element = x.element();
    raised(sum(raised(abs(x.widened(run)?, run)?, p)?)?, p.recip())?.cast(element, run)
}

/// An index counts through the whole result. Of equal indices, the last wins.
pub fn max_unpool(call: MaxUnpool<Value>, run: &Run) -> Result<Value> {
    let MaxUnpool { x, indices, output_shape, window } = call;
    ensure!(
        indices.shape() == x.shape(),
        "expected indices of shape {:?}, found {:?}",
        x.shape(),
        indices.shape()
    );
    let shape = match output_shape {
        Some(shape) => shape.sizes(run)?.into(),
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
    let count = checked_count(&shape)?;
    let place = |index: i64| {
        let place = usize::try_from(index).ok().filter(|&place| place < count);
        place.ok_or_else(|| error!("index {index} is out of range for the shape {shape:?}"))
    };
    among_zeros(
        x,
        &indices.ints(run)?.into_iter().map(place).collect::<Result<Vec<_>>>()?,
        &shape,
        run,
    )
}
