//! A model, from the macro or from a file: its plan, its weights, and the way in and out.

mod batch_layout;
mod definition;
#[cfg(feature = "dynamic")]
mod dynamic;
mod forward;
mod implement;
mod load;
mod module;
mod node;
mod parameter;
mod plan;
mod port;
#[cfg(feature = "std")]
mod profile;
#[cfg(not(feature = "std"))]
mod profile {
    use crate::run::Run;

    pub fn profiled<T>(run: &Run, graph: impl FnOnce(&Run) -> T) -> T {
        graph(run)
    }
}
mod scalars;
mod state;
mod weights;

pub use definition::{Definition, Origin};
#[cfg(feature = "dynamic")]
pub use dynamic::*;
pub use node::At;
use onnx_model_ops::{Extent, Port};
pub use state::{Feedback, State};
pub use weights::Weights;
