//! Puts the calls that pack and unpack tokens around the nodes of a plan.

use std::collections::HashMap;

use onnx_model_ops::*;

use super::attention::Attention;
use super::axes::{Followed, followed};
use super::demand::{Part, Plan, Tokens, Work};
use super::readers::{Reader, Reading};
use super::sources::Sources;
use crate::fact::{Dim, Fact};
use crate::{Call, Graph, Node, ValueId, Values};

struct Rewriter<'a> {
    plan: &'a Plan,
    sources: &'a Sources,
    values: &'a mut Values,
    producers: HashMap<ValueId, &'a Node>,
    nodes: Vec<Node>,
    /// The value that says which tokens each set has.
    sets: HashMap<Tokens, ValueId>,
    /// By the operand, its set, its axis and the rank that it is broadcast to.
    packed: HashMap<(ValueId, Tokens, usize, Option<usize>), ValueId>,
    /// The ranges that are taken out of the unmasked tokens.
    read: Vec<TokenRange>,
}

/// The new nodes, in this `order` of the old ones. `None` if the sizes of a set cannot be told in time.
pub fn rewrite(
    nodes: &[Node],
    order: &[usize],
    plan: &Plan,
    sources: &Sources,
    values: &mut Values,
) -> Option<Vec<Node>> {
    let producers = nodes.iter().flat_map(|node| node.writes().map(move |id| (id, node))).collect();
    let mut rewriter = Rewriter {
        plan,
        sources,
        values,
        producers,
        nodes: vec![],
        sets: HashMap::new(),
        packed: HashMap::new(),
        read: vec![],
    };
    for &position in order {
        let node = nodes[position].clone();
        match (plan.nodes.get(&position), plan.readers.get(&position)) {
            (Some((part, Work::ByToken(operands))), _) => {
                rewriter.by_token(node, *part, operands)?
            }
            (Some((part, Work::Attention(attention, skips_keys))), _) => {
                rewriter.attention(node, *part, attention, *skips_keys)?
            }
            (_, Some((tokens, reader))) => rewriter.reader(node, *tokens, reader)?,
            _ => rewriter.other(node),
        }
    }
    let mut nodes = rewriter.nodes;
    for node in &mut nodes {
        if let Call::UnmaskedTokens(call) = &mut node.call {
            call.read = rewriter.read.clone().into();
        }
    }
    for &id in plan.held.keys() {
        values[id].fact = without_sizes(&values[id].fact);
    }
    Some(nodes)
}

fn without_sizes(fact: &Fact) -> Fact {
    fact.with_shape(fact.rank().map(|rank| vec![Dim::UNKNOWN; rank]))
}

fn rename(node: &mut Node, names: &HashMap<ValueId, ValueId>) {
    node.call.argument_mut().operands_mut(&mut |operand| {
        if let Operand::Value(id) = operand {
            *id = names.get(id).copied().unwrap_or(*id);
        }
    });
}

