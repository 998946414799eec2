//! A name in an option, which an error can point to.

use std::fmt;

use crate::Error;
use crate::node_type::canonical;

/// A name in an option.
#[derive(Clone, Debug)]
pub struct Name {
    /// The name.
    pub text: String,
    /// Any number. An error that this name causes has it as its [`Error::culprit`].
    pub id: usize,
}

impl Name {
    pub(crate) fn blame(&self, error: Error) -> Error {
        Error { culprit: Some(self.id), ..error }
    }

    /// Whether this is `domain::operator`. ONNX's own domain may be left out.
    pub(crate) fn is_operator(&self, domain: &str, operator: &str) -> bool {
        let (own_domain, own_operator) = self.text.rsplit_once("::").unwrap_or(("", &self.text));
        (canonical(own_domain), own_operator) == (domain, operator)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.text)
    }
}
