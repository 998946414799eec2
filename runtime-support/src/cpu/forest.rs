//! Tree ensembles.

use kernels::{PackedForest, TreeTest};
use onnx_model_ops::forest::{Branch, Forest, ForestSummary, Test, TreeNode};

use super::prelude::*;
use crate::storage::Host;

/// The sum of the votes for each target in each row of the matrix `x`, which is -0.0 without any.
/// `owner` keeps the packed form of what `read` gives.
pub fn sum_votes(
    x: &Value,
    owner: &Value,
    read: &dyn Fn(&Run) -> Result<Forest>,
    targets: usize,
    run: &Run,
) -> Offer<(Vec<f64>, ForestSummary)> {
    require(x.element() == Element::F32, "the features are not f32")?;
    require(x.is_on_cpu() && x.count() > 0, "the features are empty, or not on the CPU")?;
    let pack = |run: &Run| Ok(read(run).ok().and_then(|forest| packed(&forest, targets)));
    let packed = owner.prepared(&run.for_weights(), pack)?.as_ref();
    let (forest, summary) = packed.or_decline("the trees cannot be packed")?;
    let [rows, width] = x.dims()?;
    require(width >= summary.features, MISFIT)?;
    let mut sums = vec![0.0; rows * targets];
    if let Some(Host::Floats(few)) = x.host() {
        let few = Vec::from_iter(few.iter().map(|&float| float as f32));
        kernels::sum_votes(forest, &few, width, &mut sums, run.kernels());
    } else {
        kernels::sum_votes(forest, Dense::floats(x, run)?.data(), width, &mut sums, run.kernels());
    }
    Ok((sums.into_iter().map(f64::from).collect(), *summary))
}

fn packed(forest: &Forest, targets: usize) -> Option<(PackedForest, ForestSummary)> {
    let node = |id: u32| match &forest.nodes[id as usize] {
        TreeNode::Leaf { votes } => kernels::TreeNode::Leaf(forest.votes(votes)),
        &TreeNode::Branch(Branch { feature, ref test, nan_passes, children }) => {
            let test = match *test {
                Test::Above(threshold) => TreeTest::Above(threshold),
                Test::AtLeast(threshold) => TreeTest::AtLeast(threshold),
                Test::Among(ref members) => TreeTest::Among(forest.members(members)),
            };
            kernels::TreeNode::Branch { feature, test, nan_passes, children }
        }
    };
    Some((PackedForest::new(&forest.roots, forest.nodes.len(), &node, targets)?, forest.summary))
}
