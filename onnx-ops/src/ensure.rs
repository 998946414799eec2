//! Early returns for all crates. Each has an `error!` of its own, which makes its type of error from
//! a message.

use alloc::string::String;

/// Returns the calling crate's `error!` with this message.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => { return Err(error!($($message)*)) };
}

/// The same unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(error!($($message)*));
        }
    };
}

/// This crate's error: why a description does not fit a tensor.
#[derive(Debug)]
pub struct Misfit(pub String);

pub(crate) type Result<T> = core::result::Result<T, Misfit>;

macro_rules! error {
    ($($message:tt)*) => { Misfit(alloc::format!($($message)*)) };
}
