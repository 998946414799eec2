//! Calls that leave out the tokens which no output depends on.
//!
//! The import only guesses where that is so. Each call here checks its part of the guess, and any error
//! makes the model run once more on all tokens, for which these calls change nothing.

mod attention;
mod choice;
mod masks;
mod packing;
mod selection;

pub use attention::*;
pub use choice::*;
pub use packing::*;
