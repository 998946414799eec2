//! Transposed convolution.
//!
//! Along an axis, every `stride`th result meets the same taps of the kernel. Each such phase is an
//! ordinary convolution, and one [`conv`] computes as channels all phases that read the same
//! inputs. So no product is spent on the gaps between inputs, and no result feels an input that
//! does not reach it. The phases of a small image waste much on its border, so its pixels are
//! [`scattered`] instead.

use alloc::collections::BTreeMap;

use crate::ops::prelude::*;

/// The variant of the weights that is a matrix from the channels to the filters of each tap.
#[derive(Clone, PartialEq)]
struct TapMatrix;

/// The variant of the weights for a convolution by phases: the taps and the number of phases of each axis.
#[derive(Clone, PartialEq)]
struct PhaseFilters {
    groups: usize,
    axes: Vec<(Vec<usize>, usize)>,
}

/// From this many channels on, adding a row of them costs little beside computing it.
const MANY_CHANNELS: usize = 64;

pub fn conv_transpose_with_pads(call: ConvTransposeWithPads<Value>, run: &Run) -> Result<Value> {
    let ConvTransposeWithPads { mut call, pads } = call;
    call.window.pads = pads.sizes(run)?.into();
    conv_transpose(call, run)
}

pub fn conv_transpose(call: ConvTranspose<Value>, run: &Run) -> Result<Value> {
    let ConvTranspose { x, weight, bias, window, groups, output_padding, output_shape } = call;
    expect_same_floats(&x, &weight)?;
    let kernel = kernel_of(&window, x.shape(), weight.shape())?;
    let slides = transposed_slides(&window, kernel, x.shape(), &output_padding, &output_shape)?;
    let (element, channels) = (x.element(), x.shape()[1]);
    ensure!(
        groups > 0 && weight.shape()[0] == channels && channels.is_multiple_of(groups),
        "weights of shape {:?} in {groups} groups do not fit an input of shape {:?}",
        weight.shape(),
        x.shape()
    );
    let filters = checked_count(&[groups, weight.shape()[1]])?;
    expect_bias(bias.as_ref(), filters)?;
    let shape = image_shape(x.shape()[0], filters, slides.iter().map(|slide| slide.input))?;
    if x.count() == 0 || shape.contains(&0) {
        return with_bias(x.widened(run)?.full(&shape, 0.0, run)?, bias, run)?.cast(element, run);
    }

    let (axes, bias) =
        (Vec::from_iter(slides.iter().map(Axis::of)), bias.map(|x| x.widened(run)).transpose()?);
    let computed = axes.iter().map(|axis| axis.rows).fold(1, usize::saturating_mul);
    let wastes = computed.saturating_sub(x.shape()[2..].iter().product()) > computed / 10;
    if wastes && groups == 1 && channels.min(filters) >= MANY_CHANNELS && x.sums_runs_cheaply() {
        return scattered(x.widened(run)?, &weight, bias, &slides, run)?.cast(element, run);
    }
    let wanted =
        axes.iter().zip(&slides).map(|(axis, slide)| Stride::run(axis.skipped, slide.input));
    let wanted = Vec::from_iter(shape[..2].iter().map(|&size| Stride::run(0, size)).chain(wanted));
    let y = Spread { x: x.widened(run)?, weight, bias, groups, axes }.interleaved(&[], run)?;
    with_channels_second(y, run)?.slice(&wanted, run)?.cast(element, run)
}

