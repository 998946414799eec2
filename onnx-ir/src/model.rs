//! The result of an import.

use std::path::PathBuf;

use crate::{Graph, Origin, Port, Scalars, Values};

/// An imported model.
#[derive(Debug)]
pub struct Model {
    /// The graph's inputs, less those that are initializers.
    pub inputs: Vec<Port>,
    /// The graph's outputs.
    pub outputs: Vec<Port>,
    /// The outputs that come back as inputs.
    pub state: Vec<Feedback>,
    /// The model's `metadata_props`.
    pub metadata: Vec<(String, String)>,
    /// The model file, then its external-data files. A [`Span`](crate::Span) indexes this list.
    pub files: Vec<PathBuf>,
    /// What tells a file of the same graph from any other.
    pub origin: Origin,
    /// What may differ between checkpoints, beside the parameters.
    pub scalars: Scalars,
    /// The main graph.
    pub graph: Graph,
    /// The values of the main graph and of every subgraph.
    pub values: Values,
    /// How many subgraphs keep their results from one run to the next.
    pub cached_graphs: usize,
    /// Which tokens a run tries to leave out.
    pub skipping: Option<Skipping>,
}

/// The tokens that no output depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skipping {
    /// Those that a Gather or a Slice leaves, in the layers just before it.
    Unread,
    /// Those that the mask of attention hides, and perhaps unread ones too.
    Padding,
}

/// The positions of the inputs that a state has, and of the outputs that feed it.
pub fn state_positions(state: &[Feedback]) -> [Vec<usize>; 2] {
    [state.iter().map(|it| it.input).collect(), state.iter().filter_map(|it| it.output).collect()]
}

/// The positions of an input, and of the output that becomes it at the next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feedback {
    /// In [`Model::inputs`](crate::Model).
    pub input: usize,
    /// In [`Model::outputs`](crate::Model). `None` for a flag, which turns true.
    pub output: Option<usize>,
}
