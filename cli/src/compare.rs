//! How far a value is from the one expected.

use std::fmt::Debug;

use anyhow::Result;
use burn::tensor::DType;
use onnx_model::{Element, Value};

use crate::error::relative_error;

/// When floats agree. Types, shapes, strings and, but for [`Self::Node`], integers must be equal.
#[derive(Clone, Copy)]
pub enum Tolerance {
    Given {
        relative: f64,
        absolute: f64,
    },
    /// For a few nodes.
    Operator,
    /// Errors add up, and follow the largest numbers.
    Model,
    /// One rounding that falls the other way spreads, so only the direction counts.
    QuantizedModel,
    /// Under a lower precision: the most error, as a share of the norm.
    Norm(f64),
    /// For a value inside a model, where a mask may hold huge numbers and a few codes may round the
    /// other way.
    Node {
        relative: Option<f64>,
    },
}

pub enum Verdict {
    /// The largest error, as a share of what is allowed.
    Agrees(f64),
    Differs(String),
}

const LEAST_COSINE: f64 = 0.995;

impl Tolerance {
    pub fn compare(self, found: &Value, expected: &Value) -> Result<Verdict> {
        let misfit = || Ok(Verdict::Differs(format!("expected {expected:?}, found {found:?}")));
        match (found.as_map(), expected.as_map()) {
            (Some(found), Some(expected)) => {
                return match self.compare(found.0, expected.0)? {
                    Verdict::Agrees(_) => self.compare(found.1, expected.1),
                    Verdict::Differs(how) => Ok(Verdict::Differs(format!("the keys: {how}"))),
                };
            }
            (None, None) => {}
            _ => return misfit(),
        }
        match (found.as_sequence(), expected.as_sequence()) {
            (Some(found), Some(expected)) if found.len() == expected.len() => {
                return self.compare_items(found, expected);
            }
            (None, None) if found.is_absent() && expected.is_absent() => {
                return Ok(Verdict::Agrees(0.0));
            }
            (None, None) if !found.is_absent() && !expected.is_absent() => {}
            _ => return misfit(),
        }
        if (found.element(), found.shape()) != (expected.element(), expected.shape()) {
            return misfit();
        }
        let (element, shape) = (expected.element(), expected.shape());
        if let Some((found, expected)) = found.as_strings().zip(expected.as_strings()) {
            return Ok(judge(found, expected, shape, exactly));
        }
        if let Self::Norm(most) = self
            && let Some(error) = relative_error(found, expected)?
        {
            return Ok(if error <= most {
                Verdict::Agrees(error / most)
            } else {
                Verdict::Differs(format!("the error is {error:.2e} of the norm"))
            });
        }
        if element.is_float() {
            let [found, expected] =
                [found.to_data()?, expected.to_data()?].map(|data| Vec::from_iter(data.iter()));
            return Ok(self.compare_floats(&found, &expected, element, shape));
        }
        let (found, expected) = (integers(found)?, integers(expected)?);
        let is_code =
            matches!(self, Self::Node { .. }) && element.bits() <= 16 && element != Element::Bool;
        let steps =
            || found.iter().zip(&expected).map(|(a, b)| a.abs_diff(*b)).filter(|&it| it > 0);
        if is_code && steps().max() == Some(1) && steps().count() <= found.len().div_ceil(100) {
            return Ok(Verdict::Agrees(1.0));
        }
        Ok(judge(&found, &expected, shape, exactly))
    }

    fn compare_items(self, found: &[Value], expected: &[Value]) -> Result<Verdict> {
        let mut worst = 0f64;
        for (position, (found, expected)) in found.iter().zip(expected).enumerate() {
            match self.compare(found, expected)? {
                Verdict::Agrees(share) => worst = worst.max(share),
                Verdict::Differs(how) => {
                    return Ok(Verdict::Differs(format!("item {position}: {how}")));
                }
            }
        }
        Ok(Verdict::Agrees(worst))
    }

    fn compare_floats(
        self,
        found: &[f64],
        expected: &[f64],
        element: Element,
        shape: &[usize],
    ) -> Verdict {
        let magnitudes =
            || expected.iter().map(|it| it.abs()).filter(|it| it.is_finite() && *it > 0.0);
        let (relative, absolute) = match (self, element) {
            (Self::Given { relative, absolute }, _) => (relative, absolute),
            (Self::Node { relative }, _) => {
                let relative = relative.unwrap_or(if element.bits() <= 16 { 1e-2 } else { 1e-3 });
                (relative, relative * usual(magnitudes().collect()))
            }
            (Self::QuantizedModel, _) if let Some(cosine) = cosine(found, expected) => {
                return match cosine >= LEAST_COSINE {
                    true => Verdict::Agrees((1.0 - cosine) / (1.0 - LEAST_COSINE)),
                    false => Verdict::Differs(format!("the cosine similarity is {cosine:.4}")),
                };
            }
            (_, Element::F16 | Element::Bf16) => (1e-2, 1e-2),
            (Self::Model | Self::QuantizedModel | Self::Norm(_), _) => {
                (1e-3, 1e-3 * magnitudes().fold(0.0, f64::max))
            }
            (Self::Operator, Element::F64) => (1e-7, 1e-9),
            (Self::Operator, _) => (1e-3, 1e-5),
        };
        let share = |&a: &f64, &b: &f64| match (a - b).abs() / (absolute + relative * b.abs()) {
            _ if a == b || a.is_nan() && b.is_nan() => 0.0,
            share if share.is_nan() => f64::INFINITY,
            share => share,
        };
        judge(found, expected, shape, share)
    }
}

fn integers(value: &Value) -> Result<Vec<i128>> {
    let data = value.to_data()?;
    Ok(match data.dtype() {
        DType::U64 => data.iter::<u64>().map(i128::from).collect(),
        _ => data.iter::<i64>().map(i128::from).collect(),
    })
}

fn exactly<T: PartialEq>(found: &T, expected: &T) -> f64 {
    if found == expected { 0.0 } else { f64::INFINITY }
}

/// The root mean square, without the -10,000 and below with which masks hide scores.
fn usual(mut magnitudes: Vec<f64>) -> f64 {
    const FILLER: f64 = 9e3;
    if magnitudes.iter().any(|&it| it < FILLER) {
        magnitudes.retain(|&it| it < FILLER);
    }
    let squares: f64 = magnitudes.iter().map(|it| it * it).sum();
    (squares / magnitudes.len().max(1) as f64).sqrt().max(1e-4)
}

/// `None` where it says nothing: for zeros, or numbers that are not finite.
fn cosine(a: &[f64], b: &[f64]) -> Option<f64> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    Some(dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()).filter(|cosine| cosine.is_finite())
}

/// `share` gives an element's error as a share of what is allowed.
fn judge<T: Debug>(
    found: &[T],
    expected: &[T],
    shape: &[usize],
    share: impl Fn(&T, &T) -> f64,
) -> Verdict {
    let (mut worst, mut place, mut count) = (0.0, 0, 0);
    for (at, share) in found.iter().zip(expected).map(|(a, b)| share(a, b)).enumerate() {
        count += usize::from(share > 1.0);
        if share > worst {
            (worst, place) = (share, at);
        }
    }
    if count == 0 {
        return Verdict::Agrees(worst);
    }
    let along = |axis: usize| place / shape[axis + 1..].iter().product::<usize>() % shape[axis];
    let (all, index) = (found.len(), Vec::from_iter((0..shape.len()).map(along)));
    let (expected, found) = (&expected[place], &found[place]);
    Verdict::Differs(format!(
        "{count} of {all} differ; at {index:?}, expected {expected:?}, found {found:?}"
    ))
}
