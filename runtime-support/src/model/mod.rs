//! What generated code builds a model from: its definition, its weights, and the way in and out.

mod forward;
mod implement;
mod load;
mod module;
mod node;
mod parameter;
mod port;
#[cfg(feature = "std")]
mod profile;
#[cfg(not(feature = "std"))]
mod profile {
    pub fn finish_node(_: &'static str) {}

    pub fn start_run() -> Option<()> {
        None
    }
}
mod state;
mod weights;

pub use node::At;
pub use port::{Extent, Port, Type, port};
pub use state::{Feedback, State};
pub use weights::{Definition, Origin, Weights};
