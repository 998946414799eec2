//! Reads and checks the lists of a tree ensemble.

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::iter::zip;
use core::ops::Range;

use super::nodes::{Branch, Forest, ForestSummary, Test, TreeNode};
use crate::ensure::{Misfit, Result};
use crate::{Column, TreeLinks, Trees};

/// In the order of TreeEnsemble's numbers, which has none for a leaf.
const MODES: [&str; 8] = [
    "BRANCH_LEQ",
    "BRANCH_LT",
    "BRANCH_GTE",
    "BRANCH_GT",
    "BRANCH_EQ",
    "BRANCH_NEQ",
    "BRANCH_MEMBER",
    "LEAF",
];
const LEQ: i64 = 0;
const LT: i64 = 1;
const GTE: i64 = 2;
const GT: i64 = 3;
const EQ: i64 = 4;
const NEQ: i64 = 5;
const MEMBER: i64 = 6;
const LEAF: i64 = 7;

/// What one of the lists holds.
pub enum Entries {
    Ints(Vec<i64>),
    Floats(Vec<f64>),
}

/// Gives the entries of a list, wherever the caller keeps them.
type Source<'a, V> = &'a dyn Fn(&Column<V>) -> Result<Entries>;

impl Entries {
    /// The numbers of modes, from their names.
    pub fn of_modes<'a>(names: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let number = |name: &[u8]| {
            let known = MODES.iter().position(|mode| mode.as_bytes() == name);
            let unknown = || error!("{:?} is no mode of a node", String::from_utf8_lossy(name));
            known.map(|number| number as i64).ok_or_else(unknown)
        };
        names.map(number).collect::<Result<_>>().map(Self::Ints)
    }

    fn len(&self) -> usize {
        match self {
            Self::Ints(ints) => ints.len(),
            Self::Floats(floats) => floats.len(),
        }
    }
}

/// `what` names the entries, of which there must be `len` if that is known.
fn sized<V>(
    column: &Column<V>,
    what: &str,
    len: Option<usize>,
    source: Source<V>,
) -> Result<Entries> {
    let list = source(column)?;
    let (found, expected) = (list.len(), len.unwrap_or(list.len()));
    ensure!(found == expected, "expected {expected} {what}, found {found}");
    // Nodes and votes are numbered together, in 32 bits.
    ensure!(found < 1 << 30, "{found} {what} are too many");
    Ok(list)
}

fn ints<V>(
    column: &Column<V>,
    what: &str,
    len: impl Into<Option<usize>>,
    source: Source<V>,
) -> Result<Vec<i64>> {
    match sized(column, what, len.into(), source)? {
        Entries::Ints(ints) => Ok(ints),
        other if other.len() == 0 => Ok(vec![]),
        _ => bail!("the {what} must be integers"),
    }
}

fn floats<V>(
    column: &Column<V>,
    what: &str,
    len: impl Into<Option<usize>>,
    source: Source<V>,
) -> Result<Vec<f64>> {
    match sized(column, what, len.into(), source)? {
        Entries::Floats(floats) => Ok(floats),
        other if other.len() == 0 => Ok(vec![]),
        _ => bail!("the {what} must be floats"),
    }
}

fn position(index: i64, len: usize, what: &str) -> Result<u32> {
    let position = u32::try_from(index).ok().filter(|&at| (at as usize) < len);
    position.ok_or_else(|| error!("there is no {what} {index}"))
}

pub fn read<V>(trees: &Trees<V>, targets: usize, source: Source<V>) -> Result<Forest> {
    let mut modes = ints(&trees.modes, "modes", None, source)?;
    let weights = floats(&trees.vote_weights, "weights of votes", None, source)?;
    let voted = ints(&trees.vote_targets, "targets of votes", weights.len(), source)?;
    let Links { roots, children, leaves } = Links::read(trees, &modes, weights.len(), source)?;
    let mut tests = Tests::read(trees, modes.len(), source)?;
    modes.resize(children.len(), LEAF);

    // The votes, by their leaves.
    let mut order = Vec::from_iter(0..weights.len() as u32);
    order.sort_by_key(|&vote| leaves[vote as usize]);
    let vote =
        |&at: &u32| Ok((position(voted[at as usize], targets, "target")?, weights[at as usize]));
    let votes = order.iter().map(vote).collect::<Result<Vec<_>>>()?;
    let mut next_vote = 0;
    let mut votes_of = |node: u32| {
        let first = next_vote;
        while order.get(next_vote as usize).is_some_and(|&vote| leaves[vote as usize] == node) {
            next_vote += 1;
        }
        first..next_vote
    };

    let mut nodes = Vec::with_capacity(modes.len());
    for (at, (&mode, &children)) in zip(&modes, &children).enumerate() {
        let votes = votes_of(at as u32);
        nodes.push(match mode {
            LEAF => TreeNode::Leaf { votes },
            _ => TreeNode::Branch(tests.branch(at, mode, children)?),
        });
    }
    let mut members = tests.members;
    let parents = count_parents(&nodes)?;
    join_sets(&mut nodes, &parents, &mut members);

    let features = branches(&nodes).map(|branch| branch.feature as usize + 1).max().unwrap_or(0);
    let summary = ForestSummary {
        trees: roots.len(),
        features,
        has_one_voted_target: voted.iter().all(|&target| target == voted[0]),
        has_negative_weights: weights.iter().any(|&weight| weight < 0.0),
    };
    Ok(Forest { roots, nodes, votes, members, summary })
}

