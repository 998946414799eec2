//! What a [`Value`] is: its type, its shape, and where its numbers lie. Nothing here computes.

mod backend;
mod buffer;
mod embedded;
mod file_tensor;
mod forest;
mod growth;
mod held;
mod host;
mod minifloat;
mod placement;
mod stored;
mod value;
mod variants;
mod weight_bytes;

pub use backend::*;
pub use buffer::*;
pub use embedded::{File, excerpt};
pub use file_tensor::*;
pub use forest::*;
pub use growth::Capacity;
pub use held::*;
pub use host::Host;
pub use minifloat::Minifloat;
#[cfg(feature = "gpu-kernels")]
pub use placement::Words;
pub use placement::{Reshaped, Upload, Uploaded, belongs_on_host, burn_shape};
pub use stored::*;
pub use value::*;
#[cfg(feature = "flex")]
pub use weight_bytes::*;
