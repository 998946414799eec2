//! Patterns of calls, and the search for them.

use std::collections::HashMap;

use crate::{Arg, Element, Graph, Node, ValueId, Values};

/// Describes a value by how it is computed.
#[derive(Clone)]
pub enum Pattern {
    /// The inner pattern, or any value. A name that stands twice means the same value twice.
    Named(&'static str, Option<Box<Pattern>>),
    /// A constant of one element, equal to this as far as `f32` tells, or the constant's own narrower type.
    Number(f64),
    /// The result of a call whose first arguments match, and whose node passes the test. A list counts as its values.
    Call(&'static str, Vec<Pattern>, Test),
    /// One of several patterns, preferring the earlier.
    Either(Vec<Pattern>),
}

type Test = fn(&Node, &Values) -> bool;

pub fn any(name: &'static str) -> Pattern {
    Pattern::Named(name, None)
}

pub fn number(value: f64) -> Pattern {
    Pattern::Number(value)
}

pub fn op<const N: usize>(function: &'static str, operands: [Pattern; N]) -> Pattern {
    op_where(function, operands, |_, _| true)
}

pub fn op_where<const N: usize>(function: &'static str, operands: [Pattern; N], test: Test) -> Pattern {
    Pattern::Call(function, operands.into(), test)
}

pub fn either<const N: usize>(patterns: [Pattern; N]) -> Pattern {
    Pattern::Either(patterns.into())
}

/// `a * b * c`, in any grouping and order.
pub fn product(a: Pattern, b: Pattern, c: Pattern) -> Pattern {
    let grouped = |a: &Pattern, b: &Pattern, c: &Pattern| op("mul", [op("mul", [a.clone(), b.clone()]), c.clone()]);
    either([grouped(&a, &b, &c), grouped(&a, &c, &b), grouped(&b, &c, &a)])
}

impl Pattern {
    pub fn named(self, name: &'static str) -> Self {
        Self::Named(name, Some(self.into()))
    }

    /// This pattern inside `wrap`, or else alone.
    pub fn maybe(self, wrap: impl FnOnce(Self) -> Self) -> Self {
        either([wrap(self.clone()), self])
    }
}

/// One way in which a pattern fits.
#[derive(Clone, Default)]
pub struct Match {
    names: Vec<(&'static str, ValueId)>,
    /// The positions of the nodes that it covers, in the graph's order.
    pub nodes: Vec<usize>,
    /// The constants that it covers.
    pub numbers: Vec<ValueId>,
}

impl Match {
    pub fn get(&self, name: &str) -> Option<ValueId> {
        self.names.iter().find(|(known, _)| *known == name).map(|&(_, id)| id)
    }
}

/// Who writes each value of a graph, and how often it is read.
pub struct Index {
    pub producers: HashMap<ValueId, usize>,
    reads: HashMap<ValueId, usize>,
}

impl Index {
    pub fn new(graph: &Graph) -> Self {
        let (mut producers, mut reads) = (HashMap::new(), HashMap::new());
        for (position, node) in graph.nodes.iter().enumerate() {
            producers.extend(node.writes().map(|id| (id, position)));
        }
        graph.reads().for_each(|id| *reads.entry(id).or_default() += 1);
        Self { producers, reads }
    }

    /// The position of the node that writes a value, if the value is read just once.
    pub fn producer_for_sole_reader(&self, id: ValueId) -> Option<usize> {
        self.producers.get(&id).copied().filter(|_| self.reads.get(&id) == Some(&1))
    }
}

pub struct Search<'a> {
    pub nodes: &'a [Node],
    pub index: &'a Index,
    pub values: &'a Values,
}

impl Search<'_> {
    /// The ways in which `pattern` gives `root`, such that nothing else needs a value from inside it.
    pub fn matches(&self, pattern: &Pattern, root: ValueId) -> Vec<Match> {
        let mut found = self.extend(&Match::default(), pattern, root);
        found.retain(|found| {
            let covered = || found.nodes.iter().map(|&position| &self.nodes[position]);
            let inner_reads: Vec<_> = covered().flat_map(Node::reads).collect();
            let is_private = |id| self.index.reads.get(&id) == Some(&inner_reads.iter().filter(|&&r| r == id).count());
            covered().flat_map(Node::writes).all(|id| id == root || is_private(id))
        });
        found
    }

    fn extend(&self, so_far: &Match, pattern: &Pattern, id: ValueId) -> Vec<Match> {
        match pattern {
            Pattern::Named(name, inner) => match so_far.get(name) {
                Some(bound) => Vec::from_iter((bound == id).then(|| so_far.clone())),
                None => {
                    let mut named = so_far.clone();
                    named.names.push((name, id));
                    inner.as_ref().map_or_else(|| vec![named.clone()], |inner| self.extend(&named, inner, id))
                }
            },
            Pattern::Number(wanted) => {
                let is_close = |value| stands_for(value, *wanted, self.values[id].fact.element);
                let numbers = || [&so_far.numbers[..], &[id]].concat();
                let fits = self.values.number(id).is_some_and(is_close);
                Vec::from_iter(fits.then(|| Match { numbers: numbers(), ..so_far.clone() }))
            }
            Pattern::Either(patterns) => patterns.iter().flat_map(|pattern| self.extend(so_far, pattern, id)).collect(),
            Pattern::Call(function, operands, test) => {
                let Some(&position) = self.index.producers.get(&id) else { return vec![] };
                let node = &self.nodes[position];
                if node.call.function != *function || !test(node, self.values) {
                    return vec![];
                }
                let mut covered = so_far.clone();
                if let Err(at) = covered.nodes.binary_search(&position) {
                    covered.nodes.insert(at, position);
                }
                let mut found = self.operands(&covered, operands.iter(), &node.call.args);
                if matches!(*function, "add" | "mul") {
                    found.extend(self.operands(&covered, operands.iter().rev(), &node.call.args));
                }
                found
            }
        }
    }

    fn operands<'p>(&self, so_far: &Match, patterns: impl Iterator<Item = &'p Pattern>, args: &[Arg]) -> Vec<Match> {
        let ids = args.iter().flat_map(|arg| match arg {
            Arg::Values(ids) => ids.iter().copied().map(Some).collect(),
            arg => vec![arg.value()],
        });
        patterns.zip(ids).fold(vec![so_far.clone()], |found, (pattern, id)| match id {
            Some(id) => found.iter().flat_map(|so_far| self.extend(so_far, pattern, id)).collect(),
            None => vec![],
        })
    }
}

/// Whether `value` is what an exporter writes for `wanted` in a constant of this type.
fn stands_for(value: f64, wanted: f64, element: Option<Element>) -> bool {
    let fraction_bits = match element {
        Some(Element::F16) => 10.0,
        Some(Element::Bf16) => 7.0,
        _ => return (value - wanted).abs() <= wanted.abs() * 2.0 * f64::from(f32::EPSILON),
    };
    let last_place = (wanted.abs().log2().floor() - fraction_bits).exp2();
    (value - wanted).abs() < last_place / 2.0 || value == wanted
}
