//! Constant tensors: where their data lies, and the values of small ones.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use onnx_model_file::{self as file, Bytes};

use crate::{Element, Encoding, Result};

/// A constant tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The element type.
    pub element: Element,
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// The elements, in row-major order.
    pub data: Data,
    /// By what another file of the same graph knows it, if the model has it as a tensor.
    pub label: Option<String>,
}

/// The elements of a [`Tensor`].
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// Left in a file, for the runtime to read.
    File(Span, Encoding),
    /// Put together from the pieces in which a file has it.
    Joined(Bytes, Encoding),
    /// Read from a file that need not last: an external-data file if the flag is set.
    Read(Bytes, Encoding, bool),
    /// Integers or booleans. A `u64` keeps its bits.
    Ints(Vec<i64>),
    /// Floats of any width.
    Floats(Vec<f64>),
    /// Strings.
    Strings(Vec<String>),
    /// Values and their indices; all other elements are zero.
    Sparse(Box<[Tensor; 2]>),
}

/// A range of bytes in one of the model's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// An index into [`Model::files`](crate::Model::files).
    pub file: usize,
    /// The first byte.
    pub offset: usize,
    /// The number of bytes.
    pub len: usize,
}

impl Span {
    /// Its bytes, from among the model's files.
    pub fn read(&self, files: &[PathBuf]) -> io::Result<Vec<u8>> {
        let mut file = File::open(&files[self.file])?;
        let mut bytes = vec![0; self.len];
        file.seek(SeekFrom::Start(self.offset as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Tensor {
    pub(crate) fn vector(element: Element, len: usize, data: Data) -> Self {
        Self { element, shape: vec![len], data, label: None }
    }

    pub(crate) fn ints(values: Vec<i64>) -> Self {
        Self::vector(Element::I64, values.len(), Data::Ints(values))
    }

    pub(crate) fn floats(values: Vec<f64>) -> Self {
        Self::vector(Element::F32, values.len(), Data::Floats(values))
    }

    pub(crate) fn strings(values: Vec<String>) -> Self {
        Self::vector(Element::String, values.len(), Data::Strings(values))
    }

    pub(crate) fn int(value: i64) -> Self {
        Self { shape: vec![], ..Self::ints(vec![value]) }
    }

    pub(crate) fn float(value: f64) -> Self {
        Self { shape: vec![], ..Self::floats(vec![value]) }
    }

    /// With a long list of numbers as bytes, which rustc takes far faster than literals.
    pub(crate) fn compacted(self) -> Self {
        let bytes = match (&self.data, self.element) {
            _ if !self.is_unread() => return self,
            (Data::Ints(ints), Element::I64) => {
                ints.iter().flat_map(|int| int.to_le_bytes()).collect()
            }
            (Data::Floats(floats), Element::F32) => {
                floats.iter().flat_map(|&float| (float as f32).to_le_bytes()).collect()
            }
            _ => return self,
        };
        Self { data: Data::Joined(bytes, Encoding::Raw), ..self }
    }

    pub(crate) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether it has so many numbers that neither the import nor [`Origin::fixed`](crate::Origin)
    /// looks at them.
    pub fn is_unread(&self) -> bool {
        file::is_unread(self.element, &self.shape)
    }

    /// The tensors of the file that this one is made of.
    pub fn parts(&self) -> &[Self] {
        if let Data::Sparse(parts) = &self.data { &parts[..] } else { std::slice::from_ref(self) }
    }

    /// About what a clone takes beyond that of any other tensor, in memory or in the expansion.
    pub(crate) fn copied_bytes(&self) -> usize {
        let of_data = |part: &Self| match &part.data {
            Data::Strings(strings) => string_bytes(strings),
            Data::Joined(bytes, _) => bytes.len(),
            _ => 0,
        };
        self.parts()
            .iter()
            .map(|part| of_data(part) + part.label.as_ref().map_or(0, String::len))
            .sum()
    }

    pub(crate) fn has_external_data(&self) -> bool {
        self.parts().iter().any(|part| {
            matches!(part.data, Data::File(Span { file: 1.., .. }, _) | Data::Read(_, _, true))
        })
    }
}

pub fn string_bytes(strings: &[String]) -> usize {
    size_of_val(strings) + strings.iter().map(String::len).sum::<usize>()
}

pub fn text(bytes: &Bytes) -> Result<String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| error!("a string is not UTF-8"))
}
