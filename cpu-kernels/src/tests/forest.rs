use alloc::vec;
use alloc::vec::Vec;

use super::{Random, check, for_seeds, lease};
use crate::{PackedForest, TreeNode, TreeTest, sum_votes};

const WIDTH: usize = 3;
const AWKWARD: [f32; 8] =
    [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 0.0, -0.0, 1e-45];

/// Often one of a few, so that numbers meet thresholds and members.
fn number(random: &mut Random) -> f32 {
    match random.below(10) {
        0 => random.pick(&AWKWARD),
        1..=5 => random.below(50) as f32 - 25.0,
        _ => (random.below(5000) as f32 - 2500.0) / 100.0,
    }
}

/// Some lie between two floats, or beyond all.
fn threshold(random: &mut Random) -> f64 {
    let near = f64::from(number(random)) * random.pick(&[1.0, 1.0, 1.0 + 1e-12, 1.0 - 1e-12]);
    if near.is_nan() { 1e300 } else { near }
}

enum Owned {
    Leaf(Vec<(u32, f64)>),
    Branch { feature: u32, kind: usize, numbers: Vec<f64>, nan_passes: bool, children: [u32; 2] },
}

struct Grower<'a> {
    random: &'a mut Random,
    nodes: Vec<Owned>,
    targets: usize,
    /// Whether there are sets, and nodes with several parents.
    is_tangled: bool,
}

impl Grower<'_> {
    /// A tree of so many branches, whose nodes start at `first`.
    fn grow(&mut self, branches: usize, first: usize) -> u32 {
        let random = &mut *self.random;
        if self.is_tangled && branches == 0 && self.nodes.len() > first && random.below(4) == 0 {
            return (first + random.below(self.nodes.len() - first)) as u32;
        }
        let node = if branches == 0 {
            // Sums of these are exact in any order.
            let count = random.below(3);
            let vote = |_| (random.below(self.targets) as u32, random.below(64) as f64 - 32.0);
            Owned::Leaf((0..count).map(vote).collect())
        } else {
            let kind = random.below(if self.is_tangled { 3 } else { 2 });
            let count = if kind == 2 { random.below(20) } else { 1 };
            let numbers = (0..count).map(|_| threshold(random)).collect();
            let (feature, nan_passes) = (random.below(WIDTH) as u32, random.flag());
            let left = random.below(branches);
            let children = [self.grow(left, first), self.grow(branches - 1 - left, first)];
            Owned::Branch { feature, kind, numbers, nan_passes, children }
        };
        self.nodes.push(node);
        self.nodes.len() as u32 - 1
    }
}

fn view(node: &Owned) -> TreeNode<'_> {
    match *node {
        Owned::Leaf(ref votes) => TreeNode::Leaf(votes),
        Owned::Branch { feature, kind, ref numbers, nan_passes, children } => {
            let test = match kind {
                0 => TreeTest::Above(numbers[0]),
                1 => TreeTest::AtLeast(numbers[0]),
                _ => TreeTest::Among(numbers),
            };
            TreeNode::Branch { feature, test, nan_passes, children }
        }
    }
}

fn votes<'a>(nodes: &'a [Owned], at: u32, row: &[f32]) -> &'a [(u32, f64)] {
    match view(&nodes[at as usize]) {
        TreeNode::Leaf(votes) => votes,
        TreeNode::Branch { feature, test, nan_passes, children } => {
            let number = f64::from(row[feature as usize]);
            let passes = match test {
                _ if number.is_nan() => nan_passes,
                TreeTest::Above(threshold) => number > threshold,
                TreeTest::AtLeast(threshold) => number >= threshold,
                TreeTest::Among(members) => members.contains(&number),
            };
            votes(nodes, children[usize::from(passes)], row)
        }
    }
}

#[test]
fn sums_of_votes() {
    for_seeds(150, |random| {
        let (targets, rows) =
            (random.pick(&[1, 1, 2, 5]), random.pick(&[0, 1, 5, 12, 65, 300, 700]));
        let (trees, most) = random.pick(&[(0, 0), (300, 4), (20, 40), (9, 300), (3, 2000)]);
        let x = Vec::from_iter((0..rows * WIDTH).map(|_| number(random)));
        let mut grower = Grower { is_tangled: random.flag(), random, nodes: vec![], targets };
        let grow = |_| {
            let branches = grower.random.below(most);
            let branches = grower.random.pick(&[branches, branches, most.min(255), most.min(256)]);
            grower.grow(branches, grower.nodes.len())
        };
        let (roots, nodes) = (Vec::from_iter((0..trees).map(grow)), grower.nodes);

        let mut expected = vec![0.0; rows * targets];
        for (row, sums) in x.chunks(WIDTH).zip(expected.chunks_mut(targets)) {
            let all = roots.iter().flat_map(|&root| votes(&nodes, root, row));
            all.for_each(|&(target, weight)| sums[target as usize] += weight);
        }
        let node = |at: u32| view(&nodes[at as usize]);
        let forest = PackedForest::new(&roots, nodes.len(), &node, targets).unwrap();
        check((trees, most, rows, targets), &expected, [0.0; 2], |out| {
            sum_votes(&forest, &x, WIDTH, out, &lease().context());
        });
    });
}

#[test]
fn trees_that_share_a_node_are_declined() {
    assert!(PackedForest::new(&[0, 0], 1, &|_| TreeNode::Leaf(&[(0, 1.0)]), 1).is_none());
}
