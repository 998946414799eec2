//! Patterns of calls, and the search for them.
//!
//! A pattern accounts for every argument of a call that it covers: it has a pattern for each, or
//! leaves the rest to its fusion by name.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::{Arg, Element, Graph, Node, ValueId, Values};

/// Describes an argument, which for a value means how it is computed.
#[derive(Clone)]
pub enum Pattern {
    /// The inner pattern, or any value. A name that stands twice means the same value twice.
    Named(&'static str, Option<Box<Pattern>>),
    /// A constant of one element, equal to this as far as `f32` tells, or the constant's own
    /// narrower type.
    Number(f64),
    /// This very argument.
    Is(Arg),
    /// The result of a call whose first arguments match. A list counts as its values.
    Call(&'static str, Vec<Pattern>, Rest),
    /// One of several patterns, preferring the earlier.
    Either(Vec<Pattern>),
}

/// Who accounts for the further arguments of a call.
#[derive(Clone, Copy)]
pub enum Rest {
    /// There are none.
    None,
    /// This test of the node.
    Tested(fn(&Node, &Values) -> bool),
    /// The fusion, which has to ask for the call by this name.
    Open(&'static str),
}

pub fn any(name: &'static str) -> Pattern {
    Pattern::Named(name, None)
}

pub fn number(value: f64) -> Pattern {
    Pattern::Number(value)
}

pub fn is(arg: impl Into<Arg>) -> Pattern {
    Pattern::Is(arg.into())
}

/// A call with exactly these arguments.
pub fn op<const N: usize>(function: &'static str, args: [Pattern; N]) -> Pattern {
    Pattern::Call(function, args.into(), Rest::None)
}

/// A call whose other arguments `test` checks.
pub fn op_where<const N: usize>(
    function: &'static str,
    args: [Pattern; N],
    test: fn(&Node, &Values) -> bool,
) -> Pattern {
    Pattern::Call(function, args.into(), Rest::Tested(test))
}

/// A call whose other arguments the fusion checks or carries over. Its result has the `name`.
pub fn open<const N: usize>(
    name: &'static str,
    function: &'static str,
    args: [Pattern; N],
) -> Pattern {
    Pattern::Call(function, args.into(), Rest::Open(name)).named(name)
}

pub fn activated(x: Pattern, activation: Arg) -> Pattern {
    op("activate", [x, is(activation)])
}

pub fn either<const N: usize>(patterns: [Pattern; N]) -> Pattern {
    Pattern::Either(patterns.into())
}

/// `a * b * c`, in any grouping and order.
pub fn product(a: Pattern, b: Pattern, c: Pattern) -> Pattern {
    let grouped = |a: &Pattern, b: &Pattern, c: &Pattern| {
        op("mul", [op("mul", [a.clone(), b.clone()]), c.clone()])
    };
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
    /// The names of the calls whose other arguments are left to the fusion.
    pub open: Vec<&'static str>,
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
    /// The ways in which `pattern` gives `root`.
    pub fn all_matches(&self, pattern: &Pattern, root: ValueId) -> Vec<Match> {
        self.extend(&Match::default(), pattern, &Arg::Value(root))
    }

    /// Those such that nothing else needs a value from inside it.
    pub fn matches(&self, pattern: &Pattern, root: ValueId) -> Vec<Match> {
        let mut found = self.all_matches(pattern, root);
        found.retain(|found| {
            let covered = || found.nodes.iter().map(|&position| &self.nodes[position]);
            let inner_reads: Vec<_> = covered().flat_map(Node::reads).collect();
            let is_private = |id| {
                self.index.reads.get(&id) == Some(&inner_reads.iter().filter(|&&r| r == id).count())
            };
            covered().flat_map(Node::writes).all(|id| id == root || is_private(id))
        });
        found
    }

    fn extend(&self, so_far: &Match, pattern: &Pattern, arg: &Arg) -> Vec<Match> {
        match (pattern, arg.value()) {
            (Pattern::Is(wanted), _) => Vec::from_iter((arg == wanted).then(|| so_far.clone())),
            (Pattern::Either(patterns), _) => {
                patterns.iter().flat_map(|pattern| self.extend(so_far, pattern, arg)).collect()
            }
            (_, None) => vec![],
            (Pattern::Named(name, inner), Some(id)) => match so_far.get(name) {
                Some(bound) => Vec::from_iter((bound == id).then(|| so_far.clone())),
                None => {
                    let mut named = so_far.clone();
                    named.names.push((name, id));
                    inner.as_ref().map_or_else(
                        || vec![named.clone()],
                        |inner| self.extend(&named, inner, arg),
                    )
                }
            },
            (Pattern::Number(wanted), Some(id)) => {
                let is_close = |value| stands_for(value, *wanted, self.values[id].fact.element);
                let numbers = || [&so_far.numbers[..], &[id]].concat();
                let fits = self.values.number(id).is_some_and(is_close);
                Vec::from_iter(fits.then(|| Match { numbers: numbers(), ..so_far.clone() }))
            }
            (Pattern::Call(function, patterns, rest), Some(id)) => {
                match self.index.producers.get(&id) {
                    Some(&position) if self.nodes[position].call.function == *function => {
                        self.cover(so_far.clone(), position, patterns, *rest)
                    }
                    _ => vec![],
                }
            }
        }
    }

    fn cover(
        &self,
        mut covered: Match,
        position: usize,
        patterns: &[Pattern],
        rest: Rest,
    ) -> Vec<Match> {
        let node = &self.nodes[position];
        let args = Vec::from_iter(node.call.args.iter().flat_map(|arg| match arg {
            Arg::Values(ids) => ids.iter().map(|&id| Cow::Owned(id.into())).collect(),
            arg => vec![Cow::Borrowed(arg)],
        }));
        match rest {
            _ if patterns.len() > args.len() => return vec![],
            Rest::None if patterns.len() < args.len() => return vec![],
            Rest::Tested(test) if !test(node, self.values) => return vec![],
            Rest::Open(name) => covered.open.push(name),
            _ => {}
        }
        if let Err(at) = covered.nodes.binary_search(&position) {
            covered.nodes.insert(at, position);
        }
        let mut found = self.arguments(&covered, patterns.iter(), &args);
        if matches!(node.call.function, "add" | "mul") {
            found.extend(self.arguments(&covered, patterns.iter().rev(), &args));
        }
        found
    }

    fn arguments<'p>(
        &self,
        so_far: &Match,
        patterns: impl Iterator<Item = &'p Pattern>,
        args: &[Cow<Arg>],
    ) -> Vec<Match> {
        patterns.zip(args).fold(vec![so_far.clone()], |found, (pattern, arg)| {
            found.iter().flat_map(|so_far| self.extend(so_far, pattern, arg)).collect()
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