/// Multiplies each pixel by all taps, and adds each product to the result that it reaches.
fn scattered(
    x: Value,
    weight: &Value,
    bias: Option<Value>,
    slides: &[Slide],
    run: &Run,
) -> Result<Value> {
    let ([batch, channels], filters) = ([0, 1].map(|axis| x.shape()[axis]), weight.shape()[1]);
    let matrix = weight.variant(TapMatrix, run, |run| {
        let shape = [channels, weight.count() / channels];
        weight.deferred(x.element(), &shape, run, move |all, run| {
            with_channels_last(all.widened(run)?, run)?.reshape(&shape, run)
        })
    })?;
    let padded = slides.iter().map(|slide| {
        (slide.pad_begin + slide.input).max((slide.output - 1) * slide.stride + slide.reach())
    });
    let padded = Vec::from_iter([batch].into_iter().chain(padded).chain([filters]));
    let (pixels, steps) = (checked_count(&padded)? / filters, strides_of(&padded[..=slides.len()]));
    let axes = || slides.iter().zip(&steps[1..]);
    let starts =
        axes().map(|(slide, step)| (slide.output, slide.stride.wrapping_mul(*step) as isize));
    let taps =
        axes().map(|(slide, step)| (slide.kernel, slide.dilation.wrapping_mul(*step) as isize));
    let starts = offsets(0, [(batch, steps[0] as isize)].into_iter().chain(starts));
    let taps = offsets(0, taps);

    let mut y = bias.map_or_else(|| x.scalar(0.0, run), Ok)?.expand(&[pixels, filters], run)?;
    let rows = with_channels_last(x, run)?.reshape(&[starts.len(), channels], run)?;
    for piece in rows.pieces(starts.len(), matrix.shape()[1].min(1 << 12)) {
        let reached = |start: &usize| taps.iter().map(|tap| start + tap).collect::<Vec<_>>();
        let targets = Vec::from_iter(starts[piece.clone()].iter().flat_map(reached));
        let products = product(rows.part(0, piece, run)?, matrix.clone(), run)?;
        y = scatter_rows(y, &targets, products, ScatterReduction::Add, run)?;
    }
    let crop = |y: Value, (axis, slide): (usize, &Slide)| {
        y.narrow(axis, slide.pad_begin, slide.input, run)
    };
    (2..).zip(slides).try_fold(with_channels_second(y.reshape(&padded, run)?, run)?, crop)
}

/// One spatial axis, whose results lie in rows of one for each phase.
struct Axis {
    runs: Vec<Phases>,
    rows: usize,
    /// The results ahead of the first wanted one.
    skipped: usize,
}

/// Neighbouring phases that read the same inputs.
#[derive(Clone)]
struct Phases {
    count: usize,
    /// Phase by phase, the indices in the kernel that the convolution's taps stand for. There may
    /// be none.
    sources: Vec<usize>,
    dilation: usize,
    pads: [usize; 2],
}

impl Axis {
    fn of(slide: &Slide) -> Self {
        let Slide { input: results, output: inputs, kernel, stride, dilation, pad_begin, .. } =
            *slide;
        // An index of the kernel sends an input to one phase, so many rows further on.
        let shift = |index: usize| index * dilation / stride;
        let mut by_phase = BTreeMap::<usize, Vec<usize>>::new();
        (0..kernel)
            .rev()
            .for_each(|index| by_phase.entry(index * dilation % stride).or_default().push(index));
        let reach = |sources: &[usize]| [shift(sources[0]), shift(sources[sources.len() - 1])];
        let reaches = || by_phase.values().map(|sources| reach(sources));
        // With these rows, no convolution needs a negative pad.
        let first = reaches().fold(pad_begin / stride, |first, [most, _]| first.min(most));
        let end = reaches().fold((pad_begin + results).div_ceil(stride), |end, [_, least]| {
            end.max(inputs + least)
        });

        let unreached = |count| Phases { count, sources: vec![], dilation: 1, pads: [0; 2] };
        let (mut runs, mut next) = (Vec::<Phases>::new(), 0);
        for (&phase, sources) in &by_phase {
            runs.extend((phase > next).then(|| unreached(phase - next)));
            next = phase + 1;
            let [most, least] = reach(sources);
            let pads = [most - first, end - least - inputs];
            if let Some(run) =
                runs.last_mut().filter(|it| !it.sources.is_empty() && it.pads == pads)
            {
                run.count += 1;
                run.sources.extend(sources);
            } else {
                let dilation = (most - least).checked_div(sources.len() - 1).unwrap_or(1);
                runs.push(Phases { count: 1, sources: sources.clone(), dilation, pads });
            }
        }
        runs.extend((stride > next).then(|| unreached(stride - next)));
        Self { runs, rows: end - first, skipped: pad_begin - first * stride }
    }
}

/// Checked operands. `x` and the bias are widened.
struct Spread {
    x: Value,
    weight: Value,
    bias: Option<Value>,
    groups: usize,
    axes: Vec<Axis>,
}

