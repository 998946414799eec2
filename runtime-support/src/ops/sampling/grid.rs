//! Sampling at the points of a grid. Gradients reach both the image and the points.

use crate::ops::prelude::*;

/// One pixel for each point, and its share in the result where that is not the whole.
struct Tap {
    index: Value,
    weight: Option<Value>,
}

/// The grid's coordinates run from -1 to 1, and name the last axis first.
pub fn grid_sample(GridSample { x, grid, sampler }: GridSample<Value>, run: &Run) -> Result<Value> {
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
        return x.empty(&shape, run);
    }
    ensure!(x.count() > 0, "cannot sample the empty shape {:?}", x.shape());

    let outgrows_f32 =
        sampler.mode != GridMode::Nearest && element.bits() >= 32 && element != Element::F32;
    let working = if outgrows_f32 { Element::F64 } else { grid.element().widened() };
    let (sizes, points) = (x.shape()[2..].to_vec(), outputs.iter().product());
    let pixels = Pixels::new(
        sampler,
        if sampler.mode == GridMode::Nearest { x } else { x.cast(working, run)? },
        run,
    )?;
    let grid = grid.reshape(&[batch, points, axes], run)?;
    let samples = grid.in_pieces(1, [points, pixels.cost()], run, &|points| {
        let part = grid.part(1, points.clone(), run)?.cast(working, run)?;
        let coordinate = |(axis, &size): (usize, &usize)| {
            let from_edge = part
                .clone()
                .narrow(2, axes - 1 - axis, 1, run)?
                .reshape(&[batch, points.len()], run)?
                .add(1.0, run)?;
            match sampler.align_corners {
                true => from_edge.mul((size as f64 - 1.0) / 2.0, run),
                false => from_edge.mul(size as f64 / 2.0, run)?.sub(0.5, run),
            }
        };
        pixels
            .sample(sizes.iter().enumerate().map(coordinate).collect::<Result<_>>()?, run)?
            .cast(element, run)
    })?;
    with_channels_second(
        samples.reshape(&[&[batch], &outputs[..], &[channels]].concat(), run)?,
        run,
    )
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
    pub fn new(sampler: GridSampler, x: Value, run: &Run) -> Result<Self> {
        let (shape, axes) = (x.shape().to_vec(), x.rank() - 2);
        let mut pixels = channels_to_back(x, run)?;
        if sampler.padding == GridPadding::Zeros {
            // With a frame of zeros, a point outside reads the border like any other.
            let (pads, axes) =
                (pixels.vector(vec![1; 2 * axes], run)?, pixels.vector(1..=axes, run)?);
            let mode = PadMode::Constant;
            pixels = pad(Pad { x: pixels, pads, value: None, axes: Some(axes), mode }, run)?;
        }
        let steps = strides_of(&pixels.shape()[..=axes]).to_vec();
        let rows = pixels.reshape(&[shape[0] * steps[0], shape[1]], run)?;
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
    pub fn sample(&self, coordinates: Vec<Value>, run: &Run) -> Result<Value> {
        let (Self { sampler, shape, rows, steps }, [batch, points]) =
            (self, coordinates[0].dims()?);
        let first = rows.vector((0..batch).map(|image| image * steps[0]), run)?.along(0, 2, run)?;
        let mut taps = vec![Tap { index: first, weight: None }];
        for (axis, coordinate) in coordinates.into_iter().enumerate() {
            let inner = taps_along(sampler, coordinate, shape[axis + 2], steps[axis + 1], run)?;
            taps = taps
                .iter()
                .flat_map(|outer| inner.iter().map(|tap| outer.join(tap, run)))
                .collect::<Result<_>>()?;
        }
        let terms = taps.iter().map(|tap| Some([&tap.index, tap.weight.as_ref()?]));
        if let Some(terms) = terms.collect::<Option<Vec<_>>>()
            && let Some(sums) = offer!(fused::weighted_rows(rows, &terms), run)
        {
            return sums.reshape(&[batch, points, shape[1]], run);
        }
        let term = |Tap { index, weight }: &Tap| {
            let picked = rows
                .clone()
                .select_in_range(0, index.clone(), run)?
                .reshape(&[batch, points, shape[1]], run)?;
            let Some(weight) = weight else { return Ok(picked) };
            picked.mul(weight.clone().reshape(&[batch, points, 1], run)?, run)
        };
        taps[1..].iter().try_fold(term(&taps[0])?, |sum, tap| sum.add(term(tap)?, run))
    }
}

