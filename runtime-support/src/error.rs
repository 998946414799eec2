//! Errors at run time.

use alloc::boxed::Box;
use alloc::string::ToString;
use core::fmt;

use onnx_model_ops::Misfit;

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

impl From<Misfit> for Error {
    fn from(Misfit(message): Misfit) -> Self {
        Self(message.into())
    }
}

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