fn branches(nodes: &[TreeNode]) -> impl Iterator<Item = &Branch> {
    nodes.iter().filter_map(|node| if let TreeNode::Branch(it) = node { Some(it) } else { None })
}

/// All by positions among the nodes. Leaves that the lists lack come after the others.
struct Links {
    roots: Vec<u32>,
    /// Of each node, the false and the true one.
    children: Vec<[u32; 2]>,
    /// Of each vote.
    leaves: Vec<u32>,
}

impl Links {
    fn read<V>(trees: &Trees<V>, modes: &[i64], votes: usize, source: Source<V>) -> Result<Self> {
        let count = modes.len();
        let named = [
            ints(&trees.false_children, "false children", count, source)?,
            ints(&trees.true_children, "true children", count, source)?,
        ];
        match &trees.links {
            TreeLinks::Ids { trees, nodes, vote_trees, vote_nodes } => {
                let ids = zip(
                    ints(trees, "tree ids", count, source)?,
                    ints(nodes, "node ids", count, source)?,
                );
                let vote_trees = ints(vote_trees, "tree ids of votes", votes, source)?;
                let voters = zip(vote_trees, ints(vote_nodes, "node ids of votes", votes, source)?);
                Self::by_ids(ids.collect(), modes, named, voters)
            }
            TreeLinks::Positions { roots, true_leaves, false_leaves } => {
                ensure!(!modes.contains(&LEAF), "{LEAF} is no mode of a node");
                let marks = [false_leaves, true_leaves]
                    .map(|it| ints(it, "marks of leaves", count, source));
                let [false_marks, true_marks] = marks;
                let marks = [false_marks?, true_marks?];
                let child = |side: usize, at: usize| match marks[side][at] {
                    0 => position(named[side][at], count, "node"),
                    _ => Ok(count as u32 + position(named[side][at], votes, "leaf")?),
                };
                let children = (0..count).map(|at| Ok([child(0, at)?, child(1, at)?]));
                let children = children.chain((0..votes).map(|_| Ok([0; 2])));
                let roots = ints(roots, "roots", None, source)?.into_iter();
                Ok(Self {
                    roots: roots.map(|it| position(it, count, "node")).collect::<Result<_>>()?,
                    children: children.collect::<Result<_>>()?,
                    leaves: (count as u32..).take(votes).collect(),
                })
            }
        }
    }

    fn by_ids(
        ids: Vec<(i64, i64)>,
        modes: &[i64],
        named: [Vec<i64>; 2],
        voters: impl Iterator<Item = (i64, i64)>,
    ) -> Result<Self> {
        let mut sorted = Vec::from_iter(zip(ids.iter().copied(), 0u32..));
        sorted.sort();
        if let Some([((tree, node), _), _]) = sorted.array_windows().find(|[a, b]| a.0 == b.0) {
            bail!("tree {tree} has two nodes {node}");
        }
        let trees = Vec::from_iter(sorted.chunk_by(|a, b| a.0.0 == b.0.0));
        let find = |tree: i64, node: i64| {
            let own = trees.binary_search_by_key(&tree, |own| own[0].0.0).ok().map(|at| trees[at]);
            let found = own.and_then(|own| {
                // The ids usually count from zero.
                let guess = own.get(node as usize).filter(|entry| entry.0.1 == node);
                guess.or_else(|| own.get(own.binary_search_by_key(&node, |it| it.0.1).ok()?))
            });
            found.map(|entry| entry.1).ok_or_else(|| error!("tree {tree} has no node {node}"))
        };
        let (mut children, mut has_parent) = (vec![[0; 2]; ids.len()], vec![false; ids.len()]);
        for (at, &(tree, _)) in ids.iter().enumerate().filter(|&(at, _)| modes[at] != LEAF) {
            children[at] = [find(tree, named[0][at])?, find(tree, named[1][at])?];
            children[at].iter().for_each(|&child| has_parent[child as usize] = true);
        }
        // A tree without a root has a cycle, which is found later.
        let root = |own: &&[(_, u32)]| {
            own.iter().map(|it| it.1).filter(|&at| !has_parent[at as usize]).min()
        };
        let mut roots = Vec::from_iter(trees.iter().filter_map(root));
        roots.sort_unstable();
        let leaves = voters.map(|(tree, node)| find(tree, node)).collect::<Result<_>>()?;
        Ok(Self { roots, children, leaves })
    }
}