impl Spread {
    /// With channels last, the results of the phases that are `chosen` for the last axes, which are
    /// still among the channels, and of all phases of the others. The last axis needs no copy if it
    /// has one run.
    fn interleaved(&self, chosen: &[&Phases], run: &Run) -> Result<Value> {
        let Some(axis) = (self.axes.len() - chosen.len()).checked_sub(1) else {
            return self.convolved(chosen, run);
        };
        let (mut parts, mut shape) = (Vec::new(), Vec::new());
        for phases in &self.axes[axis].runs {
            let y = self.interleaved(&[&[phases], chosen].concat(), run)?;
            shape = y.shape().to_vec();
            let (outer, inner) = shape[..y.rank() - 1].split_at(axis + 2);
            let ([outer, inner], last) =
                ([outer, inner].map(|sizes| sizes.iter().product::<usize>()), y.rank() - 1);
            shape[last] /= phases.count;
            parts.push(
                y.reshape(
                    &[outer, inner * self.groups, phases.count, shape[last] / self.groups],
                    run,
                )?
                .swap_axes(1, 2, run)?,
            );
        }
        let y = Value::concat(parts, 1, run)?;
        shape[axis + 1] *= y.shape()[1];
        y.reshape(&shape, run)
    }

    /// For one run of each axis, `[batch, rows…, groups × phases… × filters]`.
    fn convolved(&self, runs: &[&Phases], run: &Run) -> Result<Value> {
        let (groups, [all_channels, filters]) =
            (self.groups, [0, 1].map(|axis| self.weight.shape()[axis]));
        let by_phase =
            [groups, checked_count(&Vec::from_iter(runs.iter().map(|it| it.count)))?, filters];
        let outputs = checked_count(&by_phase)?;
        let repeated = |bias: Value| {
            bias.reshape(&[groups, 1, filters], run)?
                .expand(&by_phase, run)?
                .reshape(&[outputs], run)
        };
        let bias = self.bias.clone().map(repeated).transpose()?;
        let taps = Vec::from_iter(runs.iter().map(|it| it.sources.len() / it.count));
        if taps.contains(&0) {
            let rows = self.axes.iter().map(|axis| axis.rows);
            let shape =
                Vec::from_iter([self.x.shape()[0]].into_iter().chain(rows).chain([outputs]));
            return bias.map_or_else(|| self.x.scalar(0.0, run), Ok)?.expand(&shape, run);
        }

        let shape = [&[outputs, all_channels / groups], &taps[..]].concat();
        let sources = Vec::from_iter(runs.iter().map(|it| (it.sources.clone(), it.count)));
        let weight =
            self.weight.variant(PhaseFilters { groups, axes: sources.clone() }, run, |run| {
                let (sources, shape) = (sources.clone(), shape.clone());
                let element = self.x.element();
                self.weight.deferred(element, &shape.clone(), run, move |all, run| {
                    filters_of(all, groups, &sources, run)?.reshape(&shape, run)
                })
            })?;
        let dilations = runs.iter().map(|it| it.dilation).collect();
        let pads = [0, 1].map(|end| Vec::from_iter(runs.iter().map(|it| it.pads[end]))).concat();
        let window = Window { dilations, pads: pads.into(), ..Window::DEFAULT };
        let layer = ConvLayer { weight, bias, window, groups, epilogue: Epilogue::NONE };
        channels_to_back(conv(Conv { x: self.x.clone(), layer }, run)?, run)
    }
}

/// From `[groups × channels, filters, kernel…]` to `[groups, phases, filters, channels, taps]`, by
/// the sources and the number of phases along each axis.
fn filters_of(
    weight: Value,
    groups: usize,
    runs: &[(Vec<usize>, usize)],
    run: &Run,
) -> Result<Value> {
    let (channels, filters, kernel) =
        (weight.shape()[0] / groups, weight.shape()[1], weight.shape()[2..].to_vec());
    let (counts, taps): (Vec<_>, Vec<_>) =
        runs.iter().map(|(sources, count)| (*count, sources.len() / count)).unzip();
    let [phase_count, tap_count, size] =
        [&counts, &taps, &kernel].map(|sizes| sizes.iter().product::<usize>());
    let (phase_steps, tap_steps) = (strides_of(&counts), strides_of(&taps));
    let source = |at: usize| {
        runs.iter().enumerate().fold(0, |outer, (axis, (sources, count))| {
            let (phase, tap) =
                (at / tap_count / phase_steps[axis] % count, at / tap_steps[axis] % taps[axis]);
            outer * kernel[axis] + sources[phase * taps[axis] + tap]
        })
    };
    let flat = weight.widened(run)?.reshape(&[groups * channels * filters, size], run)?;
    let taken = flat.take(1, &Vec::from_iter((0..phase_count * tap_count).map(source)), run)?;
    taken
        .reshape(&[groups, channels, filters, phase_count, tap_count], run)?
        .permute(&[0, 3, 2, 1, 4], run)
}
