//! Replaces groups of nodes with one call.
//!
//! A fusion is a pattern, and a function that checks the remaining conditions and gives the call.
//! The search makes sure that no other node, and no output of the graph, needs a value from inside
//! the group.

mod activations;
mod attention;
mod epilogue;
mod images;
mod norms;
pub(super) mod pattern;
mod qdq;
mod quantized;
mod rotary;

use std::cell::RefCell;

use once_cell::sync::Lazy;
pub use pattern::Index;
use pattern::{Match, Pattern, Search};

use super::dead_code;
use crate::fact::Fact;
use crate::{Arg, Call, Graph, Node, ValueId, Values};

/// Larger patterns come before those that would take a part of them.
static FUSIONS: Lazy<Vec<Fusion>> = Lazy::new(|| {
    vec![
        norms::layer_norm(),
        norms::rms_norm(),
        activations::gelu(),
        activations::gelu_tanh(),
        activations::swish(),
        activations::mish(),
        activations::hard_swish(),
        activations::clip(),
        activations::hard_swish_by_clip(),
        images::group_norm(),
        images::padded_conv(),
        rotary::rotate_halves(),
        attention::transposed_keys(),
        attention::scaled_dot_product(),
        attention::repeated_heads(),
        quantized::scaled_mat_mul_integer(),
        epilogue::addend(),
        epilogue::activation(),
        qdq::conv(),
        qdq::mat_mul(),
        qdq::output(),
        qdq::elementwise(),
        qdq::max_pool(),
        images::conv_pair(),
    ]
});

struct Fusion {
    pattern: Pattern,
    rewrite: fn(&Found) -> Option<Call>,
}

/// A match, as a fusion sees it.
struct Found<'a> {
    search: &'a Search<'a>,
    inner: &'a Match,
    /// The open calls that the fusion has not asked for yet.
    unread: RefCell<Vec<&'static str>>,
}

impl Found<'_> {
    fn value(&self, name: &str) -> Option<ValueId> {
        self.inner.get(name)
    }

    fn fact(&self, name: &str) -> Option<&Fact> {
        Some(&self.search.values[self.value(name)?].fact)
    }

    /// The arguments of the call that gives a named value.
    fn args(&self, name: &str) -> Option<&[Arg]> {
        Some(&self.call(name)?.args)
    }

    fn call(&self, name: &str) -> Option<&Call> {
        self.unread.borrow_mut().retain(|open| *open != name);
        Some(&self.search.nodes[*self.search.index.producers.get(&self.value(name)?)?].call)
    }

    /// The function of a named `activate`.
    fn activation(&self, name: &str) -> Option<Arg> {
        let [_, activation] = self.args(name)? else { return None };
        Some(activation.clone())
    }

    /// A call that keeps the other arguments of the last node needs this of each value that it
    /// drops.
    fn is_read_once(&self, name: &str) -> bool {
        self.value(name).and_then(|id| self.search.index.producer_for_sole_reader(id)).is_some()
    }

    /// The number in a constant of one element, if broadcasting it against the value `x` adds no
    /// axis.
    fn number_beside(&self, id: ValueId, x: &str) -> Option<f64> {
        let values = self.search.values;
        values
            .number(id)
            .filter(|_| values[id].fact.rank() <= self.fact(x).and_then(Fact::rank).or(Some(0)))
    }

    /// The value `x`, if it holds floats and the pattern's numbers leave its shape alone.
    fn operand(&self, x: &str) -> Option<ValueId> {
        let keeps_shape = self.inner.numbers.iter().all(|&id| self.number_beside(id, x).is_some());
        self.value(x).filter(|_| {
            keeps_shape && self.fact(x).and_then(|x| x.element).is_some_and(|e| e.is_float())
        })
    }
}

pub fn fuse(graph: &mut Graph, values: &Values) {
    let mut index = Index::new(graph);
    for fusion in FUSIONS.iter() {
        // The index is not updated in between. A fusion only removes reads, so the counts err on
        // the safe side.
        let mut changed = false;
        for position in 0..graph.nodes.len() {
            if let Some(node) =
                fused(fusion, &Search { nodes: &graph.nodes, index: &index, values }, position)
            {
                graph.nodes[position] = node;
                changed = true;
            }
        }
        if changed {
            dead_code::remove(graph);
            index = Index::new(graph);
        }
    }
}

/// The node to put in place of the one at `position`, if that ends a group.
fn fused(fusion: &Fusion, search: &Search, position: usize) -> Option<Node> {
    let &[Some(root)] = &search.nodes[position].outputs[..] else { return None };
    search.matches(&fusion.pattern, root).iter().find_map(|inner| {
        let found = Found { search, inner, unread: inner.open.clone().into() };
        let call = (fusion.rewrite)(&found).filter(|_| found.unread.borrow().is_empty())?;
        let operators: Vec<_> =
            inner.nodes.iter().map(|&covered| search.nodes[covered].operator.as_str()).collect();
        let name = search.nodes[inner.nodes[0]].name.clone();
        Some(Node { name, operator: operators.join(" + "), call, outputs: vec![Some(root)] })
    })
}
