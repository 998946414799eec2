//! Softmax and normalisation along contiguous rows.

use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::reduce::sum_of;
use crate::simd::{Functions, Isa, Level, Vector, for_vectors, vectorized};

/// Replaces each row of `row_length` values by its softmax.
pub fn softmax(values: &mut [f32], row_length: usize, context: &Context) {
    assert!(values.len().is_multiple_of(row_length), "the values are not whole rows");
    let level = Level::current();
    context.for_rows(
        values,
        row_length,
        values.len().saturating_mul(4 * MEMORY_COST),
        &|_, values, _| {
            vectorized!(level, |S| {
                for row in values.chunks_exact_mut(row_length) {
                    let greatest = add_mask::<S>(row, None);
                    let factor = 1.0 / exponentiate::<S>(row, greatest);
                    row.iter_mut().for_each(|value| *value *= factor);
                }
            });
        },
    );
}

/// Replaces each row of `row_length` values by the logarithm of its softmax.
pub fn log_softmax(values: &mut [f32], row_length: usize, context: &Context) {
    assert!(values.len().is_multiple_of(row_length), "the values are not whole rows");
    let (level, work) = (Level::current(), values.len().saturating_mul(4 * MEMORY_COST));
    context.for_rows(values, row_length, work, &|_, values, _| {
        vectorized!(level, |S| for row in values.chunks_exact_mut(row_length) {
            let greatest = add_mask::<S>(row, None);
            let logarithm = libm::logf(sum_of_powers::<S, false>(row, greatest));
            row.iter_mut().for_each(|value| *value = *value - greatest - logarithm);
        });
    });
}

/// Adds `mask` to `row`, and returns the greatest result that is not NaN.
#[inline(always)]
pub(crate) fn add_mask<S: Isa>(row: &mut [f32], mask: Option<&[f32]>) -> f32 {
    let mut greatest = Vector::<S>::splat(f32::NEG_INFINITY);
    for_vectors!(S, row.len(), |lanes| {
        let mut value = Vector::<S>::read(&row[lanes.clone()]);
        if let Some(mask) = mask {
            value = value + Vector::<S>::read(&mask[lanes.clone()]);
            value.write(&mut row[lanes.clone()]);
        }
        greatest = greatest.at_least(value.keep_first(lanes.len(), f32::NEG_INFINITY));
    });
    greatest.greatest()
}

/// Replaces each x of `row` by e^(x - greatest), and returns their sum.
#[inline(always)]
pub(crate) fn exponentiate<S: Isa>(row: &mut [f32], greatest: f32) -> f32 {
    sum_of_powers::<S, true>(row, greatest)
}

#[inline(always)]
fn sum_of_powers<S: Isa, const KEEPS_THEM: bool>(row: &mut [f32], greatest: f32) -> f32 {
    let mut total = 0.0;
    // Summing in blocks keeps a row as long as a vocabulary accurate.
    for block in row.chunks_mut(2048) {
        let mut sum = Vector::<S>::splat(0.0);
        for_vectors!(S, block.len(), |lanes| {
            let value = (Vector::<S>::read(&block[lanes.clone()]) - greatest).exp_of_negative();
            sum = sum + value.keep_first(lanes.len(), 0.0);
            if KEEPS_THEM {
                value.write(&mut block[lanes]);
            }
        });
        total += sum.sum();
    }
    total
}

/// Writes `(x - mean) / √(variance + epsilon) · scale + bias` for each row, which is as long as
/// `scale`.
pub fn layer_norm(
    input: &[f32],
    scale: &[f32],
    bias: Option<&[f32]>,
    epsilon: f32,
    out: &mut [f32],
    context: &Context,
) {
    Norm { centred: true, scale, bias, epsilon }.run(input, out, context);
}

/// Writes `x / √(mean(x²) + epsilon) · scale` for each row, which is as long as `scale`.
pub fn rms_norm(input: &[f32], scale: &[f32], epsilon: f32, out: &mut [f32], context: &Context) {
    Norm { centred: false, scale, bias: None, epsilon }.run(input, out, context);
}

/// The sum of a longer row rounds so often that its mean needs a second pass.
const LONG_ROW: usize = 4096;

struct Norm<'a> {
    centred: bool,
    scale: &'a [f32],
    bias: Option<&'a [f32]>,
    epsilon: f32,
}

impl Norm<'_> {
    fn run(&self, input: &[f32], out: &mut [f32], context: &Context) {
        let (level, length) = (Level::current(), self.scale.len());
        assert_eq!(input.len(), out.len(), "the input and the output differ in length");
        assert!(input.len().is_multiple_of(length), "the input is not whole rows");
        assert!(
            self.bias.is_none_or(|bias| bias.len() == length),
            "the scale and the bias differ in length"
        );
        context.for_rows(
            out,
            length,
            input.len().saturating_mul(2 * MEMORY_COST),
            &|rows, out, _| {
                vectorized!(level, |S| {
                    for (row, out) in rows.zip(out.chunks_exact_mut(length)) {
                        self.normalise::<S>(&input[row * length..][..length], out);
                    }
                });
            },
        );
    }

    #[inline(always)]
    fn normalise<S: Isa>(&self, row: &[f32], out: &mut [f32]) {
        let count = row.len() as f32;
        let mut mean = if self.centred { sum_of::<S, false>(row, 0.0) / count } else { 0.0 };
        if self.centred && row.len() > LONG_ROW {
            mean += sum_of::<S, false>(row, mean) / count;
        }
        let deviation =
            Vector::<S>::splat(sum_of::<S, true>(row, mean) / count + self.epsilon).sqrt();
        let factor = Vector::<S>::splat(1.0) / deviation;
        let (scale, out) = (&self.scale[..row.len()], &mut out[..row.len()]);
        for_vectors!(S, row.len(), |lanes| {
            let mut value = (Vector::<S>::read(&row[lanes.clone()]) - mean)
                * factor
                * Vector::<S>::read(&scale[lanes.clone()]);
            if let Some(bias) = self.bias {
                value = value + Vector::<S>::read(&bias[lanes.clone()]);
            }
            value.write(&mut out[lanes]);
        });
    }
}