/// The taps along one axis, whose pixels lie `step` rows apart.
fn taps_along(
    sampler: &GridSampler,
    mut coordinate: Value,
    size: usize,
    step: usize,
    run: &Run,
) -> Result<Vec<Tap>> {
    let tap = |index: Value, weight| {
        Ok(Tap { index: inside(sampler, index, size, run)?.mul(step as f64, run)?, weight })
    };
    if sampler.mode == GridMode::Nearest {
        return Ok(vec![tap(round(coordinate, run)?, None)?]);
    }
    if sampler.padding != GridPadding::Reflection {
        // Nothing changes further out, and infinity has no fraction.
        coordinate = coordinate.max(-2.0, run)?.min(size as f64 + 1.0, run)?;
    }
    let below = floor(coordinate.clone().detach(run)?, run)?;
    let past = coordinate.sub(&below, run)?;
    let short = past.scalar(1.0, run)?.sub(&past, run)?;
    let weights = match sampler.mode {
        GridMode::Cubic => {
            let ([before, low], [after, high]) =
                (cubic_weights(&past, &short, run)?, cubic_weights(&short, &past, run)?);
            vec![(-1.0, before), (0.0, low), (1.0, high), (2.0, after)]
        }
        _ => vec![(0.0, short), (1.0, past)],
    };
    weights
        .into_iter()
        .map(|(distance, weight)| tap(below.clone().add(distance, run)?, Some(weight)))
        .collect()
}

/// The pixel that padding puts at a whole coordinate, as an integer.
fn inside(sampler: &GridSampler, index: Value, size: usize, run: &Run) -> Result<Value> {
    let (index, last) = (index.detach(run)?, size as f64 - 1.0);
    let (index, last) = match sampler.padding {
        GridPadding::Zeros => (index.add(1.0, run)?, last + 2.0),
        GridPadding::Border => (index, last),
        GridPadding::Reflection => {
            let mirror = if sampler.align_corners { 2.0 * last } else { 2.0 * last + 1.0 };
            let period = if sampler.align_corners { mirror.max(1.0) } else { mirror + 1.0 };
            let turns = floor(index.clone().div(period, run)?, run)?;
            let index = index.sub(turns.mul(period, run)?, run)?;
            (index.scalar(mirror, run)?.sub(&index, run)?.min(index, run)?, last)
        }
    };
    // NaN too must become a valid index.
    let index = index.clone().greater(0.0, run)?.choose(&index, index.scalar(0.0, run)?, run)?;
    index.clone().greater(last, run)?.choose(last, index, run)?.cast(Element::I64, run)
}

impl Tap {
    fn join(&self, other: &Self, run: &Run) -> Result<Self> {
        let weight = match (&self.weight, &other.weight) {
            (Some(own), Some(other)) => Some(own.clone().mul(other, run)?),
            (_, weight) => weight.clone(),
        };
        Ok(Self { index: self.index.clone().add(&other.index, run)?, weight })
    }
}

/// Keys' weights for the farther and the nearer pixel on one side. The nearer is `distance` away,
/// or `1 - rest`.
fn cubic_weights(distance: &Value, rest: &Value, run: &Run) -> Result<[Value; 2]> {
    const A: f64 = -0.75;
    let farther = distance.clone().mul(A, run)?.mul(rest, run)?.mul(rest, run)?;
    let nearer = distance
        .clone()
        .mul(A + 2.0, run)?
        .sub(A + 3.0, run)?
        .mul(distance, run)?
        .mul(distance, run)?
        .add(1.0, run)?;
    Ok([farther, nearer])
}

/// `size` is `[batch, channels, spatial…]`.
pub fn affine_grid(
    AffineGrid { theta, size, align_corners }: AffineGrid<Value>,
    run: &Run,
) -> Result<Value> {
    let size = size.sizes(run)?;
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
        return theta.empty(&shape, run);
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
    let theta = theta.widened(run)?;
    let column = |at| {
        theta
            .clone()
            .narrow(2, at, 1, run)?
            .reshape(&[&[batch, axes], &vec![1; axes][..]].concat(), run)
    };
    let mut grid = column(axes)?;
    for (axis, &size) in spatial.iter().enumerate() {
        let coordinates = Vec::from_iter((0..size).map(|index| coordinate(index, size)));
        let coordinates = theta.new_tensor(theta.element(), &[size], coordinates, run)?;
        grid =
            grid.add(column(axes - 1 - axis)?.mul(coordinates.along(axis, axes, run)?, run)?, run)?;
    }
    channels_to_back(grid, run)?.cast(element, run)
}
