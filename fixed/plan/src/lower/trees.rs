//! Tree ensembles. All trees go down one level at a time, so a row takes the same time whatever it holds.

use onnx_model_file::tree_entries;
use onnx_model_ir::Data;
use onnx_model_ops::forest::{self, Branch, Entries, Forest, Test, TreeNode};

use super::indexing::concatenated;
use super::prelude::*;
use super::reduce::position_of;
use super::tabular::{class_count, feature_rows, labelled, transformed, two_sided};
use crate::builder::narrowest_for;

/// The score of a target without a vote. No sum of votes gives it, and adding it changes nothing.
const UNVOTED: f32 = -0.0;

fn entries(plan: &mut Lowering, column: &Column<Id>) -> Result<Entries> {
    let (&Column::Tensor { tensor: id } | &Column::Unread { fields: id }) = column;
    let list =
        &plan.model.values.constant(id).ok_or_else(|| error!("a list is no constant"))?.tensor;
    Ok(match (&list.data, list.element) {
        _ if matches!(column, Column::Unread { .. }) => tree_entries(plan.bytes(list)?)?,
        (Data::Ints(ints), _) => Entries::Ints(ints.clone()),
        (Data::Floats(floats), _) => Entries::Floats(floats.clone()),
        (Data::Strings(names), _) => Entries::of_modes(names.iter().map(String::as_bytes))?,
        (_, Element::F64) => Entries::Floats(
            plan.bytes(list)?.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect(),
        ),
        (_, Element::F32) => {
            Entries::Floats(plan.decisive(id)?.into_iter().map(|it| it.float().into()).collect())
        }
        _ => Entries::Ints(plan.ints(id)?),
    })
}

/// A row of `f32` passes a test of order unless it is at most this.
fn bound(test: &Test) -> f32 {
    let below = |threshold: f64, may_equal: bool| match threshold as f32 {
        near if f64::from(near) < threshold || may_equal && f64::from(near) == threshold => near,
        f32::NEG_INFINITY => f32::NAN,
        near => near.next_down(),
    };
    match *test {
        Test::Above(threshold) => below(threshold, true),
        Test::AtLeast(threshold) => below(threshold, false),
        Test::Among(_) => f32::INFINITY,
    }
}

/// The branches of a forest, and then its leaves.
struct Numbered<'a> {
    forest: &'a Forest,
    branches: Vec<&'a Branch>,
    leaves: Vec<&'a [(u32, f64)]>,
    /// For each node of the forest.
    numbers: Vec<usize>,
}

impl<'a> Numbered<'a> {
    fn new(forest: &'a Forest) -> Self {
        let first_leaf =
            forest.nodes.iter().filter(|node| matches!(node, TreeNode::Branch(_))).count();
        let mut all = Self { forest, branches: vec![], leaves: vec![], numbers: vec![] };
        for node in &forest.nodes {
            match node {
                TreeNode::Branch(branch) => {
                    all.numbers.push(all.branches.len());
                    all.branches.push(branch);
                }
                TreeNode::Leaf { votes } => {
                    all.numbers.push(first_leaf + all.leaves.len());
                    all.leaves.push(forest.votes(votes));
                }
            }
        }
        all
    }

    fn all(&self, nodes: impl IntoIterator<Item = u32>) -> Vec<usize> {
        nodes.into_iter().map(|node| self.numbers[node as usize]).collect()
    }

    /// The most branches on the way to a leaf.
    fn depth(&self) -> usize {
        let below = |level: &Vec<usize>| {
            let mut next = self.all(
                level.iter().filter_map(|&node| self.branches.get(node)).flat_map(|it| it.children),
            );
            next.sort_unstable();
            next.dedup();
            Some(next).filter(|next| !next.is_empty())
        };
        std::iter::successors(Some(self.all(self.forest.roots.iter().copied())), below).count() - 1
    }

