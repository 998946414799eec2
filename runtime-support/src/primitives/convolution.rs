//! Convolutions of floats.

use onnx_model_ops::{Epilogue, Slide};

use super::prelude::*;
use crate::storage::is_inference_gpu;

/// The variant of filters that lies with its channels last, in the type to compute in.
#[derive(Clone, PartialEq)]
struct ChannelsLast;

/// The slices of filters along their first spatial axis.
struct Taps(Vec<Value>);

impl Value {
    /// For checked operands. The bias may join the `epilogue`, which the caller then applies.
    pub(crate) fn convolve(
        self,
        weight: Self,
        mut bias: Option<Self>,
        geometry: &Geometry,
        groups: usize,
        epilogue: &mut Epilogue<Self>,
        run: &Run,
    ) -> Result<Self> {
        // On a GPU, Burn's product for 1×1 filters adds a bias in a launch that is fused with nothing, and its
        // depthwise kernels take none.
        let is_thin = weight.shape()[1] == 1 || weight.shape()[2..].iter().all(|&size| size == 1);
        if is_inference_gpu(weight.device())
            && is_thin
            && !epilogue.is_none()
            && let Some(bias) = bias.take()
        {
            epilogue.addends.insert(0, bias.along(1, self.rank(), run)?);
        }
        let (Geometry { slides, shape }, element) = (geometry, self.element());
        let biased = |y: Self| {
            bias.iter().try_fold(y, |y, bias| y.add(bias.clone().along(1, shape.len(), run)?, run))
        };
        if self.count() == 0 || shape.contains(&0) {
            return biased(self.full(shape, 0.0, run)?);
        }
        ensure!(
            slides.len() <= 3,
            "convolutions have at most 3 spatial axes, not {}",
            slides.len()
        );
        let mut x = self.widened(run)?;
        // Burn computes grouped filters directly, and others as a product. Halves lose nothing in TF32.
        let may_round = groups == 1
            && element == Element::F32
            && run.rounding().is_none()
            && device::kernels::may_round_to_tf32(&x);
        if are_on_cpu([&x, &weight]) || x.is_too_wide() || may_round {
            return biased(
                by_taps(x, weight.widened(run)?, slides, groups, None, run)?.cast(element, run)?,
            );
        }
        let zero = x.scalar(0.0, run)?;
        for (axis, slide) in (2..).zip(slides) {
            let even = slide.pad_begin.min(slide.pad_end);
            x = x.pad_axis(axis, slide.pad_begin - even, slide.pad_end - even, &zero, run)?;
        }
        let weight = weight.into_filters(run)?.into_tensor(run)?;
        let bias = bias
            .map(|bias| {
                bias.expect_element(element).and_then(|()| bias.widened(run)?.into_tensor(run))
            })
            .transpose()?;
        x.apply(shape, run, |x| device::conv(x, weight, bias, slides, groups))?.cast(element, run)
    }

    /// Widened. On a GPU they lie with their channels last, or Burn would put them so in each run.
    fn into_filters(self, run: &Run) -> Result<Self> {
        if !is_inference_gpu(self.device()) {
            return self.widened(run);
        }
        self.variant(ChannelsLast, run, |run| {
            let last = self.rank() - 1;
            let moved = self
                .loaded(run)?
                .widened(run)?
                .permute(&Vec::from_iter([0].into_iter().chain(2..=last).chain([1])), run)?;
            let dense = moved.clone().reshape(&[self.count()], run)?.reshape(moved.shape(), run)?;
            dense.permute(&Vec::from_iter([0, last].into_iter().chain(1..last)), run)
        })
    }
}

/// `addend` plus a convolution, as a sum of those with one axis fewer, down to those that a kernel
/// takes. The positions along the first axis join the batch, and each tap along it adds its share.
fn by_taps(
    x: Value,
    weight: Value,
    slides: &[Slide],
    groups: usize,
    addend: Option<Value>,
    run: &Run,
) -> Result<Value> {
    let (batch, channels, filters) = (x.shape()[0], x.shape()[1], weight.shape()[0]);
    let geometry = Geometry::new(batch, filters, slides.into())?;
    let mut epilogue = Epilogue::NONE.after(addend);
    let y = if let Some(y) = offer!(fused::conv(&x, &weight, None, &geometry, &mut epilogue), run) {
        y
    } else if let Some((slide, others)) = slides.split_first() {
        let shorter = |leading: &[usize], like: &[usize]| [leading, &like[3..]].concat();
        let slices = shorter(&[batch * slide.output, channels], x.shape());
        let padded =
            x.clone().pad_axis(2, slide.pad_begin, slide.pad_end, &x.scalar(0.0, run)?, run)?;
        let shape = shorter(&weight.shape()[..2], weight.shape());
        let all_taps = |run: &Run| {
            let filters_at = |tap| weight.clone().narrow(2, tap, 1, run)?.reshape(&shape, run);
            (0..slide.kernel).map(filters_at).collect::<Result<_>>().map(Taps)
        };
        // No gradient comes this way.
        let Taps(taps) = weight.prepared(run, all_taps)?;
        let add_tap = |so_far, tap: usize| {
            let x = padded.clone().slice_axis(2, Stride::of_tap(slide, tap), run)?;
            by_taps(
                x.swap_axes(1, 2, run)?.reshape(&slices, run)?,
                taps[tap].clone(),
                others,
                groups,
                so_far,
                run,
            )
        };
        let sum =
            (1..slide.kernel).try_fold(add_tap(None, 0)?, |sum, tap| add_tap(Some(sum), tap))?;
        sum.reshape(&shorter(&[batch, slide.output, filters], &geometry.shape), run)?
            .swap_axes(1, 2, run)?
    } else {
        let rows = x.reshape(&[batch, groups, channels / groups], run)?.swap_axes(0, 1, run)?;
        let matrices = weight.reshape(&[groups, filters / groups, channels / groups], run)?;
        rows.matmul(matrices.swap_axes(1, 2, run)?, run)?
            .swap_axes(0, 1, run)?
            .reshape(&geometry.shape, run)?
    };
    epilogue.addends.into_iter().try_fold(y, |a, b| a.add(b, run))
}
