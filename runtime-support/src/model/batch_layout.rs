//! Finds the batch axis of a state's tensors, by the names of their declared axes.

use alloc::collections::BTreeSet;

use super::{Extent, Port};
use crate::prelude::*;

/// What a model's declarations and steps have shown of its axes.
#[derive(Clone)]
pub struct BatchLayout {
    /// The shapes of the inputs that are no part of the state.
    input_shapes: Vec<&'static [Extent]>,
    /// The names of the axes along which the state has grown, or is empty and so has yet to.
    growing: BTreeSet<&'static str>,
}

impl BatchLayout {
    pub fn new<'a>(inputs: impl Iterator<Item = &'a Port>) -> Self {
        Self { input_shapes: inputs.filter_map(Port::shape).collect(), growing: BTreeSet::new() }
    }

    pub fn note_empty_axes(&mut self, port: &Port, shape: &[usize]) {
        let empty = symbols(port).filter(|&(axis, _)| shape.get(axis) == Some(&0));
        self.growing.extend(empty.map(|(_, name)| name));
    }

    /// For a tensor before and after a step, whose other inputs had `first_sizes` along their first
    /// axes.
    pub fn note_growth(&mut self, port: &Port, [old, new]: [&[usize]; 2], first_sizes: &[usize]) {
        let has_grown = |&(axis, _): &(usize, _)| match (old.get(axis), new.get(axis)) {
            // A batch of one may have been broadcast to that of the inputs.
            (Some(1), Some(new)) if first_sizes.contains(new) => false,
            (old, new) => old < new,
        };
        self.growing.extend(symbols(port).filter(has_grown).map(|(_, name)| name));
    }

    pub fn batch_axis(&self, port: &Port) -> Option<usize> {
        let only = |fits: &dyn Fn(&'static str) -> bool| {
            let mut found = symbols(port).filter(|&(_, name)| fits(name));
            found.next().filter(|_| found.next().is_none()).map(|(axis, _)| axis)
        };
        let is_batch_of_input = |name| {
            self.input_shapes
                .iter()
                .any(|shape| self.batch_of(shape) == Some(Extent::Symbolic(name)))
        };
        only(&|name| name.to_lowercase().contains("batch")).or_else(|| only(&is_batch_of_input))
    }

    /// An input's first axis, or its second if it is time-major.
    fn batch_of(&self, shape: &[Extent]) -> Option<Extent> {
        let is_time =
            |extent: &Extent| matches!(*extent, Extent::Symbolic(name) if self.is_time(name));
        shape.iter().take(2).copied().find(|extent| !is_time(extent))
    }

    fn is_time(&self, name: &str) -> bool {
        let lower = name.to_lowercase();
        let is_called_so = matches!(&*lower, "t" | "s" | "l")
            || ["time", "seq", "length", "step", "frame"].iter().any(|word| lower.contains(word));
        // Axes without a name have nothing in common.
        !name.is_empty() && (is_called_so || self.growing.contains(name))
    }
}

fn symbols(port: &Port) -> impl Iterator<Item = (usize, &'static str)> + use<> {
    let named = |(axis, extent): (usize, &Extent)| match *extent {
        Extent::Symbolic(name) => Some((axis, name)),
        Extent::Fixed(_) => None,
    };
    port.shape().unwrap_or_default().iter().enumerate().filter_map(named)
}
