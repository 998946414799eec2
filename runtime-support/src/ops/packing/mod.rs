//! Operators that put codes of a few bits into bytes, and take them out. They work on the host.

mod digits;
mod gguf;

pub use digits::*;
pub use gguf::*;
