//! Tree ensembles. Their lists pass through unread, so it is the runtime that checks them.

use super::lists::{labels_and_scores, table, the_one};
use crate::registry::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::TreeEnsemble, 5, tree_ensemble).limits(
        "As TreeEnsembleRegressor. As in ONNX Runtime, transform 1 is LOGISTIC and 2 is SOFTMAX. \
         Members of a set are compared exactly, where ONNX Runtime truncates them.",
    ),
    rule(Onnx::TreeEnsembleClassifier, 1, classifier).limits(
        "Of two classes, the label is the likelier one's, as in the libraries that train the trees. \
         If both get votes, ONNX Runtime gives 0 or 1 by the sign of the second score.",
    ),
    rule(Onnx::TreeEnsembleRegressor, 1, regressor).limits(
        "As in ONNX Runtime, the one transform of a single target is PROBIT, and NaN passes \
         BRANCH_NEQ. A target without a vote gets its base, which is the exact sum; ONNX Runtime gives zero.",
    ),
];

fn optional_column(node: &mut Reader, name: &str) -> Result<Option<Column<ValueId>>> {
    Ok(node.get(name)?.map(|column| match column {
        Column::Tensor { tensor } => Column::Tensor { tensor: node.constant(tensor) },
        Column::Unread { fields } => Column::Unread { fields: node.constant(fields) },
    }))
}

fn column(node: &mut Reader, name: &str) -> Result<Column<ValueId>> {
    optional_column(node, name)?.ok_or_else(|| error!("the attribute {name:?} is missing"))
}

/// Doubles come in an attribute of their own.
fn float_column(node: &mut Reader, name: &str) -> Result<Column<ValueId>> {
    let names = [name, &format!("{name}_as_tensor")];
    the_one([optional_column(node, names[0])?, optional_column(node, names[1])?], &names)
}

fn trees(
    node: &mut Reader,
    [thresholds, vote_targets, vote_weights]: [&str; 3],
    links: TreeLinks<ValueId>,
) -> Result<Trees<ValueId>> {
    for hint in ["nodes_hitrates", "nodes_hitrates_as_tensor"] {
        node.get::<Column<Tensor>>(hint)?;
    }
    Ok(Trees {
        features: column(node, "nodes_featureids")?,
        modes: column(node, "nodes_modes")?,
        thresholds: float_column(node, thresholds)?,
        members: optional_column(node, "membership_values")?,
        missing_is_true: optional_column(node, "nodes_missing_value_tracks_true")?,
        true_children: column(node, "nodes_truenodeids")?,
        false_children: column(node, "nodes_falsenodeids")?,
        vote_targets: column(node, vote_targets)?,
        vote_weights: float_column(node, vote_weights)?,
        links,
    })
}

/// The names of the votes' attributes start with `stem`.
fn trees_by_ids(node: &mut Reader, stem: &str) -> Result<Trees<ValueId>> {
    let links = TreeLinks::Ids {
        trees: column(node, "nodes_treeids")?,
        nodes: column(node, "nodes_nodeids")?,
        vote_trees: column(node, &format!("{stem}_treeids"))?,
        vote_nodes: column(node, &format!("{stem}_nodeids"))?,
    };
    trees(node, ["nodes_values", &format!("{stem}_ids"), &format!("{stem}_weights")], links)
}

/// Of two classes, one may have a base alone.
fn base(node: &mut Reader, targets: usize, may_be_lone: bool) -> Result<Option<ValueId>> {
    let base = node.floats("base_values")?.or(node.get("base_values_as_tensor")?);
    let Some(base) = base.filter(|base| base.count() > 0) else { return Ok(None) };
    let found = base.count();
    ensure!(
        found == targets || may_be_lone && found == 1,
        "attribute \"base_values\": expected {targets} numbers, found {found}"
    );
    Ok(Some(node.constant(base)))
}

fn classifier(node: &mut Reader) -> Result<Lowered> {
    let (x, trees) = (node.input(0)?, trees_by_ids(node, "class")?);
    let labels = node.ints_or_strings("classlabels_int64s", "classlabels_strings")?;
    let classes = labels.count();
    let outputs = labels_and_scores(&node.fact(x), &Fact::of(&labels), classes);
    let (base, transform) = (base(node, classes, classes == 2)?, node.variant("post_transform")?);
    TreeClassifier { x, trees, labels: node.constant(labels), base, transform }.returns_all(outputs)
}

fn regressor(node: &mut Reader) -> Result<Lowered> {
    let (x, targets) = (node.input(0)?, node.positive("n_targets", None)?);
    let call = TreeRegressor {
        x,
        trees: trees_by_ids(node, "target")?,
        targets,
        aggregate: node.variant("aggregate_function")?,
        base: base(node, targets, false)?,
        transform: node.variant("post_transform")?,
        keeps_type: false,
    };
    call.returns(table(&node.fact(x), targets))
}

fn tree_ensemble(node: &mut Reader) -> Result<Lowered> {
    use Aggregate::{Average, Max, Min, Sum};
    use ScoreTransform::{Logistic, Probit, Softmax, SoftmaxZero};
    // This is ONNX Runtime's order. The spec has Softmax before Logistic.
    let transforms = [ScoreTransform::None, Logistic, Softmax, SoftmaxZero, Probit];
    let (x, targets) = (node.input(0)?, node.positive("n_targets", None)?);
    let links = TreeLinks::Positions {
        roots: column(node, "tree_roots")?,
        true_leaves: column(node, "nodes_trueleafs")?,
        false_leaves: column(node, "nodes_falseleafs")?,
    };
    let call = TreeRegressor {
        x,
        trees: trees(node, ["nodes_splits", "leaf_targetids", "leaf_weights"], links)?,
        targets,
        aggregate: numbered(node, "aggregate_function", &[Average, Sum, Min, Max], 1)?,
        base: None,
        transform: numbered(node, "post_transform", &transforms, 0)?,
        keeps_type: true,
    };
    call.returns(table(&node.fact(x), targets).with_element(node.fact(x).element))
}

fn numbered<T: Copy>(node: &mut Reader, name: &str, choices: &[T], default: usize) -> Result<T> {
    let (number, last) = (node.get_or(name, default)?, choices.len() - 1);
    let chosen = choices.get(number).copied();
    chosen.ok_or_else(|| error!("attribute {name:?}: expected 0 to {last}, found {number}"))
}