    /// The node that each row of `x` ends at in each tree.
    fn walk(&self, plan: &mut Lowering, x: &Tensor) -> Result<Tensor> {
        let [rows, width] = x.dims()?;
        let count = self.branches.len();
        let shape = [rows, self.forest.roots.len()];
        let nodes = plan.scratch(narrowest_for(self.numbers.len()), &shape)?;
        let roots = plan.positions(&shape[1..], &self.all(self.forest.roots.iter().copied()))?;
        plan.write(&nodes, &roots.expanded(&shape)?);
        if count == 0 {
            return Ok(nodes);
        }
        let mut table = |entry: &dyn Fn(&Branch) -> usize| {
            plan.positions(&[count], &Vec::from_iter(self.branches.iter().map(|it| entry(it))))
        };
        let set =
            |branch: &Branch| if let Test::Among(set) = &branch.test { set.clone() } else { 0..0 };
        let features = table(&|it| it.feature as usize)?;
        let nan_passes = table(&|it| it.nan_passes.into())?;
        let set_starts = table(&|it| set(it).start as usize)?;
        let set_sizes = table(&|it| set(it).len())?;
        let largest_set = self.branches.iter().map(|it| set(it).len()).max().unwrap_or(0);
        // A member that no `f32` equals becomes NaN.
        let members = self
            .forest
            .members
            .iter()
            .map(|&it| if f64::from(it as f32) == it { it as f32 } else { f32::NAN });
        let members = plan.floats(&[members.len()], members)?;
        let bounds = plan.floats(&[count], self.branches.iter().map(|it| bound(&it.test)))?;
        let children = plan
            .positions(&[count, 2], &self.all(self.branches.iter().flat_map(|it| it.children)))?;
        let next = Tensor::new(&shape, |at| {
            let node = nodes.at(at);
            let branch = [Index::lookup(node.clone(), count - 1)];
            let number = x.at(&[at[0].clone(), Index::lookup(features.at(&branch), width - 1)]);
            let mut passes = number
                .clone()
                .compare(Comparison::LessOrEqual, bounds.at(&branch))
                .binary(Binary::BitXor, 1.0);
            if largest_set > 0 {
                let place = Axis::new(largest_set);
                let (member, guards) = members
                    .at_guarded(&[Index::lookup(set_starts.at(&branch), members.count()) + place]);
                let is_own = Formula::position(place.into())
                    .compare(Comparison::Less, set_sizes.at(&branch));
                let matches = is_own
                    .binary(Binary::BitAnd, number.clone().compare(Comparison::Equal, member));
                passes =
                    passes.binary(Binary::BitOr, matches.folded(Binary::BitOr, &[place], guards));
            }
            let side = Index::lookup(number.is_number().select(passes, nan_passes.at(&branch)), 1);
            let child = children.at(&[branch[0].clone(), side]).cast(node.element);
            node.clone()
                .compare(Comparison::Less, Formula::position(count.into()))
                .select(child, node)
        })?;
        let first = plan.steps.len();
        plan.write(&nodes, &next);
        plan.repeat_from(first, Axis::new(self.depth()));
        Ok(nodes)
    }

    /// The sum of the votes for each target, from the node that each row has reached in each tree.
    fn sums(&self, plan: &mut Lowering, nodes: &Tensor, targets: usize) -> Result<Tensor> {
        let count = self.leaves.len();
        // Boosted trees vote for one target each, and a column for each target would be nearly all zeros.
        let is_sparse = targets > 2 && self.leaves.iter().all(|votes| votes.len() <= 1);
        let columns = if is_sparse { 1 } else { targets };
        let weight = |entry: usize| {
            let own = self.leaves[entry / columns]
                .iter()
                .filter(|(target, _)| is_sparse || *target as usize == entry % columns);
            own.fold(UNVOTED, |sum, (_, weight)| sum + (*weight as f32 + 0.0))
        };
        let weights =
            plan.floats(&[count, columns], (0..count.saturating_mul(columns)).map(weight))?;
        let voted = Vec::from_iter(
            self.leaves.iter().map(|votes| votes.first().map_or(0, |vote| vote.0 as usize)),
        );
        let voted = plan.positions(&[count], &voted)?;
        Tensor::new(&[nodes.shape()[0], targets], |at| {
            let tree = Axis::new(self.forest.roots.len());
            let node = nodes.at(&[at[0].clone(), tree.into()]).cast(Element::I32);
            let leaf = Index::lookup(
                node - Formula::position(self.branches.len().into()),
                count.saturating_sub(1),
            );
            let vote = if is_sparse {
                let is_own = Formula::position(at[1].clone())
                    .compare(Comparison::Equal, voted.at(std::slice::from_ref(&leaf)));
                is_own.select(weights.at(&[leaf, 0.into()]), UNVOTED)
            } else {
                weights.at(&[leaf, at[1].clone()])
            };
            vote.folded_from(Scalar::Float(UNVOTED), Binary::Add, &[tree], vec![])
        })
    }
}

