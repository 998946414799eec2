//! Patterns of calls, and the search for them.

use onnx_model_ops::{Activate, Activation, Pair, Where};

use super::index::Index;
use crate::{Call, Element, Node, ValueId, Values};

/// Describes how a value is computed.
#[derive(Clone)]
pub enum Pattern {
    /// The inner pattern, or any value. A name that stands twice means the same value twice.
    Named(&'static str, Option<Box<Pattern>>),
    /// A constant of one element, equal to this as far as `f32` tells, or the constant's own
    /// narrower type.
    Number(f64),
    /// The result of a call that the function accepts, and whose operands, as it gives them, match.
    Call(fn(&Call, &Values) -> Option<Vec<ValueId>>, Vec<Pattern>),
    Activated(Box<Pattern>, Activation),
    /// One of several patterns, preferring the earlier.
    Either(Vec<Pattern>),
}

/// A [`Pattern::Call`], from a Rust pattern of the call and one of ours for each operand in it.
macro_rules! call {
    ($call:pat $(if $guard:expr)?, $($operand:ident = $pattern:expr),+ $(,)?) => {
        $crate::passes::pattern::Pattern::Call(
            |call, _| match call {
                $call $(if $guard)? => Some(vec![$(*$operand),+]),
                _ => None,
            },
            vec![$($pattern),+],
        )
    };
}

macro_rules! binary_patterns {
    ($($name:ident: $variant:ident),*) => {$(
        pub fn $name(left: Pattern, right: Pattern) -> Pattern {
            call!(Call::$variant(Pair { a, b }), a = left, b = right)
        }
    )*};
}

binary_patterns!(add: Add, sub: Sub, mul: Mul, div: Div, pow: Pow, less: Less, greater: Greater);

pub fn any(name: &'static str) -> Pattern {
    Pattern::Named(name, None)
}

pub fn number(value: f64) -> Pattern {
    Pattern::Number(value)
}

pub fn activated(x: Pattern, activation: Activation) -> Pattern {
    Pattern::Activated(x.into(), activation)
}

pub fn choice(flags: Pattern, yes: Pattern, no: Pattern) -> Pattern {
    call!(Call::Where(Where { condition, x, y }), condition = flags, x = yes, y = no)
}

pub fn either<const N: usize>(patterns: [Pattern; N]) -> Pattern {
    Pattern::Either(patterns.into())
}

/// `a * b * c`, in any grouping and order.
pub fn product(a: Pattern, b: Pattern, c: Pattern) -> Pattern {
    let groupings = [[&a, &b, &c], [&a, &c, &b], [&b, &c, &a]];
    either(groupings.map(|[a, b, c]| mul(mul(a.clone(), b.clone()), c.clone())))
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

    pub fn cover(&mut self, position: usize) {
        if let Err(at) = self.nodes.binary_search(&position) {
            self.nodes.insert(at, position);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub nodes: &'a [Node],
    pub index: &'a Index,
    pub values: &'a Values,
}

impl Search<'_> {
    /// The ways in which `pattern` gives `root`.
    pub fn all_matches(&self, pattern: &Pattern, root: ValueId) -> Vec<Match> {
        self.extend(&Match::default(), pattern, root)
    }

    /// Those such that nothing else needs a value from inside it.
    pub fn matches(&self, pattern: &Pattern, root: ValueId) -> Vec<Match> {
        let mut found = self.all_matches(pattern, root);
        found.retain(|found| {
            let covered = || found.nodes.iter().map(|&position| &self.nodes[position]);
            let inner_reads: Vec<_> = covered().flat_map(Node::reads).collect();
            let count = |id| inner_reads.iter().filter(|&&read| read == id).count();
            let is_private = |id| self.index.reads.get(&id) == Some(&count(id));
            covered().flat_map(Node::writes).all(|id| id == root || is_private(id))
        });
        found
    }

    fn extend(&self, so_far: &Match, pattern: &Pattern, id: ValueId) -> Vec<Match> {
        match pattern {
            Pattern::Either(patterns) => {
                patterns.iter().flat_map(|pattern| self.extend(so_far, pattern, id)).collect()
            }
            Pattern::Named(name, inner) => {
                if let Some(bound) = so_far.get(name) {
                    return Vec::from_iter((bound == id).then(|| so_far.clone()));
                }
                let mut named = so_far.clone();
                named.names.push((name, id));
                match inner {
                    Some(inner) => self.extend(&named, inner, id),
                    None => vec![named],
                }
            }
            Pattern::Number(wanted) => {
                let is_close = |value| stands_for(value, *wanted, self.values[id].fact.element);
                let numbers = || [&so_far.numbers[..], &[id]].concat();
                let fits = self.values.number(id).is_some_and(is_close);
                Vec::from_iter(fits.then(|| Match { numbers: numbers(), ..so_far.clone() }))
            }
            Pattern::Call(accept, patterns) => {
                self.cover(so_far, id, patterns, &|call| accept(call, self.values))
            }
            Pattern::Activated(inner, wanted) => {
                self.cover(so_far, id, std::slice::from_ref(inner), &|call| match call {
                    Call::Activate(Activate { x, activation }) if activation == wanted => {
                        Some(vec![*x])
                    }
                    _ => None,
                })
            }
        }
    }

    /// Takes in the node that writes `id`, if `accept` gives operands that match.
    fn cover(
        &self,
        so_far: &Match,
        id: ValueId,
        patterns: &[Pattern],
        accept: &dyn Fn(&Call) -> Option<Vec<ValueId>>,
    ) -> Vec<Match> {
        let Some(&position) = self.index.producers.get(&id) else { return vec![] };
        let call = &self.nodes[position].call;
        let Some(operands) = accept(call) else { return vec![] };
        let mut covered = so_far.clone();
        covered.cover(position);
        let paired = |patterns: &mut dyn Iterator<Item = &Pattern>| {
            patterns.zip(&operands).fold(vec![covered.clone()], |found, (pattern, &id)| {
                found.iter().flat_map(|so_far| self.extend(so_far, pattern, id)).collect()
            })
        };
        let mut found = paired(&mut patterns.iter());
        if matches!(call, Call::Add(_) | Call::Mul(_)) {
            found.extend(paired(&mut patterns.iter().rev()));
        }
        found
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
