//! Reductions, along whichever way the axes lie in memory. `shape` is always that of the result.

use onnx_model_kernels::Reduction;

use super::prelude::*;

/// A tensor as the `[outer, reduced, inner]` array that the kernel takes.
pub(super) struct Slabs<'a> {
    pub elements: Dense<'a>,
    pub sizes: [usize; 3],
    pub order: Vec<usize>,
}

impl<'a> Slabs<'a> {
    fn new(x: &'a Value, axes: &[usize], shape: &[usize]) -> Option<Self> {
        Self::of(x.host().is_none().then(|| View::floats(x))??, axes, shape)
    }

    pub fn of(view: View<'a>, axes: &[usize], shape: &[usize]) -> Option<Self> {
        // The reduced axes must be neighbours in memory. If they are not, a copy makes them so.
        let mut order = view.order();
        let first = order.iter().position(|axis| axes.contains(axis) && view.shape[*axis] > 1)?;
        let (reduced, others): (Vec<_>, Vec<_>) =
            order.drain(first..).partition(|axis| axes.contains(axis));
        order.extend([reduced, others].concat());
        let outer: usize = order[..first].iter().map(|&axis| view.shape[axis]).product();
        let results: usize = shape.iter().product();
        Some(Self {
            elements: view.dense_in(&order),
            sizes: [outer, view.count() / results, results / outer],
            order,
        })
    }

    fn reduce(&self, reduction: Reduction) -> Buffer {
        let mut out = Buffer::for_floats(&[self.sizes[0], self.sizes[2]]);
        kernels::reduce(reduction, self.elements.data(), self.sizes, out.as_mut());
        out
    }

    fn result(
        &self,
        out: Buffer,
        like: &Value,
        element: Element,
        shape: &[usize],
    ) -> Option<Value> {
        out.into_value(like, element, shape, &strides_in_order(shape, &self.order))
    }
}

pub fn fold(x: &Value, fold: Fold, axes: &[usize], shape: &[usize]) -> Option<Value> {
    let reduction = match fold {
        Fold::Sum => Reduction::Sum,
        Fold::Max => Reduction::Max,
        Fold::Min => Reduction::Min,
        Fold::Prod => return None,
    };
    let slabs = Slabs::new(x, axes, shape)?;
    ran("fold");
    slabs.result(slabs.reduce(reduction), x, Element::F32, shape)
}

/// `centres` has the shape of the result.
pub fn squared_distances(x: &Value, centres: &Value, axes: &[usize]) -> Option<Value> {
    let slabs = Slabs::new(x, axes, centres.shape())?;
    let numbers = View::floats(centres)?.dense_in(&slabs.order);
    let out = slabs.reduce(Reduction::SquaredDistances(numbers.data()));
    ran("squared_distances");
    slabs.result(out, x, Element::F32, centres.shape())
}

pub fn first_extreme(x: &Value, axis: usize, largest: bool, shape: &[usize]) -> Option<Value> {
    let positions_are_exact = x.shape()[axis] <= 1 << f32::MANTISSA_DIGITS;
    let slabs = positions_are_exact.then(|| Slabs::new(x, &[axis], shape))??;
    let mut extremes = slabs.reduce(if largest { Reduction::Max } else { Reduction::Min });
    let mut positions = slabs.reduce(Reduction::FirstPosition(extremes.as_mut()));
    let mut out = Buffer::new(shape.iter().product::<usize>() * size_of::<i64>());
    for (index, position) in out.as_mut::<i64>().iter_mut().zip(positions.as_mut::<f32>()) {
        *index = *position as i64;
    }
    ran("first_extreme");
    slabs.result(out, x, Element::I64, shape)
}
