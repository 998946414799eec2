//! What a fusion is, and what it sees of the graph.

use onnx_model_ops::Pair;

use crate::fact::Fact;
use crate::passes::pattern::{Match, Pattern, Search};
use crate::{Call, Node, ValueId};

/// Either kind gives the one call that does the work of a group of nodes.
pub enum Fusion {
    /// For arithmetic that has many spellings: a pattern, and the remaining conditions.
    Pattern(Pattern, fn(&Group) -> Option<Call>),
    /// For calls with attributes: it gets the last call, and [absorbs](Group::absorb) earlier ones.
    Chain(fn(&Call, &mut Group) -> Option<Call>),
}

/// Nodes of which only the last has a result that others need.
pub struct Group<'a> {
    pub search: Search<'a>,
    pub result: ValueId,
    found: Match,
}

impl Fusion {
    /// The node to put in place of the one at `position`, if that ends a group.
    pub fn apply(&self, search: Search, position: usize) -> Option<Node> {
        let last = &search.nodes[position];
        let &[Some(root)] = &last.outputs[..] else { return None };
        let (call, mut group) = match self {
            Self::Pattern(pattern, rewrite) => {
                let groups = search.matches(pattern, root).into_iter();
                let mut groups = groups.map(|found| Group { search, result: root, found });
                groups.find_map(|group| Some((rewrite(&group)?, group)))?
            }
            Self::Chain(rewrite) => {
                let mut group = Group { search, result: root, found: Match::default() };
                (rewrite(&last.call, &mut group)?, group)
            }
        };
        group.found.cover(position);
        let covered = Vec::from_iter(group.found.nodes.iter().map(|&at| &search.nodes[at]));
        let operator = Vec::from_iter(covered.iter().map(|node| &*node.operator)).join(" + ");
        Some(Node { name: covered[0].name.clone(), operator, call, outputs: vec![Some(root)] })
    }
}

impl<'a> Group<'a> {
    /// The call that gives a value. It stays outside the group.
    pub fn producer(&self, id: ValueId) -> Option<&'a Call> {
        Some(&self.search.nodes[*self.search.index.producers.get(&id)?].call)
    }

    /// The same if the value is read just once. Its node then joins the group.
    pub fn absorb(&mut self, id: ValueId) -> Option<&'a Call> {
        self.found.cover(self.search.index.producer_for_sole_reader(id)?);
        self.producer(id)
    }

    /// Tries `rewrite` on the two operands in either order. One that fails absorbs nothing.
    pub fn absorb_either(
        &mut self,
        &Pair { a, b }: &Pair<ValueId>,
        rewrite: fn(&mut Self, ValueId, ValueId) -> Option<Call>,
    ) -> Option<Call> {
        let before = self.found.clone();
        rewrite(self, a, b).or_else(|| {
            self.found = before;
            rewrite(self, b, a)
        })
    }

    pub fn fact_of(&self, id: ValueId) -> &'a Fact {
        &self.search.values[id].fact
    }

    /// The value that has this name in the pattern.
    pub fn value(&self, name: &str) -> Option<ValueId> {
        self.found.get(name)
    }

    pub fn fact(&self, name: &str) -> Option<&'a Fact> {
        Some(self.fact_of(self.value(name)?))
    }

    /// The number in a constant of one element, if broadcasting it against the value `x` adds no
    /// axis.
    pub fn number_against(&self, id: ValueId, x: &str) -> Option<f64> {
        let adds_no_axis = self.fact_of(id).rank() <= self.fact(x)?.rank().or(Some(0));
        self.search.values.number(id).filter(|_| adds_no_axis)
    }

    /// The value `x`, if it holds floats and the pattern's numbers leave its shape alone.
    pub fn operand(&self, x: &str) -> Option<ValueId> {
        let keeps_shape = self.found.numbers.iter().all(|&id| self.number_against(id, x).is_some());
        self.value(x).filter(|&id| keeps_shape && self.fact_of(id).holds_floats())
    }
}
