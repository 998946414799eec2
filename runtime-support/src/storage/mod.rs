//! What a [`Value`] is: its type, its shape, and where its numbers lie. Nothing here computes.

mod backend;
mod buffer;
mod burn_bytes;
mod cpu_tensor;
mod embedded;
mod file_tensor;
#[cfg_attr(not(feature = "flex"), path = "no_flex.rs")]
mod flex;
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
pub use buffer::Buffer;
pub use cpu_tensor::{CpuTensor, Memory};
pub use embedded::{File, excerpt};
pub use file_tensor::*;
pub use flex::{from_flex, into_flex};
#[cfg(feature = "gpu-kernels")]
pub use growth::Capacity;
pub use growth::Prefix;
pub use held::*;
pub use host::Host;
pub use minifloat::Minifloat;
#[cfg(feature = "gpu-kernels")]
pub use placement::Words;
pub use placement::{Reshaped, Upload, belongs_on_host};
pub use stored::*;
pub use value::*;
pub use weight_bytes::*;