/// The lists that say what branches test.
struct Tests {
    features: Vec<i64>,
    thresholds: Vec<f64>,
    missing_is_true: Vec<i64>,
    members: Vec<f64>,
    /// Those of the model's own sets that no branch has taken yet.
    sets: Range<usize>,
}

impl Tests {
    fn read<V>(trees: &Trees<V>, count: usize, source: Source<V>) -> Result<Self> {
        let members =
            trees.members.as_ref().map_or(Ok(vec![]), |it| floats(it, "members", None, source))?;
        let flags =
            trees.missing_is_true.as_ref().map(|it| ints(it, "missing-value flags", None, source));
        Ok(Self {
            features: ints(&trees.features, "features", count, source)?,
            thresholds: floats(&trees.thresholds, "thresholds", count, source)?,
            missing_is_true: flags.transpose()?.unwrap_or_default(),
            sets: 0..members.len(),
            members,
        })
    }

    fn branch(&mut self, at: usize, mode: i64, [no, yes]: [u32; 2]) -> Result<Branch> {
        let (threshold, first) = (self.thresholds[at], self.members.len() as u32);
        let (test, passing_is_true) = match mode {
            LEQ | LT | GTE | GT if threshold.is_nan() => (Test::Among(0..0), true),
            LEQ | GT => (Test::Above(threshold), mode == GT),
            LT | GTE => (Test::AtLeast(threshold), mode == GTE),
            EQ | NEQ => {
                self.members.push(threshold);
                (Test::Among(first..first + 1), mode == EQ)
            }
            MEMBER => {
                ensure!(!self.sets.is_empty(), "there are more tests of membership than sets");
                let (start, all) = (self.sets.start, self.sets.end);
                let end = self.sets.find(|&at| self.members[at].is_nan()).unwrap_or(all);
                (Test::Among(start as u32..end as u32), true)
            }
            _ => bail!("{mode} is no mode of a node"),
        };
        // In ONNX Runtime NaN differs from every threshold, whatever the flag says.
        let missing_is_true =
            mode == NEQ || self.missing_is_true.get(at).is_some_and(|&flag| flag != 0);
        Ok(Branch {
            feature: position(self.features[at], u32::MAX as usize, "feature")?,
            test,
            nan_passes: missing_is_true == passing_is_true,
            children: if passing_is_true { [no, yes] } else { [yes, no] },
        })
    }
}

/// How many branches lead to each node. It fails if any form a cycle.
fn count_parents(nodes: &[TreeNode]) -> Result<Vec<u32>> {
    let mut parents = vec![0; nodes.len()];
    branches(nodes).flat_map(|it| it.children).for_each(|child| parents[child as usize] += 1);
    let (mut waiting, mut done) = (parents.clone(), 0);
    let mut ready = Vec::from_iter((0..nodes.len()).filter(|&at| parents[at] == 0));
    while let Some(at) = ready.pop() {
        done += 1;
        for child in branches(&nodes[at..=at]).flat_map(|it| it.children) {
            waiting[child as usize] -= 1;
            ready.extend((waiting[child as usize] == 0).then_some(child as usize));
        }
    }
    ensure!(done == nodes.len(), "the nodes of a tree form a cycle");
    Ok(parents)
}

/// Converters spell a set of categories as a chain of tests for equality. This makes it one test.
fn join_sets(nodes: &mut [TreeNode], parents: &[u32], members: &mut Vec<f64>) {
    let set_at = |nodes: &[TreeNode], at: u32| match &nodes[at as usize] {
        TreeNode::Branch(branch @ Branch { test: Test::Among(set), .. }) => {
            Some((branch.clone(), set.start as usize..set.end as usize))
        }
        _ => None,
    };
    let next_link =
        |nodes: &[TreeNode], &Branch { feature, children: [failed, passed], .. }: &Branch| {
            let continues =
                |(next, _): &(Branch, _)| (next.feature, next.children[1]) == (feature, passed);
            set_at(nodes, failed).filter(continues).filter(|_| parents[failed as usize] == 1)
        };
    let mut is_inner = vec![false; nodes.len()];
    for (branch, _) in (0..nodes.len() as u32).filter_map(|at| set_at(nodes, at)) {
        is_inner[branch.children[0] as usize] |= next_link(nodes, &branch).is_some();
    }
    for at in (0..nodes.len() as u32).filter(|&at| !is_inner[at as usize]) {
        let Some((mut joined, set)) = set_at(nodes, at) else { continue };
        let first = members.len() as u32;
        members.extend_from_within(set);
        while let Some((next, set)) = next_link(nodes, &joined) {
            members.extend_from_within(set);
            joined.nan_passes |= next.nan_passes;
            joined.children = next.children;
        }
        joined.test = Test::Among(first..members.len() as u32);
        nodes[at as usize] = TreeNode::Branch(joined);
    }
}
