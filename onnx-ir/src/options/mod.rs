//! What the user asks of an import beyond the file.

pub(crate) mod dims;
mod name;
pub(crate) mod outputs;
mod pattern;
pub(crate) mod state;
pub(crate) mod tokens;
pub(crate) mod values;

use std::collections::HashSet;

pub use name::Name;
use values::Literal;

use crate::Result;

/// The options of the macro that change the import.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Makes one call of every ONNX node.
    pub skips_passes: bool,
    /// Runs only the passes that suit `onnx-model-fixed`, whose planner joins calls by itself.
    pub has_fixed_sizes: bool,
    /// Leaves out the one pass that skips tokens.
    pub computes_all_tokens: bool,
    /// The weights come at run time, so external-data files need not be there.
    pub has_external_weights: bool,
    /// Sizes for symbolic names, or for `input:axis`.
    pub dims: Vec<(Name, usize)>,
    /// Inputs that become constants, with their numbers in row-major order.
    pub values: Vec<(Name, Vec<Literal>)>,
    /// The values to return, each perhaps with a rank. If there are none, the graph's own outputs.
    pub outputs: Vec<(Name, Option<usize>)>,
    /// Patterns of inputs, and of the outputs that feed them.
    pub state: Vec<(Name, Name)>,
    /// Inputs of the state that are false at the first step, and true from then on.
    pub state_flags: Vec<Name>,
    /// The input that is zero for padding.
    pub padding: Option<Name>,
    /// The outputs of which only the last position is wanted.
    pub last: Vec<Name>,
    /// The operators that the user supplies, as `domain::Op`. Their calls index this list.
    pub operators: Vec<Name>,
}

impl Options {
    /// No option may have a name twice.
    pub(crate) fn check(&self) -> Result<()> {
        fn distinct<'a>(mut names: impl Iterator<Item = &'a Name>) -> Result<()> {
            let mut seen = HashSet::new();
            let repeated = names.find(|name| !seen.insert(&name.text));
            repeated.map_or(Ok(()), |name| Err(name.blame(error!("{name} is given twice"))))
        }
        distinct(self.dims.iter().map(|(name, _)| name))?;
        distinct(self.outputs.iter().map(|(name, _)| name))?;
        distinct(self.state.iter().map(|(name, _)| name).chain(&self.state_flags))?;
        distinct(self.values.iter().map(|(name, _)| name))?;
        distinct(self.last.iter())?;
        distinct(self.operators.iter())
    }
}
