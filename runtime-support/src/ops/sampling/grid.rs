//! Sampling at the points of a grid. Gradients reach both the image and the points.

use crate::ops::prelude::*;

/// One pixel for each point, and its share in the result where that is not the whole.
struct Tap {
    index: Value,
    weight: Option<Value>,
}

/// The grid's coordinates run from -1 to 1, and name the last axis first.
pub fn grid_sample(GridSample { x, grid, sampler }: GridSample<Value>) -> Result<Value> {
    let (element, axes) = (x.element(), x.rank().saturating_sub(2));
    let fits = axes > 0
        && grid.rank() == x.rank()
        && grid.shape()[0] == x.shape()[0]
        && grid.shape()[axes + 1] == axes;
    ensure!(
        fits,
        "a grid of shape {:?} does not fit an input of shape {:?}",
        grid.shape(),
        x.shape()
    );
    grid.expect_float()?;
    let (batch, channels, outputs) = (x.shape()[0], x.shape()[1], grid.shape()[1..=axes].to_vec());
    let shape = image_shape(batch, channels, outputs.iter().copied())?;
    if shape.contains(&0) {
        return x.empty(&shape);
    }
    ensure!(x.count() > 0, "cannot sample the empty shape {:?}", x.shape());

    let outgrows_f32 =
        sampler.mode != GridMode::Nearest && element.bits() >= 32 && element != Element::F32;
    let working = if outgrows_f32 { Element::F64 } else { grid.element().widened() };
    let (sizes, points) = (x.shape()[2..].to_vec(), outputs.iter().product());
    let pixels =
        Pixels::new(sampler, if sampler.mode == GridMode::Nearest { x } else { x.cast(working)? })?;
    let grid = grid.reshape(&[batch, points, axes])?;
    let samples = grid.in_pieces(1, [points, pixels.cost()], &|points| {
        let part = grid.part(1, points.clone())?.cast(working)?;
        let coordinate = |(axis, &size): (usize, &usize)| {
            let from_edge = part
                .clone()
                .narrow(2, axes - 1 - axis, 1)?
                .reshape(&[batch, points.len()])?
                .add(1.0)?;
            match sampler.align_corners {
                true => from_edge.mul((size as f64 - 1.0) / 2.0),
                false => from_edge.mul(size as f64 / 2.0)?.sub(0.5),
            }
        };
        pixels
            .sample(sizes.iter().enumerate().map(coordinate).collect::<Result<_>>()?)?
            .cast(element)
    })?;
    with_channels_second(samples.reshape(&[&[batch], &outputs[..], &[channels]].concat())?)
}

/// Images that are ready to be sampled.
pub(crate) struct Pixels {
    sampler: GridSampler,
    /// That of the images.
    shape: Vec<usize>,
    /// A row of channels for each pixel.
    rows: Value,
    /// The rows between images, and between neighbours along each spatial axis.
    steps: Vec<usize>,
}

impl Pixels {
    /// For an `x` that has elements.
    pub fn new(sampler: GridSampler, x: Value) -> Result<Self> {
        let (shape, axes) = (x.shape().to_vec(), x.rank() - 2);
        let mut pixels = channels_to_back(x)?;
        if sampler.padding == GridPadding::Zeros {
            // With a frame of zeros, a point outside reads the border like any other.
            let (pads, axes) = (pixels.vector(vec![1; 2 * axes])?, pixels.vector(1..=axes)?);
            let mode = PadMode::Constant;
            pixels = pad(Pad { x: pixels, pads, value: None, axes: Some(axes), mode })?;
        }
        let steps = strides_of(&pixels.shape()[..=axes]);
        let rows = pixels.reshape(&[shape[0] * steps[0], shape[1]])?;
        Ok(Self { sampler, rows, shape, steps })
    }

    /// About the elements that sampling holds for one point in every image.
    pub fn cost(&self) -> usize {
        let taps: usize = match self.sampler.mode {
            GridMode::Nearest => 1,
            GridMode::Linear => 2,
            GridMode::Cubic => 4,
        };
        self.shape[0].saturating_mul(
            taps.saturating_pow(self.shape.len() as u32 - 2).saturating_add(self.shape[1]),
        )
    }

    /// Takes a coordinate in pixels, of shape `[batch, points]`, for each spatial axis. Gives
    /// `[batch, points, channels]`.
    pub fn sample(&self, coordinates: Vec<Value>) -> Result<Value> {
        let (Self { sampler, shape, rows, steps }, [batch, points]) =
            (self, coordinates[0].dims()?);
        let first = rows.vector((0..batch).map(|image| image * steps[0]))?.along(0, 2)?;
        let mut taps = vec![Tap { index: first, weight: None }];
        for (axis, coordinate) in coordinates.into_iter().enumerate() {
            let inner = taps_along(sampler, coordinate, shape[axis + 2], steps[axis + 1])?;
            taps = taps
                .iter()
                .flat_map(|outer| inner.iter().map(|tap| outer.join(tap)))
                .collect::<Result<_>>()?;
        }
        let terms = taps.iter().map(|tap| Some([&tap.index, tap.weight.as_ref()?]));
        if let Some(terms) = terms.collect::<Option<Vec<_>>>()
            && let Some(sums) = fused::weighted_rows(rows, &terms)
        {
            return sums.reshape(&[batch, points, shape[1]]);
        }
        let term = |Tap { index, weight }: &Tap| {
            let picked = rows
                .clone()
                .select_in_range(0, index.clone())?
                .reshape(&[batch, points, shape[1]])?;
            let Some(weight) = weight else { return Ok(picked) };
            picked.mul(weight.clone().reshape(&[batch, points, 1])?)
        };
        taps[1..].iter().try_fold(term(&taps[0])?, |sum, tap| sum.add(term(tap)?))
    }
}

