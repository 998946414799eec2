//! The top of each tree, whose branches all rows take in turn.
//!
//! The ways out of a tree's top are numbered from left to right, and a row holds the number of the
//! leftmost that it can still reach. That tells the branch that it is at, if parents come first. A
//! key is replaced by its rank among the thresholds, so all of this fits in bytes.

use alloc::vec;
use alloc::vec::Vec;
use core::iter::zip;
use core::ops::Range;

use super::keys::BLOCK;
use super::nodes::{LEVELS, Node, Subtrees};
use super::ranks::Scale;
use crate::simd::{Isa, Vector};

/// The rows that are swept together are a multiple of this.
pub(super) const GROUP: usize = 64;
/// The most branches of a tree's top, whose ways out must be numbered in a byte.
const MOST: usize = u8::MAX as usize;
/// The levels of a larger tree that are swept. They end where subtrees start.
const TOP: usize = 2 * LEVELS;

/// Rows that hold `here` take `there` if their rank is above `bound`.
struct Branch {
    rank_column: u32,
    bound: u8,
    here: u8,
    there: u8,
}

pub(super) struct TopLevels {
    branches: Vec<Branch>,
    /// Followed by spare ones, so that any byte is an index from each tree's first on.
    exits: Vec<u32>,
    /// Each tree's branches, its first exit, and whether it is whole.
    parts: Vec<(Range<usize>, usize, bool)>,
    /// For each column of keys.
    pub scales: Vec<Scale>,
}

pub(super) struct Crown<'a> {
    branches: &'a [Branch],
    /// What lies at each way out: a leaf's payload if the top is the whole tree, and else a subtree.
    exits: &'a [u32],
    pub is_whole: bool,
}

impl TopLevels {
    pub fn new(nodes: &[Node], subtrees: &mut Subtrees, roots: &[u32], columns: usize) -> Self {
        let (mut branches, mut exits, mut parts) = (vec![], vec![], vec![]);
        for &root in roots {
            let whole = unfolded(nodes, root, MOST + 1);
            let top = if whole.len() <= 2 * MOST + 1 { whole } else { unfolded(nodes, root, TOP) };
            let (first_branch, mut own) = (branches.len(), vec![]);
            list(&top, 0, &mut branches, &mut own);
            let is_whole = own.iter().all(|&place| nodes[place as usize].is_leaf());
            parts.push((first_branch..branches.len(), exits.len(), is_whole));
            exits.extend(own.into_iter().map(|it| {
                if is_whole { nodes[it as usize].next } else { subtrees.starting_at(it) }
            }));
        }
        exits.extend([0; MOST]);

        let mut thresholds = vec![vec![]; columns];
        for node in branches.iter().map(|&(node, ..)| nodes[node as usize]) {
            thresholds[node.column as usize].push(node.bound);
        }
        let scales = Vec::from_iter(thresholds.into_iter().map(Scale::new));
        let mut firsts = vec![0];
        (0..columns).for_each(|at| firsts.push(firsts[at] + scales[at].byte_columns()));
        let ranked = |(place, here, there)| {
            let node = nodes[place as usize];
            let (own, bound) = scales[node.column as usize].rank_of(node.bound);
            Branch { rank_column: (firsts[node.column as usize] + own) as u32, bound, here, there }
        };
        Self { branches: branches.into_iter().map(ranked).collect(), exits, parts, scales }
    }

    pub fn of_tree(&self, tree: usize) -> Crown<'_> {
        let (ref branches, first_exit, is_whole) = self.parts[tree];
        Crown {
            branches: &self.branches[branches.clone()],
            exits: &self.exits[first_exit..],
            is_whole,
        }
    }
}

/// So many levels of a tree, or enough to be too large for a tree's top: each node, and the position of
/// its first child if that is there too. A node with several parents is there once for each.
fn unfolded(nodes: &[Node], root: u32, levels: usize) -> Vec<(u32, Option<usize>)> {
    let (mut top, mut level) = (vec![(root, None)], 0..1);
    for _ in 0..levels {
        for at in level.clone() {
            let node = nodes[top[at].0 as usize];
            if node.is_threshold() {
                top[at].1 = Some(top.len());
                top.extend([(node.next, None), (node.next + 1, None)]);
            }
        }
        level = level.end..top.len();
        if level.is_empty() || top.len() > 2 * MOST + 1 {
            break;
        }
    }
    top
}

/// Lists the branches from `at` down, each with its `here` and `there`, and the ways out.
fn list(
    top: &[(u32, Option<usize>)],
    at: usize,
    branches: &mut Vec<(u32, u8, u8)>,
    exits: &mut Vec<u32>,
) {
    let (node, Some(first_child)) = top[at] else { return exits.push(top[at].0) };
    let own = branches.len();
    branches.push((node, exits.len() as u8, 0));
    list(top, first_child, branches, exits);
    branches[own].2 = exits.len() as u8;
    list(top, first_child + 1, branches, exits);
}

impl Crown<'_> {
    pub fn look_up<'a>(&self, exits: &[u8], out: &'a mut [u32]) -> &'a [u32] {
        let table = &self.exits[..=MOST];
        zip(&mut *out, exits).for_each(|(out, &exit)| *out = table[usize::from(exit)]);
        &out[..exits.len()]
    }

    /// Writes each row's way out.
    #[inline(always)]
    pub fn sweep<S: Isa>(&self, ranks: &[u8], exits: &mut [u8]) {
        let (vector, mut done) = (size_of::<Vector<S>>(), 0);
        while exits.len() - done >= 4 * vector {
            self.sweep_vectors::<S, 4>(ranks, done, exits);
            done += 4 * vector;
        }
        while exits.len() - done >= 2 * vector {
            self.sweep_vectors::<S, 2>(ranks, done, exits);
            done += 2 * vector;
        }
        if exits.len() > done {
            self.sweep_vectors::<S, 1>(ranks, done, exits);
        }
    }

    #[inline(always)]
    fn sweep_vectors<S: Isa, const N: usize>(&self, ranks: &[u8], first: usize, exits: &mut [u8]) {
        let mut held = [Vector::<S>::splat(0.0); N];
        for &Branch { rank_column, bound, here, there } in self.branches {
            let ranks = &ranks[rank_column as usize * BLOCK + first..][..size_of_val(&held)];
            for (at, held) in held.iter_mut().enumerate() {
                // SAFETY: the slice is as long as all the vectors.
                let ranks =
                    unsafe { Vector::load(ranks.as_ptr().cast::<f32>().add(at * S::LANES)) };
                *held = S::branch_bytes(*held, here, ranks, bound, there);
            }
        }
        let exits = &mut exits[first..][..size_of_val(&held)];
        for (at, held) in held.into_iter().enumerate() {
            // SAFETY: the slice is as long as all the vectors.
            unsafe { held.store(exits.as_mut_ptr().cast::<f32>().add(at * S::LANES)) };
        }
    }
}
