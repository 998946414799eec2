//! Why a model could not be imported.

use std::fmt;

/// A message for the person who wrote `#[onnx_model]`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Error {
    pub(crate) message: String,
    /// The id of the [`Name`](crate::Name) in an option that caused it, if one did.
    pub culprit: Option<usize>,
    /// The operators that the option `ops` would have to supply, as `domain::Op`.
    pub missing_operators: Vec<String>,
    /// The message says all. Where the import stood when it met a limit is chance, and may take
    /// pages to say.
    pub(crate) is_complete: bool,
}

/// The result of a stage of the import.
pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl Error {
    /// Says where the error arose.
    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        if self.is_complete { self } else { Self { message: format!("{place}: {self}"), ..self } }
    }

    pub(crate) fn complete(self) -> Self {
        Self { is_complete: true, ..self }
    }
}

macro_rules! error {
    ($($message:tt)*) => {
        $crate::Error { message: format!($($message)*), ..Default::default() }
    };
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        error!("{message}")
    }
}

/// The first few of `names`, for a message.
pub(crate) fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 8;
    let names = Vec::from_iter(names);
    match names.split_at(names.len().min(MOST)) {
        ([], _) => "none".to_owned(),
        (shown, []) => format!("{shown:?}"),
        (shown, rest) => format!("{shown:?} and {} more", rest.len()),
    }
}
