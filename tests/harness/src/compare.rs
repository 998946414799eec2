//! When two results agree.

use onnx_model::Element;

use crate::recorded::{Elements, Recorded};

/// Types, shapes, integers and strings must be equal under every rule but the last three. NaN matches
/// NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// For a few nodes. `f32`: rtol 1e-3, atol 1e-5. Narrower floats: 1e-2 both. `f64`: rtol 1e-7,
    /// atol 1e-9.
    Operator,
    /// rtol 1e-3, and atol 1e-3 times the largest expected magnitude.
    Model,
    /// A cosine similarity of at least 0.995.
    QuantizedModel,
    /// One code in a thousand may be a step off, where a GPU's inexact division has met a tie.
    RoundedCodes,
    /// Samples may differ by this much, since the JPEG standard leaves decoders some freedom.
    Jpeg(i128),
    /// Only the type and the shape, since ONNX fixes no generator. Other tests check the
    /// distributions.
    Random,
}

impl Tolerance {
    /// Describes the first difference.
    pub fn compare(self, found: &Recorded, expected: &Recorded) -> Result<(), String> {
        match (found, expected) {
            (Recorded::Absent, Recorded::Absent) => Ok(()),
            (Recorded::Map(found), Recorded::Map(expected)) => {
                (0..2).try_for_each(|part| self.compare(&found[part], &expected[part]))
            }
            (Recorded::Sequence(found), Recorded::Sequence(expected))
                if found.len() == expected.len() =>
            {
                found
                    .iter()
                    .zip(expected)
                    .try_for_each(|(found, expected)| self.compare(found, expected))
            }
            (
                Recorded::Tensor(element, shape, found),
                Recorded::Tensor(wanted, wanted_shape, expected),
            ) => {
                if (element, shape) != (wanted, wanted_shape) {
                    return Err(format!(
                        "expected {wanted}{wanted_shape:?}, found {element}{shape:?}"
                    ));
                }
                self.compare_elements(*element, found, expected)
            }
            _ => Err(format!("expected {expected:?}, found {found:?}")),
        }
    }

    fn compare_elements(
        self,
        element: Element,
        found: &Elements,
        expected: &Elements,
    ) -> Result<(), String> {
        match (self, found, expected) {
            (Self::Random, ..) => Ok(()),
            (Self::QuantizedModel, Elements::Floats(found), Elements::Floats(expected)) => {
                let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
                let cosine =
                    dot(found, expected) / (dot(found, found) * dot(expected, expected)).sqrt();
                if cosine >= 0.995 || found == expected {
                    Ok(())
                } else {
                    Err(format!("the cosine similarity is {cosine}"))
                }
            }
            (_, Elements::Floats(found), Elements::Floats(expected)) => {
                let (relative, absolute) = self.bounds(element, expected);
                first_difference(found, expected, |&a, &b| {
                    a == b
                        || a.is_nan() && b.is_nan()
                        || b.is_finite() && (a - b).abs() <= absolute + relative * b.abs()
                })
            }
            (Self::RoundedCodes, Elements::Ints(found), Elements::Ints(expected)) => {
                let others = found.iter().zip(expected).filter(|(a, b)| a != b).count();
                let slack = (1000 * others <= found.len()).into();
                first_difference(found, expected, |a, b| (a - b).abs() <= slack)
            }
            (Self::Jpeg(slack), Elements::Ints(found), Elements::Ints(expected)) => {
                first_difference(found, expected, |a, b| (a - b).abs() <= slack)
            }
            (_, Elements::Ints(found), Elements::Ints(expected)) => {
                first_difference(found, expected, PartialEq::eq)
            }
            _ if found == expected => Ok(()),
            _ => Err(format!("expected {expected:?}, found {found:?}")),
        }
    }

    fn bounds(self, element: Element, expected: &[f64]) -> (f64, f64) {
        let largest = expected
            .iter()
            .filter(|float| float.is_finite())
            .fold(0.0, |max, float| float.abs().max(max));
        match element {
            Element::F16 | Element::Bf16 => (1e-2, 1e-2),
            _ if self == Self::Model => (1e-3, 1e-3 * largest),
            Element::F64 => (1e-7, 1e-9),
            _ => (1e-3, 1e-5),
        }
    }
}

fn first_difference<T: std::fmt::Debug>(
    found: &[T],
    expected: &[T],
    agree: impl Fn(&T, &T) -> bool,
) -> Result<(), String> {
    assert_eq!(found.len(), expected.len(), "the number of elements");
    let mut differing = (0..found.len()).filter(|&at| !agree(&found[at], &expected[at]));
    differing.next().map_or(Ok(()), |at| {
        let (count, all) = (differing.count() + 1, found.len());
        Err(format!(
            "{count} of {all} differ; at {at}, expected {:?}, found {:?}",
            expected[at], found[at]
        ))
    })
}
