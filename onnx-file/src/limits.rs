//! The limits that both the file's reader and the import apply. `docs/limits.md` states them.

use alloc::format;
use alloc::string::String;

use crate::Result;

/// How many graphs may lie inside each other. Protobuf's own limit of 100 messages allows about as
/// many.
pub const MAX_NESTING: usize = 30;

/// The most axes of a tensor. A few nodes can double a rank again and again.
pub const MAX_RANK: usize = 32;

/// The most elements of a tensor that is computed.
pub const MAX_ELEMENTS: u64 = 1 << 33;

/// The most bytes of files that a program may embed. Linkers start to fail above it.
pub const MAX_EMBEDDED: u64 = 1_500_000_000;

/// The message for graphs beyond [`MAX_NESTING`].
pub fn too_deep() -> String {
    format!("its graphs are nested more than {MAX_NESTING} deep, which is the limit")
}

/// Applies [`MAX_RANK`].
pub fn check_rank(rank: usize) -> Result<()> {
    ensure!(rank <= MAX_RANK, "a tensor has {rank} axes, and the limit is {MAX_RANK}");
    Ok(())
}