/// The taps along one axis, whose pixels lie `step` rows apart.
fn taps_along(
    sampler: &GridSampler,
    mut coordinate: Value,
    size: usize,
    step: usize,
) -> Result<Vec<Tap>> {
    let tap = |index: Value, weight| {
        Ok(Tap { index: inside(sampler, index, size)?.mul(step as f64)?, weight })
    };
    if sampler.mode == GridMode::Nearest {
        return Ok(vec![tap(round(coordinate)?, None)?]);
    }
    if sampler.padding != GridPadding::Reflection {
        // Nothing changes further out, and infinity has no fraction.
        coordinate = coordinate.max(-2.0)?.min(size as f64 + 1.0)?;
    }
    let below = floor(coordinate.clone().detach()?)?;
    let past = coordinate.sub(&below)?;
    let short = past.scalar(1.0)?.sub(&past)?;
    let weights = match sampler.mode {
        GridMode::Cubic => {
            let ([before, low], [after, high]) =
                (cubic_weights(&past, &short)?, cubic_weights(&short, &past)?);
            vec![(-1.0, before), (0.0, low), (1.0, high), (2.0, after)]
        }
        _ => vec![(0.0, short), (1.0, past)],
    };
    weights
        .into_iter()
        .map(|(distance, weight)| tap(below.clone().add(distance)?, Some(weight)))
        .collect()
}

/// The pixel that padding puts at a whole coordinate, as an integer.
fn inside(sampler: &GridSampler, index: Value, size: usize) -> Result<Value> {
    let (index, last) = (index.detach()?, size as f64 - 1.0);
    let (index, last) = match sampler.padding {
        GridPadding::Zeros => (index.add(1.0)?, last + 2.0),
        GridPadding::Border => (index, last),
        GridPadding::Reflection => {
            let mirror = if sampler.align_corners { 2.0 * last } else { 2.0 * last + 1.0 };
            let period = if sampler.align_corners { mirror.max(1.0) } else { mirror + 1.0 };
            let turns = floor(index.clone().div(period)?)?;
            let index = index.sub(turns.mul(period)?)?;
            (index.scalar(mirror)?.sub(&index)?.min(index)?, last)
        }
    };
    // NaN too must become a valid index.
    let index = index.clone().greater(0.0)?.choose(&index, index.scalar(0.0)?)?;
    index.clone().greater(last)?.choose(last, index)?.cast(Element::I64)
}

impl Tap {
    fn join(&self, other: &Self) -> Result<Self> {
        let weight = match (&self.weight, &other.weight) {
            (Some(own), Some(other)) => Some(own.clone().mul(other)?),
            (_, weight) => weight.clone(),
        };
        Ok(Self { index: self.index.clone().add(&other.index)?, weight })
    }
}

/// Keys' weights for the farther and the nearer pixel on one side. The nearer is `distance` away,
/// or `1 - rest`.
fn cubic_weights(distance: &Value, rest: &Value) -> Result<[Value; 2]> {
    const A: f64 = -0.75;
    let farther = distance.clone().mul(A)?.mul(rest)?.mul(rest)?;
    let nearer =
        distance.clone().mul(A + 2.0)?.sub(A + 3.0)?.mul(distance)?.mul(distance)?.add(1.0)?;
    Ok([farther, nearer])
}

/// `size` is `[batch, channels, spatial…]`.
pub fn affine_grid(AffineGrid { theta, size, align_corners }: AffineGrid<Value>) -> Result<Value> {
    let size = size.sizes()?;
    let [batch, _, ref spatial @ ..] = size[..] else {
        bail!("expected the shape of an image, found {size:?}")
    };
    let (element, axes) = (theta.element(), spatial.len());
    let expected = [batch, axes, axes + 1];
    ensure!(
        theta.shape() == expected,
        "expected theta of shape {expected:?}, found {:?}",
        theta.shape()
    );
    theta.expect_float()?;
    let shape = [&[batch], spatial, &[axes]].concat();
    if checked_count(&shape)? == 0 {
        return theta.empty(&shape);
    }
    let coordinate = |index: usize, size: usize| {
        let (index, size) = (index as f64, size as f64);
        match align_corners {
            // The spec divides by zero here; this is ONNX Runtime's answer.
            true if size == 1.0 => 1.0,
            true => 2.0 * index / (size - 1.0) - 1.0,
            false => (2.0 * index + 1.0) / size - 1.0,
        }
    };
    // The points are the last axis until the end, since a coordinate's own is too short for vectors.
    let theta = theta.widened()?;
    let column = |at| {
        theta.clone().narrow(2, at, 1)?.reshape(&[&[batch, axes], &vec![1; axes][..]].concat())
    };
    let mut grid = column(axes)?;
    for (axis, &size) in spatial.iter().enumerate() {
        let coordinates = Vec::from_iter((0..size).map(|index| coordinate(index, size)));
        let coordinates = theta.new_tensor(theta.element(), &[size], coordinates)?;
        grid = grid.add(column(axes - 1 - axis)?.mul(coordinates.along(axis, axes)?)?)?;
    }
    channels_to_back(grid)?.cast(element)
}