fn scores(
    plan: &mut Lowering,
    x: Id,
    trees: &Trees<Id>,
    targets: usize,
) -> Result<(Tensor, Forest)> {
    plan.get_floats(x)?;
    let x = feature_rows(plan, x)?;
    let x = plan.reusable(&x)?;
    let shared = std::cell::RefCell::new(&mut *plan);
    let forest = forest::read(trees, targets, &|column| entries(&mut shared.borrow_mut(), column))?;
    let [needed, width] = [forest.summary.features, x.shape()[1]];
    ensure!(width >= needed, "the trees read {needed} features, but the input has {width}");
    let numbered = Numbered::new(&forest);
    let nodes = numbered.walk(plan, &x)?;
    Ok((numbered.sums(plan, &nodes, targets)?, forest))
}

fn base_values(plan: &mut Lowering, base: Option<Id>) -> Result<Vec<f32>> {
    Ok(match base.map(|tensor| entries(plan, &Column::Tensor { tensor })).transpose()? {
        Some(Entries::Floats(floats)) => {
            floats.into_iter().map(|float| float as f32 + 0.0).collect()
        }
        _ => vec![],
    })
}

/// The targets that have no base stay as they are.
fn with_base(plan: &mut Lowering, scores: &Tensor, base: &[f32]) -> Result<Tensor> {
    let targets = scores.shape()[1];
    let base = plan.floats(
        &[targets],
        (0..targets).map(|target| base.get(target).copied().unwrap_or(UNVOTED)),
    )?;
    plan.zip([scores, &base], |[score, base]| score + base)
}

pub fn regressor(plan: &mut Lowering, call: &TreeRegressor<Id>) -> Result<Tensor> {
    let &TreeRegressor { x, ref trees, targets, aggregate, base, transform, .. } = call;
    let (sums, forest) = scores(plan, x, trees, targets)?;
    let divisor = match aggregate {
        Aggregate::Sum => 1.0,
        Aggregate::Average => forest.summary.trees as f32,
        Aggregate::Min | Aggregate::Max => {
            bail!("there is no step for the aggregate {aggregate:?}")
        }
    };
    let base = base_values(plan, base)?;
    let y = with_base(plan, &sums.map(|sum| sum / divisor + 0.0), &base)?;
    transformed(plan, &y, transform)
}

fn unless_unvoted(score: Formula, value: Formula, otherwise: f32) -> Formula {
    let is_negative = (score.like(1.0) / score.clone()).compare(Comparison::Less, 0.0);
    score
        .compare(Comparison::Equal, 0.0)
        .binary(Binary::BitAnd, is_negative)
        .select(otherwise, value)
}

/// The runtime's `tree_classifier` has the reasons for each case, which are ONNX Runtime's.
pub fn classifier(
    plan: &mut Lowering,
    &TreeClassifier { x, ref trees, labels, base, transform }: &TreeClassifier<Id>,
) -> Result<Vec<Tensor>> {
    let count = class_count(plan, labels)?;
    let (sums, forest) = scores(plan, x, trees, count)?;
    let mut base = base_values(plan, base)?;
    if count != 2 || !forest.summary.has_one_voted_target {
        if count == 2 {
            base.resize(2, 0.0);
        }
        let all = with_base(plan, &sums, &base)?;
        let all = plan.stored(&all)?;
        let competing = all.map(|score| unless_unvoted(score.clone(), score, f32::NEG_INFINITY));
        let classes = position_of(plan, &competing, Reduction::Max, 1, false)?;
        return Ok(vec![
            labelled(plan, labels, classes)?,
            transformed(plan, &all.map(|score| score + 0.0), transform)?,
        ]);
    }
    ensure!(
        forest.votes.iter().all(|vote| vote.0 == 0),
        "there is no step for votes that all go to the second class"
    );
    let sums = plan.stored(&sums.narrowed(1, 0, 1)?)?;
    let decisive = sums
        .map(|sum| unless_unvoted(sum.clone(), sum + base.first().copied().unwrap_or(0.0), 0.0));
    let decisive = plan.stored(&decisive)?;
    let is_probability =
        !forest.summary.has_negative_weights && transform != ScoreTransform::Logistic;
    let both = if base.len() < 2 {
        two_sided(plan, &decisive, is_probability, transform)?
    } else {
        let both = concatenated(plan, &[decisive.clone(), decisive.map(|it| it.like(0.0))], 1)?;
        transformed(plan, &both, transform)?
    };
    let classes = decisive.map(|score| {
        score.like(if is_probability { 0.5 } else { 0.0 }).compare(Comparison::Less, score)
    });
    Ok(vec![labelled(plan, labels, classes)?, both])
}
