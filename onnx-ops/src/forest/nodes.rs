//! A tree ensemble whose lists have been read and checked.

use alloc::vec::Vec;
use core::ops::Range;

/// Every position in it is in range, and no nodes form a cycle.
pub struct Forest {
    pub roots: Vec<u32>,
    pub nodes: Vec<TreeNode>,
    /// Targets, each with a weight.
    pub votes: Vec<(u32, f64)>,
    pub members: Vec<f64>,
    pub summary: ForestSummary,
}

pub enum TreeNode {
    Leaf { votes: Range<u32> },
    Branch(Branch),
}

#[derive(Clone)]
pub struct Branch {
    pub feature: u32,
    pub test: Test,
    pub nan_passes: bool,
    /// Where a row goes if it fails, and if it passes.
    pub children: [u32; 2],
}

/// No threshold is NaN.
#[derive(Clone)]
pub enum Test {
    Above(f64),
    AtLeast(f64),
    /// Some of the members.
    Among(Range<u32>),
}

/// What an operator has to know beside the sums.
#[derive(Clone, Copy)]
pub struct ForestSummary {
    pub trees: usize,
    /// How many numbers a row needs.
    pub features: usize,
    pub has_one_voted_target: bool,
    pub has_negative_weights: bool,
}

impl Forest {
    pub fn votes(&self, range: &Range<u32>) -> &[(u32, f64)] {
        &self.votes[range.start as usize..range.end as usize]
    }

    pub fn members(&self, range: &Range<u32>) -> &[f64] {
        &self.members[range.start as usize..range.end as usize]
    }
}
