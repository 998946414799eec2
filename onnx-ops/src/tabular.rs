//! The parts of the calls of `ai.onnx.ml`.

use crate::List;

modes! {
    enum Aggregate in "UPPERCASE" { Sum, Average, Min, Max }
    enum RowNorm in "UPPERCASE" { Max, L1, L2 }
    /// In the order of TreeEnsemble's numbers.
    enum ScoreTransform in "SCREAMING_SNAKE_CASE" { None, Softmax, Logistic, SoftmaxZero, Probit }
}

enums! {
    /// One of the lists of a tree ensemble.
    enum Column<V> {
        Tensor { tensor: V },
        /// The bytes of its attribute, from its first entry on.
        Unread { fields: V },
    }

    /// How a branch names its children, and a vote its leaf.
    enum TreeLinks<V> {
        /// By the ids of a tree and a node, among which are the leaves.
        Ids { trees: Column<V>, nodes: Column<V>, vote_trees: Column<V>, vote_nodes: Column<V> },
        /// By a position among the branches, or among the votes, each of which is a leaf.
        Positions { roots: Column<V>, true_leaves: Column<V>, false_leaves: Column<V> },
    }
}

structs! {
    struct Trees<V> {
        features: Column<V>,
        modes: Column<V>,
        thresholds: Column<V>,
        /// The sets of the branches that test for membership, each ended by a NaN.
        members: Option<Column<V>>,
        missing_is_true: Option<Column<V>>,
        true_children: Column<V>,
        false_children: Column<V>,
        vote_targets: Column<V>,
        vote_weights: Column<V>,
        links: TreeLinks<V>,
    }

    /// What a support vector machine has for each pair of classes.
    struct ClassPairs<V> {
        /// How many support vectors each class has.
        vectors: List<usize>,
        /// For each vector, a row for each class but its own.
        coefficients: V,
        offsets: V,
        /// The slopes and then the offsets of the sigmoids that give probabilities.
        calibration: Option<V>,
    }
}
