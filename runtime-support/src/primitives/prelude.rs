//! What the files of this layer import.

pub(crate) use super::fused::offer;
pub use super::placement::are_on_cpu;
pub use crate::axes::*;
pub use crate::prelude::*;
pub use crate::run::Run;
pub use crate::storage::{Held, Host, Storage, Value, is_flex};
pub use crate::work::*;
pub(super) use crate::{cpu, device};
