//! Convolutions of floats.

use onnx_model_ops::{Epilogue, Slide};

use super::prelude::*;
use crate::storage::{Variant, is_plain_gpu};

impl Value {
    /// For checked operands.
    pub(crate) fn convolve(
        self,
        weight: Self,
        bias: Option<Self>,
        geometry: &Geometry,
        groups: usize,
    ) -> Result<Self> {
        let (Geometry { slides, shape }, element) = (geometry, self.element());
        let biased =
            |y: Self| bias.iter().try_fold(y, |y, bias| y.add(bias.clone().along(1, shape.len())?));
        if self.count() == 0 || shape.contains(&0) {
            return biased(self.full(shape, 0.0)?);
        }
        ensure!(
            slides.len() <= 3,
            "convolutions have at most 3 spatial axes, not {}",
            slides.len()
        );
        let mut x = self.widened()?;
        // Burn computes grouped filters directly, and others as a product. Halves lose nothing in TF32.
        let may_round =
            groups == 1 && element == Element::F32 && device::kernels::may_round_to_tf32(&x);
        if are_on_cpu([&x, &weight]) || x.is_too_wide() || may_round {
            return biased(by_taps(x, weight.widened()?, slides, groups, None)?.cast(element)?);
        }
        let zero = x.scalar(0.0)?;
        for (axis, slide) in (2..).zip(slides) {
            let even = slide.pad_begin.min(slide.pad_end);
            x = x.pad_axis(axis, slide.pad_begin - even, slide.pad_end - even, &zero)?;
        }
        let weight = weight.into_filters()?.into_tensor()?;
        let bias = bias
            .map(|bias| bias.expect_element(element).and_then(|()| bias.widened()?.into_tensor()))
            .transpose()?;
        x.apply(shape, |x| device::conv(x, weight, bias, slides, groups))?.cast(element)
    }

    /// Widened. On a GPU they lie with their channels last, or Burn would put them so in each run.
    fn into_filters(self) -> Result<Self> {
        if !is_plain_gpu(self.device()) {
            return self.widened();
        }
        self.cached(Variant::ChannelsLast, || {
            let last = self.rank() - 1;
            let moved = self
                .loaded()?
                .widened()?
                .permute(&Vec::from_iter([0].into_iter().chain(2..=last).chain([1])))?;
            let dense = moved.clone().reshape(&[self.count()])?.reshape(moved.shape())?;
            dense.permute(&Vec::from_iter([0, last].into_iter().chain(1..last)))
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
) -> Result<Value> {
    let (batch, channels, filters) = (x.shape()[0], x.shape()[1], weight.shape()[0]);
    let geometry = Geometry::new(batch, filters, slides.to_vec())?;
    let mut epilogue = Epilogue::NONE.after(addend);
    let y = if let Some(y) = cpu::conv(&x, &weight, None, &geometry, &mut epilogue) {
        y
    } else if let Some((slide, others)) = slides.split_first() {
        let shorter = |leading: &[usize], like: &[usize]| [leading, &like[3..]].concat();
        let slices = shorter(&[batch * slide.output, channels], x.shape());
        let padded = x.clone().pad_axis(2, slide.pad_begin, slide.pad_end, &x.scalar(0.0)?)?;
        let shape = shorter(&weight.shape()[..2], weight.shape());
        let filters_at = |tap| weight.clone().narrow(2, tap, 1)?.reshape(&shape);
        // No gradient comes this way.
        let taps = &weight.derived_values().taps;
        let taps = taps.get_or_make(|| (0..slide.kernel).map(filters_at).collect())?;
        let add_tap = |so_far, tap: usize| {
            let x = padded.clone().slice_axis(2, Stride::of_tap(slide, tap))?;
            by_taps(x.swap_axes(1, 2)?.reshape(&slices)?, taps[tap].clone(), others, groups, so_far)
        };
        let sum =
            (1..slide.kernel).try_fold(add_tap(None, 0)?, |sum, tap| add_tap(Some(sum), tap))?;
        sum.reshape(&shorter(&[batch, slide.output, filters], &geometry.shape))?.swap_axes(1, 2)?
    } else {
        let rows = x.reshape(&[batch, groups, channels / groups])?.swap_axes(0, 1)?;
        let matrices = weight.reshape(&[groups, filters / groups, channels / groups])?;
        rows.matmul(matrices.swap_axes(1, 2)?)?.swap_axes(0, 1)?.reshape(&geometry.shape)?
    };
    epilogue.addends.into_iter().try_fold(y, Value::add)
}
