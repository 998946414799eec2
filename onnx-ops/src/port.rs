//! The declared inputs and outputs of a model.
//!
//! Their names and shapes are `'static`: the macro prints them, and an import interns them.

use core::fmt;

use crate::Element;

/// An input or output, as the model declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    #[doc(hidden)]
    pub name: &'static str,
    #[doc(hidden)]
    pub kind: Type,
}

/// The declared size of an axis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extent {
    /// Exactly this size.
    Fixed(usize),
    /// Any size, zero included. The name is empty where the model gives none.
    Symbolic(&'static str),
}

/// A declared type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// With its shape if the rank is declared.
    Tensor(Element, Option<&'static [Extent]>),
    Sequence(&'static Type),
    /// By the types of its keys and of its values.
    Map(Element, Element),
    Optional(&'static Type),
    Undeclared,
}

impl Port {
    /// The ONNX name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The element type, if this is a tensor.
    pub const fn element(&self) -> Option<Element> {
        if let Type::Tensor(element, _) = self.kind { Some(element) } else { None }
    }

    /// The shape, if this is a tensor of a declared rank.
    pub const fn shape(&self) -> Option<&'static [Extent]> {
        if let Type::Tensor(_, shape) = self.kind { shape } else { None }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor(element, None) => write!(f, "{element} of any shape"),
            Self::Tensor(element, Some(shape)) => write!(f, "{element}{shape:?}"),
            Self::Sequence(item) => write!(f, "sequence of {item}"),
            Self::Map(keys, values) => write!(f, "map of {keys} to {values}"),
            Self::Optional(item) => write!(f, "optional {item}"),
            Self::Undeclared => f.write_str("undeclared"),
        }
    }
}

impl fmt::Debug for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => write!(f, "{size}"),
            Self::Symbolic("") => f.write_str("?"),
            Self::Symbolic(name) => f.write_str(name),
        }
    }
}
