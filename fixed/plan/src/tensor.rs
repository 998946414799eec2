//! A tensor as the formula for its elements.

use std::iter::zip;

use onnx_model_ops::Element;
use onnx_model_ops::geometry::{Dims, Stride, broadcasts_to, volume};

use crate::Result;
use crate::formula::{Axis, Formula, Guard, Index, Scalar};

/// The most elements of a tensor. Every index then fits 32 bits.
pub const MAX_ELEMENTS: usize = 1 << 26;

#[derive(Clone)]
pub struct Tensor {
    pub axes: Vec<Axis>,
    /// The element at the positions of the axes.
    pub value: Formula,
}

pub fn new_axes(shape: &[usize]) -> Vec<Axis> {
    shape.iter().copied().map(Axis::new).collect()
}

pub fn indices(axes: &[Axis]) -> Vec<Index> {
    axes.iter().copied().map(Index::from).collect()
}

/// Whether, in each of the indices, a step along `outer` goes as far as all of `inner`. One loop then does for both.
pub fn are_contiguous<'a>(
    mut indices: impl Iterator<Item = &'a Index>,
    outer: Axis,
    inner: Axis,
) -> bool {
    indices.all(|index| index.stride(outer) == index.stride(inner) * inner.size as i64)
}

impl Tensor {
    pub fn new(shape: &[usize], element_at: impl FnOnce(&[Index]) -> Formula) -> Result<Self> {
        let fits = volume(shape).is_some_and(|count| count <= MAX_ELEMENTS);
        ensure!(
            fits,
            "a tensor of shape {shape:?} is too large: the limit is {MAX_ELEMENTS} elements"
        );
        let axes = new_axes(shape);
        let value = element_at(&indices(&axes));
        // An empty tensor has no element to read, and so reads no buffer.
        let value = if shape.contains(&0) { value.like(0.0) } else { value };
        Ok(Self { axes, value })
    }

    pub fn filled(element: Element, shape: &[usize], number: f32) -> Result<Self> {
        Self::new(shape, |_| Formula::number(element, Scalar::Float(number)))
    }

    pub fn element(&self) -> Element {
        self.value.element
    }

    pub fn shape(&self) -> Dims {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.shape()[..]
            .try_into()
            .map_err(|_| error!("expected {N} axes, found the shape {:?}", self.shape()))
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    pub fn count(&self) -> usize {
        self.shape().iter().product()
    }

    pub fn expect(&self, element: Element) -> Result<()> {
        ensure!(self.element() == element, "expected {element}, found {}", self.element());
        Ok(())
    }

    pub fn expect_shape(&self, shape: &[usize]) -> Result<()> {
        ensure!(*self.shape() == *shape, "expected the shape {shape:?}, found {:?}", self.shape());
        Ok(())
    }

    /// The element at indices that are in range. Generated code checks none, so this is where that is made sure of.
    pub fn at(&self, indices: &[Index]) -> Formula {
        let (value, guards) = self.at_guarded(indices);
        assert!(guards.is_empty() || self.count() == 0, "an index may be out of range");
        value
    }

    /// The same for any indices, with the guards that the caller must put around it.
    pub fn at_guarded(&self, indices: &[Index]) -> (Formula, Vec<Guard>) {
        assert_eq!(indices.len(), self.rank());
        let pairs = Vec::from_iter(zip(self.axes.iter().copied(), indices.iter().cloned()));
        let guards =
            pairs.iter().filter_map(|(axis, index)| Guard::unless_within(index, axis.size));
        (self.value.substituted(&pairs), guards.collect())
    }

    /// With the same function of each element. It may use its operand once.
    pub fn map(&self, function: impl FnOnce(Formula) -> Formula) -> Self {
        Self { axes: self.axes.clone(), value: function(self.value.clone()) }
    }

    pub fn expanded(&self, shape: &[usize]) -> Result<Self> {
        ensure!(
            broadcasts_to(&self.shape(), shape),
            "the shape {:?} does not broadcast to {shape:?}",
            self.shape()
        );
        Self::new(shape, |at| {
            let own = |(axis, index): (&Axis, &Index)| {
                if axis.size == 1 { 0.into() } else { index.clone() }
            };
            self.at(&Vec::from_iter(zip(&self.axes, &at[at.len() - self.rank()..]).map(own)))
        })
    }

    /// A vector, or a lone number, along one of `rank` axes.
    pub fn along(&self, axis: usize, rank: usize) -> Result<Self> {
        ensure!(
            self.rank() == 1 || self.count() == 1,
            "expected a vector, found the shape {:?}",
            self.shape()
        );
        let mut axes = new_axes(&vec![1; rank]);
        if self.count() != 1 {
            axes[axis] = self.axes[0];
        }
        Ok(Self { axes, value: self.value.clone() })
    }

    pub fn permuted(&self, order: &[usize]) -> Result<Self> {
        ensure!(
            order.len() == self.rank(),
            "the order {order:?} does not fit the shape {:?}",
            self.shape()
        );
        Ok(Self {
            axes: order.iter().map(|&axis| self.axes[axis]).collect(),
            value: self.value.clone(),
        })
    }

    pub fn sliced(&self, strides: &[Stride]) -> Result<Self> {
        let source =
            |(index, stride): (&Index, &Stride)| index.clone() * stride.step as i64 + stride.start;
        let shape = Dims::from_iter(strides.iter().map(|stride| stride.len));
        if shape.contains(&0) {
            return Self::filled(self.element(), &shape, 0.0);
        }
        Self::new(&shape, |at| self.at(&Vec::from_iter(zip(at, strides).map(source))))
    }

    pub fn narrowed(&self, axis: usize, start: usize, len: usize) -> Result<Self> {
        let mut strides = Stride::all_of(&self.shape());
        strides[axis] = Stride::run(start, len);
        self.sliced(&strides)
    }

    /// The same elements in a shape of the same count, unless that would join axes which lie apart.
    pub fn viewed_as(&self, shape: &[usize]) -> Option<Self> {
        let axes = new_axes(shape);
        let mut new = axes.iter().copied().filter(|axis| axis.size > 1);
        let mut old = self.axes.iter().copied().filter(|axis| axis.size > 1 && self.count() > 0);
        let mut replacements = Vec::new();
        while let Some(mut inner) = old.next() {
            // The fewest axes of each shape that have the same count.
            let mut count = inner.size;
            let mut group: Vec<Axis> = Vec::new();
            loop {
                match group.iter().map(|axis| axis.size).product::<usize>() {
                    found if found == count => break,
                    found if found < count => group.push(new.next()?),
                    _ => {
                        let next = old
                            .next()
                            .filter(|&next| are_contiguous(self.value.indices(), inner, next))?;
                        replacements.push((inner, 0.into()));
                        count *= next.size;
                        inner = next;
                    }
                }
            }
            replacements.push((inner, Index::of_axes(&group)));
        }
        Some(Self { axes, value: self.value.substituted(&replacements) })
    }
}
