//! What inference knows of a value. Every part may be unknown, and a model runs whatever is known.

use std::fmt;

use onnx_model_file::SMALL;

pub use crate::dim::Dim;
use crate::{Data, Element, Tensor};

/// The number of elements in a shape.
pub fn count(shape: &[Dim]) -> Dim {
    shape.iter().fold(Dim::from(1i64), |count, &dim| count * dim)
}

/// Broadcasts two shapes against each other. Where they clash the node fails, so any answer will
/// do.
pub fn broadcast(a: &[Dim], b: &[Dim]) -> Vec<Dim> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let (lead, shared) = long.split_at(long.len() - short.len());
    lead.iter().copied().chain(shared.iter().zip(short).map(|(a, b)| a.broadcast(*b))).collect()
}

/// Counts an axis from the front, if it is in range.
pub fn axis_index(axis: i64, rank: usize) -> Option<usize> {
    usize::try_from(if axis < 0 { axis + rank as i64 } else { axis })
        .ok()
        .filter(|&axis| axis < rank)
}

/// What is known of a tensor. The default knows nothing, and also stands for sequences and
/// optionals.
#[derive(Clone, Debug, Default)]
pub struct Fact {
    pub element: Option<Element>,
    pub shape: Option<Vec<Dim>>,
    /// The elements of a small `i64`, `i32` or `bool` tensor, in row-major order.
    values: Option<Vec<Dim>>,
}

impl Fact {
    pub fn new(element: impl Into<Option<Element>>, shape: impl Into<Option<Vec<Dim>>>) -> Self {
        Self { element: element.into(), shape: shape.into(), values: None }
    }

    pub fn of(tensor: &Tensor) -> Self {
        let fact = Self::new(
            tensor.element,
            tensor.shape.iter().map(|&size| size.into()).collect::<Vec<_>>(),
        );
        match &tensor.data {
            Data::Ints(ints) => {
                fact.with_values(ints.iter().map(|&int| int.into()).collect::<Vec<_>>())
            }
            _ => fact,
        }
    }

    /// A tensor of this type and shape with other values.
    pub fn like(&self) -> Self {
        Self::new(self.element, self.shape.clone())
    }

    /// A tensor of this type with another shape and other values.
    pub fn with_shape(&self, shape: impl Into<Option<Vec<Dim>>>) -> Self {
        Self::new(self.element, shape)
    }

    /// A tensor of this shape with another type and other values.
    pub fn with_element(&self, element: impl Into<Option<Element>>) -> Self {
        Self::new(element, self.shape.clone())
    }

    /// These very elements in another shape.
    pub fn reshaped(&self, shape: impl Into<Option<Vec<Dim>>>) -> Self {
        self.with_shape(shape).with_values(self.values.clone())
    }

    /// Adds the elements, if they fit the type and the shape.
    pub fn with_values(mut self, values: impl Into<Option<Vec<Dim>>>) -> Self {
        let range = match self.element {
            Some(Element::I64) => i64::MIN..=i64::MAX,
            Some(Element::I32) => i32::MIN.into()..=i32::MAX.into(),
            Some(Element::Bool) => 0..=1,
            _ => return self,
        };
        let count = self.shape.as_deref().map(count);
        self.values = values
            .into()
            .filter(|values| values.len() <= SMALL && count == Some(values.len().into()));
        if self.element != Some(Element::I64) {
            // A narrower type may wrap a symbol around.
            for value in self.values.iter_mut().flatten() {
                *value = value.map(|int| range.contains(&int).then_some(int));
            }
        }
        self
    }

    pub fn holds_floats(&self) -> bool {
        self.element.is_some_and(Element::is_float)
    }

    pub fn rank(&self) -> Option<usize> {
        self.shape.as_ref().map(Vec::len)
    }

    /// The size along an axis, which may count from the back.
    pub fn dim(&self, axis: i64) -> Dim {
        let dim = |shape: &Vec<Dim>| Some(shape[axis_index(axis, shape.len())?]);
        self.shape.as_ref().and_then(dim).unwrap_or(Dim::UNKNOWN)
    }

    /// The elements of a small tensor, each of which may be unknown.
    pub fn values(&self) -> Option<Vec<Dim>> {
        let unknown = || {
            let count = usize::try_from(count(self.shape.as_ref()?).known()?).ok()?;
            (count <= SMALL).then(|| vec![Dim::UNKNOWN; count])
        };
        self.values.clone().or_else(unknown)
    }

    /// The elements, if all are known.
    pub fn ints(&self) -> Option<Vec<i64>> {
        self.values.as_ref()?.iter().map(|value| value.known()).collect()
    }

    /// The one element of a condition, if it is known.
    pub fn truth(&self) -> Option<bool> {
        let [element] = self.ints()?[..] else { return None };
        (self.element == Some(Element::Bool)).then_some(element != 0)
    }

    /// The shape, if all of it is known.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        self.shape.as_ref()?.iter().map(|dim| dim.known()?.try_into().ok()).collect()
    }

    /// The tensor itself, if all of it is known.
    pub fn to_tensor(&self) -> Option<Tensor> {
        let ints = self.ints()?;
        Some(Tensor { element: self.element?, shape: self.sizes()?, ..Tensor::ints(ints) })
    }

    /// Whether the two have one shape in every run.
    pub fn same_shape(&self, other: &Self) -> bool {
        let (Some(a), Some(b)) = (&self.shape, &other.shape) else { return false };
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.same(*b))
    }

    /// A tensor of this type, broadcast against `other`.
    pub fn broadcast(&self, other: &Self) -> Self {
        let shape = self.shape.as_ref().zip(other.shape.as_ref()).map(|(a, b)| broadcast(a, b));
        self.with_shape(shape)
    }

    /// What holds of a value that is either this or `other`.
    pub fn either(&self, other: &Self) -> Self {
        let shapes =
            self.shape.as_ref().zip(other.shape.as_ref()).filter(|(a, b)| a.len() == b.len());
        let common = |(a, b): (&Dim, &Dim)| if a == b { *a } else { Dim::UNKNOWN };
        let shape = shapes.map(|(a, b)| a.iter().zip(b).map(common).collect::<Vec<_>>());
        Self::new(self.element.filter(|_| self.element == other.element), shape)
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.element.map_or("?".to_owned(), |element| element.to_string()))?;
        match &self.shape {
            Some(shape) => {
                write!(f, "[{}]", shape.iter().map(Dim::to_string).collect::<Vec<_>>().join(", "))
            }
            None => f.write_str("[..]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_of_two_symbols_may_be_one() {
        let (a, b) = (Dim::symbol(1), Dim::symbol(2));
        assert_eq!(broadcast(&[a, a, a], &[b, 1i64.into()]), [a, Dim::UNKNOWN, a]);
    }
}
