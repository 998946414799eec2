//! The kinds of recurrent cell, and their rarer options.

use crate::Activation;

/// The kind of a recurrent layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecurrentCell {
    /// One gate, which becomes the one state.
    Rnn,
    /// The gates are input, output, forget and candidate. The states are hidden and cell.
    Lstm,
    /// The gates are update, reset and candidate. The one state is hidden.
    Gru {
        /// Whether the reset gate scales the candidate's product, rather than the state that goes
        /// into it.
        resets_product: bool,
    },
}

impl RecurrentCell {
    /// The numbers of gates and of states.
    pub fn gates_and_states(self) -> [usize; 2] {
        match self {
            Self::Rnn => [1, 1],
            Self::Lstm => [4, 2],
            Self::Gru { .. } => [3, 1],
        }
    }
}

/// A cell that is not just sigmoid and tanh.
#[derive(Clone, Copy, Debug)]
pub struct CellOptions<'a> {
    /// For the gates, for the candidate, and for an LSTM's cell state.
    pub activations: [Activation; 3],
    /// The greatest magnitude of what goes into the first two.
    pub clip: Option<f32>,
    /// What an LSTM's cell state is multiplied by for its three gates, as `[3, hidden]`.
    pub peepholes: Option<&'a [f32]>,
    /// Whether an LSTM forgets as much as it takes in.
    pub couples_gates: bool,
}

impl CellOptions<'_> {
    /// Those of a plain RNN that has none.
    pub(super) const TANH: Self = Self {
        activations: [Activation::Tanh; 3],
        clip: None,
        peepholes: None,
        couples_gates: false,
    };
}
