//! Sums the votes of decision trees, with no branch that depends on the data.
//!
//! A row's numbers become integer keys. Many rows *sweep* the top of a tree, testing all its nodes
//! a vector of bytes at a time, and *walk* whatever lies below. A few rows walk all trees at once.

mod keys;
mod nodes;
mod pack;
mod ranks;
mod sweep;
mod walk;

use alloc::vec::Vec;
use core::iter::zip;
use core::ops::Range;

use pulp::bytemuck::cast_slice_mut;

use self::keys::{BLOCK, Column};
use self::nodes::Subtree;
pub use self::pack::{TreeNode, TreeTest};
use self::ranks::Scale;
use self::sweep::{GROUP, TopLevels};
use self::walk::{FEW, Walkers};
use crate::context::Context;
use crate::simd::{Isa, Level, vectorized};

/// A sweep costs as much for one row as for a whole group.
const FEWEST_TO_SWEEP: usize = 24;
/// The work of one row in one tree.
const TREE_COST: usize = 100;

/// Trees in the form that [`sum_votes`] reads.
pub struct PackedForest {
    roots: Vec<u32>,
    /// For each tree, the targets that each of its leaves has a vote for.
    voted: Vec<Range<usize>>,
    subtrees: Vec<Subtree>,
    columns: Vec<Column>,
    top_levels: TopLevels,
    votes: Vec<f32>,
    targets: usize,
    /// The one target that all trees vote for, if there is one.
    sole_target: Option<usize>,
}

/// Writes each target's sum for each of the rows of `x`, which are `width` long.
///
/// The rows have at least one number. Votes are added in the order of the trees, to -0.0,
/// which a target without any keeps.
pub fn sum_votes(
    forest: &PackedForest,
    x: &[f32],
    width: usize,
    out: &mut [f32],
    context: &Context,
) {
    let (level, targets) = (Level::current(), forest.targets);
    let rows = out.len() / targets;
    assert_eq!([x.len(), out.len()], [rows * width, rows * targets]);
    let work = rows.saturating_mul(forest.roots.len()).saturating_mul(TREE_COST);
    let share = rows.div_ceil(context.threads_for(work));
    let block = share.next_multiple_of(GROUP).clamp(GROUP, BLOCK);
    context.for_rows(out, block * targets, work, &|blocks, out, context| {
        let x = &x[blocks.start * block * width..];
        for (x, out) in zip(x.chunks(block * width), out.chunks_mut(block * targets)) {
            if out.len() >= FEWEST_TO_SWEEP * targets {
                vectorized!(level, |S| forest.sum_block::<S>(x, width, out, context));
            } else {
                zip(x.chunks(width), out.chunks_mut(targets)).for_each(|(row, out)| {
                    vectorized!(level, |S| forest.sum_row::<S>(row, out, context))
                });
            }
        }
    });
}

impl PackedForest {
    #[inline(always)]
    fn sum_row<S: Isa>(&self, row: &[f32], out: &mut [f32], context: &Context) {
        let (mut keys, mut walkers) = (context.scratch(self.columns.len() + FEW), Walkers::new());
        let keys = cast_slice_mut(&mut keys);
        keys::write(&self.columns, row, row.len(), keys);
        out.fill(-0.0);
        for (roots, voted) in zip(self.roots.chunks(BLOCK), self.voted.chunks(BLOCK)) {
            // SAFETY: the roots are this forest's, and there is a key for each of its columns.
            let leaves = unsafe {
                walkers.walk::<S>(&self.subtrees, roots, keys, 0, self.columns.len() <= FEW)
            };
            if let Some(target) = self.sole_target {
                // In a register, each addition waits less for the one before.
                out[target] = leaves.iter().fold(out[target], |sum, &it| sum + f32::from_bits(it));
                continue;
            }
            for (voted, &payload) in zip(voted, leaves) {
                match &mut out[voted.clone()] {
                    [sum] => *sum += f32::from_bits(payload),
                    sums => zip(sums, &self.votes[payload as usize..]).for_each(|(a, b)| *a += b),
                }
            }
        }
    }

    #[inline(always)]
    fn sum_block<S: Isa>(&self, x: &[f32], width: usize, out: &mut [f32], context: &Context) {
        let (rows, columns) = (x.len() / width, self.columns.len());
        let padded = rows.next_multiple_of(GROUP);
        let mut keys = context.scratch(rows * columns + FEW);
        let byte_columns: usize = self.top_levels.scales.iter().map(Scale::byte_columns).sum();
        let mut ranks = context.scratch(byte_columns * BLOCK / size_of::<f32>());
        let mut sums = context.scratch(self.targets * padded);
        let (keys, ranks) = (cast_slice_mut(&mut keys), cast_slice_mut(&mut ranks));
        keys::write(&self.columns, x, width, keys);
        ranks::write::<S>(&self.top_levels.scales, &keys[..rows * columns], ranks);
        sums.fill(-0.0);

        let (mut walkers, mut exits, mut reached) = (Walkers::new(), [0; BLOCK], [0; BLOCK]);
        for (tree, voted) in self.voted.iter().enumerate() {
            let top = self.top_levels.of_tree(tree);
            top.sweep::<S>(ranks, &mut exits[..padded]);
            let mut leaves = top.look_up(&exits[..rows], &mut reached);
            if !top.is_whole {
                // SAFETY: these are subtrees, and each row has a key for each column.
                leaves = unsafe {
                    walkers.walk::<S>(&self.subtrees, leaves, keys, columns, columns <= FEW)
                };
            }
            let sums = sums[voted.start * padded..].chunks_mut(padded);
            for (target, sums) in sums.take(voted.len()).enumerate() {
                let pairs = zip(sums, leaves);
                match voted.len() {
                    1 => pairs.for_each(|(sum, &payload)| *sum += f32::from_bits(payload)),
                    _ => pairs
                        .for_each(|(sum, &payload)| *sum += self.votes[payload as usize + target]),
                }
            }
        }
        for (row, out) in out.chunks_mut(self.targets).enumerate() {
            zip(out, sums.chunks(padded)).for_each(|(out, sums)| *out = sums[row]);
        }
    }
}
