//! What generated code builds a model from: its definition, its weights, and the way in and out.

mod body;
mod file;
mod file_tensor;
mod forward;
mod implement;
mod load;
mod parameter;
mod port;
#[cfg(feature = "std")]
pub mod profile;
mod state;
mod stored;
mod weight_bytes;
mod weights;

pub use body::{Body, unpack};
pub use file::File;
pub use file_tensor::FileTensor;
pub use load::Origin;
pub use port::{Extent, Port, Type, port};
pub use state::{Feedback, State};
pub use stored::{Data, Stored};
#[cfg(feature = "flex")]
pub use weight_bytes::{Holder, Unpack, WeightBytes};
pub use weights::Weights;

use crate::prelude::*;

/// A graph, or a part of one.
type Function = fn(&Weights, Vec<Value>) -> Result<Vec<Value>>;

/// All that the macro knows of a model.
pub struct Definition {
    pub inputs: &'static [Port],
    pub outputs: &'static [Port],
    /// The model file and its external-data files. If the weights are external, only the other
    /// constants.
    pub files: &'static [File],
    /// The constants, parameters first.
    pub tensors: &'static [Stored],
    pub origin: Origin,
    pub cached_graphs: usize,
    pub graph: Function,
}

impl Definition {
    /// With their names.
    fn parameters(&self) -> impl Iterator<Item = (&'static str, &'static Stored)> + use<> {
        self.tensors.iter().map_while(|stored| Some((stored.name?, stored)))
    }
}
