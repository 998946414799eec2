//! Lays trees out for the kernel.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::PackedForest;
use super::keys::{Column, MEMBERS, Meaning, greatest_below, ordered};
use super::nodes::{Node, Subtrees};
use super::sweep::TopLevels;

type Votes<'a> = &'a [(u32, f64)];

/// A node of a decision tree.
pub enum TreeNode<'a> {
    /// Its votes: targets, each with a weight.
    Leaf(Votes<'a>),
    /// A test of one number of a row.
    Branch {
        /// The number's position.
        feature: u32,
        /// What lets it pass.
        test: TreeTest<'a>,
        /// Whether NaN does.
        nan_passes: bool,
        /// Where a row goes if it fails, and if it passes.
        children: [u32; 2],
    },
}

/// Numbers are compared exactly. No threshold is NaN.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names say it")]
pub enum TreeTest<'a> {
    Above(f64),
    AtLeast(f64),
    Among(&'a [f64]),
}

impl PackedForest {
    /// From `count` nodes without a cycle. `None` if trees share a node, or if their leaves vote for
    /// so few of many targets that a vote for each would waste memory.
    pub fn new<'a>(
        roots: &[u32],
        count: usize,
        node: &dyn Fn(u32) -> TreeNode<'a>,
        targets: usize,
    ) -> Option<Self> {
        let mut packer = Packer { places: vec![None; count], ..Packer::default() };
        // A leaf reads this column too.
        packer.order_column(0, false);
        let trees = roots.iter().map(|&root| packer.tree(root, node));
        let (roots, voted): (Vec<_>, Vec<_>) = trees.collect::<Option<_>>()?;
        let Packer { nodes, columns, mut votes, .. } = packer;
        votes.shrink_to_fit();
        let mut subtrees = Subtrees::new(&nodes);
        let top_levels = TopLevels::new(&nodes, &mut subtrees, &roots, columns.len());
        let roots = roots.into_iter().map(|root| subtrees.starting_at(root)).collect();
        let first = voted.first().map_or(0, |voted| voted.start);
        let sole_target = voted.iter().all(|it| *it == (first..first + 1)).then_some(first);
        Some(Self {
            roots,
            voted,
            subtrees: subtrees.finish(),
            columns,
            top_levels,
            votes,
            targets,
            sole_target,
        })
    }
}

#[derive(Default)]
struct Packer {
    nodes: Vec<Node>,
    columns: Vec<Column>,
    votes: Vec<f32>,
    /// Where each of the given nodes has been put first.
    places: Vec<Option<u32>>,
    order_columns: BTreeMap<(u32, bool), u32>,
    /// Of each feature, the column that takes new members, and how many it has.
    open_columns: BTreeMap<u32, (u32, usize)>,
    /// The column and the bit of each feature's members.
    members: BTreeMap<(u32, i32), (u32, usize)>,
}

impl Packer {
    /// Gives its root's place, and the targets that it votes for.
    fn tree<'a>(
        &mut self,
        root: u32,
        node: &dyn Fn(u32) -> TreeNode<'a>,
    ) -> Option<(u32, Range<usize>)> {
        let first = self.reserve(1)?;
        let (mut pending, mut leaves, mut copies) = (vec![(first, root)], vec![], vec![]);
        while let Some((mut place, id)) = pending.pop() {
            if let Some(earlier) = self.places[id as usize] {
                copies.push((earlier >= first).then_some((place, earlier))?);
                continue;
            }
            self.places[id as usize] = Some(place);
            match node(id) {
                TreeNode::Leaf(votes) => leaves.push((place, votes)),
                TreeNode::Branch { feature, test, nan_passes, children: [failed, passed] } => {
                    for test in self.tests(feature, test, nan_passes) {
                        let next = self.reserve(2)?;
                        self.nodes[place as usize] = Node { next, ..test };
                        pending.push((next + 1, passed));
                        place = next;
                    }
                    pending.push((place, failed));
                }
            }
        }
        let targets = self.set_leaves(&leaves)?;
        for (place, from) in copies {
            self.nodes[place as usize] = self.nodes[from as usize];
        }
        Some((first, targets))
    }

    fn reserve(&mut self, count: u32) -> Option<u32> {
        let end = u32::try_from(self.nodes.len()).ok()?.checked_add(count)?;
        self.nodes.resize(end as usize, Node::default());
        Some(end - count)
    }

    /// Gives the targets that they vote for.
    fn set_leaves(&mut self, leaves: &[(u32, Votes)]) -> Option<Range<usize>> {
        const MOST_WASTE: usize = 32;
        let voted = leaves.iter().flat_map(|(_, votes)| *votes).map(|&(target, _)| target as usize);
        let targets = voted.clone().min().unwrap_or(0)..voted.clone().max().map_or(0, |it| it + 1);
        if leaves.len().checked_mul(targets.len())? / MOST_WASTE > leaves.len() + voted.count() {
            return None;
        }
        for &(place, votes) in leaves {
            let first = self.votes.len();
            self.votes.resize(first + targets.len(), -0.0);
            for &(target, weight) in votes {
                self.votes[first + target as usize - targets.start] += weight as f32 + 0.0;
            }
            let payload = match targets.len() {
                1 => self.votes.pop()?.to_bits(),
                _ => first.try_into().ok()?,
            };
            self.nodes[place as usize] = Node { next: payload, ..Node::default() };
        }
        Some(targets)
    }

    /// A row passes if it passes any of them.
    fn tests(&mut self, feature: u32, test: TreeTest, nan_passes: bool) -> Vec<Node> {
        let bound = match test {
            TreeTest::Above(threshold) => greatest_below(threshold, true),
            TreeTest::AtLeast(threshold) => greatest_below(threshold, false),
            TreeTest::Among(members) => {
                let mut masks = BTreeMap::new();
                for &member in members.iter().filter(|&&it| f64::from(it as f32) == it) {
                    let (column, bit) = self.member(feature, member as f32);
                    *masks.entry(column).or_insert(i32::from(nan_passes) << MEMBERS) |= 1 << bit;
                }
                if masks.is_empty() {
                    return self.tests(feature, TreeTest::Above(f64::INFINITY), nan_passes);
                }
                let test = |(column, mask)| Node { column, mask, bound: 0, next: 0 };
                return masks.into_iter().map(test).collect();
            }
        };
        vec![Node { column: self.order_column(feature, nan_passes), mask: !0, bound, next: 0 }]
    }

    fn order_column(&mut self, feature: u32, nan_passes: bool) -> u32 {
        *self.order_columns.entry((feature, nan_passes)).or_insert_with(|| {
            let nan_key = if nan_passes { i32::MAX } else { i32::MIN };
            add_column(&mut self.columns, feature, Meaning::Order { nan_key })
        })
    }

    fn member(&mut self, feature: u32, member: f32) -> (u32, usize) {
        *self.members.entry((feature, ordered(member))).or_insert_with(|| {
            let (column, taken) = self.open_columns.entry(feature).or_insert((0, MEMBERS));
            if *taken == MEMBERS {
                let vacant = Meaning::Members(Box::new([f32::NAN; MEMBERS]));
                (*column, *taken) = (add_column(&mut self.columns, feature, vacant), 0);
            }
            if let Meaning::Members(members) = &mut self.columns[*column as usize].meaning {
                members[*taken] = member;
            }
            *taken += 1;
            (*column, *taken - 1)
        })
    }
}

fn add_column(columns: &mut Vec<Column>, feature: u32, meaning: Meaning) -> u32 {
    columns.push(Column { feature: feature as usize, meaning });
    columns.len() as u32 - 1
}
