//! Einstein summation.

use alloc::collections::BTreeMap;

use crate::ops::prelude::*;

/// The name of an axis.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Letter(char),
    /// Counted from the end of the ellipsis, as broadcasting lines axes up.
    Dot(usize),
}

/// The labels of a term whose dot stands for `dots` axes.
fn labels_of(term: &str, dots: usize) -> Vec<Label> {
    let expanded = |symbol| match symbol {
        '.' => (0..dots).rev().map(Label::Dot).collect(),
        letter => vec![Label::Letter(letter)],
    };
    term.chars().flat_map(expanded).collect()
}

/// A tensor whose axes have distinct labels. It has no axis of size one, and so broadcasts along
/// those.
struct Factor {
    value: Value,
    labels: Vec<Label>,
}

impl Factor {
    /// Takes the diagonal of the axes that share a label. `value` must have elements.
    fn new(mut value: Value, mut labels: Vec<Label>, run: &Run) -> Result<Self> {
        let repeat = |labels: &[Label]| {
            (0..labels.len())
                .find_map(|b| Some([labels[..b].iter().position(|&label| label == labels[b])?, b]))
        };
        while let Some([a, b]) = repeat(&labels) {
            let (size, shape) = (value.shape()[a], value.shape());
            ensure!(
                shape[b] == size,
                "the axes {a} and {b} of the shape {shape:?} have no diagonal"
            );
            let others: Vec<_> = (0..labels.len()).filter(|&axis| axis != a && axis != b).collect();
            let joined: Vec<_> =
                others.iter().map(|&axis| shape[axis]).chain([size * size]).collect();
            let diagonal = Stride { start: 0, len: size, step: size as isize + 1 };
            value = value.permute(&[&others[..], &[a, b]].concat(), run)?.reshape(&joined, run)?;
            value = value.slice_axis(others.len(), diagonal, run)?;
            labels = others.iter().chain([&a]).map(|&axis| labels[axis]).collect();
        }
        Self { value, labels }.squeezed(run)
    }

    fn squeezed(self, run: &Run) -> Result<Self> {
        let axes = self.labels.into_iter().zip(self.value.shape().iter().copied());
        let (labels, shape): (_, Vec<_>) = axes.filter(|&(_, size)| size != 1).unzip();
        Ok(Self { value: self.value.reshape(&shape, run)?, labels })
    }

    /// Sums along all axes but those that `stays` names.
    fn summed(self, run: &Run, stays: impl Fn(&Label) -> bool) -> Result<Self> {
        let axes: Vec<_> =
            (0..self.labels.len()).filter(|&axis| !stays(&self.labels[axis])).collect();
        if axes.is_empty() {
            return Ok(self);
        }
        Self { value: self.value.fold(Fold::Sum, &axes, run)?, labels: self.labels }.squeezed(run)
    }

    fn axes(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn sizes(&self, labels: &[Label]) -> Vec<usize> {
        self.axes(labels).into_iter().map(|axis| self.value.shape()[axis]).collect()
    }

    /// A stack of matrices. The three lists together must name every axis.
    fn matrices(
        self,
        stack: &[Label],
        rows: &[Label],
        columns: &[Label],
        run: &Run,
    ) -> Result<Value> {
        let order = self.axes(&[stack, rows, columns].concat());
        let shape = [stack, rows, columns].map(|labels| self.sizes(labels).iter().product());
        // A lone matrix that is a weight gets packed once.
        self.value.permute(&order, run)?.reshape(&shape[usize::from(stack.is_empty())..], run)
    }

    /// The product, summed along all axes that are not `needed`.
    fn times(self, other: Self, needed: &[Label], run: &Run) -> Result<Self> {
        let a = self.summed(run, |label| needed.contains(label) || other.labels.contains(label))?;
        let b = other.summed(run, |label| needed.contains(label) || a.labels.contains(label))?;
        let (shared, rows): (Vec<_>, Vec<_>) =
            a.labels.iter().partition(|label| b.labels.contains(label));
        let (stack, inner): (Vec<_>, Vec<_>) =
            shared.iter().partition(|label| needed.contains(label));
        let columns: Vec<_> =
            b.labels.iter().copied().filter(|label| !shared.contains(label)).collect();

        let shape = [a.sizes(&stack), a.sizes(&rows), b.sizes(&columns)].concat();
        checked_count(&shape)?;
        let (a, b) =
            (a.matrices(&stack, &rows, &inner, run)?, b.matrices(&stack, &inner, &columns, run)?);
        let product = if inner.is_empty() { a.mul(b, run)? } else { product(a, b, run)? };
        Ok(Self { value: product.reshape(&shape, run)?, labels: [stack, rows, columns].concat() })
    }
}

/// There is a term for each input, and a single dot stands for an ellipsis.
pub fn einsum(Einsum { inputs, terms, output }: Einsum<Value>, run: &Run) -> Result<Value> {
    let first = inputs.first().cloned().ok_or_else(|| error!("it needs an input"))?;
    let (mut sizes, mut labelled) = (BTreeMap::new(), Vec::new());
    for (input, term) in inputs.into_iter().zip(&*terms) {
        input.expect_element(first.element())?;
        let labels = labels_of(term, (input.rank() + 1).saturating_sub(term.len()));
        ensure!(
            labels.len() == input.rank(),
            "the term {term:?} does not fit the shape {:?}",
            input.shape()
        );
        for (&label, &size) in labels.iter().zip(input.shape()) {
            let known = sizes.entry(label).or_insert(1);
            ensure!(
                size == 1 || [1, size].contains(known),
                "{term:?} gives an axis of size {known} the size {size}"
            );
            *known = if size == 1 { *known } else { size };
        }
        labelled.push((input, labels));
    }
    let output =
        labels_of(&output, sizes.keys().filter(|label| matches!(label, Label::Dot(_))).count());
    let shape: Vec<_> = output.iter().filter_map(|label| sizes.get(label).copied()).collect();
    if sizes.values().any(|&size| size == 0) {
        return first.full(&shape, 0.0, run);
    }
    let factors =
        labelled.into_iter().map(|(input, labels)| Factor::new(input.widened(run)?, labels, run));
    contracted(factors.collect::<Result<_>>()?, &output, run)?
        .reshape(&shape, run)?
        .cast(first.element(), run)
}

/// The product of at least one factor, with its axes in the order of `output`.
fn contracted(mut factors: Vec<Factor>, output: &[Label], run: &Run) -> Result<Value> {
    let mut product = factors.remove(0);
    while !factors.is_empty() {
        // Outer products grow, so they wait.
        let next = factors.iter().position(|factor| !factor.axes(&product.labels).is_empty());
        let factor = factors.remove(next.unwrap_or(0));
        let needed: Vec<_> =
            factors.iter().flat_map(|factor| &factor.labels).chain(output).copied().collect();
        product = product.times(factor, &needed, run)?;
    }
    let product = product.summed(run, |label| output.contains(label))?;
    let order = product.axes(output);
    product.value.permute(&order, run)
}
