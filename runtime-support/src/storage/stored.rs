//! The entries of a model's table of constants.

use crate::prelude::*;

/// A constant tensor, as the macro found it.
pub struct Stored {
    pub(crate) element: Element,
    pub(crate) shape: &'static [usize],
    pub(crate) data: Data,
    /// The name, if it is a parameter.
    pub(crate) name: Option<&'static str>,
    pub(crate) trains: bool,
    /// Where an ONNX file has it, if it is a parameter, a part of one, or a constant that the macro
    /// left unread.
    pub(crate) label: Option<&'static str>,
}

pub enum Data {
    /// A file, an offset and a length: little-endian elements, the narrow ones packed from the low
    /// bits on.
    Raw(usize, usize, usize),
    /// The same with a protobuf varint for each element, or for each byte of packed ones.
    Varint(usize, usize, usize),
    Ints(&'static [i64]),
    Floats(&'static [f64]),
    Strings(&'static [&'static str]),
    /// Values, and their flat indices or their coordinates.
    Sparse(&'static [Stored; 2]),
    /// Not in the binary: it comes with the file that the model is loaded from.
    External,
}

impl Stored {
    pub const fn new(element: Element, shape: &'static [usize], data: Data) -> Self {
        Self { element, shape, data, name: None, trains: false, label: None }
    }

    pub const fn trained(self, name: &'static str) -> Self {
        Self { name: Some(name), trains: true, ..self }
    }

    pub const fn untrained(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub const fn labelled(self, label: &'static str) -> Self {
        Self { label: Some(label), ..self }
    }

    /// The tensors of an ONNX file that this one is made of.
    pub(crate) fn parts(&self) -> &[Self] {
        if let Data::Sparse(parts) = self.data { parts } else { core::slice::from_ref(self) }
    }
}
