//! Errors at run time.

use core::fmt;

use crate::prelude::*;

/// Why a model could not run. The message names the input or node, what was expected and what came.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<str>);

pub type Result<T> = core::result::Result<T, Error>;

impl Error {
    #[cold]
    pub(crate) fn new(message: fmt::Arguments) -> Self {
        Self(message.to_string().into())
    }

    /// Says where the error arose.
    pub(crate) fn within(self, place: fmt::Arguments) -> Self {
        Self::new(format_args!("{place}: {self}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl core::error::Error for Error {}

/// Ends each node of the generated code.
pub trait At {
    fn at(self, node: &'static str) -> Self;
}

// Not generic, so that the user's crate compiles none of it.
macro_rules! impl_at {
    ($($output:ty),*) => {$(
        impl At for Result<$output> {
            #[inline(never)]
            fn at(self, node: &'static str) -> Self {
                #[cfg(feature = "std")]
                crate::model::profile::finish_node(node);
                crate::value::faults::locate(self, format_args!("node {node}"))
            }
        }
    )*};
}

impl_at!(Value, Vec<Value>);

#[track_caller]
pub fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

macro_rules! error {
    ($($message:tt)*) => { $crate::Error::new(format_args!($($message)*)) };
}

macro_rules! bail {
    ($($message:tt)*) => { return Err(error!($($message)*)) };
}

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            bail!($($message)*);
        }
    };
}