impl Rewriter<'_> {
    /// A value of the same type and rank.
    fn new_value(&mut self, like: Option<ValueId>) -> ValueId {
        let id = self.values.add("");
        self.values[id].fact =
            like.map(|like| without_sizes(&self.values[like].fact)).unwrap_or_default();
        id
    }

    /// Adds a call that serves `node`.
    fn emit(
        &mut self,
        node: &Node,
        operator: &str,
        call: impl Into<Call>,
        like: Option<ValueId>,
    ) -> ValueId {
        let id = self.new_value(like);
        self.nodes.push(Node { operator: operator.to_owned(), ..node.part(call, &[id]) });
        id
    }

    fn holder(&self, x: ValueId) -> Option<Packed<ValueId>> {
        let Part { tokens, axis } = *self.plan.held.get(&x)?;
        Some(Packed { x, tokens: self.sets[&tokens], axis })
    }

    /// The set of `tokens`. If it is new, its sizes are those of `like`.
    fn set(
        &mut self,
        node: &Node,
        tokens: Tokens,
        mut like: ValueId,
        mut axis: usize,
    ) -> Option<ValueId> {
        if let Some(&set) = self.sets.get(&tokens) {
            return Some(set);
        }
        while axis == 0 {
            let operands = followed(self.producers.get(&like)?, 0, self.values, self.sources)?;
            let whole = operands.iter().find(|it| it.broadcast_rank.is_none())?;
            (like, axis) = (whole.id, whole.axis);
        }
        let held = self.holder(like).map(|it| it.tokens);
        let call: Call = match tokens {
            Tokens::Range(at) => {
                TokensInRange { like, held, axis, range: self.plan.ranges[at] }.into()
            }
            Tokens::Unmasked => {
                let (masks, roles): (_, Vec<_>) =
                    self.sources.masks.as_ref()?.iter().copied().unzip();
                UnmaskedTokens { like, axis, masks, roles: roles.into(), read: vec![].into() }
                    .into()
            }
        };
        let set = self.emit(node, "choosing tokens", call, None);
        self.sets.insert(tokens, set);
        Some(set)
    }

    /// An operand that holds just these `tokens`.
    fn pack(&mut self, node: &Node, operand: Followed, tokens: Tokens) -> Option<Packed<ValueId>> {
        let Followed { id: x, axis, broadcast_rank } = operand;
        let to = self.set(node, tokens, x, axis)?;
        let held = self.plan.held.get(&x).map(|part| part.tokens);
        let key = (x, tokens, axis, broadcast_rank);
        if held != Some(tokens) && !self.packed.contains_key(&key) {
            if let (Some(Tokens::Unmasked), Tokens::Range(at)) = (held, tokens) {
                self.read.push(self.plan.ranges[at]);
            }
            let call =
                PackTokens { x, from: held.map(|held| self.sets[&held]), to, axis, broadcast_rank };
            let id = self.emit(node, "packing tokens", call, Some(x));
            if broadcast_rank.is_some_and(|rank| self.values[x].fact.rank() != Some(rank)) {
                self.values[id].fact.shape = None;
            }
            self.packed.insert(key, id);
        }
        Some(Packed { x: self.packed.get(&key).copied().unwrap_or(x), tokens: to, axis })
    }

    fn retarget(
        &mut self,
        node: &Node,
        of: Packed<ValueId>,
        target: &mut ValueId,
        how: Reshaping,
        to_axis: usize,
    ) {
        let call = PackedTarget { of, target: *target, how, to_axis };
        *target = self.emit(node, "a shape for packed tokens", call, Some(*target));
    }

    fn by_token(&mut self, mut node: Node, part: Part, operands: &[Followed]) -> Option<()> {
        // The first operand tells the sizes of a new set, so it must not be a broadcast one.
        let mut operands = operands.to_vec();
        operands
            .sort_by_key(|it| it.broadcast_rank.is_some() && !self.plan.held.contains_key(&it.id));
        let packed = operands
            .iter()
            .map(|&it| self.pack(&node, it, part.tokens))
            .collect::<Option<Vec<_>>>()?;
        rename(
            &mut node,
            &operands.iter().zip(&packed).map(|(old, new)| (old.id, new.x)).collect(),
        );
        let mut call = node.call.clone();
        match &mut call {
            Call::Reshape(Reshape { target, allow_zero, x: _ }) => {
                self.retarget(
                    &node,
                    packed[0],
                    target,
                    Reshaping::Reshape { allow_zero: *allow_zero },
                    part.axis,
                );
            }
            Call::Expand(Expand { shape, x: _ }) => {
                self.retarget(&node, packed[0], shape, Reshaping::Expand, part.axis)
            }
            _ => {}
        }
        self.nodes.push(Node { call, ..node });
        Some(())
    }

    fn attention(
        &mut self,
        node: Node,
        part: Part,
        attention: &Attention,
        skips_keys: bool,
    ) -> Option<()> {
        let mut operands = Vec::new();
        let mut keys = HashMap::new();
        for &(id, role) in &attention.operands {
            let whole = |axis| Followed { id, axis, broadcast_rank: None };
            operands.push(match role {
                AttentionRole::Query { axis } => self.pack(&node, whole(axis), part.tokens)?.x,
                AttentionRole::Key { axis } if skips_keys => {
                    let packed = self.pack(&node, whole(axis), Tokens::Unmasked)?;
                    keys.insert(id, packed);
                    packed.x
                }
                _ => id,
            });
        }
        let mut inner = node.clone();
        if skips_keys
            && let Call::RepeatedScaledDotProduct(RepeatedScaledDotProduct {
                k,
                v,
                q: _,
                options: _,
            }) = &mut inner.call
        {
            for Reshape { x, target, allow_zero } in [k, v] {
                self.retarget(
                    &node,
                    keys[x],
                    target,
                    Reshaping::Reshape { allow_zero: *allow_zero },
                    2,
                );
            }
        }
        let (originals, roles): (Vec<_>, Vec<_>) = attention.operands.iter().copied().unzip();
        let inputs = Vec::from_iter(originals.iter().map(|&id| self.new_value(Some(id))));
        rename(&mut inner, &originals.into_iter().zip(inputs.iter().copied()).collect());
        let result = self.new_value(node.outputs[0]);
        inner.outputs[0] = Some(result);
        let call = AttendTokens {
            queries: self.sets.get(&part.tokens).copied(),
            keys: skips_keys.then(|| self.sets[&Tokens::Unmasked]),
            operands,
            roles: roles.into(),
            body: Graph { inputs, nodes: vec![inner], outputs: vec![result] },
            axis: part.axis,
        };
        self.nodes.push(Node {
            operator: "joining sequences".to_owned(),
            ..node.part(call, &[node.outputs[0]?])
        });
        Some(())
    }

    fn reader(&mut self, mut node: Node, tokens: Tokens, reader: &Reader) -> Option<()> {
        let Reader { x, axis, reading } = *reader;
        let of = self.pack(&node, Followed { id: x, axis, broadcast_rank: None }, tokens)?;
        let (weights, is_product) = match reading {
            Reading::Range { range, is_index } => {
                self.nodes.push(Node { call: ReadTokens { of, range, is_index }.into(), ..node });
                return Some(());
            }
            Reading::Picked => (None, false),
            Reading::Weighted { weights, is_product } => (Some(weights), is_product),
        };
        let whole =
            self.emit(&node, "unpacking tokens", UnpackTokens { of, weights, is_product }, Some(x));
        rename(&mut node, &[(x, whole)].into());
        let result = node.outputs[0]?;
        if weights.is_some() {
            self.nodes.push(node);
            return Some(());
        }
        let picked = self.new_value(Some(result));
        let check = node.part(ExpectNoSkippedToken { x: picked, tokens: of.tokens }, &[result]);
        self.nodes.push(Node { outputs: vec![Some(picked)], ..node });
        self.nodes.push(Node { operator: "checking tokens".to_owned(), ..check });
        Some(())
    }

    fn other(&mut self, mut node: Node) {
        if let Call::Shape(Shape { x, start, end }) = node.call
            && let Some(of) = self.holder(x)
        {
            node.call = PaddedShape { of, start, end }.into();
        }
        self.nodes.push(node);
    }
}
