//! Errors at run time.

use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use core::fmt;
use core::panic::{RefUnwindSafe, UnwindSafe};

use onnx_model_ops::Misfit;

/// Why a model could not load or run. The message names the input or node, what was expected and
/// what came. Where a file could not be read, its `source` is the system's `io::Error`.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    message: String,
    /// With the name of the input or node. Until it is known, the caller is taken to be at fault.
    blamed: Option<(ErrorKind, Option<String>)>,
    source: Option<Arc<dyn core::error::Error + Send + Sync>>,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An input is unknown, missing or unfit for its declaration, or so is another argument.
    Input,
    /// The inputs fit, but the graph could not work on them.
    Node,
    /// A model or its weights could not be loaded.
    Load,
    /// The run was stopped by a `Cancel`.
    Cancelled,
}

pub type Result<T> = core::result::Result<T, Error>;

impl Error {
    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.0.blamed.as_ref().map_or(ErrorKind::Input, |(kind, _)| *kind)
    }

    /// The ONNX name of the input or of the node at fault, where there is one. In a subgraph that
    /// is the innermost node, and of fused nodes the first.
    pub fn name(&self) -> Option<&str> {
        self.0.blamed.as_ref()?.1.as_deref()
    }

    #[cold]
    pub(crate) fn new(message: fmt::Arguments) -> Self {
        Self(Box::new(Details { message: message.to_string(), blamed: None, source: None }))
    }

    /// A report prints the message and then each source, so the system's words stand in only one.
    #[cfg(feature = "std")]
    pub(crate) fn unreadable(cause: std::io::Error) -> Self {
        if cause.raw_os_error().is_none() {
            return Self::new(format_args!("{cause}"));
        }
        let summary = match cause.kind() {
            std::io::ErrorKind::NotFound => "the file was not found",
            _ => "the system could not read the file",
        };
        let mut error = Self::new(format_args!("{summary}"));
        error.0.source = Some(Arc::new(cause));
        error
    }

    /// Says where the error arose.
    pub(crate) fn within(mut self, place: fmt::Arguments) -> Self {
        self.0.message = alloc::format!("{place}: {self}");
        self
    }

    /// Gives it a kind and a name, unless it has them from further in.
    pub(crate) fn blame(mut self, kind: ErrorKind, name: Option<&str>) -> Self {
        self.0.blamed.get_or_insert_with(|| (kind, name.map(String::from)));
        self
    }

    pub(crate) fn at(self, place: Place) -> Self {
        match place {
            Place::Input(name) => {
                self.blame(ErrorKind::Input, Some(name)).within(format_args!("input {name:?}"))
            }
            Place::Node(label) => {
                let name =
                    label.rsplit_once(" (").map(|(name, _)| name).filter(|it| !it.is_empty());
                self.blame(ErrorKind::Node, name).within(format_args!("node {label}"))
            }
        }
    }

    pub(crate) fn while_loading(self, what: fmt::Arguments) -> Self {
        self.blame(ErrorKind::Load, None).within(format_args!("cannot load {what}"))
    }
}

/// Where in a run an error may arise.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Input(&'a str),
    /// By its label: its name, and its operators in parentheses.
    Node(&'a str),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tuple = f.debug_tuple("Error");
        tuple.field(&self.0.message);
        self.0.source.iter().fold(&mut tuple, |tuple, source| tuple.field(source)).finish()
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (&self.0.message, &self.0.blamed) == (&other.0.message, &other.0.blamed)
    }
}

impl Eq for Error {}

// Nothing in it ever changes.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl core::error::Error for Error {
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

impl From<Misfit> for Error {
    fn from(Misfit(message): Misfit) -> Self {
        Self::new(format_args!("{message}"))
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
