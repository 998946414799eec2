//! The threads of the caller's rayon pool, and how the tasks of a job are shared among them.

#[cfg(feature = "threads")]
mod board;
mod pieces;
mod shared;
#[cfg(feature = "threads")]
mod shares;
#[cfg_attr(not(feature = "threads"), path = "no_team.rs")]
mod team;

pub(crate) use pieces::{aligned_piece, piece};
pub(crate) use shared::Shared;
pub(crate) use team::Team;

/// Work is counted in multiply-adds of a matrix product. This is that of reading and writing one float.
pub(crate) const MEMORY_COST: usize = 8;
