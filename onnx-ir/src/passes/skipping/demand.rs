//! Finds the nodes of which only some tokens are needed.

use std::collections::{HashMap, HashSet};

use onnx_model_ops::{AttentionRole, TokenRange};

use super::attention::Attention;
use super::axes::{Followed, followed, is_product, varies};
use super::readers::{Reader, Reading};
use super::sources::Sources;
use crate::{Call, Graph, Node, ValueId, Values};

/// A set of tokens.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tokens {
    /// One of the plan's ranges, by its position.
    Range(usize),
    /// All that are no padding, and those of the ranges too.
    Unmasked,
}

/// The tokens of a value, and its axis for them.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub tokens: Tokens,
    pub axis: usize,
}

pub enum Work {
    ByToken(Vec<Followed>),
    /// With whether its keys hold only the unmasked tokens.
    Attention(Attention, bool),
}

#[derive(Default)]
pub struct Plan {
    /// The nodes that run on a part of the tokens, by their positions.
    pub nodes: HashMap<usize, (Part, Work)>,
    /// What the results of those nodes hold.
    pub held: HashMap<ValueId, Part>,
    /// The nodes that need only a part of an operand, and give a whole result.
    pub readers: HashMap<usize, (Tokens, Reader)>,
    pub ranges: Vec<TokenRange>,
}

/// What the readers of each value need of it. `None` is all.
struct Demands<'a> {
    of: HashMap<ValueId, Option<Part>>,
    sources: &'a Sources,
    with_padding: bool,
}

impl Demands<'_> {
    fn add(&mut self, id: ValueId, part: Option<Part>) {
        let both = self.of.get(&id).map_or(part, |&earlier| self.join(id, earlier, part));
        self.of.insert(id, both);
    }

    fn join(&self, id: ValueId, a: Option<Part>, b: Option<Part>) -> Option<Part> {
        let (a, b) = a.zip(b).filter(|(a, b)| a.axis == b.axis)?;
        let is_masked = [a, b].iter().any(|it| it.tokens == Tokens::Unmasked)
            || self.with_padding && self.sources.is_attended(id);
        if a == b { Some(a) } else { is_masked.then_some(Part { tokens: Tokens::Unmasked, ..a }) }
    }

    fn of_results(&self, node: &Node) -> Option<Part> {
        let mut parts = node.writes().filter_map(|id| Some((id, *self.of.get(&id)?)));
        let (_, first) = parts.next()?;
        parts.fold(first, |so_far, (id, part)| self.join(id, so_far, part))
    }
}

impl Plan {
    pub fn new(graph: &Graph, values: &Values, sources: &Sources, with_padding: bool) -> Self {
        let mut plan = Self::default();
        let of = graph.outputs.iter().map(|&id| (id, None)).collect();
        let mut demands = Demands { of, sources, with_padding };
        for (position, node) in graph.nodes.iter().enumerate().rev() {
            // A shape can be told from any part.
            if !matches!(node.call, Call::Shape(_)) {
                let is_needed_whole = with_padding && sources.before_masks.contains(&position)
                    || node.writes().any(|id| sources.is_fixed(id, values));
                let parts =
                    if is_needed_whole { None } else { plan.add(position, node, &demands, values) }
                        .unwrap_or_default();
                let partly_needed = HashSet::<_>::from_iter(parts.iter().map(|&(id, _)| id));
                node.reads()
                    .into_iter()
                    .filter(|id| !partly_needed.contains(id))
                    .for_each(|id| demands.add(id, None));
                parts.into_iter().for_each(|(id, part)| demands.add(id, Some(part)));
            } else if with_padding && sources.before_masks.contains(&position) {
                node.reads().into_iter().for_each(|id| demands.add(id, None));
            }
        }
        plan.keep_what_gains(graph);
        plan
    }

    pub fn skips_keys(&self) -> bool {
        self.nodes.values().any(|(_, work)| matches!(work, Work::Attention(_, true)))
    }

