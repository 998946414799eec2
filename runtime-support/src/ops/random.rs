//! Operators that draw random numbers.
//!
//! A node without a seed draws from the device's generator, which `Device::seed` governs. A node
//! with a seed has a stream of its own, as in ONNX Runtime: each run continues it, and a new model
//! starts it again.

use core::f64::consts::TAU;
use core::sync::atomic::{AtomicUsize, Ordering};

use burn::tensor::{Device, Distribution};
use num_traits::Float;

use crate::ops::prelude::*;
use crate::primitives::draws_on_host;

const UNIT: RandomLaw = RandomLaw::Uniform { low: 0.0, high: 1.0 };

pub fn random(call: Random<Value>, context: &dyn Context, run: &Run) -> Result<Value> {
    draw(&call.shape, call.element, call.law, call.seed, context.device(), run)
}

fn draw(
    shape: &[usize],
    element: Element,
    law: RandomLaw,
    seed: Option<Value>,
    device: &Device,
    run: &Run,
) -> Result<Value> {
    ensure!(element.is_float(), "expected a float type to draw, found {element}");
    let (count, working) = (checked_count(shape)?, element.widened());
    // Burn panics on some parameters, so it only draws from the standard forms.
    let (standard, scale, offset) = match law {
        RandomLaw::Normal { mean, scale } => (Distribution::Normal(0.0, 1.0), scale, mean),
        RandomLaw::Uniform { low, high } => (Distribution::Default, high - low, low),
    };
    let drawn = match seed {
        _ if count == 0 => Value::from_host(working, shape, device, Host::empty(working), run)?,
        Some(seed) => Stream::next_of(&seed, run)?.standard(law, working, shape, device, run)?,
        None if draws_on_host(device) => {
            Stream::seeded_by(device, run)?.standard(law, working, shape, device, run)?
        }
        None => Value::random(working, shape, device, standard, run)?,
    };
    if (scale, offset) == (1.0, 0.0) { drawn } else { drawn.mul(scale, run)?.add(offset, run)? }
        .cast(element, run)
}

pub fn random_like(
    RandomLike { x, element, law, seed }: RandomLike<Value>,
    run: &Run,
) -> Result<Value> {
    draw(x.shape(), element.unwrap_or(x.element()), law, seed, x.device(), run)
}

pub fn bernoulli(
    Bernoulli { probabilities, element, seed }: Bernoulli<Value>,
    run: &Run,
) -> Result<Value> {
    let (element, probabilities) =
        (element.unwrap_or(probabilities.element()), probabilities.widened(run)?);
    draw(probabilities.shape(), probabilities.element(), UNIT, seed, probabilities.device(), run)?
        .less(probabilities, run)?
        .cast(element, run)
}

/// Each row of `logits` holds the logarithms of its classes' weights.
pub fn multinomial(call: Multinomial<Value>, run: &Run) -> Result<Value> {
    let Multinomial { logits, samples, element, seed } = call;
    logits.expect_float()?;
    let [batch, classes] = logits.dims()?;
    ensure!(classes > 0, "there are no classes to draw from");
    let draws =
        draw(&[batch, samples], Element::F32, UNIT, seed, logits.device(), run)?.floats(run)?;
    let mut picks = Vec::with_capacity(draws.len());
    for (row, draws) in logits.floats(run)?.chunks(classes).zip(draws.chunks(samples.max(1))) {
        let (max, mut total) = (row.iter().copied().fold(f64::NEG_INFINITY, f64::max), 0.0);
        let running_total = |logit: &f64| {
            total += Float::exp(logit - max);
            total
        };
        let bounds: Vec<_> = row.iter().map(running_total).collect();
        ensure!(
            total.is_finite(),
            "a row of log-probabilities holds NaN or infinity, or no finite number"
        );
        let class = |draw: &f64| {
            bounds.partition_point(|&bound| bound <= draw * total && bound < total) as i64
        };
        picks.extend(draws.iter().map(class));
    }
    logits.new_tensor(element, &[batch, samples], picks, run)
}

/// The result, and the mask of what was kept. That has the type `mask`, or else the type of `x`.
pub fn dropout(
    Dropout { x, ratio, training, mask, seed }: Dropout<Value>,
    run: &Run,
) -> Result<Vec<Value>> {
    let ratio = ratio.map_or(Ok(0.5), |ratio| ratio.float(run))?;
    if training.int(run)? == 0 || ratio == 0.0 {
        return idle_dropout(IdleDropout { x, mask }, run);
    }
    ensure!(
        (0.0..1.0).contains(&ratio),
        "expected a ratio of at least 0 and below 1, found {ratio}"
    );
    x.expect_float()?;
    let (element, x) = (x.element(), x.widened(run)?);
    let survives =
        draw(x.shape(), Element::F32, UNIT, seed, x.device(), run)?.less(ratio, run)?.not(run)?;
    let factors = survives.clone().cast(x.element(), run)?.div(1.0 - ratio, run)?;
    Ok(vec![x.mul(factors, run)?.cast(element, run)?, survives.cast(mask.unwrap_or(element), run)?])
}

/// A Dropout that does not train.
pub fn idle_dropout(IdleDropout { x, mask }: IdleDropout<Value>, run: &Run) -> Result<Vec<Value>> {
    let mask =
        x.new_tensor(mask.unwrap_or(x.element()), &[], vec![1i64], run)?.expand(x.shape(), run)?;
    Ok(vec![x, mask])
}

/// How often a random operator has drawn with this seed.
#[derive(Default)]
struct Draws(AtomicUsize);

/// The SplitMix64 generator.
struct Stream(u64);

impl Stream {
    /// The numbers for one run of a node. Runs are counted on its seed, which lives as long as the
    /// model's constants.
    fn next_of(seed: &Value, run: &Run) -> Result<Self> {
        let earlier = seed.attachments().get::<Draws>().0.fetch_add(1, Ordering::Relaxed);
        Ok(Self(Self(Self(seed.int(run)? as u64).word(0) ^ earlier as u64).word(0)))
    }

    /// One whose seed comes from the device's generator.
    fn seeded_by(device: &Device, run: &Run) -> Result<Self> {
        let seed =
            Value::random(Element::F64, &[], device, Distribution::Default, run)?.float(run)?;
        Ok(Self(seed.to_bits()))
    }

    fn word(&self, position: usize) -> u64 {
        let state = self.0.wrapping_add((position as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let word = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ word >> 31
    }

    /// From 0 up to 1, with no more digits than `element` has, so that it cannot round to 1.
    fn unit(&self, position: usize, element: Element) -> f64 {
        let digits =
            if element == Element::F64 { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
        (self.word(position) >> (64 - digits)) as i64 as f64 / (1u64 << digits) as f64
    }

    /// Draws from the standard form of `law`.
    fn standard(
        &self,
        law: RandomLaw,
        element: Element,
        shape: &[usize],
        device: &Device,
        run: &Run,
    ) -> Result<Value> {
        if let RandomLaw::Uniform { .. } = law {
            return Value::tabulated(element, shape, device, run, |at| self.unit(at, element));
        }
        // The Box-Muller transform.
        let unit = |position| self.unit(position, Element::F64);
        let shares = Value::tabulated(element, shape, device, run, |at| 1.0 - unit(2 * at))?;
        let angles = Value::tabulated(element, shape, device, run, |at| TAU * unit(2 * at + 1))?;
        sqrt(log(shares, run)?.mul(-2.0, run)?, run)?.mul(cos(angles, run)?, run)
    }
}
