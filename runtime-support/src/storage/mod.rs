//! What a [`Value`] is: its type, its shape, and where its numbers lie. Nothing here computes.

mod backend;
#[cfg(feature = "flex")]
mod buffer;
mod derived;
mod embedded;
mod file_tensor;
mod forest;
mod held;
mod host;
mod minifloat;
#[cfg(feature = "flex")]
mod packed;
#[cfg(not(feature = "flex"))]
mod packed {
    #[derive(Default)]
    pub struct Packed {}
}
mod placement;
#[cfg(feature = "flex")]
mod region;
mod stored;
mod value;
mod weight_bytes;

pub use backend::*;
#[cfg(feature = "flex")]
pub use buffer::*;
pub use derived::*;
pub use embedded::{File, excerpt};
pub use file_tensor::*;
pub use forest::*;
pub use held::*;
pub use host::Host;
pub use minifloat::Minifloat;
#[cfg(feature = "flex")]
pub use packed::*;
pub use placement::{Upload, belongs_on_host, burn_shape};
#[cfg(feature = "flex")]
pub use region::Region;
pub use stored::*;
pub use value::*;
#[cfg(feature = "flex")]
pub use weight_bytes::*;