    /// Notes how a node can do less, and gives the operands of which it then needs only a part.
    fn add(
        &mut self,
        position: usize,
        node: &Node,
        demands: &Demands,
        values: &Values,
    ) -> Option<Vec<(ValueId, Part)>> {
        if let Some(part) = demands.of_results(node) {
            if let Some(attention) = Attention::of(node, values) {
                return self.add_attention(position, attention, part, demands);
            }
            if let Some(operands) = followed(node, part.axis, values, demands.sources) {
                let result = &values[node.writes().next()?].fact;
                let has_each_token = |it: &&Followed| {
                    let fact = &values[it.id].fact;
                    let is_as_large =
                        |axis, rank| varies(fact, axis, rank) || !varies(result, axis, rank);
                    it.broadcast_rank.is_none_or(|rank| {
                        fact.rank() == Some(rank)
                            && is_as_large(0, rank)
                            && is_as_large(it.axis, rank)
                    })
                };
                let parts = operands
                    .iter()
                    .filter(has_each_token)
                    .map(|it| (it.id, Part { axis: it.axis, ..part }))
                    .collect();
                self.nodes.insert(position, (part, Work::ByToken(operands)));
                return Some(parts);
            }
        }
        let reader = Reader::of(node, values, demands.sources)?;
        let tokens = match reader.reading {
            Reading::Range { range, is_index: _ } => {
                self.ranges.push(range);
                Tokens::Range(self.ranges.len() - 1)
            }
            _ => demands.with_padding.then_some(Tokens::Unmasked)?,
        };
        let is_read_once = node.reads().iter().filter(|&&id| id == reader.x).count() == 1;
        let parts = is_read_once.then(|| vec![(reader.x, Part { tokens, axis: reader.axis })])?;
        self.readers.insert(position, (tokens, reader));
        Some(parts)
    }

    fn add_attention(
        &mut self,
        position: usize,
        attention: Attention,
        mut part: Part,
        demands: &Demands,
    ) -> Option<Vec<(ValueId, Part)>> {
        let skips_keys = demands.with_padding
            && attention.masks().any(|(id, _)| demands.sources.follows_masks(id));
        if !attention.has_own_queries() {
            part.tokens = skips_keys.then_some(Tokens::Unmasked)?;
        }
        let parts = attention.operands.iter().filter_map(|&(id, role)| match role {
            AttentionRole::Query { axis } => Some((id, Part { axis, ..part })),
            AttentionRole::Key { axis } if skips_keys => {
                Some((id, Part { tokens: Tokens::Unmasked, axis }))
            }
            _ => None,
        });
        let parts = (part.axis == attention.axis).then(|| parts.collect())?;
        self.nodes.insert(position, (part, Work::Attention(attention, skips_keys)));
        Some(parts)
    }

    /// Packing starts at products and at attention. What comes before them is cheap, and is often
    /// broadcast along the batch.
    fn keep_what_gains(&mut self, graph: &Graph) {
        for (position, node) in graph.nodes.iter().enumerate() {
            let Some((part, work)) = self.nodes.get_mut(&position) else { continue };
            let gains = match work {
                Work::ByToken(operands) => {
                    is_product(&node.call)
                        || operands.iter().any(|it| self.held.contains_key(&it.id))
                }
                Work::Attention(attention, skips_keys) => {
                    // Keys that are computed whole may be others than the queries' tokens, as those of a cache are.
                    let mut keys = attention
                        .operands
                        .iter()
                        .filter(|(_, role)| matches!(role, AttentionRole::Key { axis: _ }));
                    *skips_keys &= keys.any(|(id, _)| self.held.contains_key(id));
                    *skips_keys || attention.has_own_queries()
                }
            };
            if gains {
                self.held.extend(node.writes().map(|id| (id, *part)));
            } else {
                self.nodes.remove(&position);
            }
        }
        self.readers.retain(|_, (_, reader)| self.held.contains_key(&reader.x));
    }
}
